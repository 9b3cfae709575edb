"""When a table that matches may answer. Orders are added without a refresh, so an answer shows where it came from."""

import time

import duckdb
import psycopg
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.config import parse_config
from dynamic_tables.definition import DataTest
from dynamic_tables.refresh.access import read_graph
from dynamic_tables.reports.status import table_statuses, with_times
from dynamic_tables.server.query_rewrite import rewriter, rewriting

BY_DAY = "select day, status, count(*) as n, sum(quantity) as units from orders group by all"
COUNT = "select count(*) from orders"
NEW_ORDER = "insert into orders (id, day) values (1000, '2024-03-01')"


def count(client, **options):
    return client.execute(COUNT, **options).fetchone()[0]


def age(shop):
    shop.db.execute("update _dynamic_tables.progress set data_time = data_time - 7200")


@pytest.fixture
def behind(shop):
    """The table counts 150 orders, of 151."""
    shop.offer("by_day", BY_DAY)
    shop.pg.execute(NEW_ORDER)
    assert count(shop.pg) == 150
    return shop


def test_without_the_key_nothing_is_looked_at(shop, monkeypatch):
    shop.offer("by_day", BY_DAY, query_rewrite=False)
    monkeypatch.delattr(rewriting.Rewriting, "_find")
    assert not shop.compare(COUNT)
    assert len(shop.pg.execute(f"explain {COUNT}").fetchall()) == 1


def test_the_key_can_be_set_and_taken_away(behind):
    behind.offer("by_day", BY_DAY, query_rewrite=False)
    assert not behind.compare(COUNT)
    behind.offer("by_day", BY_DAY)
    assert count(behind.pg) == 150
    behind.tables.drop("by_day")
    assert not behind.compare(COUNT)


def test_a_session_can_turn_it_off(behind):
    behind.pg.execute("set dynamic_tables.query_rewrite = off")
    behind.assert_refused(COUNT, "dynamic_tables.query_rewrite is off")
    behind.pg.execute("reset dynamic_tables.query_rewrite")
    assert count(behind.pg) == 150


def test_dbt_postgres_reads_the_sources(behind):
    behind.pg.execute("set application_name = dbt")
    behind.assert_refused(COUNT, "dbt's tests and macros must see the sources")


def test_each_execution_is_judged(behind):
    pg = behind.pg
    pg.execute(f"prepare counted as {COUNT}")

    def counts():
        with pg.transaction(), pg.cursor("named") as cursor:
            declared = cursor.execute(COUNT).fetchone()[0]
        return declared, count(pg, prepare=True), pg.execute("execute counted").fetchone()[0]

    assert counts() == (150, 150, 150)
    age(behind)
    assert counts() == (151, 151, 151)
    behind.assert_refused(COUNT, "it is past its target lag")
    behind.tables.refresh()
    assert behind.compare(COUNT)


def test_an_idle_runner_vouches_only_for_the_rows_that_it_saw(behind):
    age(behind)
    stored = table_statuses(read_graph(behind.tables.engine))
    behind.publisher.post(tables=with_times(stored, {stored[0].name: time.time()}))
    assert count(behind.pg) == 150
    age(behind)
    assert count(behind.pg) == 151


def test_the_smallest_table_that_may_answers(behind):
    behind.offer("by_status", "select status, count(*) as n from orders group by 1")
    assert behind.note(COUNT) == "Answered from main.by_status."
    behind.tables.suspend("by_status")
    assert behind.note(COUNT) == "Answered from main.by_day."
    behind.tables.suspend("by_day")
    behind.assert_refused(COUNT, "by_day: it is suspended.\nNot answered from main.by_status: it is suspended.")


def test_a_transaction_that_has_written_reads_its_own_rows(behind):
    with behind.pg.transaction(force_rollback=True):
        assert count(behind.pg) == 150
        behind.pg.execute(NEW_ORDER)
        assert count(behind.pg) == 152
        assert "this transaction has written" in behind.note(COUNT)
    assert count(behind.pg) == 150


