"""Positions, and the life of the slot."""

import shutil
import threading
import time

import duckdb
import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.slot import Slot
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.errors import EngineError, Interrupted
from integration_tests.postgres_server import PostgresServer
from postgres.harness import ORDERS, REFUNDS, Shop
from support import rows

BOTH = "update orders set amount = amount + 1; update refunds set amount = amount + 1"


def acknowledged(pg):
    return pg.sql("select confirmed_flush_lsn - '0/0' from pg_replication_slots where not temporary")


def test_the_mirrors_move_together_and_a_consumer_that_missed_the_round_catches_up(shop):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    assert len(shop.pg.slots()) == 1
    for amount in (2, 3):
        shop.pg.sql(BOTH)
        assert shop.refresh("orders_copy") == {"orders_copy": "incremental"}
        assert rows(shop.db, "from public.refunds") == [(1, amount)]
    assert rows(shop.db, "from refunds_copy") == [(1, 1)]
    assert shop.refresh() == {"orders_copy": "no_change", "refunds_copy": "incremental"}
    shop.assert_current()


def test_an_open_transaction_is_seen_whole_once_it_commits(shop):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    with shop.pg.connect() as slow:
        slow.cursor().execute(BOTH)
        assert set(shop.refresh().values()) == {"no_change"}
        shop.step("insert into orders values (4)")
        slow.commit()
    assert set(shop.refresh().values()) == {"incremental"}
    shop.assert_current()


def test_a_table_added_beside_a_writer_is_consistent_with_the_others(shop):
    shop.follow("orders", ddl=ORDERS + REFUNDS)
    stop = threading.Event()

    def write():
        while not stop.is_set():
            shop.pg.sql(BOTH)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for step in (lambda: shop.follow("refunds"), shop.refresh, lambda: shop.refresh("refunds_copy", full=True)) * 2:
            step()
            gap = "select o.amount - r.amount from public.orders o join public.refunds r using (id)"
            assert rows(shop.db, gap) == [(9,)]
    finally:
        stop.set()
        writer.join()
    shop.refresh()
    shop.assert_current()


def test_a_table_that_is_rewritten_just_after_the_snapshot_is_not_taken_for_empty(shop, monkeypatch):
    shop.follow("orders", ddl=ORDERS)
    hold, rewrites = Slot.hold, ["alter table orders alter amount type integer using amount + 1"]

    def late(*arguments):
        while rewrites:
            shop.pg.sql(rewrites.pop())
        return hold(*arguments)

    monkeypatch.setattr(Slot, "hold", late)
    shop.step("vacuum full orders", loads=True)


def test_a_table_that_is_made_again_just_before_it_is_published(shop, monkeypatch):
    shop.follow("orders", ddl=ORDERS)
    again = f"drop table orders; {ORDERS} delete from orders where id = "
    later = [again + "2"]
    monkeypatch.setattr(Slot, "check_server", lambda _: later and shop.pg.sql(later.pop()))
    shop.step(again + "1", loads=True)


def test_nothing_is_acknowledged_or_dropped_unless_we_commit(shop, monkeypatch):
    shop.follow("orders", ddl=ORDERS)
    before = acknowledged(shop.pg)
    shop.pg.sql("delete from orders where id = 1")

    def fail(_):
        raise EngineError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(DuckDBSession, "commit", fail)
        for work in (shop.refresh, lambda: shop.tables.drop("orders_copy")):
            with pytest.raises(DynamicTableError, match="the disk is full"):
                work()
    assert acknowledged(shop.pg) == before
    shop.step("select 1")
    assert acknowledged(shop.pg) > before


def test_a_first_load_that_is_cancelled_leaves_nothing_behind(shop, monkeypatch):
    shop.pg.sql(ORDERS)
    monkeypatch.setattr(Slot, "hold", lambda *_: shop.tables.cancel() or True)
    with pytest.raises(Interrupted):
        shop.declare("orders")
    assert shop.pg.slots() == shop.pg.sql("select 1 from pg_publication") == []


def test_a_commit_that_was_not_acknowledged_is_not_applied_twice(shop, monkeypatch):
    shop.follow("log", ddl="create table log (n integer); alter table log replica identity full")
    monkeypatch.setattr(Slot, "acknowledge", lambda *_: None)
    shop.step("insert into log values (1)")
    shop.step("insert into log values (1)")


