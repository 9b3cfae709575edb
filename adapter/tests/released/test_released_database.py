"""A database that the first release wrote must open, and carry on from where it was.

These tests use only the public API and SQL, so that no move or rename inside the package needs an edit here.
"""

from dataclasses import asdict
from pathlib import Path

import duckdb
import pytest

from dynamic_tables import DynamicTables
from released import shop
from support import actions, assert_equals_query, rows

# Set this once PLANNER_VERSION is above the release's: each table's first refresh is then a rebuild.
PLANS_ARE_OUTDATED = True

QUERIES = {name: sql for name, (sql, _) in shop.MODELS.items()} | shop.DBT_MODELS | {"pinned": shop.PINNED}
# The release owed these a rebuild, and says why.
OWED = {
    "unfilled": "first build",
    "redefined": "its SQL changed",
    "from_expired_binlog": "binlog_ttl",
    "always_full": "refresh_mode is full",
    "pivoted": "PIVOT",
}
# What a change to every source leads to. The odd name reads only the regions, which stay the same.
USUAL = dict.fromkeys(QUERIES, "incremental") | {
    "always_full": "full",
    "pivoted": "full",
    'mart."Odd, Name"': "no_change",
}
# Their sources no longer have these rows.
_DAYS = "(date '2001-01-01', 'north', 3), (date '2001-02-01', 'south', 4)"
PURGED = {
    "frozen": _DAYS,
    "cold_and_frozen": _DAYS,
    "frozen_by_text": "('200101', 3), ('200102', 4)",
    "immutable": "(date '2001-01-01', 'north', 1), (date '2001-01-01', 'north', 2), (date '2001-02-01', 'south', 4)",
}


@pytest.fixture
def reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shop.unpack(tmp_path)


@pytest.fixture
def db(reported):
    with shop.connect() as connection:
        yield connection


def check_rows(db):
    for name, sql in QUERIES.items():
        with db.cursor() as cursor:
            cursor.execute(shop.PINNED_SETTINGS if name == "pinned" else "set TimeZone = 'UTC'")
            assert_equals_query(cursor, name, f"{sql} union all values {PURGED[name]}" if name in PURGED else sql)


def without(keys, records):
    return {record["table"]: {k: v for k, v in record.items() if k not in keys} for record in records}


def in_order(history):
    return sorted(history, key=lambda result: (result["started_at"], result["table"]))


def test_every_table_is_found_as_the_release_left_it(db, tables, reported):
    assert {name.removeprefix("main.") for name in reported["rows"]} == set(QUERIES)
    assert {name: shop.text_rows(db, name) for name in reported["rows"]} == reported["rows"]

    # The lag grows, and the size is an estimate. The ancestor that a table waits for is read from its plan.
    varying = {"lag_seconds", "state_bytes"}
    released, found = without(varying, reported["status"]), without(varying, map(asdict, tables.status()))
    assert {table: {key: found[table][key] for key in released[table]} for table in found} == released
    assert found["main.suspended"]["state"] == "suspended"
    assert found["main.failing"]["state"] == "failing"
    assert found["main.waiting"]["waiting_for"] == "main.failing"
    assert found["main.frozen"]["late_rows"] == 3

    keys = reported["history"][0]
    history = [{key: getattr(result, key) for key in keys} for result in tables.history()]
    assert in_order(history) == in_order(reported["history"])
    assert {result["action"] for result in history} >= {"incremental", "full", "failed"}


def test_every_table_is_explained(tables, reported):
    for name, released in reported["explain"].items():
        found = tables.explain(name)
        assert found.plan
        # The release gave the plan's mode even for a table that is told to rebuild, and it recomputed every rank.
        corrected = {"mode": "full"} if name.endswith("always_full") else {}
        corrected |= {"mode": "incremental"} if name.endswith(".ranked") else {}
        assert released | corrected == {
            "mode": found.mode,
            "sources": found.sources,
            "cluster_by": list(found.cluster_by),
            "sql": found.sql,
        }


