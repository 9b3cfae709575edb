"""`dbt-dynamic run`, as a process beside this one."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from dynamic_tables.engines.duckdb.write_detector import file_signature
from dynamic_tables.runner.status_file import StatusFile
from runner.harness import eventually

EAGER = {"target_lag": "1 second", "refresh_mode": "incremental"}
TOTAL = "select sum(amount) as total from orders"
# Quick while the amounts are small, and all but endless after that.
ENDLESS = "select sum(hash(n)) as total from (select unnest(range(amount)) as n from orders), range(100000)"


def create(site, name, sql, **config):
    with site.tables() as tables:
        tables.create(name, sql, **config)


def activity(site):
    return StatusFile(site.path).read().activity


def children(runner):
    tasks = Path(f"/proc/{runner.pid}/task").glob("*/children")
    return [int(pid) for task in tasks if task.exists() for pid in task.read_text().split()]


def test_it_shares_the_file_and_ends_cleanly(site):
    create(site, "total", TOTAL, **EAGER)
    runner = site.start("--json")
    for total in (2, 3):
        site.sql("insert into orders values (1)")
        site.shows("from total", [(total,)])
    create(site, "doubled", "select 2 * total from total", **EAGER)
    with site.connect() as connection:
        connection.execute("insert into orders values (1)")
        eventually(lambda: activity(site) == "waiting for the database")
    site.shows("from doubled", [(8,)])

    second = site.command("run")
    assert second.returncode == 1 and f"already has a runner: process {runner.pid}" in second.stderr
    assert runner.stop() == 0
    results = [json.loads(line) for line in runner.log.splitlines() if line.startswith("{")]
    assert [result["action"] for result in results] == ["incremental"] * 4


def test_an_idle_runner_leaves_the_file_alone_and_the_lag_stays_true(site):
    create(site, "total", TOTAL, **EAGER)
    runner = site.start()

    def is_confirmed_past(moment):
        return (table := site.status_of("total")) and table.data_time > max(moment, table.stored_time)

    eventually(lambda: is_confirmed_past(0))
    # A reader keeps the runner out, so it cannot be learning anything from the database.
    with site.connect(read_only=True):
        signature, mark = file_signature(site.path), time.time()
        eventually(lambda: is_confirmed_past(mark + 2))
        assert site.json("status")[0]["lag_seconds"] < time.time() - mark - 2
    assert file_signature(site.path) == signature

    runner.kill()
    runner.wait()
    site.sql("insert into orders values (1)")
    site.start()
    site.shows("from total", [(2,)])
    latest = site.json("history")[0]
    assert latest["action"] == "incremental" and latest["lag_seconds"] < time.time() - mark - 2


def test_inputs_outside_the_database_are_never_taken_for_unchanged(site, tmp_path):
    def export(number):
        with site.connect(read_only=True) as connection:
            connection.execute(f"copy (select {number} as n) to '{tmp_path}/draft'(format parquet)")
        (tmp_path / "draft").rename(tmp_path / f"{number}.parquet")

    export(1)
    create(site, "files", f"select n from read_parquet('{tmp_path}/*.parquet')", target_lag="downstream")
    create(site, "above", "select sum(n) from files", **EAGER)
    create(site, "clock", "select now() as moment", target_lag="1 second")
    runner = site.start()
    eventually(lambda: runner.log.count("main.clock: ") >= 2)
    export(2)
    runner.logs("main.above: incremental")
    assert site.sql("from above") == [(3,)]


def test_select_limits_what_is_scheduled(site):
    for name in ("chosen", "other"):
        create(site, name, TOTAL, **EAGER)
    site.sql("insert into orders values (1)")
    site.start("--select", "chosen")
    site.shows("from chosen, other", [(2, 1)])


def test_sigterm_rolls_back_a_long_refresh(site):
    create(site, "slow", ENDLESS, target_lag="1 second", refresh_settings={"threads": 1})
    before = site.sql("from slow")
    site.sql("insert into orders values (10000000)")
    runner = site.start()
    eventually(lambda: activity(site) == "refreshing main.slow")
    assert "refreshing main.slow for" in site.command("status", "--wait", "0").stderr
    assert runner.stop() == 0
    assert site.sql("from slow") == before
    assert site.json("status")[0]["state"] == "active"


def test_an_isolated_table_runs_in_a_process_that_may_die(site):
    create(site, "total", TOTAL, **EAGER)
    isolated = {"computing_resource": "isolated", "refresh_settings": {"threads": 1}}
    create(site, "slow", ENDLESS, target_lag="1 second", **isolated)
    site.sql("insert into orders values (10000000)")
    runner = site.start()
    eventually(lambda: activity(site) == "refreshing main.slow")
    (child,) = children(runner)
    os.kill(child, signal.SIGKILL)
    with site.connect() as connection:
        connection.execute("update orders set amount = 2")
    runner.logs("main.slow: the process of its isolated refresh was killed by SIGKILL")
    site.shows(f"select total.total, slow.total = ({ENDLESS}) from total, slow", [(4, True)])
    assert runner.stop() == 0


def test_an_isolated_refresh_ends_with_a_killed_runner(site):
    isolated = {"computing_resource": "isolated", "refresh_settings": {"threads": 1}}
    create(site, "slow", ENDLESS, target_lag="1 second", **isolated)
    site.sql("insert into orders values (10000000)")
    runner = site.start()
    eventually(lambda: activity(site) == "refreshing main.slow")
    runner.kill()
    assert site.sql("select count(*) from slow") == [(1,)]


def test_running_out_of_memory_fails_only_that_table(site):
    hungry = "select len(list(n::varchar)) from (select unnest(range(amount)) as n from orders)"
    isolated = {"computing_resource": "isolated", "refresh_settings": {"memory_limit": "64MB", "threads": 1}}
    create(site, "hungry", hungry, target_lag="1 second", refresh_mode="full", **isolated)
    create(site, "total", TOTAL, **EAGER)
    site.sql("insert into orders values (30000000)")
    site.start().logs("Out of Memory")
    site.sql("insert into orders values (1)")
    site.shows("from total", [(30000002,)])


@pytest.mark.parametrize("config", [{}, {"computing_resource": "isolated"}])
def test_it_outlasts_the_loss_of_its_file(site, config):
    create(site, "total", TOTAL, **EAGER, **config)
    runner = site.start()
    eventually(lambda: (table := site.status_of("total")) and table.data_time > table.stored_time)
    away = site.path.rename(site.path.with_name("away"))
    runner.logs("There is no database file")
    assert not site.path.exists()
    away.rename(site.path)
    site.sql("insert into orders values (1)")
    site.shows("from total", [(2,)])
