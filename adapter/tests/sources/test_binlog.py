import shutil
import threading
import time

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb.session import DuckDBSession
from support import actions, assert_equals_query, internal_tables, rows

TOTALS = "select region, count(*) as orders, sum(amount) as amount from orders group by region"
ORDERS = (
    "create table orders as select range as id, range % 3 as region, range * 10 as amount, '' as note from range(30)"
)


def build(db, **keys):
    tables = DynamicTables(db)
    tables.configure_source("orders", change_capture="binlog", **keys)
    tables.create("totals", TOTALS, refresh_mode="incremental")
    return tables


@pytest.fixture
def tables(db):
    db.execute(ORDERS)
    return build(db)


def refreshed(db, tables, name="totals", sql=TOTALS):
    result = tables.refresh(name)[-1]
    assert_equals_query(db, name, sql)
    return result


def triggers(db):
    return rows(db, "select count(*) from duckdb_triggers()")[0][0]


def test_a_refresh_reads_no_column_of_the_source(db, tables, monkeypatch):
    statements, fetch = [], DuckDBSession.fetch
    monkeypatch.setattr(
        DuckDBSession, "fetch", lambda self, sql, *more: statements.append(sql) or fetch(self, sql, *more)
    )
    db.execute("update orders set amount = 0 where id < 5; delete from orders where id = 9")
    assert refreshed(db, tables).action == "incremental"
    source = '"memory"."main"."orders"'
    assert "".join(statements).count(source) == "".join(statements).count(f"(SELECT count(*) FROM {source})") == 1


@pytest.mark.parametrize(
    "write",
    [
        "insert into orders by name select 1 as region returning id",
        "with gone as (delete from orders where id < 4 returning id) select count(*) from gone",
        "update orders set amount = fix from (values (1, 5), (2, 6)) fixes(fixed, fix) where id = fixed",
        "delete from orders using (values (1), (1)) twice(gone) where id = gone",
        "alter table orders add column extra int; insert into orders values (99, 1, 1, '', 1)",
        "truncate orders",
        "create table inbox (id int); create trigger forward after insert on inbox referencing new table as fresh "
        "for each statement insert into orders select id, 1, 1, '' from fresh; insert into inbox values (1)",
    ],
)
def test_each_kind_of_write_is_logged(db, tables, write):
    rows(db, write)
    assert refreshed(db, tables).action == "incremental"


def test_an_update_that_matches_a_row_twice_rebuilds(db, tables):
    db.execute("update orders set amount = fix from (values (1, 5), (1, 6)) fixes(fixed, fix) where id = fixed")
    result = refreshed(db, tables)
    assert result.action == "full" and "matched a row twice" in result.reason
    db.execute("delete from orders where id = 1")
    assert refreshed(db, tables).action == "incremental"


def test_a_large_change(db, tables):
    db.execute("insert into orders select range, 1, 1, '' from range(6000); delete from orders where id % 2 = 0")
    assert refreshed(db, tables).action == "incremental"


def test_an_identical_reload_is_no_change(db, tables):
    db.execute("create temp table kept as from orders; truncate orders; insert into orders from kept")
    assert refreshed(db, tables).action == "no_change"


def test_an_update_of_identical_rows_does_not(db, tables):
    db.execute("insert into orders from orders; update orders set amount = 1 where id = 4")
    assert refreshed(db, tables).action == "incremental"


def test_a_transaction_that_starts_first_and_commits_last(db, tables):
    slow = db.cursor().execute("begin; update orders set amount = -1 where id = 1")
    db.execute("update orders set amount = -2 where id = 2")
    assert refreshed(db, tables).action == "incremental"
    slow.commit()
    assert refreshed(db, tables).action == "incremental"


@pytest.mark.parametrize("opening", ["from orders", "update orders set amount = 7 where id = 7"])
def test_a_transaction_older_than_the_triggers(db, opening):
    db.execute(ORDERS)
    old = db.cursor().execute(f"begin; {opening}")
    tables = build(db)
    for amount in range(3):
        db.execute(f"update orders set amount = {amount} where id = 20")
        assert refreshed(db, tables).action == "incremental"
    old.execute("update orders set amount = -1 where id = 1; commit")
    result = refreshed(db, tables)
    assert result.action == "full" and "did not fire its triggers" in result.reason


def test_a_writer_that_never_pauses(db):
    db.execute(ORDERS)
    stop, errors = threading.Event(), []

    def write(cursor=db.cursor()):  # noqa: B008
        try:
            while not stop.is_set():
                cursor.execute("begin; update orders set amount = amount + 1 where id = 1")
                cursor.execute("update orders set amount = amount - 1 where id = 2; commit")
        except duckdb.Error as error:
            errors.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        tables = build(db)
        tables.create("ids", "select sum(id * amount) as total from orders", refresh_mode="incremental")
        for _ in range(10):
            tables.refresh()
            assert rows(db, "select sum(amount) from totals") == [(4350,)]
    finally:
        stop.set()
        writer.join()
    assert not errors
    db.execute("insert into orders values (50, 1, 1, '')")
    assert refreshed(db, tables).action == "incremental"
    assert refreshed(db, tables, "ids", "select sum(id * amount) as total from orders").action == "incremental"