def test_a_table_is_judged_in_the_snapshot_that_the_query_reads(behind):
    age(behind)
    old = behind.connect(autocommit=False)
    assert count(old) == 151
    behind.tables.refresh()
    assert count(old) == 151
    assert "past its target lag" in behind.note(COUNT, client=old)
    old.commit()
    behind.offer("by_day", BY_DAY.replace("group", "where id > 9 group"))
    old.execute("from orders limit 1")
    behind.offer("by_day", BY_DAY)
    behind.assert_refused(COUNT, "deployed again since this transaction's snapshot", old)


def test_a_deploy_between_the_judgement_and_the_query(behind, monkeypatch):
    answer = rewriter.Rewriter.answer

    def then_deploy(*arguments):
        found = answer(*arguments)
        behind.offer("by_day", BY_DAY.replace("group", "where id > 9 group"))
        return found

    monkeypatch.setattr(rewriter.Rewriter, "answer", then_deploy)
    assert count(behind.pg) == 151


@pytest.mark.parametrize(
    ("sql", "config", "reason"),
    [
        (BY_DAY, {"target_lag": None}, "not kept within a target lag"),
        (BY_DAY, {"target_lag": None, "refresh_cron": "0 3 * * *"}, "not kept within a target lag"),
        (BY_DAY, {"auto_refresh_enable": False}, "not kept within a target lag"),
        (BY_DAY, {"initialize": "on_schedule"}, "waiting to be built"),
        (BY_DAY, {"immutable_where": "day < '2024-02-01'"}, "freezes rows"),
        (BY_DAY, {"refresh_settings": {"TimeZone": "Asia/Tokyo"}}, "TimeZone = 'Asia/Tokyo'"),
        (f"{BY_DAY} order by 1, 2 limit 5", {}, "a LIMIT"),
        (f"select * from ({BY_DAY}) qualify rank() over (order by n) = 1", {}, "a window"),
        ("select count(*) as n from orders where day < current_date", {}, "reads the clock"),
        ("select count(*) as n, max(random()) as r from orders", {}, "calls random()"),
        ("select count(*) as n from orders where getvariable('v') is null", {}, "calls getvariable()"),
        ("select status collate nocase as s, count(*) as n from orders group by 1", {}, "collation"),
    ],
)
def test_a_table_that_does_not_answer(shop, sql, config, reason):
    shop.offer("offered", sql, **config)
    shop.assert_refused(COUNT, reason)


def test_storage(shop, tmp_path):
    shop.offer("by_day", BY_DAY, state_ttl="1 second")
    assert shop.compare(COUNT)
    shop.offer("by_day", BY_DAY, partition_by="day", cold_after="1 day", cold_location=str(tmp_path))
    shop.assert_refused(COUNT, "it has a cold tier")
    shop.tables.configure_source("orders", change_capture="append_only")
    shop.offer("by_day", BY_DAY)
    shop.assert_refused(COUNT, "would miss an update to main.orders")


def test_a_table_that_fails_a_data_test(shop):
    config = parse_config("by_day", {"query_rewrite": True, "target_lag": "1 hour", "on_test_failure": "warn"})
    shop.tables.deploy("by_day", BY_DAY, config, tests=[DataTest("few", "from memory.main.by_day where n > 1")])
    shop.assert_refused(COUNT, "it fails its data tests")


