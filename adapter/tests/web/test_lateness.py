"""Every late table has a reason. The ages and durations are given, so that nothing here depends on speed."""

import time
from dataclasses import replace

import pytest

from dynamic_tables.engines.database import OpenDatabase
from dynamic_tables.runner.confirmed_times import read_statuses
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.web.views import details


@pytest.fixture
def publisher(db, tables):
    db.execute("create table orders as select 1 as n")
    tables.create("staged", "from orders", target_lag="downstream")
    tables.create("total", "select sum(n) from staged", target_lag="1 minute")
    tables.create("other", "from orders", target_lag="1 hour")
    publisher = StatusPublisher(OpenDatabase(tables.engine, "shop.duckdb", None))
    publisher.post(started_at=time.time() - 3600)
    return publisher


@pytest.fixture
def reason(tables, publisher):
    def reason(name, **seconds):
        aged = {"data_time": time.time() - 600}
        found = [replace(each, seconds=seconds.get(each.name.name, 1), **aged) for each in tables.apply(read_statuses)]
        publisher.post(tables=found)
        (notice,) = details(publisher, Timelines(), tables.qualify(name).sql)["notices"]
        assert notice["tone"] == "late"
        return "".join(part if isinstance(part, str) else f"<{part['label']}>" for part in notice["parts"])

    return reason


def test_it_is_not_selected(tables, publisher, reason):
    publisher.selected = {tables.qualify("other")}
    assert "selection leaves it out" in reason("total")
    publisher.selected = {tables.qualify("total")}
    assert "selection" not in reason("staged")


def test_its_only_dependent_is_suspended(tables, reason):
    tables.suspend("total")
    assert "dependents that are not being refreshed: <main.total>" in reason("staged")


def test_an_input_has_not_started(tables, reason):
    tables.create("staged", "from orders", target_lag="downstream", refresh_start="2999-01-01 00:00:00")
    assert "as old as <main.staged>, whose refresh_start has not come" in reason("total")


@pytest.mark.parametrize(
    ("runner", "words"),
    [
        ({"problem": "The disk is full."}, "The runner cannot refresh anything: The disk is full."),
        ({"activity": "waiting for the database"}, "Another process has held shop.duckdb for"),
    ],
)
def test_the_runner_could_not_refresh_it(publisher, reason, runner, words):
    publisher.post(**runner)
    assert words in reason("total")


def test_the_runner_has_just_started(publisher, reason):
    publisher.post(started_at=time.time())
    assert "has not been refreshed since the runner started" in reason("total")


def test_its_refresh_is_too_slow_for_its_lag(reason):
    assert "took 41.0 s with its inputs, most of all <main.staged>. Raise its target lag" in reason("total", staged=40)


def test_another_table_takes_the_runners_time(publisher, reason):
    publisher.post(activity="refreshing main.other")
    assert "the slowest table is <main.other>, at 9.0 min" in reason("total", other=540)