@pytest.mark.parametrize("after_a_write", [False, True])
def test_the_sql_views_show_the_same(db, tables, reported, after_a_write):
    if after_a_write:  # Which runs any migration.
        tables.suspend("suspended")
    keys = ["table", "mode", "state", "target_lag", "rows", "last_error", "late_rows"]
    found = rows(db, f"select columns({keys}) from _dynamic_tables.status")
    assert sorted(found) == sorted(tuple(status[key] for key in keys) for status in reported["status"])
    keys = ["table", "action", "reason", "rows_inserted", "rows_deleted", "seconds"]
    found = rows(db, f"select columns({keys}) from _dynamic_tables.history")
    assert sorted(found) == sorted(tuple(result[key] for key in keys) for result in reported["history"])


def test_unread_changes_are_merged_and_so_are_later_ones(db, tables):
    first = tables.refresh()
    check_rows(db)
    if PLANS_ARE_OUTDATED:
        assert actions(first) == dict.fromkeys(QUERIES, "full")
    else:
        assert actions(first) == USUAL | dict.fromkeys(OWED, "full")
        reasons = {result.table: result.reason for result in first}
        assert [name for name, reason in OWED.items() if reason not in reasons[f"main.{name}"]] == []
    assert {status.table: status.state for status in tables.status() if status.state != "active"} == {
        "main.suspended": "suspended"
    }

    shop.change_sources(db, 6)
    assert actions(tables.refresh()) == USUAL | {"from_expired_binlog": "no_change"}
    check_rows(db)
    assert [name for name in QUERIES if not tables.verify(name)] == []


def test_a_rebuild_keeps_the_rows_that_exist_nowhere_else(db, tables):
    assert actions(tables.refresh(*QUERIES, full=True)) == dict.fromkeys(QUERIES, "full")
    check_rows(db)


def create_again():
    with shop.connect() as db:
        tables = DynamicTables(db)
        for name, keys in shop.SOURCES.items():
            tables.configure_source(name, **keys)
        for name, (sql, config) in shop.MODELS.items():
            tables.create(name, sql, **config)
        db.execute(shop.PINNED_SETTINGS)
        tables.create("pinned", shop.PINNED)


def run_dbt_again():
    package = Path(__file__).parents[3] / "macros"
    assert shop.run_dbt("with_adapter", package)["contracted"]["adapter_response"]["action"] != "full"
    assert [result["message"] for result in shop.run_dbt("with_package", package).values()] == ["unchanged"] * 2


@pytest.mark.parametrize("deploy", [create_again, run_dbt_again])
def test_deploying_the_same_definitions_rebuilds_nothing(reported, deploy):
    with shop.connect() as db:
        tables = DynamicTables(db)
        if PLANS_ARE_OUTDATED:
            tables.refresh()
        earlier = tables.history()
    deploy()
    with shop.connect() as db:
        tables = DynamicTables(db)
        tables.refresh()
        check_rows(db)
        rebuilt = actions(r for r in tables.history() if r.action == "full" and r not in earlier)
        assert set(rebuilt) == (set() if PLANS_ARE_OUTDATED else set(OWED))


def test_the_contract_and_the_unique_index_still_hold(db, tables):
    tables.refresh("contracted", "indexed", full=True)
    with pytest.raises(duckdb.ConstraintException, match="CHECK"):
        db.execute("insert into contracted values (1000, -1)")
    with pytest.raises(duckdb.ConstraintException, match="Duplicate key"):
        db.execute("insert into indexed values (1, 'north', 1)")


def test_dropping_every_table_leaves_no_state_or_trigger(db, tables):
    tables.drop(*QUERIES)
    assert tables.status() == []
    assert (
        rows(db, "select table_name from duckdb_tables() where regexp_matches(table_name, '^(state|source|hot)_')")
        == []
    )
    db.execute("alter table payments rename to paid")  # DuckDB refuses this while a table has triggers.
