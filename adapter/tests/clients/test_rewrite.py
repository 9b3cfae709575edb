import random
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.statement import parse
from server.harness import fails_with

SWEEP = Path(__file__).parents[1] / "sql" / "sweep"
DUCKDB = [
    "select 'pg_catalog.pg_class', $$ 1::regclass $$, E'version()' /* ::jsonb */ -- from pg_type\n from t",
    "select id, pg_type, name, jsonb, regclass, session_user, t.version() from t where a is distinct from pg_class",
    "select extract(year from pg_type), (a, pg_class), b as name, coalesce(c, pg_index) from t join u on (pg_am)",
    "with pg_class as (select 1), pg_type(n) as (select 2) from pg_class, pg_type",
    "from main.pg_class, system.information_schema.columns, pg_type.orders",
    "insert into version (name) values ('{1,2}'), ('\\x4142')",
    "select generate_series(1, 3), indkey[1], array_upper(a, 1), quote_ident(b), permits(c), [], '[1]'::int[] from t",
    "select current_setting('threads'), to_timestamp(0), to_char(n, '999D99'), time(3), 'a' collate nocase",
    "create table t (jsonb int, name text, due timestamp(3))",
    "create table t as (select a, b jsonb from u)",
    "alter table t add column jsonb int",
    "create view v as select version(), * from information_schema.tables",
]
POSTGRESQL = {
    "select 'abc' operator(pg_catalog.~) '^a' collate pg_catalog.default, 'a' collate \"default\"": (True, "a"),
    "select distinct on (relkind) oid::regclass from pg_class where relkind = 'v'": ("paid_orders",),
    "select * from information_schema._pg_expandarray(array[7])": (7, 1),
    "select 2 operator(pg_catalog.*) 3 + 1": (8,),
    "select pg_catalog.lower('A')::pg_catalog.name, cast('[1]' as jsonb), 1::pg_catalog.int2": ("a", [1], 1),
    "select '{1,NULL}'::int[], cast('{\"a,b\",it''s}' as text[]), '{{1},{2}}'::pg_catalog.int8[][]": (
        [1, None],
        ["a,b", "it's"],
        [[1], [2]],
    ),
    "select 2 = any('{1,2}'), 2 <> all('{1,2}'), 2 = any('{}'), 3 = any('{1,NULL}')": (True, False, False, None),
    "select '\\x4142'::bytea, cast('\\x' as bytea), '\\x4142'": (b"AB", b"", "\\x4142"),
    "select 'orders'::regclass, 'Sales.\"Order Lines\"'::regclass::text, null::regclass": (
        "orders",
        'sales."Order Lines"',
        None,
    ),
    "select ('ord' || 'ers')::regclass as a, (case when true then 'orders' end::regclass)::text": ("orders", "orders"),
    "select cast(cast(c.oid as regclass) as text) from pg_class c where c.oid = to_regclass('shop.main.orders')": (
        "orders",
    ),
    "select 'int'::regtype, 1007::regtype, 'numeric(3, 1)'::regtype::oid, to_regtype('nothing')": (
        "integer",
        "integer[]",
        1700,
        None,
    ),
    "select format_type(1700, 786438), format_type(1043, 14), format_type(1185, null)": (
        "numeric(12,2)",
        "character varying(10)",
        "timestamp with time zone[]",
    ),
    'select relnamespace::regnamespace, obj_description(oid) from "pg_catalog"."pg_class" where relname = \'orders\'': (
        "main",
        "One row for each order",
    ),
    "select indkey[0], indkey::text, array_upper(indkey, 1) from pg_index where not indisunique": (5, "5 2", 1),
    "select (information_schema._pg_expandarray(array[7])).x, pg_catalog.quote_ident('select')": (7, '"select"'),
    "select to_date('2024-02-29', 'YYYY-MM-DD'), to_char(timestamp '2024-02-29 13:05:00', 'DD Mon HH12:MI AM')": (
        date(2024, 2, 29),
        "29 Feb 01:05 PM",
    ),
    "select to_timestamp('2025-01-02 03:04:05.000006', 'YYYY-MM-DD HH24:MI:SS.US')": (
        datetime(2025, 1, 2, 3, 4, 5, 6, UTC),
    ),
    "select '2025-01-02 00:00+00'::timestamp (6) with time zone, left(version(), 11)": (
        datetime(2025, 1, 2, tzinfo=UTC),
        "PostgreSQL ",
    ),
}


def rewritten(sql):
    return ";".join(statement.text for statement in parse(sql))


