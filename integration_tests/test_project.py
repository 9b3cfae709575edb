"""Finding a dbt project's database, as the command line and the runner do."""

import subprocess
import sys

import duckdb
import pytest

from dynamic_tables.errors import DynamicTableError
from dynamic_tables.project import find_target, model_ids, run_dbt

PLUGIN = """
from dbt.adapters.duckdb.plugins import BasePlugin

class Plugin(BasePlugin):
    def configure_connection(self, conn):
        conn.execute("create temp macro answer() as 42")
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.chdir(directory)
    monkeypatch.setenv("HOME", str(directory))
    return directory


def test_importing_it_does_not_import_dbt():
    code = "import sys, dynamic_tables.project; sys.exit('dbt' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_flags_win_over_the_environment_which_wins_over_the_defaults(shop, monkeypatch):
    monkeypatch.chdir(shop.directory / "models")
    target = find_target()
    assert (target.project_dir, target.name, target.type) == (shop.directory, "dev", "duckdb")
    monkeypatch.chdir(shop.directory.parent)
    monkeypatch.setenv("DBT_PROJECT_DIR", str(shop.directory))
    monkeypatch.setenv("DBT_TARGET", "ci")
    assert find_target().credentials.schema == "ci"
    assert find_target(target="dev").credentials.schema == "main"


def test_a_relative_path_starts_where_dbt_was_run(shop, elsewhere, monkeypatch):
    monkeypatch.setenv("SHOP_FILE", "shop.duckdb")
    shop.profile(path="{{ env_var('SHOP_FILE') }}")
    assert find_target(shop.directory).path == shop.database
    (elsewhere / "shop.duckdb").touch()
    assert find_target(shop.directory).path == elsewhere / "shop.duckdb"


def test_a_connection_is_opened_as_the_profile_says(shop):
    with duckdb.connect(shop.directory / "crm.duckdb") as connection:
        connection.execute("create table teams as select 'Owls' as team")
    shop.write("plugins/answer_plugin.py", PLUGIN)
    shop.profile(
        path="shop.duckdb",
        attach=[{"path": "crm.duckdb"}],
        settings={"TimeZone": "Asia/Tokyo"},
        module_paths=["plugins"],
        plugins=[{"module": "answer_plugin"}],
    )
    target = find_target(shop.directory)
    for _ in range(2):
        with target.connect() as connection:
            row = connection.execute("select team, answer(), current_setting('TimeZone') from crm.teams")
            assert row.fetchall() == [("Owls", 42, "Asia/Tokyo")]


@pytest.mark.parametrize(
    ("profile", "arguments", "message"),
    [
        ({}, {"project_dir": "."}, "no dbt_project.yml"),
        ({}, {"profiles_dir": "."}, "Profile 'shop' is not in"),
        ({}, {"target": "prod"}, "does not have a target named 'prod'"),
        ({"path": "{{ env_var('SHOP_UNSET') }}"}, {}, "SHOP_UNSET"),
        ({"type": "snowflake"}, {}, "has type 'snowflake'"),
        ({"attach": 3}, {}, "invalid"),
        ({"path": ":memory:"}, {}, "in memory"),
        ({"path": "missing.duckdb"}, {}, "does not exist. Run `dbt run`"),
        ({"settings": {"no_such_setting": 1}}, {}, "no_such_setting"),
    ],
)
def test_a_fault_is_explained(shop, profile, arguments, message):
    shop.profile(**profile)
    with pytest.raises(DynamicTableError, match=message):
        find_target(**{"project_dir": shop.directory} | arguments).connect()


def test_dbt_lists_the_dynamic_tables_while_the_database_is_held(shop):
    shop.model("kept", "select 1 as id")
    shop.model("plain", "select 1 as id", "table")
    shop.model("off", "select 1 as id", enabled=False)
    target = find_target(shop.directory)
    with target.connect():
        assert model_ids(target) == {"model.shop.kept"}
    shop.model("broken", "select * from {{ ref('nowhere') }}")
    with pytest.raises(DynamicTableError, match="(?s)`dbt parse` failed.*nowhere"):
        run_dbt(target, ["parse"])
