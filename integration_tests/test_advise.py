"""`advise` on a project of stock dbt-duckdb."""

import pytest
import yaml

from runner.harness import Site

EVENTS = "{{ source('raw', 'events') }}"
# Slow on any machine, though its input is small.
HASH = "sha256(repeat(id::text, 300))"


@pytest.fixture(scope="module")
def project(make_project):
    shop = make_project()
    shop.profile(type="duckdb", keep_open=False)
    shop.sql("create table raw.events as select range as id, range % 9 as kind from range(150000)")
    shop.write("models/sources.yml", {"sources": [{"name": "raw", "tables": [{"name": "orders"}, {"name": "events"}]}]})
    shop.configure(models={"shop": {"+materialized": "table"}})
    shop.write("models/marts/slow.sql", f"select kind, max({HASH}) as top from {EVENTS} group by kind")
    shop.model("numbered", f"select {HASH} as code, ntile(9) over (order by id) as n from {EVENTS}", "table")
    shop.model(
        "ranked", f"select kind, percent_rank() over (order by max({HASH})) as n from {EVENTS} group by kind", "table"
    )
    shop.model("stamped", f"select {HASH} as code, '{{{{ run_started_at }}}}' as built from {EVENTS}", "table")
    newer = "{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"
    shop.model("appended", f"select id, {HASH} as code from {EVENTS} {newer}", "incremental")
    shop.model("small", "select * from {{ ref('shown') }} join {{ ref('slow') }} on id = kind", "table")
    shop.model("shown", "select * from {{ source('raw', 'orders') }}", "view")
    shop.write("models/frame.py", "def model(dbt, session):\n    return session.sql('select 1 as n')")
    shop.dbt("run")
    shop.sql("delete from raw.events where id < 5")
    shop.model("unbuilt", "select * from missing", "table")
    shop.model("asking", "{% if execute %}{{ run_query('create table written (n int)') }}{% endif %} select 1", "table")
    return shop


def command(shop):
    return Site(shop.database, ["--project-dir", str(shop.directory), "--profiles-dir", str(shop.directory)])


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_each_model_gets_its_advice_and_nothing_changes(project):
    before = contents(project.directory)
    advice = {each["model"]: each for each in command(project).json("advise")}
    assert contents(project.directory) == before
    assert {name: (each["materialized"], each["mode"], each["advice"]) for name, each in advice.items()} == {
        "slow": ("table", "incremental", "convert"),
        "numbered": ("table", "full", "rewrite"),
        "ranked": ("table", "partial", "convert"),
        "stamped": ("table", "incremental", "rewrite"),
        "appended": ("incremental", "incremental", "convert"),
        "small": ("table", "incremental", "keep"),
        "shown": ("view", "incremental", "keep"),
        "frame": ("table", None, "keep"),
        "unbuilt": ("table", None, "keep"),
        "asking": ("table", None, "keep"),
    }
    assert "no PARTITION BY" in advice["numbered"]["reasons"][0] and "a PARTITION BY" in advice["numbered"]["why"]
    assert "each dbt run would rebuild it" in advice["stamped"]["why"]
    assert advice["small"]["needs_dbt"] == [{"name": "slow", "reason": "it is materialized as table"}]
    assert "5 rows more than its query gives" in advice["appended"]["why"]
    assert "missing does not exist" in advice["unbuilt"]["why"] and "read-only" in advice["asking"]["why"]


def test_the_config_that_it_ends_with_converts_the_models(project):
    done = command(project).command("advise", "marts", "ranked", "small")
    config = done.stdout[done.stdout.index("# In profiles.yml") :]
    assert "Change it to 'dynamic_table' there:\n#   models/ranked.sql" in config
    project.configure(**yaml.safe_load(config))
    project.profile()
    assert project.dbt("run", "--select", "slow").actions == {"slow": "full"}
    assert [(each["materialized"], each["advice"]) for each in command(project).json("advise", "slow")] == [
        ("dynamic_table", "convert")
    ]


def test_wrong_usage(project, shop):
    assert "No model matches nothing" in command(project).command("advise", "nothing").stderr
    assert "No model matches" in command(project).command("advise", "--exclude", "*").stderr
    assert "needs the dbt project" in Site(project.database).command("advise").stderr
    shop.database.unlink()
    assert "Run `dbt run` first" in command(shop).command("advise").stderr and not shop.database.exists()
