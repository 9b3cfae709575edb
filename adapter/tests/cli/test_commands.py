import subprocess
import sys

import duckdb
import pytest


def test_refresh_reports_each_table_parents_first(cli, sql):
    sql("insert into orders values ('east', '1')")
    reply = cli("refresh", "--json")
    assert reply.status == 0
    assert [(r["table"], r["action"], r["rows_inserted"], r["rows_deleted"]) for r in reply.json] == [
        ("main.clean", "incremental", 1, 0),
        ("main.numbers", "no_change", 0, 0),
        ("main.revenue", "incremental", 1, 1),
    ]
    assert sql("from revenue order by all") == [("east", 11), ("west", 5)]


def test_full_rebuilds_only_the_tables_named(cli):
    assert cli("refresh", "revenue", "--full", "--json").field("action") == {"clean": "no_change", "revenue": "full"}


def test_a_failed_refresh_exits_with_1_and_commits_the_others(cli, sql):
    sql("insert into orders values ('east', 'ten'); insert into raw_numbers values (7)")
    reply = cli("refresh", "--json")
    assert reply.status == 1
    assert reply.field("action") == {"numbers": "incremental", "clean": "failed"}
    assert "'ten'" in reply.err and "main.revenue: not refreshed, because it waits for main.clean" in reply.err
    status = cli("status", "--json")
    assert status.field("state") == {"clean": "failing", "numbers": "active", "revenue": "active"}
    shown = cli("status").out
    assert "waits for main.clean" in shown and "'ten'" in shown


def test_status_has_the_promised_fields(cli):
    (row,) = cli("status", "clean", "--json").json
    assert row["lag_seconds"] >= 0 and row["state_bytes"] >= 0
    expected = {"mode": "incremental", "state": "active", "target_lag": "1 minute", "rows": 2, "last_error": None}
    assert row.items() >= expected.items()


def test_columns_are_aligned(cli):
    head, *lines = cli("status").out.splitlines()
    assert [line[head.index("MODE") :].split()[0] for line in lines] == ["incremental"] * 3
    assert [line[: head.index("ROWS") + 4][-2:] for line in lines] == [" 2", " 3", " 2"]


def test_data_in_an_error_cannot_steer_the_terminal(cli, sql):
    sql("insert into orders values ('east', chr(27) || '[2J')")
    assert "\x1b" not in cli("refresh").err + cli("status").out + cli("history").out


def test_history_is_newest_first_and_limited(cli, sql):
    sql("insert into orders values ('east', '1')")
    cli("refresh")
    assert [row["action"] for row in cli("history", "revenue", "--json").json] == ["incremental", "full"]
    assert len(cli("history", "--limit", 2).out.splitlines()) == 3


def test_explain(cli):
    (row,) = cli("explain", "revenue", "--json").json
    assert row["mode"] == "incremental" and "CREATE" in row["state_sql"]
    assert row["merge_sql"] in cli("explain", "revenue").out


def test_explain_analyze_refreshes(cli, sql):
    sql("insert into orders values ('east', '1')")
    (row,) = cli("--analyze", "explain", "revenue", "--json").json
    assert [(each["table"], each["action"]) for each in row["refreshes"]] == [
        ("main.clean", "incremental"),
        ("main.revenue", "incremental"),
    ]
    assert set(row["statements"][0]) == {"table", "phase", "purpose", "sql", "rows", "seconds", "error", "rolled_back"}
    assert sql("select total from revenue where region = 'east'") == [(11,)]
    assert "-- main.revenue: no_change" in cli("explain", "revenue", "--analyze").out


def test_explain_analyze_reports_a_failed_refresh(cli, sql):
    sql("insert into orders values ('east', 'many')")
    reply = cli("explain", "revenue", "--analyze")
    assert reply.status == 1 and "Error: main.clean: Conversion Error" in reply.err
    assert "-- Failed: Conversion Error" in reply.out and "rolled back]" in reply.out


def test_verify_tells_lag_from_damage(cli, sql):
    assert cli("verify").status == 0
    sql("insert into orders values ('east', '1')")
    reply = cli("verify", "--json")
    assert (reply.status, reply.field("ok")) == (1, {"clean": False, "numbers": True, "revenue": True})
    assert cli("verify", "--refresh").status == 0
    sql("update revenue set total = 0")
    assert "2 rows are missing" in cli("verify", "revenue").out


def test_verify_goes_on_past_a_query_that_no_longer_runs(cli, sql):
    sql("drop table orders")
    assert cli("verify", "--json").field("ok") == {"clean": False, "numbers": True, "revenue": True}


