import asyncio
import datetime as dt

import psycopg
import pytest
from psycopg import pq

from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.errors import DynamicTableError
from server.harness import fails_with

TABLES = """
    create or replace table t (id integer primary key, name varchar not null check (name <> '?'), day date);
    insert into t values (1, 'one', '2024-01-01'), (2, 'two', null)
"""


@pytest.fixture
def served(shared):
    shared.db.execute(TABLES)
    return shared


def with_asyncpg(served, work):
    async def run():
        connection = await served.asyncpg()
        try:
            return await work(connection)
        finally:
            await connection.close()

    return asyncio.run(run())


def test_psql_runs_queries(served):
    reply = served.psql("-c", "select name, day from t order by id", "-c", "update t set name = 'x'", "-c", "selec")
    assert reply.stdout == "one|2024-01-01\ntwo|\nUPDATE 2\n"
    assert 'syntax error at or near "selec"' in reply.stderr


def test_each_statement_of_a_simple_query_has_its_result(pg):
    cursor = pg.execute("""select ';' /* ; /* ; */ */ as ";"; ; select $a$;$a$, E'\\';' -- ;\n;""")
    assert (cursor.description[0].name, cursor.fetchall()) == (";", [(";",)])
    assert cursor.nextset() and cursor.fetchall() == [(";", "';")]
    assert not cursor.nextset()


def test_a_write_cannot_ride_along_with_a_query(served, pg):
    assert pg.execute("select\xa0$$;$$").fetchall() == [(";",)]
    # Here DuckDB would take the no-break space for a letter, and so see no string.
    with fails_with("42601"):
        pg.execute("select 1 as e$é$$$e\xa0$a$; delete from t")
    assert served.rows("select count(*) from t") == [(2,)]


def test_an_empty_query(pg):
    assert pg.pgconn.exec_(b" -- nothing\n;").status == pq.ExecStatus.EMPTY_QUERY
    assert pg.pgconn.exec_params(b"", []).status == pq.ExecStatus.EMPTY_QUERY


def test_command_tags(pg):
    for sql, tag in {
        "select * from t": "SELECT 2",
        "insert into t values (3, 'c', null), (4, 'd', null)": "INSERT 0 2",
        "with s as (select 5) insert into t select *, 'e', null from s returning id": "INSERT 0 1",
        "insert into t values (5, 'f', null) on conflict do update set name = excluded.name": "INSERT 0 1",
        "update t set name = 'x' where id > 9": "UPDATE 0",
        "delete from t where id > 3": "DELETE 2",
        "merge into t using (select 1 as id) s using (id) when matched then delete": "MERGE 1",
        "with d as (delete from t where id = 2 returning id) select * from d": "SELECT 1",
        "create temp table u as from range(3)": "SELECT 3",
        "create or replace temp view v as from u": "CREATE VIEW",
        "alter table u add column b double default random()": "ALTER TABLE",
        "truncate u": "TRUNCATE TABLE",
        "drop table u": "DROP TABLE",
        "create temp table u (a integer)": "CREATE TABLE",
        "explain select 1": "EXPLAIN",
        "pivot t on name using count(*)": "SELECT 1",
        "checkpoint": "CHECKPOINT",
    }.items():
        assert pg.execute(sql).statusmessage == tag, sql


def test_sqlstates(pg):
    for sql, sqlstate in {
        "selec 1": "42601",
        "select 'open": "42601",
        "select 1 /* open": "42601",
        "select * from nowhere": "42P01",
        "select nothing from t": "42703",
        "select id from t a, t b": "42702",
        "select nothing(1)": "42883",
        "select 1::nothing": "42704",
        "select name, count(*) from t": "42803",
        "create table t (a integer)": "42P07",
        "create table nowhere.t (a integer)": "3F000",
        "insert into t values (1, 'a', null)": "23505",
        "insert into t values (9, null, null)": "23502",
        "insert into t values (9, '?', null)": "23514",
        "select 1 // 0": "22012",
        "select 'a'::integer": "22P02",
        "select 'a'::date": "22007",
        "select '2024-13-01'::date": "22008",
        "select 2147483647 + 1": "22003",
        "select (select id from t)": "21000",
        "select if(range < 900000, '1', 'a')::integer from range(1000000)": "22P02",
    }.items():
        with fails_with(sqlstate):
            pg.execute(sql)
    assert pg.execute("select 1").fetchone() == (1,)