def test_a_round_that_starts_again_reads_the_changes_again(shop):
    shop.follow("orders", ddl=ORDERS)
    shop.tables.create("strict", "select if(amount < 0, error('negative'), amount) as amount from public.orders")
    shop.pg.sql("update orders set amount = -1 where id = 1")
    with pytest.raises(DynamicTableError, match="negative"):
        shop.refresh()
    shop.assert_current()


def test_the_slot_lets_go_of_the_wal_of_other_tables(shop):
    shop.follow("orders", ddl=ORDERS)
    for _ in range(2):
        shop.pg.sql(
            "create table if not exists other (n integer); insert into other values (1); select pg_switch_wal()"
        )
        shop.pg.sql("checkpoint")

    def held():
        ((slot,),) = [status.replication_slots for status in shop.tables.status()]
        assert [slot["name"]] == shop.pg.slots()
        return slot["wal_bytes"]

    assert held() > 2**24
    shop.step("insert into other values (1)", "no_change")
    assert held() < 2**20


@pytest.mark.parametrize("loss", ["select pg_drop_replication_slot('{}')", "drop publication {}"])
def test_a_lost_slot_or_publication_is_made_again(shop, loss):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    shop.pg.sql(loss.format(*shop.pg.slots()))
    shop.step(BOTH, loads=True)
    shop.step(BOTH)


def test_a_slot_whose_wal_was_removed_is_made_again(shop, caplog):
    shop.follow("orders", ddl=ORDERS)
    pg = shop.pg
    for statement in ("alter system set max_slot_wal_keep_size = 0", "select pg_reload_conf()"):
        pg.sql(statement)
    while pg.sql("select wal_status from pg_replication_slots") != [("lost",)]:
        pg.sql("update orders set amount = amount + 1; select pg_switch_wal()")
        pg.sql("checkpoint")
    for statement in ("alter system reset all", "select pg_reload_conf()"):
        pg.sql(statement)
    shop.step("select 1", loads=True)
    assert "is lost" in caplog.text
    shop.step("delete from orders")


def test_a_source_that_is_down_fails_the_refresh_and_loses_nothing(shop, server):
    shop.follow("orders", ddl=ORDERS)
    shop.step("insert into orders values (4)")
    shop.pg.sql("insert into orders values (5)")
    server.crash()
    try:
        with pytest.raises(DynamicTableError, match="orders_copy: the source public.orders at .* cannot be reached"):
            shop.refresh()
        assert shop.tables.status()[0].replication_slots[0]["wal_bytes"] is None
    finally:
        server.start()
    shop.step("select 1")


def test_a_snapshot_waits_for_a_transaction_that_wrote_before_the_table_was_published(shop):
    shop.follow("orders", ddl=ORDERS + REFUNDS)
    with shop.pg.connect() as slow:
        slow.cursor().execute(BOTH)
        timer = threading.Thread(target=lambda: (time.sleep(0.5), slow.commit()))
        timer.start()
        shop.follow("refunds")
        timer.join()
    shop.refresh()
    shop.assert_current()


def test_a_copy_of_the_database_has_a_slot_of_its_own(shop, tmp_path):
    shop.follow("orders", ddl=ORDERS)
    original, before = shop.pg.slots(), acknowledged(shop.pg)
    shop.db.execute("checkpoint")
    for name in ("refreshed", "dropped"):
        (tmp_path / name).mkdir()
        with duckdb.connect(shutil.copy(tmp_path / "shop.duckdb", tmp_path / name)) as connection:
            copy = Shop(shop.pg, connection)
            copy.names = ["orders"]
            if name == "refreshed":
                copy.step("delete from orders where id = 1", loads=True)
                assert len(shop.pg.slots()) == 2
            copy.tables.drop("orders_copy")
        assert (shop.pg.slots(), acknowledged(shop.pg)) == (original, before)
    shop.step("select 1")


def test_a_restored_backup_is_loaded_again(pg, tmp_path):
    path, backup = tmp_path / "shop.duckdb", tmp_path / "backup"
    with duckdb.connect(path) as connection:
        Shop(pg, connection).follow("orders", ddl=ORDERS)
    shutil.copy(path, backup)
    for id_, loads in ((1, False), (2, True)):
        with duckdb.connect(shutil.copy(backup, path)) as connection:
            shop = Shop(pg, connection)
            shop.names = ["orders"]
            shop.step(f"delete from orders where id = {id_}", loads=loads)


