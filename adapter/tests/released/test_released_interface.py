"""Every name that the first release documented, spelled out, so that a rename fails here. New names may be added."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import duckdb
import pytest
from filelock import FileLock

from dynamic_tables import (
    DynamicTableError,
    DynamicTables,
    Explanation,
    RefreshFailed,
    RefreshResult,
    Status,
    Verification,
)
from dynamic_tables.project.file_lock import wait_for_file
from released import shop
from support import rows

ROOT = Path(__file__).parents[3]
RESULT = "table action reason rows_inserted rows_deleted started_at seconds lag_seconds estimated_seconds error"
STATUS = "table mode state target_lag lag_seconds rows state_bytes last_error waiting_for late_rows"
EXPLANATION = "table mode reasons plan sources cluster_by sql state_sql merge_sql"
VERIFICATION = "table ok missing_rows extra_rows frozen_differences detail"
REVENUE = "select region, sum(amount) as revenue from orders group by region"


def assert_has(thing, names):
    assert set(names.split()) - set(thing if isinstance(thing, dict | set) else dir(thing)) == set()


def eventually(look):
    deadline = time.monotonic() + 120
    while True:
        with suppress(OSError):
            if found := look():
                return found
        assert time.monotonic() < deadline
        time.sleep(0.05)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def get(port, path):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=30) as reply:
        return reply.read().decode()


@pytest.fixture
def revenue(db, tables):
    db.execute("create table orders as select 'north' as region, 10 as amount")
    tables.create("revenue", REVENUE, target_lag="1 minute")


@pytest.fixture
def in_shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    shop.unpack(tmp_path)


@pytest.fixture
def main():
    (script,) = entry_points(group="console_scripts", name="dbt-dynamic")
    return script.load()


@pytest.fixture
def command(in_shop, main, capsys):
    def run(words, status=0):
        assert main([*words.split(" "), "--json", "--database", "shop.duckdb"]) == status
        return json.loads(capsys.readouterr().out or "null")

    return run


def program(words):
    return [sys.executable, "-m", "dynamic_tables.cli", *words.split()]


@contextmanager
def running(words):
    with subprocess.Popen(program(words), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            process.terminate()
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_methods_and_their_results(db, tables, revenue):
    tables.configure_source("orders", change_capture="append_only")
    tables.configure_source("orders")
    db.execute("insert into orders values ('south', 5)")
    returned = [
        (tables.refresh("revenue", "main.revenue", full=True)[0], RefreshResult, RESULT),
        (tables.backfill("revenue", where="region = 'north'")[0], RefreshResult, RESULT),
        (tables.history("revenue", limit=1)[0], RefreshResult, RESULT),
        (tables.status("memory.main.revenue")[0], Status, STATUS),
        (tables.explain("revenue"), Explanation, EXPLANATION),
        (tables.verify("revenue"), Verification, VERIFICATION),
    ]
    for result, kind, fields in returned:
        assert isinstance(result, kind) and result.table == "main.revenue"
        assert_has(result, fields)

    tables.suspend("revenue")
    assert tables.status()[0].state == "suspended"
    tables.resume("revenue")
    assert tables.status()[0].state == "active"
    tables.create("copy", "from revenue")
    tables.drop("copy")
    tables.release("revenue")
    assert tables.status() == []
    assert rows(db, "from revenue order by all") == [("north", 10), ("south", 5)]


def test_a_failed_refresh_has_its_outcome(db, tables, revenue):
    tables.create("broken", "select amount::tinyint as amount from orders")
    tables.create("waits", "from broken")
    db.execute("insert into orders values ('south', 500)")
    with pytest.raises(RefreshFailed) as raised:
        tables.refresh()
    outcome = raised.value.outcome
    assert isinstance(raised.value, DynamicTableError)
    assert [result.table for result in outcome.results] == ["main.revenue"]
    assert (list(outcome.failures), outcome.waiting) == (["main.broken"], {"main.waits": "main.broken"})


def test_wait_for_file(tmp_path):
    with wait_for_file(lambda: duckdb.connect(tmp_path / "shop.duckdb"), seconds=60) as connection:
        assert rows(connection, "select current_database()") == [("shop",)]


def test_the_trino_engine():
    trino = pytest.importorskip("trino")
    from dynamic_tables.engines.trino import TrinoEngine, Tuning

    limits = {"large_rows": 1, "lease_seconds": 1, "lock_wait_seconds": 1, "writes_between_upkeep": 1}
    tuning = Tuning(**limits, small_file="1MB", snapshot_retention="1d")
    # Neither call reaches the server.
    tables = DynamicTables(TrinoEngine(trino.dbapi.connect("127.0.0.1", free_port(), catalog="iceberg"), tuning))
    with pytest.raises(DynamicTableError, match="the connection has no schema"):
        tables.explain("revenue")


@pytest.mark.parametrize(
    ("view", "columns"),
    [
        ("status", "id table mode state target_lag lag_seconds rows state_bytes last_error data_time late_rows"),
        ("history", RESULT),
    ],
)
def test_sql_views(db, revenue, view, columns):
    assert_has({name for name, *_ in rows(db, f"describe _dynamic_tables.{view}")}, columns)
    assert rows(db, f'select "table" from _dynamic_tables.{view}') == [("main.revenue",)]


@pytest.mark.parametrize(
    ("words", "keys"),
    [
        ("refresh revenue --full --wait 5 --debug", RESULT),
        ("refresh -s revenue --full-refresh", RESULT),
        ("backfill indexed --where id=1", RESULT),
        ("history revenue --limit 1", RESULT),
        ("status --select tag:finance --exclude re*", f"{STATUS} orphan"),
        ("explain shop.main.revenue", f"{EXPLANATION} reason"),
        ("verify +revenue --refresh", VERIFICATION),
        ("suspend revenue", "table action"),
        ("resume suspended", "table action"),
        ("drop tags", "table action"),
    ],
)
def test_commands_with_their_flags_and_json_keys(command, words, keys):
    (printed,) = command(words)
    assert_has(printed, keys)


def test_exit_statuses(command):
    assert command("verify revenue", status=1)[0]["ok"] is False
    assert command("status no_such_table", status=2) is None


def test_commands_that_need_a_project(in_shop):
    flags = (
        "--project-dir with_adapter --profiles-dir with_adapter --profile with_adapter --target dev --vars {} --json"
    )
    for file in Path("with_adapter/models").glob("contract*"):
        file.unlink()
    (orphan,) = json.loads(subprocess.check_output(program(f"orphans {flags}")))
    assert_has(orphan, "table reason")
    dropped = json.loads(subprocess.check_output(program(f"drop --orphans {flags}")))
    assert dropped == [{"table": "main.contracted", "action": "dropped"}]


def test_run_with_its_flags_and_json_keys(in_shop):
    port = free_port()
    flags = f"--listen 127.0.0.1:{port} --recompile-every 1h --recompile-select tag:finance -t dev --json"
    with shop.connect() as db:
        DynamicTables(db).create("soon", "from codes", target_lag="1 second", initialize="on_schedule")
    with running(f"run soon --project-dir with_adapter --profiles-dir with_adapter {flags}") as runner:
        assert_has(json.loads(runner.stdout.readline()), RESULT)
        assert json.loads(get(port, "/healthz"))["ok"]
        assert Path("shop.duckdb.runner.lock").exists() and Path("shop.duckdb.runner.json").exists()


def test_routes_and_metrics(tables, revenue):
    tables.create("soon", "from revenue", target_lag="1 minute", initialize="on_schedule")
    port, results = free_port(), []
    with tables.runner(listen=f"127.0.0.1:{port}", on_refresh=results.append):
        eventually(lambda: json.loads(get(port, "/healthz"))["tables"] == {"fresh": 2})
        assert_has(json.loads(get(port, "/healthz")), "ok activity problem tables")
        assert "<html" in get(port, "/")

        overview = json.loads(get(port, "/api/overview"))
        assert_has(overview, "database activity activity_seconds problem tables")
        table = overview["tables"][0]
        assert_has(table, f"{STATUS} id name layer parents allowed_lag condition orphan")

        def details():
            found = json.loads(get(port, f"/api/table?id={quote(table['id'])}"))
            return found["refreshes"] and "error" not in found["explanation"] and found

        page = eventually(details)
        assert_has(page, "now advances refreshes explanation")
        assert_has(page["refreshes"][0], RESULT)
        assert_has(page["explanation"], EXPLANATION)

        samples = re.findall(r"^(\w+)(\S*) ", get(port, "/metrics"), re.MULTILINE)
    assert "main.soon" in [result.table for result in results]
    assert {" ".join([name, *re.findall(r'(\w+)="', labels)]) for name, labels in samples} >= {
        "dynamic_table_lag_seconds database table",
        "dynamic_table_target_lag_seconds database table",
        "dynamic_table_state database table state",
        "dynamic_table_rows database table",
        "dynamic_table_state_bytes database table",
        "dynamic_table_refreshes_total database table action",
        "dynamic_table_refresh_seconds_total database table",
        "dynamic_table_changed_rows_total database table change",
        "dynamic_runner_healthy",
        "dynamic_runner_start_time_seconds",
    }


def test_start_and_stop(tables, revenue):
    tables.create("soon", "from revenue", target_lag="1 minute", initialize="on_schedule")
    runner = tables.runner()
    runner.start()
    try:
        assert eventually(lambda: tables.status("soon")[0].rows) == 1
    finally:
        runner.stop()


@pytest.mark.parametrize(
    "target",
    [
        *("setup", "demo", "test", "test-paimon", "lint", "fuzz", "bench", "demo-lake", "bench-sources"),
        *("bench-runner", "demo-trino", "test-trino", "bench-trino"),
    ],
)
def test_make_targets(target):
    assert subprocess.run(["make", "--dry-run", target], cwd=ROOT, capture_output=True).returncode == 0


def leave_runner_file(data_time):
    """What a released runner left beside the shop after `kill -9`, cut to one table.

    `data_time` is until when it had seen that nothing was written. Only this file knows that.
    """
    status = {
        "table": "main.contracted",
        "mode": "incremental",
        "state": "active",
        "target_lag": "5 minutes",
        "lag_seconds": 254.14447283744812,
        "rows": 10,
        "state_bytes": 1116,
        "last_error": None,
        "waiting_for": None,
        "late_rows": 0,
    }
    table = {
        "name": ["shop", "main", "contracted"],
        "inputs": [["shop", "main", "orders"]],
        "unique_id": "model.with_adapter.contracted",
        "model": "contracted",
        "tags": ["finance"],
        "project_dir": "with_adapter",
        "scheduled": True,
        "allowed_lag": 300.0,
        "stored_time": 1798217235.5271754,
        "data_time": data_time,
        "stored_status": status,
    }
    content = {
        "pid": 9818,
        "host": "shop-server",
        "started_at": 1798217489.1491253,
        "url": "http://127.0.0.1:33961/",
        "activity": "idle",
        "activity_since": 1798217489.9793901,
        "problem": None,
        "tables": [table],
    }
    Path("shop.duckdb.runner.json").write_text(json.dumps(content))
    Path("shop.duckdb.runner.lock").touch()
    return status


def test_status_reads_the_file_of_a_killed_runner(command):
    leave_runner_file(data_time=time.time() - 1)
    assert 1 <= command("status contracted")[0]["lag_seconds"] < 120


def test_a_new_runner_takes_over_from_the_file_of_a_killed_one(in_shop):
    seen_until, port = 1798218000.0, free_port()
    leave_runner_file(seen_until)
    with running(f"run suspended --database shop.duckdb --listen {port}"):
        eventually(lambda: json.loads(get(port, "/api/overview"))["tables"])
    with shop.connect() as db:
        stored = rows(db, """select epoch(data_time) from _dynamic_tables.status where "table" = 'main.contracted'""")
    assert stored == [(seen_until,)]


def test_status_shows_what_a_live_released_runner_last_saw(in_shop):
    status = leave_runner_file(data_time=time.time())
    del status["lag_seconds"]
    with FileLock("shop.duckdb.runner.lock"), shop.connect():
        (shown,) = json.loads(
            subprocess.check_output(program("status tag:finance --database shop.duckdb --json --wait 0"))
        )
    assert {key: shown[key] for key in status} == status