def test_suspend_and_resume(cli):
    assert cli("suspend", "clean", "--json").json == [{"table": "main.clean", "action": "suspended"}]
    assert cli("status", "--json").field("waiting_for")["revenue"] == "main.clean"
    assert cli("resume", "--select", "*").status == 0
    assert set(cli("status", "--json").field("state").values()) == {"active"}


def test_backfill_recomputes_the_frozen_rows_named(cli, sql):
    sql("delete from raw_numbers where n < 2")
    cli("refresh")
    assert sql("from numbers order by n") == [(0,), (1,), (2,)]
    assert cli("backfill", "numbers", "--where", "n = 0").status == 0
    assert sql("from numbers order by n") == [(1,), (2,)]


def test_drop_refuses_a_table_that_is_read(cli, sql):
    reply = cli("drop", "clean")
    assert reply.status == 2 and "read by main.revenue" in reply.err
    assert cli("drop", "clean+").status == 0
    assert list(cli("status", "--json").field("state")) == ["numbers"]
    assert ("revenue",) not in sql("show tables")


@pytest.mark.parametrize(
    "line",
    [
        "--json --database {} status revenue",
        "status --database={} revenue_model --json",
        "--select tag:finance --json status --database {}",
        "--database {} --select +revenue status --exclude clean --json",
        "status revenue --json main.REVENUE --database {}",
    ],
)
def test_flags_go_anywhere(command, shop, line):
    assert list(command(*line.format(shop).split()).field("rows")) == ["revenue"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("refrsh", "invalid choice"),
        ("refresh revnue", "Did you mean revenue?"),
        ("refresh a;b", "is not a table name"),
        ("status --full", "unrecognized arguments"),
        ("status -s tag:none", "No dynamic table has the tag none"),
        ("status --target dev", "takes the place of the dbt project"),
        ("history --limit 0", "not a whole number"),
        ("status --wait nan", "not a number of seconds"),
        ("drop", "Name the tables to drop"),
        ("backfill --where true", "Name the tables to backfill"),
        ("drop --orphans", "needs the dbt project"),
        ("run nothing", "nothing is not a dynamic table"),
        ("run --listen localhost", "is not an address"),
        ("run --recompile-every often", "is not a duration"),
        ("run --recompile-every 1h", "needs the dbt project"),
    ],
)
def test_wrong_usage_exits_with_2(cli, line, message):
    reply = cli(*line.split())
    assert (reply.status, reply.out) == (2, "")
    assert message in reply.err


@pytest.mark.parametrize("name", ["status", "refresh", "run"])
def test_a_missing_database_is_not_created(command, tmp_path, name):
    reply = command(name, "--database", tmp_path / "typo.duckdb")
    assert reply.status == 2 and "There is no database file" in reply.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["status", "refresh", "run"])
def test_a_file_that_is_no_database_is_left_alone(command, tmp_path, name):
    path = tmp_path / "notes.duckdb"
    path.write_text("not a database" * 1000)
    reply = command(name, "--database", path)
    assert reply.status == 2 and "Cannot open notes.duckdb" in reply.err
    assert path.read_text() == "not a database" * 1000


@pytest.mark.parametrize("name", ["status", "refresh", "history", "explain", "verify"])
def test_a_database_without_dynamic_tables(command, tmp_path, name):
    duckdb.connect(tmp_path / "empty.duckdb").close()
    reply = command(name, "--database", tmp_path / "empty.duckdb", "--json")
    assert (reply.status, reply.json) == (0, [])


def test_without_a_project_it_says_how_to_name_one(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    reply = command("status")
    assert reply.status == 2 and "--project-dir" in reply.err


def test_it_waits_for_a_file_in_use(shop):
    line = [sys.executable, "-m", "dynamic_tables.cli", "refresh", "--database", shop]
    with duckdb.connect(shop) as db:
        impatient = subprocess.run([*line, "--wait", "0"], capture_output=True, text=True)
        assert impatient.returncode == 1 and "still holds the database" in impatient.stderr
        patient = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert "Waiting" in patient.stderr.readline()
        db.execute("insert into orders values ('east', '1')")
    assert "incremental" in patient.communicate()[0]
    assert patient.returncode == 0


def test_status_shares_the_file_with_a_reader_and_does_not_import_dbt(shop):
    script = "import sys; from dynamic_tables.cli import main; assert main() == 0; assert 'dbt' not in sys.modules"
    with duckdb.connect(shop, read_only=True):
        subprocess.run([sys.executable, "-c", script, "status", "--database", shop, "--wait", "0"], check=True)