def test_a_failing_table(shop):
    shop.offer("by_day", "select day, count(*) as n, max(id::utinyint) as top from orders group by 1")
    assert shop.compare(COUNT)
    shop.pg.execute(NEW_ORDER)
    with pytest.raises(DynamicTableError):
        shop.tables.refresh()
    shop.assert_refused(COUNT, "it is failing")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("delete from by_day where n > 1", "by hand"),
        ("alter table by_day alter n type tinyint using 1", "altered by hand"),
        ("drop table by_day", "by_day does not exist"),
    ],
)
def test_a_table_changed_by_hand(behind, change, reason):
    behind.db.execute(change)
    behind.assert_refused(COUNT, reason)
    behind.tables.refresh()
    assert behind.compare(COUNT)


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("set timezone = 'Europe/Paris'", "TimeZone = 'UTC', and the session has 'Europe/Paris'"),
        ("set integer_division = true", "integer_division"),
        ("create temp table orders as select 1 as id", "it reads main.orders, and the query does not"),
        ("create temp view orders as from memory.main.orders where id > 5", "only this session"),
        ("create schema s; create table s.orders as select 1 as id; set search_path = s", "it reads main.orders"),
    ],
)
def test_a_session_in_which_the_query_means_something_else(behind, setting, reason):
    behind.pg.execute(setting)
    assert count(behind.pg) != 150
    assert reason in behind.note(COUNT)
    assert count(behind.connect()) == 150


def test_another_search_path_to_the_same_table(behind):
    behind.pg.execute("create schema s; create view s.everything as from main.orders; set search_path = s")
    assert behind.pg.execute("select count(*) from everything").fetchone() == (150,)


@pytest.mark.parametrize(
    "change",
    [
        "create or replace view some_orders as from orders where is_late(id) and id > 70",
        "create or replace macro is_late(id) as id > 100",
        "alter table orders alter quantity type double",
    ],
)
def test_a_definition_that_changed_since_the_last_refresh(shop, change):
    shop.pg.execute("create macro is_late(id) as id > 50; create view some_orders as from orders where is_late(id)")
    shop.offer("by_day", BY_DAY.replace("orders", "some_orders"))
    sql = "select sum(quantity) from some_orders"
    assert shop.compare(sql)
    shop.db.execute(change)
    assert not shop.compare(sql)
    shop.tables.refresh()
    assert shop.compare(sql)


def test_a_view_replaced_before_the_first_query(shop):
    shop.pg.execute("create view some_orders as from orders where id > 50")
    shop.offer("by_day", BY_DAY.replace("orders", "some_orders"))
    shop.pg.execute("create or replace view some_orders as from orders")
    shop.assert_refused(COUNT, "has changed since main.by_day was refreshed")


def test_a_macro_that_hides_a_function(behind):
    sql = "select sum(quantity) from orders"
    assert behind.compare(sql)
    behind.db.execute("create macro sum(x) as max(x)")
    behind.assert_refused(sql, "neither built in nor one plain macro")


def test_layers(shop):
    sales = "select o.*, segment from orders o join customers c on c.id = o.customer_id"
    shop.tables.create("sales", sales)
    shop.tables.create("daily", "select day, segment, count(*) as n, sum(amount) as revenue from sales group by all")
    shop.offer("top", "select segment, sum(n) as n, sum(revenue) as revenue, count(*) as days from daily group by 1")
    for source in (f"({sales})", "sales"):
        assert shop.compare(f"select segment, count(*), sum(amount) from {source} group by 1")
        assert shop.compare(f"select count(*) from {source} where segment = 'none'")
    assert shop.compare("select sum(revenue), count(*) from daily")

    fewer = f"{sales} where amount > 9"
    shop.tables.create("sales", fewer)
    shop.assert_refused(f"select count(*) from ({fewer})", "has not been refreshed since main.sales was rebuilt")
    shop.tables.refresh()
    assert shop.compare(f"select count(*) from ({fewer})")
    shop.tables.create("sales", fewer, immutable_where="id < 5")
    shop.assert_refused(f"select count(*) from ({fewer})", "its input main.sales freezes rows")


def test_immediate_tables(shop):
    shop.offer("by_day", BY_DAY, target_lag="immediate")
    shop.offer("total", "select sum(n) as n from by_day")
    age(shop)
    assert shop.note("select count(*), max(day) from orders") == "Answered from main.by_day."
    shop.assert_refused("select sum(n) from by_day", "it may lag, and main.by_day may not")
    shop.write_detector.sees_every_write = False
    age(shop)
    shop.assert_refused("select count(*), max(day) from orders", "by_day: it is past its target lag")


