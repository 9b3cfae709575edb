"""What the stream carries, and what it does not."""

import random

import pytest

from dynamic_tables.engines.duckdb.capture.mirrors.postgres import staging
from postgres.harness import LARGE, ORDERS, REFUNDS
from support import rows

PARTITIONED = """
create table events (id integer, month integer, body text, primary key (id, month)) partition by list (month);
create table first partition of events for values in (1);
create table rest partition of events for values in (2, 3) partition by list (month);
create table second (body text, gone integer, month integer not null, id integer not null);
alter table second drop column gone;
alter table rest attach partition second for values in (2);
alter table second replica identity full;
insert into events values (1, 1, 'a'), (2, 2, 'b');
"""


def test_inserts_updates_deletes_and_key_changes(shop):
    shop.follow("orders", ddl=ORDERS)
    shop.assert_current()
    shop.step("select 1", "no_change")
    shop.step("insert into orders values (4, null, 7), (5, '', 8)")
    shop.step("update orders set amount = amount + 1 where id < 3; delete from orders where id = 3")
    shop.step("update orders set id = 9 where id = 1; update orders set id = 1 where id = 2")
    shop.step("delete from orders where id = 4; insert into orders values (4, 'north', 0)")
    shop.step("insert into orders values (6); delete from orders where id = 6", "no_change")
    shop.step("update orders set amount = amount", "no_change")
    shop.step("begin; delete from orders; rollback", "no_change")
    shop.step("set synchronous_commit = off; insert into orders values (7)")


@pytest.mark.parametrize("batch_bytes", [300, 2**24])
@pytest.mark.parametrize("identity", ["default", "full", "using index by_code", "none"])
def test_random_changes_with_toast(shop, monkeypatch, identity, batch_bytes):
    monkeypatch.setattr(staging, "BATCH_BYTES", batch_bytes)
    shop.follow(
        "docs",
        ddl=f"""
        create table docs (id integer {"primary key" * (identity != "none")}, a text, n integer, b text,
            kind text not null default 'k', rowid integer not null);
        create {"unique" * (identity != "none")} index by_code on docs (kind, rowid);
        alter table docs replica identity {identity.replace("none", "full")};
        insert into docs select n, {LARGE.format("a")} || n, 0, n || {LARGE.format("b")}, 'k', n
        from generate_series(1, 9) n;
        """,
    )
    chance, ids = random.Random(identity), list(range(1, 10))
    for step in range(1, 4):
        statements = []
        for new in range(step * 100, step * 100 + 12):
            old = chance.choice(ids)
            changes = ["n = n + 1", f"a = {LARGE.format(new)}", "b = null", f"id = {new}, rowid = {new}"]
            statements.append(f"update docs set {(change := chance.choice(changes))} where id = {old}")
            ids[ids.index(old)] = new if change.startswith("id") else old
        statements += [f"delete from docs where id = {ids.pop(0)}"]
        statements += [f"insert into docs values ({step + 10}, {LARGE.format(step)}, 0, '', 'k', {step + 10})"]
        ids.append(step + 10)
        shop.step(";".join(statements))


def test_a_key_that_is_stored_out_of_line(shop):
    key = "(select string_agg(md5(n::text), '') from generate_series(1, 70) n)"
    shop.follow("docs", ddl=f"create table docs (id text primary key, n integer); insert into docs values ({key}, 1)")
    shop.step("update docs set n = 2")


def test_duplicates_without_a_key(shop):
    ddl = "create table log (n integer, s text); alter table log replica identity full;"
    shop.follow("log", ddl=ddl + "insert into log values (1, null), (1, null), (1, null), (null, null)")
    shop.step("delete from log where ctid = '(0,1)'; update log set s = 'x' where ctid = '(0,2)'")
    shop.step("insert into log select * from log")
    shop.step("delete from log where n is null")


def test_a_deferrable_key_may_be_swapped_under_full_identity(shop):
    ddl = "create table seats (id integer primary key deferrable, who text); alter table seats replica identity full;"
    shop.follow("seats", ddl=ddl + "insert into seats values (1, 'a'), (2, 'b')")
    shop.step("update seats set id = 3 - id")


def test_keys_that_differ_only_in_case_under_a_collation(shop):
    shop.db.execute("set default_collation = nocase")
    shop.follow("tags", ddl="create table tags (id text primary key, n integer); insert into tags values ('a'), ('A')")
    shop.step("update tags set n = 1 where id = 'a'")


