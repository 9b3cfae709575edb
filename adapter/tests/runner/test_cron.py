"""`refresh_cron`, on a simulated clock and with a real runner."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from dynamic_tables.cron import Cron
from dynamic_tables.errors import ConfigError
from dynamic_tables.reports.status import table_statuses
from dynamic_tables.scheduler.eligibility import Eligibility
from dynamic_tables.scheduler.schedule import Schedule
from runner.sketch import sketch, table

PARIS = ZoneInfo("Europe/Paris")


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=PARIS).timestamp()


def in_paris(tables, start):
    zone = {"refresh_settings": {"TimeZone": "Europe/Paris"}, "data_time": at(start)}
    return sketch({name: zone | keys for name, keys in tables.items()})


def refreshes(graph, start, end, name="a"):
    """The times at which rounds start that have that table."""
    schedule, now, times = Schedule(), at(start), []
    while (now := max(now, schedule.agenda(Eligibility(graph, now), now).next_due)) < at(end):
        for chosen in schedule.agenda(Eligibility(graph, now), now).rounds(now):
            times += [datetime.fromtimestamp(now, PARIS).strftime("%d %H:%M %z")] * (table(name) in chosen.members)
            for member in chosen.members:
                graph.records[member].data_time = now
        now += 1
    return times


@pytest.mark.parametrize(
    ("cron", "start", "end", "expected"),
    [
        ("0 6 * * *", "2030-03-30", "2030-04-01", ["30 06:00 +0100", "31 06:00 +0200"]),
        ("30 2 * * *", "2030-03-30", "2030-04-01 12:00", ["30 02:30 +0100", "31 03:00 +0200", "01 02:30 +0200"]),
        ("30 2 * * *", "2030-10-26", "2030-10-29", ["26 02:30 +0200", "27 02:30 +0200", "28 02:30 +0100"]),
        ("30 * * * *", "2030-10-27 02:00", "2030-10-27 04:00", ["27 02:30 +0200", "27 02:30 +0100", "27 03:30 +0100"]),
    ],
)
@pytest.mark.parametrize("beside", [{}, {"b": {"target_lag": "7 minutes"}}])
def test_a_change_of_daylight_saving_time(cron, start, end, expected, beside):
    graph = in_paris(
        {"parent": {"target_lag": "downstream"}, "a": {"refresh_cron": cron, "reads": ["parent"]}} | beside, start
    )
    assert refreshes(graph, start, end, "parent") == expected


def test_with_a_lag_both_hold():
    graph = in_paris({"a": {"refresh_cron": "0 6 * * *", "target_lag": "10 hours"}}, "2030-01-01")
    assert refreshes(graph, "2030-01-01", "2030-01-01 20:00") == ["01 06:00 +0100", "01 14:59 +0100"]


def test_a_missed_time_is_made_up_once_and_an_empty_table_waits_for_its_first():
    graph = in_paris({"a": {"refresh_cron": "0 6 * * *"}}, "2030-01-01")
    assert refreshes(graph, "2030-01-05 12:00", "2030-01-06 12:00") == ["05 12:00 +0100", "06 06:00 +0100"]
    graph = in_paris({"a": {"refresh_cron": "0 6 * * *", "data_time": None}}, "2030-01-01")
    assert refreshes(graph, "2030-01-05 12:00", "2030-01-06 12:00") == ["06 06:00 +0100"]


def test_it_is_late_once_a_time_has_passed():
    graph = in_paris({"parent": {}, "a": {"refresh_cron": "0 6 * * *", "reads": ["parent"]}}, "2030-01-01")
    for status in table_statuses(graph):
        assert [status.status_at(at(f"2030-01-01 {time}")).condition for time in ("06:00", "06:05")] == [
            "fresh",
            "late",
        ]
        assert replace(status, data_time=at("2030-01-01 06:00")).status_at(at("2030-01-02 05:00")).condition == "fresh"


@pytest.mark.parametrize("cron", ["daily", "0 25 * * *", "0 0 30 2 *", 5])
def test_a_wrong_expression(tables, cron):
    with pytest.raises(ConfigError, match="main.a: refresh_cron .* is not a cron expression"):
        tables.create("a", "select 1", refresh_cron=cron)


def test_the_zone_is_the_one_that_the_table_pins(db, tables):
    db.execute("set timezone = 'Asia/Kolkata'")
    tables.create("a", "select 1", refresh_cron="0 6 * * *")
    db.execute("set timezone = 'PST'")
    assert tables.definition("a").cron.next_after(0) == 1800
    with pytest.raises(ConfigError, match="main.b: refresh_cron cannot follow the time zone PST"):
        tables.create("b", "select 1", refresh_cron="0 6 * * *")


def test_a_continent_is_no_zone():
    with pytest.raises(ConfigError, match="cannot follow the time zone America"):
        Cron("0 6 * * *", "America").next_after(0)


def test_a_runner_follows_it(site):
    with site.tables() as tables:
        tables.create("total", "select sum(amount) from orders", refresh_cron="* * * * * *", refresh_mode="incremental")
    site.start()
    site.sql("insert into orders values (2)")
    site.shows("from total", [(3,)])
    assert site.json("history")[0]["action"] == "incremental"
    assert site.json("status")[0]["refresh_cron"] == "* * * * * *"