def test_writes_and_transactions_go_through_the_client_cursor_one_at_a_time(serve):
    seen = []

    class Watching(ClientCursor):
        def run(self, sql, parameters, fetch):
            seen.append(sql)
            if "kept" in sql:
                raise DynamicTableError("kept is a dynamic table.")
            return super().run(sql, parameters, fetch)

    pg = serve(cursor=Watching).connect()
    pg.execute("create table t (a integer); insert into t values (1)")
    assert seen == ["BEGIN", "create table t (a integer)", "insert into t values (1)", "COMMIT"]
    seen.clear()
    pg.execute("with d as (delete from t returning a) from d")
    pg.execute("insert into t values (%s)", [1])
    assert seen[:3] == ["BEGIN", "with d as (delete from t returning a) from d", "COMMIT"]
    assert seen[3:] == ["insert into t values (CAST($1 AS SMALLINT))"]
    with fails_with("42809", "kept is a dynamic table"):
        pg.execute("delete from kept")


def test_a_pipeline_is_one_transaction_until_its_sync(served, pg):
    with fails_with("23505"), pg.pipeline():
        for key in (3, 4, 1, 5):
            pg.execute("insert into t values (%s, 'x', null)", [key])
    assert served.rows("select count(*) from t") == [(2,)]
    pg.cursor().executemany("insert into t values (%s, %s, %s)", [(n, "x", "2024-01-01") for n in range(3, 30)])
    assert served.rows("select count(*) from t") == [(29,)]


def test_a_prepared_statement_takes_new_values_and_sees_new_rows(pg):
    for key in range(3, 6):
        pg.execute("insert into t values (%s, %s, null)", [key, f"n{key}"], prepare=True)
        assert pg.execute("select name from t where id = %s", [key], prepare=True).fetchall() == [(f"n{key}",)]


@pytest.mark.parametrize(
    ("sql", "parameters", "columns"),
    [
        ("select id, $2 as b from t where day = $1 limit $3", "date text int8", "id:int4 b:text"),
        ("select id + $1 as a from t where day > now() - $2 and name like $3", "int4 interval text", "a:int4"),
        ("select count(*) as n from t where name = any($1) and id <> $2", "text[] int4", "n:int8"),
        ("select $1::numeric(9, 2) as a, $3::uuid as b", "numeric text uuid", "a:numeric b:uuid"),
        ("insert into t values ($1, $2, $3)", "int4 text date", ""),
        ("insert into t as x (id, name) select $1::int, 'a' returning id, day", "int4", "id:int4 day:date"),
        ("update t x set id = id + $1 where name = $2 returning *", "int4 text", "id:int4 name:text day:date"),
        ("with d as (delete from t where id = $1 returning day) select * from d", "int4", "day:date"),
        ("with s as (select 1 as k) delete from t using s where id = k returning name", "", "name:text"),
        (
            "merge into t using (select $1::int as id) s using (id) when matched then delete returning merge_action",
            "int4",
            "merge_action:text",
        ),
        ("create table made as select $1::double as a", "float8", ""),
        ("call range($1::bigint)", "int8", "range:int8"),
        ("explain select * from t where id = $1", "int4", "explain_key:text explain_value:text"),
        ("show timezone", "", "TimeZone:text"),
    ],
)
def test_describe_gives_real_types_and_runs_nothing(served, sql, parameters, columns):
    async def describe(connection):
        statement = await connection.prepare(sql)
        return statement.get_parameters(), statement.get_attributes()

    types, attributes = with_asyncpg(served, describe)
    assert " ".join(kind.name for kind in types) == parameters
    assert " ".join(f"{each.name}:{each.type.name}" for each in attributes) == columns
    assert served.rows("select list(id order by id), (select count(*) from duckdb_tables()) from t") == [([1, 2], 1)]


