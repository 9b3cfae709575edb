import duckdb
import pytest

from dynamic_tables import DynamicTables
from support import assert_equals_query, internal_tables

TOTALS = "select rowid % 3 as kind, count(*) as events, sum(amount) as amount from events group by all"
EVENTS = "select range as rowid, range * 2 as amount from range({})"


@pytest.fixture
def db(tmp_path):
    with duckdb.connect(tmp_path / "events.duckdb") as connection:
        yield connection.execute(f"create table events as {EVENTS.format(5000)}")


@pytest.fixture
def tables(db):
    tables = DynamicTables(db)
    tables.configure_source("events", change_capture="append_only")
    tables.create("totals", TOTALS, refresh_mode="incremental")
    return tables


def refreshed(db, tables):
    (result,) = tables.refresh()
    assert_equals_query(db, "totals", TOTALS)
    return result


def test_it_keeps_no_copy(db, tables):
    db.execute("insert into events values (1, 1)")
    assert refreshed(db, tables).action == "incremental"
    assert not [name for name in internal_tables(db) if name.startswith("source_")]


@pytest.mark.parametrize("size", [1, 130_000])
def test_a_transaction_that_starts_first_and_commits_last(db, tables, size):
    slow = db.cursor().execute(f"begin; insert into events {EVENTS.format(size)}")
    db.execute("insert into events values (2, 2)")
    assert refreshed(db, tables).action == "incremental"
    slow.commit()
    assert refreshed(db, tables).action == "incremental"
    db.execute("checkpoint; insert into events values (3, 3)")
    assert refreshed(db, tables).action == "incremental"


@pytest.mark.parametrize(
    "write",
    [
        "delete from events where rowid = 2500",
        "delete from events where rowid = 2500; insert into events values (1, 1); checkpoint",
        "update events set amount = 0",
        f"truncate events; checkpoint; insert into events select rowid, 1 from ({EVENTS.format(6000)})",
        f"create or replace table events as select rowid, -amount as amount from ({EVENTS.format(5000)})",
    ],
)
def test_a_broken_promise_that_shows_rebuilds(db, tables, write):
    db.execute(write)
    result = refreshed(db, tables)
    assert result.action == "full" and "is append_only, but" in result.reason
    db.execute("insert into events values (1, 1)")
    assert refreshed(db, tables).action == "incremental"


def test_an_unseen_update_is_found_by_verify(db, tables):
    db.execute("update events set amount = 0 where rowid = 2500")
    assert tables.refresh()[0].action == "no_change"
    assert not tables.verify("totals").ok


@pytest.mark.parametrize("method", ["stream", "binlog"])
@pytest.mark.parametrize(("amount", "action"), [("amount", "incremental"), ("0", "full")])
def test_another_method_starts_from_the_true_rows(db, tables, method, amount, action):
    db.execute(f"update events set amount = {amount} where rowid = 2500; insert into events values (1, 1)")
    assert tables.refresh()[0].action == "incremental"
    tables.configure_source("events", change_capture=method)
    db.execute("insert into events values (2, 2)")
    assert refreshed(db, tables).action == action


def test_a_newly_captured_column_does_not_hide_an_unseen_update(db, tables):
    db.execute("alter table events add column note int; update events set amount = 0 where rowid = 2500")
    tables.create("notes", "select count(note) as notes from events")
    tables.configure_source("events", change_capture="stream")
    assert tables.refresh("totals")[0].action == "full"
    assert_equals_query(db, "totals", TOTALS)


def test_a_full_refresh_of_one_reader_tells_the_others_of_an_unseen_update(db, tables):
    tables.create("overall", "select sum(amount) as amount from events")
    db.execute("update events set amount = 0 where rowid = 2500")
    tables.refresh("overall", full=True)
    assert "changed unseen while it was append_only" in tables.refresh("totals")[0].reason
    assert_equals_query(db, "totals", TOTALS)