@pytest.mark.parametrize("sql", DUCKDB)
def test_duckdbs_sql_is_left_alone(sql):
    assert rewritten(sql) == sql


def test_the_planners_queries_are_left_alone():
    lines = [line for path in SWEEP.glob("*.sql") for line in path.read_text("utf-8").splitlines()]
    assert len(lines) > 100
    assert [line for line in lines if not all(statement.text in line for statement in parse(line))] == []


@pytest.fixture(scope="module")
def reader(shop):
    return shop.connect("reader")


@pytest.mark.parametrize(("sql", "row"), POSTGRESQL.items())
def test_postgresqls_constructs(reader, sql, row):
    assert reader.execute(sql).fetchall() == [row]


def test_columns_keep_postgresqls_names(reader):
    result = reader.execute("select version(), current_user, oid::regclass, pg_get_userbyid(10) owner from pg_class")
    assert [column.name for column in result.description] == ["version", "current_user", "oid", "owner"]


def test_definitions(own_shop):
    pg = own_shop.connect()
    pg.execute(
        "create table t (id int default nextval('order_ids'::regclass), type jsonb, due time (3) without time zone)"
    )
    pg.execute("alter table t add column seen timestamp (3) with time zone; alter table t add more jsonb")
    assert own_shop.rows("select column_type from (describe t)") == [
        (kind,) for kind in ("INTEGER", "JSON", "TIME", "TIMESTAMP WITH TIME ZONE", "JSON")
    ]


def test_a_statement_with_a_list_is_done_whole_or_not_at_all(own_shop):
    pg = own_shop.connect()
    pg.execute('create table a as select 1 as n; create table "b,c" as select 2 as n')
    pg.execute("alter table main.a add column price numeric(4, 2) default 1.5, -- and\n add note text default 'x,y'")
    for sql in ('truncate a, "b,c", missing', "drop table a, missing cascade"):
        with fails_with("42P01"):
            pg.execute(sql)
    with fails_with("42701"):
        pg.execute("alter table a add other int, add n int")
    assert own_shop.rows("from a") == [(1, 1.5, "x,y")]
    pg.execute('truncate table a, "b,c"')
    assert own_shop.rows('select n from a union all from "b,c"') == []
    pg.execute('drop table if exists a, missing, "b,c" cascade')
    assert own_shop.rows("show tables") == [("customers",), ("orders",), ("paid_orders",)]


def test_hexadecimal_is_bytes_only_in_a_column_of_bytes(own_shop):
    pg = own_shop.connect()
    pg.execute("create table t (words text, bytes bytea)")
    pg.execute(r"insert into t values ('\x4142', '\x4142'), (concat('a', 'b'), E'\\x00ff')")
    pg.execute(r"insert into main.t as t (bytes, words) values ('\x', '\x43')")
    assert own_shop.rows("from t") == [("\\x4142", b"AB"), ("ab", b"\x00\xff"), ("\\x43", b"")]


def test_broken_statements_are_left_for_duckdb_to_refuse():
    words = " ".join([*DUCKDB, *POSTGRESQL]).replace("(", " ( ").replace(")", " ) ").replace("::", " :: ").split()
    generator, changed = random.Random(0), 0
    for _ in range(5000):
        start = generator.randrange(len(words))
        sql = " ".join(word for word in words[start : start + generator.randrange(1, 20)] if generator.random() < 0.9)
        try:
            changed += "_postgres" in rewritten(sql)
        except SqlError as error:
            assert error.sqlstate in ("42601", "22P02")
    assert changed > 500


@pytest.mark.parametrize(
    "rows",
    [
        r"values (1, '\x4142', '\x4344', '{}')",
        r"(values (1, $$\x4142$$, '\x4344', '{}'))",
        r"select abs(-1), '\x4142', '\x4344', '{}'",
        r"(a, c, d, e) values (1, bytea '\x4142', '\x4344', '{}')",
        r"values (1, '\x41 42'::bytea, '\x4344', '{}')",
        r"""values (1, ('{"\\x4142"}'::bytea[])[1], '\x4344', '{}')""",
    ],
)
def test_bytes_and_arrays_among_inserted_values(own_shop, rows):
    pg = own_shop.connect()
    pg.execute("create table g (a int, b int as (a + 1), c blob, d text, e text[])")
    pg.execute(f"insert into g {rows}")
    assert pg.execute("from g").fetchall() == [(1, 2, b"AB", r"\x4344", [])]