def test_describe_reports_a_missing_table(served):
    with fails_with("42P01"):
        with_asyncpg(served, lambda connection: connection.fetch("select * from nowhere where a = $1", 1))


def test_asyncpg_prepares_again_when_a_column_changes_and_writes_once(served):
    async def work(connection):
        insert = "insert into t values ($1, 'x', '2024-05-06') returning day"
        before = await connection.fetchval(insert, 3)
        await connection.execute("alter table t alter day type timestamp")
        return before, await connection.fetchval(insert, 4)

    assert with_asyncpg(served, work) == (dt.date(2024, 5, 6), dt.datetime(2024, 5, 6))
    assert served.rows("select count(*) from t") == [(4,)]


def test_an_untyped_parameter_takes_the_type_of_its_place(pg):
    assert pg.execute("select id from t where day = %s and name = any(%s)", ["2024-01-01", ["one"]]).fetchall() == [
        (1,)
    ]
    assert pg.execute("select %s, %s, %s", ["{a}", "\\x41", "on"]).fetchone() == ("{a}", "\\x41", "on")


def test_prepare_and_execute_in_sql(pg):
    pg.execute("prepare named (integer) as select name from t where id = $1")
    assert pg.execute("execute named(1 + 1)").fetchall() == [("two",)]
    with fails_with("42P05"):
        pg.execute("prepare named as select 1")
    assert pg.execute("deallocate named").statusmessage == "DEALLOCATE"
    with fails_with("26000"):
        pg.execute("execute named(1)")


def test_a_prepared_statement_is_a_single_one(pg):
    with fails_with("42601", "multiple commands"):
        pg.execute("select %s; select 2", [1])


def test_a_query_that_used_to_be_small_or_plain_is_still_answered_in_full(pg):
    for count in (1, 1, 63, 64, 5000, 1):
        assert pg.execute("from range(%s)", [count]).fetchall() == [(n,) for n in range(count)]
    for day in ("2024-01-01", "2024-01-01", "infinity", "9999-12-31"):
        assert pg.pgconn.exec_params(b"select $1::date", [day.encode()]).get_value(0, 0) == day.encode()


def test_a_query_keeps_its_order_and_its_column_names(pg):
    cursor = pg.execute("select id as a, -id as a, 1 + 1 from t order by id desc")
    assert [column.name for column in cursor.description] == ["a", "a", "(1 + 1)"]
    assert cursor.fetchall() == [(2, -2, 2), (1, -1, 2)]


def test_a_sequence_gives_each_number_once(pg):
    pg.execute("create temp sequence s")
    assert [pg.execute("select nextval('s')").fetchone() for _ in range(3)] == [(1,), (2,), (3,)]


def test_a_long_result_arrives_whole_and_in_order(pg):
    rows = pg.execute("select range, 'n' || range, if(range % 7, range / 4, null) from range(100000)").fetchall()
    assert rows == [(n, f"n{n}", n / 4 if n % 7 else None) for n in range(100_000)]


def test_a_result_streams_before_its_query_ends(served):
    with psycopg.connect(**served.options()) as pg:
        rows = pg.cursor().stream("from range(1000000000000)")
        assert [next(rows) for _ in range(3)] == [(0,), (1,), (2,)]
        rows.close()


@pytest.mark.parametrize("before", ["/* Bob's job */", r"E'\'',"])
def test_a_no_break_space_in_a_string_stays(pg, before):
    assert pg.execute(f"select {before} 'a\xa0b'").fetchone()[-1] == "a\xa0b"


def test_a_query_that_draws_from_a_sequence_runs_once(pg):
    pg.execute("create sequence drawn")
    for count in (1, 100):
        rows = pg.execute(f"select nextval('drawn') from range({count})").fetchall()
    assert rows[0] == (2,)
