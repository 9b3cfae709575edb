"""Stream capture of a table that counts as large: the limits are lowered so that 40,000 rows do."""

import math

import pytest

from dynamic_tables.engines.duckdb.capture.tables import image_limits, stream, stream_checksums
from dynamic_tables.refresh import writer
from support import actions, assert_equals_query, internal_tables

QUERY = "select id % 100 as bucket, count(*) as n, sum(amount) as total from events group by 1"
BLOCK = 4096


@pytest.fixture(autouse=True)
def events(db, monkeypatch):
    monkeypatch.setattr(image_limits, "_SMALL_TABLE_ROWS", 1000)
    monkeypatch.setattr(image_limits, "_BULK_ROWS", 1000)
    monkeypatch.setattr(stream, "_MOST_NETTED_ROWS", 1000)
    monkeypatch.setattr(stream_checksums, "_LEAST_BLOCK_ROWS", BLOCK)
    monkeypatch.setattr(stream, "_SAMPLING", 16)
    monkeypatch.setattr(stream_checksums, "_RANGES_PER_ROW_GROUP", 2)
    db.execute("create table events as select range as id, range % 7 as amount from range(40000)")


@pytest.fixture
def after(db, tables):
    def refreshed(change):
        db.execute(change)
        (result,) = tables.refresh()
        assert_equals_query(db, "totals", QUERY)
        return result

    return refreshed


def has(db, what):
    return any(what in name for name in internal_tables(db))


def test_changes_at_the_ends_of_ranges_are_found_exactly(tables, after):
    tables.create("totals", QUERY, refresh_mode="incremental")
    for change, changed_rows in [
        ("update events set amount = 9 where id in (0, 255, 256, 39999)", 8),
        ("update events set amount = 8 where id = 39999; insert into events values (40000, 1), (40000, 1)", 4),
        ("delete from events where id >= 39000", 1002),
        ("insert into events values (7, 7)", 1),
        ("update events set amount = 20 where id % 500 = 1", 156),
        ("update events set amount = 21 where id % 1000 = 2", 78),
        ("delete from events", 39001),
        ("insert into events values (1, null)", 1),
    ]:
        result = after(change)
        assert result.action == "incremental"
        assert result.reason.startswith(f"{changed_rows:,} changed row")


def test_a_source_that_was_quiet_is_still_watched(tables, after):
    tables.create("totals", QUERY, refresh_mode="incremental")
    nothing = "update events set amount = amount where id = 1"
    assert [after(nothing).action, after(nothing).action] == ["no_change", "no_change"]
    assert after("update events set amount = 3 - amount where id in (1, 2)").action == "incremental"


def test_rows_that_only_moved_are_no_part_of_the_change(tables, after):
    tables.create("totals", QUERY)
    assert after("delete from events where id = 5").action == "full"
    reloaded = after("create or replace table events as from events where id > 2 order by id desc")
    assert (reloaded.action, reloaded.reason[:14]) == ("incremental", "3 changed rows")
    assert after("update events set amount = 9 where id = 20000").reason[:14] == "2 changed rows"


def test_rows_that_trade_ranges_cancel_beside_a_change(tables, after):
    tables.create("totals", QUERY, refresh_mode="incremental")
    assert after(f"{swap(1, 39000)}; delete from events where id = 2").reason[:13] == "1 changed row"


def swap(first, second):
    """Two rows trade places."""
    other = f"{first + second} - id"
    return f"update events set id = {other}, amount = ({other}) % 7 where id in ({first}, {second})"


@pytest.mark.parametrize(("changed", "rows_read"), [("id = 5000", BLOCK + 40000 % BLOCK), ("id % 4000 = 0", 40000)])
def test_only_the_last_block_and_those_that_changed_get_checksums_of_ranges(
    tables, after, monkeypatch, changed, rows_read
):
    tables.create("totals", QUERY, refresh_mode="incremental")
    unequal, read = stream_checksums.unequal, []

    def counting(script, fresh, *rest):
        read.append(script.row(f"select count(*) from {fresh}")[0])
        return unequal(script, fresh, *rest)

    monkeypatch.setattr(stream_checksums, "unequal", counting)
    assert after(f"update events set amount = 9 where {changed}").action == "incremental"
    assert read == [math.ceil(rows_read / 256)]


def test_a_change_in_any_block_is_found(tables, after):
    tables.create("totals", QUERY, refresh_mode="incremental")
    for start in range(0, 40000, BLOCK):
        assert after(f"update events set amount = 9 where id = {start}").reason[:14] == "2 changed rows"
        assert after(f"delete from events where id = {start or 40000} - 1").reason[:13] == "1 changed row"


@pytest.mark.parametrize("mode", ["auto", "incremental"])
def test_rows_that_moved_within_a_block_may_move_back_and_change(tables, after, mode):
    tables.create("totals", QUERY, refresh_mode=mode)
    # Under auto, this takes the image.
    after(f"{swap(5000, 6000)}; delete from events where id = 0")
    result = after(f"{swap(5000, 6000)}; update events set amount = 9 where id = 6000")
    assert (result.action, result.reason[:14]) == ("incremental", "2 changed rows")


def test_a_table_may_end_in_a_block_whose_rows_only_moved(tables, after):
    tables.create("totals", QUERY, refresh_mode="incremental")
    after(f"delete from events where id between {8 * BLOCK} and {8 * BLOCK + 600}")
    after(f"delete from events where id > {9 * BLOCK + 9}")
    after(f"create or replace table events as from events where id < {9 * BLOCK}")
    assert after("insert into events values (1, 1)").reason[:13] == "1 changed row"


def test_few_updates_in_every_range_are_not_taken_for_a_bulk_change(db, tables, after):
    tables.create("totals", QUERY)
    scattered = "update events set amount = amount + 1 where id % 200 = 0"
    assert not has(db, "image")
    assert [after(scattered).action, after(scattered).action] == ["full", "incremental"]


def test_bulk_changes_keep_no_image_and_no_state_until_they_end(db, tables, after):
    tables.create("totals", QUERY)
    small, bulk = (f"update events set amount = amount + 1 where id < {end}" for end in (3, 30000))
    after(small)
    assert has(db, "image")
    assert after(bulk).reason == "a large share of main.events changed"
    assert (has(db, "image"), has(db, "state_")) == (False, True)
    assert after(bulk).action == "full"
    assert (has(db, "image"), has(db, "state_")) == (False, False)
    assert [after(small).action, after(small).action] == ["full", "incremental"]


def test_an_append_after_bulk_changes_restores_the_state(tables, after):
    tables.create("totals", QUERY)
    for _ in range(2):
        after("update events set amount = amount + 1")
    append = "insert into events values (1, 1)"
    assert [after(append).reason, after(append).action] == ["it had no state yet", "incremental"]


def test_refresh_mode_incremental_follows_a_bulk_change(tables, after):
    tables.create("totals", QUERY, refresh_mode="incremental")
    assert after("update events set amount = amount + 1").action == "incremental"


def test_a_parent_rebuilt_for_a_bulk_change_still_owes_an_incremental_table_its_diff(db, tables, monkeypatch):
    monkeypatch.setattr(writer, "ALWAYS_DIFFED_ROWS", 10)
    tables.create("copied", "from events")
    tables.create("totals", QUERY.replace("events", "copied"), refresh_mode="incremental")
    for _ in range(3):
        db.execute("update events set amount = amount + 1")
        assert actions(tables.refresh()) == {"copied": "full", "totals": "incremental"}
        assert_equals_query(db, "totals", QUERY)