@pytest.mark.parametrize("autocommit", [True, False])
def test_an_immediate_table_answers_with_every_acknowledged_write(shop, autocommit):
    shop.tables.create("layer", "select * from orders", target_lag="1 hour")
    shop.offer("by_day", BY_DAY.replace("orders", "layer"), target_lag="immediate")
    reader = shop.connect("reader", autocommit)
    for expected in (151, 152, 153):
        shop.pg.execute(NEW_ORDER)
        assert (count(reader, prepare=True), shop.was_rewritten) == (expected, True)
        reader.commit()


def test_an_immediate_table_is_as_late_as_a_layer_that_no_read_refreshes(shop):
    shop.tables.create("by_hand", "select day from orders", auto_refresh_enable=False)
    shop.offer("by_day", "select day, count(*) from by_hand group by 1", target_lag="immediate")
    shop.pg.execute(NEW_ORDER)
    age(shop)
    shop.assert_refused(COUNT, "it is past its target lag")


def test_a_transaction_keeps_its_snapshot_where_an_immediate_table_is_behind(shop):
    shop.offer("by_day", BY_DAY, target_lag="immediate")
    shop.pg.execute(NEW_ORDER)
    old = shop.connect(autocommit=False)
    old.execute("set session integer_division = false")
    old.execute("from orders limit 1")
    shop.pg.execute(NEW_ORDER)
    assert (count(old), count(shop.pg), count(old)) == (151, 152, 151)


@pytest.mark.parametrize("autocommit", [True, False])
def test_an_immediate_table_that_cannot_catch_up_leaves_the_plain_query(shop, autocommit):
    sql = "select day, count(*) as n, max(id::utinyint) as top from orders group by 1"
    shop.offer("by_day", sql, target_lag="immediate")
    assert shop.compare(COUNT)
    shop.pg.execute(NEW_ORDER)
    assert count(shop.connect(autocommit=autocommit)) == 151
    shop.assert_refused(COUNT, "it is failing")


def test_a_source_column_with_a_collation(shop):
    shop.pg.execute("create table names (name text collate nocase); insert into names values ('a'), ('A')")
    shop.offer("by_name", "select name, count(*) as n from names group by 1")
    shop.assert_refused("select count(*) from names where ascii(name) = 65", "collation")


def test_a_fault_in_the_rewriter_leaves_the_plain_query(behind, monkeypatch, caplog):
    monkeypatch.setattr(rewriter, "rewritten", lambda *_: 1 / 0)
    behind.assert_refused("select count(*) + 0 from orders", "ZeroDivisionError")
    caplog.clear()


def test_what_repeats_or_cannot_match_is_planned_once(behind, monkeypatch):
    planned, bound = [], rewriter.bound
    monkeypatch.setattr(rewriter, "bound", lambda *arguments: planned.append(arguments[1]) or bound(*arguments))
    for key in range(3):
        behind.pg.execute(f"select * from orders where id = {key}")
        behind.pg.execute(f"select count(*) from orders where id = {key}")
        behind.connect().execute("select max(day) from orders")
    assert planned == ["select count(*) from orders where id = 0", "select max(day) from orders"]


def test_under_a_runner(tmp_path, monkeypatch):
    monkeypatch.setenv("DYNAMIC_TABLES_PASSWORD", "secret")
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute("create table orders as select range as id from range(5)")
        tables = DynamicTables(db)
        tables.create("total", "select count(*) as n from orders", target_lag="2 seconds", query_rewrite=True)
        with tables.runner(serve="127.0.0.1:0") as runner:
            login = {"user": "admin", "password": "secret", "dbname": "shop", "autocommit": True}
            with psycopg.connect(host="127.0.0.1", port=runner.address.port, **login) as client:
                client.execute("insert into orders values (5)")
                deadline = time.monotonic() + 30
                while count(client) != 6 or client.execute(f"explain {COUNT}").fetchall()[-1][1][:8] != "Answered":
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