def test_partitions(shop):
    shop.follow("events", ddl=PARTITIONED)
    shop.step(f"insert into events values (3, 2, {LARGE.format('')}); update events set body = 'c' where id < 3")
    shop.step("update events set month = 3 - month where id < 3")
    shop.step("update events set month = 1 where id = 3")
    shop.step("truncate second", loads=True)
    third = "create table third (like events); insert into third values (7, 3, 'd');"
    shop.step(third + "alter table rest attach partition third for values in (3)", loads=True)
    shop.step("update events set body = 'e' where id = 7")
    shop.step("alter table events detach partition first", loads=True)


def test_truncate_and_ddl_hand_on_a_difference(shop):
    shop.follow("orders", "refunds", ddl=ORDERS + REFUNDS)
    shop.tables.create("total", "select sum(amount) as total from public.orders", refresh_mode="incremental")
    beside = "; update refunds set amount = amount + 1"
    shop.step("truncate orders; insert into orders values (1, 'east', 10), (8, 'west', 1)" + beside, loads=True)
    assert [(each.rows_inserted, each.rows_deleted) for each in shop.tables.history("orders_copy", limit=1)] == [(1, 2)]
    shop.step("alter table orders alter amount type integer using amount * 2" + beside, loads=True)
    shop.step("alter table orders add note text default 'new'; update orders set amount = 3" + beside, "full", True)
    assert shop.tables.history("total", limit=1)[0].action == "incremental"
    shop.step("update orders set note = 'later' where id = 1")
    shop.step("alter table orders drop region", "full", loads=True)
    shop.step("alter table orders alter amount type bigint", "full", loads=True)
    shop.step("drop table orders;" + ORDERS, "full", loads=True)
    shop.step("delete from orders where id = 1" + beside)
    shop.step("create index on orders (amount); grant select on orders to public; analyze", "no_change")
    assert rows(shop.db, "from total") == [(25,)]


def test_ddl_that_is_undone_before_the_next_refresh(shop):
    shop.follow("orders", ddl=ORDERS)
    there, back = "alter table orders rename amount to sum;", "; alter table orders rename sum to amount"
    shop.step(there + "update orders set sum = 0" + back, loads=True)
    (publication,) = shop.pg.slots()
    shop.pg.sql(f"alter publication {publication} set (publish = 'insert')")
    shop.step("update orders set amount = 1", loads=True)
    shop.step("update orders set amount = 2")


def test_columns_that_swap_their_names_and_back(shop):
    shop.follow("pairs", ddl="create table pairs (id integer primary key, a integer, b integer)")
    swap = "alter table pairs rename a to x; alter table pairs rename b to a; alter table pairs rename x to b;"
    shop.step(f"{swap} insert into pairs values (1, 2, 3); {swap}", loads=True)


def test_a_key_that_had_duplicates_while_it_was_dropped(shop):
    shop.follow("orders", ddl=ORDERS)
    shop.pg.sql("alter table orders replica identity full, drop constraint orders_pkey")
    shop.pg.sql("insert into orders values (1, 'north', 99); delete from orders where amount = 10")
    shop.step("alter table orders add primary key (id), replica identity default", loads=True)
    shop.step("reindex table concurrently orders", "no_change")


def test_a_renamed_enum_label(shop):
    ddl = "create type mood as enum ('sad'); create table days (id integer primary key, mood mood);"
    shop.follow("days", ddl=ddl + "insert into days values (1, 'sad')")
    shop.step("alter type mood rename value 'sad' to 'glad'", loads=True)
    shop.pg.sql("alter type mood rename value 'glad' to 'mad'; insert into days values (2, 'mad')")
    shop.step("alter type mood rename value 'mad' to 'glad'", loads=True)


def test_a_query_that_runs_as_written_reads_a_current_copy_through_a_macro(shop):
    shop.pg.sql(ORDERS)
    shop.declare("orders")
    shop.db.execute("create view shown as from public.orders; create macro sales() as table from shown")
    shop.tables.create("wide", "pivot (select region, amount from sales()) on region using sum(amount)")
    shop.pg.sql("delete from orders where id = 1")
    assert shop.refresh() == {"wide": "full"}
    assert rows(shop.db, "from wide") == [(20, 5)]


def test_two_sources_of_one_table_with_awkward_names(shop):
    table = '"Odd %s"."it\'s ""x"""'
    shop.pg.sql(f'create schema "Odd %s"; create table {table} ("%(a)s" integer primary key, "c0" text, _sign text)')
    for name in ("one", "two"):
        shop.declare(name, remote_table=table)
    shop.tables.create("pairs", "from public.one natural join public.two", refresh_mode="incremental")
    shop.pg.sql(f"insert into {table} values (1, 'a', 'b'), (2, 'c', 'd')")
    shop.refresh()
    shop.pg.sql(f"update {table} set c0 = 'e' where c0 = 'a'")
    assert shop.refresh() == {"pairs": "incremental"}
    assert rows(shop.db, "from pairs order by 1") == [(1, "e", "b"), (2, "c", "d")]