@pytest.mark.parametrize("step", ["streamed", "loaded"])
def test_a_restored_server_that_has_written_past_our_position_is_loaded_again(tmp_path, step):
    with PostgresServer() as server, duckdb.connect(tmp_path / "shop.duckdb") as connection:
        shop = Shop(server.database(), connection)
        shop.follow("orders", ddl=ORDERS)
        server.back_up()
        shop.pg.sql("delete from orders where id = 1")
        shop.refresh(full=step == "loaded")
        server.restore()
        shop.step("create table other as select generate_series(1, 10000)", loads=True)
        shop.step("delete from orders where id = 2")


def test_a_table_whose_first_load_failed_is_unpublished_by_the_next_refresh(shop, monkeypatch):
    shop.follow("orders", ddl=ORDERS + REFUNDS)
    monkeypatch.setattr(Slot, "hold", lambda *_: shop.tables.cancel() or True)
    with pytest.raises(Interrupted):
        shop.declare("refunds")
    shop.step(BOTH)
    assert shop.pg.published() == ["orders"]


def test_a_drop_publishes_nothing(shop):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    shop.pg.sql(f"alter publication {shop.pg.slots()[0]} drop table refunds; alter table refunds drop id")
    shop.tables.drop("orders_copy")
    assert shop.pg.published() == []


def test_the_slot_and_the_publication_go_with_their_last_reader(shop):
    pg = shop.pg
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS + "create table spare (id integer primary key)")
    shop.declare("spare")
    shop.tables.drop("refunds_copy")
    assert pg.published() == ["orders", "spare"]
    shop.tables.drop("orders_copy")
    assert pg.slots() == pg.sql("select 1 from pg_publication") == []

    pg.sql(BOTH)
    shop.tables.create("orders_copy", "from public.orders")
    shop.assert_current("orders")
    shop.tables.configure_source("public.orders")
    assert pg.slots() == pg.sql("select 1 from pg_publication") == []
    assert len(rows(shop.db, "from public.orders")) == 3


def test_a_reader_whose_plan_hides_its_source_counts_too(shop):
    shop.follow("orders", ddl=ORDERS)
    shop.tables.create("hidden", "from query_table('public.orders')")
    shop.tables.drop("orders_copy")
    assert [slot["name"] for slot in shop.tables.status()[0].replication_slots] == shop.pg.slots() != []
    shop.tables.drop("hidden")
    assert shop.pg.slots() == shop.pg.sql("select 1 from pg_publication") == []


def test_a_first_load_that_is_killed_leaves_a_publication_that_the_next_takes_over(shop, monkeypatch):
    shop.pg.sql(ORDERS)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Slot, "hold", lambda *_: shop.tables.cancel() or True)
        patch.setattr(Slot, "_withdraw", lambda _: None)
        shop.declare("orders")
    shop.follow("orders")
    assert shop.pg.sql("select pubname from pg_publication") == [tuple(shop.pg.slots())]


def test_another_location_takes_another_slot(shop):
    shop.follow("orders", ddl=ORDERS)
    before = shop.pg.slots()
    shop.pg.sql("delete from orders where id = 1")
    shop.declare("orders", location=shop.pg.location + "?sslmode=disable")
    assert len(shop.pg.slots()) == 1 and shop.pg.slots() != before
    shop.step("select 1")


def test_a_mirror_that_was_changed_by_hand(shop):
    shop.follow("orders", ddl=ORDERS)
    shop.db.execute("delete from public.orders where id = 1")
    shop.step("select 1", "full", loads=True)
    shop.db.execute("update public.orders set id = 7 where id = 1")
    shop.step("update orders set amount = 0", "full", loads=True)


def test_verify_compares_with_postgresql_and_allows_for_unread_changes(shop):
    shop.follow("orders", ddl=ORDERS)
    shop.pg.sql("update orders set amount = 0 where id = 1; insert into orders values (4)")
    before = acknowledged(shop.pg)
    assert shop.tables.verify("orders_copy")
    assert acknowledged(shop.pg) == before
    shop.step("select 1")

    shop.db.execute("update public.orders set amount = 1 where id = 2; update orders_copy set amount = 1 where id = 2")
    found = shop.tables.verify("orders_copy")
    assert not found and "differs from PostgreSQL in 2 rows" in found.detail
    shop.refresh(full=True)
    assert shop.tables.verify("orders_copy")
    shop.assert_current()