@pytest.mark.parametrize("loss", ["replace", "drop one"])
def test_lost_triggers_rebuild_and_come_back(db, tables, loss):
    ((name,),) = rows(db, "select trigger_name from duckdb_triggers() where event_manipulation = 'UPDATE'")
    replace = "create or replace table orders as from orders"
    db.execute(replace if loss == "replace" else f"drop trigger {name} on orders")
    db.execute("update orders set amount = 0")
    result = refreshed(db, tables)
    assert result.action == "full" and "triggers on main.orders were lost" in result.reason
    db.execute("update orders set amount = 1")
    assert refreshed(db, tables).action == "incremental"


def test_a_new_consumer_widens_the_log_while_another_is_behind(db, tables):
    db.execute("update orders set amount = 0, note = 'free' where id < 5")
    tables.create("notes", "select id, note from orders", refresh_mode="incremental")
    db.execute("update orders set amount = 1, note = 'cheap' where id < 3")
    assert actions(tables.refresh()) == {"notes": "incremental", "totals": "incremental"}
    assert_equals_query(db, "totals", TOTALS)
    assert_equals_query(db, "notes", "select id, note from orders")
    assert len([name for name in internal_tables(db) if "binlog" in name]) == 1


@pytest.mark.parametrize("other_table_refreshes", [False, True])
def test_binlog_ttl_expires_rows_that_nobody_drained(db, monkeypatch, other_table_refreshes):
    db.execute(ORDERS)
    tables = build(db, binlog_ttl="1 hour")
    tables.create("other", "select 1 as one")
    db.execute("update orders set amount = 1")
    assert refreshed(db, tables).action == "incremental"
    db.execute("update orders set amount = 2")
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    if other_table_refreshes:
        tables.refresh("other")
        (log,) = [name for name in internal_tables(db) if "binlog" in name]
        assert not rows(db, f"from _dynamic_tables.{log}")
        monkeypatch.undo()
    result = refreshed(db, tables)
    assert result.action == "full" and "binlog_ttl (1 hour)" in result.reason


@pytest.mark.parametrize("other", ["stream", "append_only"])
def test_switching_loses_no_change(db, tables, other):
    for method, expected_triggers in [(other, 0), ("binlog", 3)]:
        db.execute("insert into orders values (100, 7, 1, '')")
        tables.configure_source("orders", change_capture=method)
        for _ in range(2):
            db.execute("insert into orders values (101, 8, 2, '')")
            assert refreshed(db, tables).action == "incremental"
            assert triggers(db) == expected_triggers


def test_the_last_consumer_takes_the_triggers_with_it(db):
    db.execute(ORDERS)
    tables = DynamicTables(db)
    for name in ("first", "second"):
        tables.create(name, TOTALS, base_table_cdc_format="binlog")
    tables.drop("first")
    assert triggers(db) == 3
    tables.drop("second")
    assert triggers(db) == 0 and not internal_tables(db)


def test_a_copy_of_the_file_still_logs(tmp_path):
    with duckdb.connect(tmp_path / "first.duckdb") as db:
        build(db.execute(ORDERS))
    shutil.copy(tmp_path / "first.duckdb", tmp_path / "second.duckdb")
    with duckdb.connect(tmp_path / "second.duckdb") as db:
        db.execute("update orders set amount = 1")
        assert refreshed(db, DynamicTables(db)).action == "incremental"


def test_tables_and_source_in_an_attached_database(db):
    db.execute("attach ':memory:' as shop; " + ORDERS.replace("orders", "shop.orders"))
    tables, sql = DynamicTables(db), TOTALS.replace("from orders", "from shop.orders")
    tables.create("shop.main.totals", sql, base_table_cdc_format="binlog", refresh_mode="incremental")
    db.execute("update shop.orders set amount = 1")
    assert triggers(db) == 3
    assert refreshed(db, tables, "shop.main.totals", sql).action == "incremental"


def test_an_old_file_is_captured_by_stream(tmp_path, caplog):
    with duckdb.connect(tmp_path / "old.duckdb", config={"storage_compatibility_version": "v1.0.0"}) as db:
        db.execute(ORDERS)
    with duckdb.connect(tmp_path / "old.duckdb") as db:
        tables = build(db)
        db.execute("update orders set amount = 1")
        assert refreshed(db, tables).action == "incremental"
    assert "captured by stream, not by binlog: triggers need storage version v2.0.0" in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "action"),
    [
        ("interval '1 month'", "interval '30 days'", "full"),
        ("0.0::double", "'-0.0'::double", "full"),
        ("{'a': 0.0::float, 'b': 1}", "{'a': '-0.0'::float, 'b': 2}", "full"),
        ("[interval '1 month']", "[interval '30 days']", "incremental"),
        ("interval '1 month'", "interval '31 days'", "incremental"),
    ],
)
def test_an_update_to_an_equal_value_which_duckdb_logs_but_may_not_store(db, old, new, action):
    db.execute(f"create table terms as select {old} as term")
    tables, sql = DynamicTables(db), "select term::varchar as term from terms"
    tables.configure_source("terms", change_capture="binlog")
    tables.create("spelled", sql, refresh_mode="incremental")
    tables.refresh()
    db.execute(f"update terms set term = {new}")
    assert refreshed(db, tables, "spelled", sql).action == action
