import re

import pytest

from dynamic_tables.server import allowed, read_only
from server.harness import Served, fails_with
from server.raw import SYNC, Raw, bind, execute, message, parse, sqlstate

SECRET = "hunter2"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "private.csv").write_text(f"{SECRET},b\n{SECRET},1\n")
    with Served(folder) as served, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        served.db.create_function("application_secret", lambda: SECRET, [], "varchar")
        served.db.execute(f"""
            set global http_proxy_password = '{SECRET}';
            create table t as from range(3) r(n);
            create sequence s;
            create type mood as enum ('fine');
            create view granted as select b from 'private.csv';
            create view counts as select nextval('s');
            create macro twice(n) as 2 * n;
            create macro first_rows(k) as table from t limit k;
            create schema other;
            create table other."private.csv" (a integer);
            create macro other.read_text(path) as table select 1;
            create macro other.current_setting(name) as 1;
        """)
        yield served


@pytest.fixture(scope="module")
def pg(served):
    return served.connect("reader")


@pytest.fixture(scope="module")
def raw(served):
    with Raw.log_in(served, "reader") as raw:
        yield raw


REFUSED = r"""
    insert into t values (9)
    truncate t
    create temp table u (a integer)
    with d as (delete from t returning n) select * from d
    with d as (update t set n = 9 returning n) select 1
    with c as (copy t to 'out.csv') select 1
    with a as (select 1) insert into t from a
    commit; insert into t values (9)
    begin read write; insert into t values (9)
    set default_transaction_read_only = off; commit; from counts
    prepare p as delete from t; execute p
    explain analyze delete from t
    explain (analyze) delete from t
    select nextval('s')
    select setval('s', 9)
    from counts
    copy t from stdin
    copy t to 'out.csv'
    copy t from 'private.csv'
    copy (from 'private.csv') to stdout
    copy "private.csv" to stdout
    copy (delete from t returning n) to stdout
    export database 'out'
    attach 'out.duckdb'
    checkpoint
    from checkpoint()
    load json
    use other
    set threads = 1
    set global timezone = 'Asia/Tokyo'
    reset http_proxy_password
    set variable v = (from 'private.csv' select b)
    pragma database_list
    call duckdb_settings()
    from 'private.csv'
    from "private.csv"
    from private.csv
    from '*.csv'
    table 'private.csv'
    from t, lateral (select * from 'private.csv')
    select (select max(columns(*)) from 'private.csv')
    from t order by (select 1 from 'private.csv') limit (select 1 from 'private.csv')
    with "private.csv" as (from "private.csv") from "private.csv"
    with a as (from "private.csv"), "private.csv" as (select 1) from a
    from (with "private.csv" as (select 1) select 1), "private.csv"
    from read_csv('private.csv')
    from system.main.READ_CSV('private.csv')
    from read_text('private.csv')
    from glob('*')
    from sniff_csv('private.csv')
    from query('from ''private.csv''')
    from query_table('private.csv')
    from histogram('private.csv', b)
    from json_execute_serialized_sql(json_serialize_sql('from ''private.csv'''))
    select json_serialize_plan('from ''private.csv''')
    from first_rows((select count(*) from 'private.csv'))
    select twice((select count(*) from 'private.csv'))
    from range((select count(*) from 'private.csv'))
    describe 'private.csv'
    describe from read_csv('private.csv')
    summarize 'private.csv'
    show 'private.csv'
    explain from 'private.csv'
    explain /* a comment */ select 1
    pivot 'private.csv' on b
    pivot 'private.csv' on b in (1)
    pivot t on n in (select b from 'private.csv')
    unpivot 'private.csv' on b
    declare c cursor with hold for from 'private.csv'
    prepare q as select $1; execute q(current_setting('http_proxy_password'))
    select current_setting('http_proxy_password')
    select ('http_proxy_password').current_setting()
    select list_transform(['http_proxy_password'], lambda x: current_setting(x))
    select * replace (current_setting('http_proxy_password') as n) from t
    select sum(n) over (order by current_setting('http_proxy_password')) from t
    select getenv('HOME')
    select '[[1]]'::json::variant
    select from_json('1', '"variant"')
    select from_json('"1"', '{"a": "var' || 'iant"}')
    select list_aggregate([1], 'no_such_function')
    select write_log('x')
    select application_secret()
    show http_proxy_password
    from (show http_proxy_password)
    from duckdb_settings()
    from duckdb_secrets()
    from duckdb_databases
    from duckdb_logs
    from pragma_database_list
    from system.pg_catalog.pg_settings
    from SECRET
    with recursive self as (from self union all select 1) from self
""".strip().splitlines()


@pytest.mark.parametrize("sql", [sql.strip() for sql in REFUSED])
def test_a_reader_is_refused(served, raw, sql):
    # Describing alone would read a file, and tell its columns.
    for request in (message(b"Q", sql), parse(sql) + message(b"D", b"S", "") + bind() + execute() + SYNC):
        reply = raw.send(request).read()
        raw.send(message(b"Q", "rollback; deallocate all")).read()
        (error,) = [sqlstate(body) for kind, body in reply if kind == b"E"]
        assert error in ("42501", "42P01", "42883", "25006") or (";" in sql and error == "42601")
        assert SECRET not in str(reply)
    assert served.rows("select list(n), (select last_value from duckdb_sequences()) from t") == [([0, 1, 2], None)]
    assert not list(served.folder.glob("out*"))


def test_typing_a_parameter_reads_no_file(raw):
    assert raw.send(parse("select $1 = b from 'private.csv'"), message(b"D", b"S", ""), SYNC).summary() == "1 42P01 Z"


def test_a_table_named_like_a_file_opens_no_way_to_the_file(served):
    pg = served.connect("reader")
    pg.execute("set search_path = other")
    assert pg.execute('from "private.csv"').fetchall() == []
    pg.execute("reset search_path")
    with fails_with("42P01"):
        pg.execute('from "private.csv"')
    served.db.execute("create schema private; create table private.csv (a integer)")
    assert pg.execute("from private.csv").fetchall() == []
    served.db.execute("drop schema private cascade")
    with fails_with("42P01"):
        pg.execute("from private.csv")


@pytest.mark.parametrize(
    "sql",
    [
        "from granted",
        "select twice(n), n.twice(), main.twice(1), 'fine'::mood from shop.main.t",
        "from first_rows(2)",
        "with recursive r(n) as (select 1 union all select n + 1 from r where n < 3), q as (from r) from q",
        "select n, rank() over w, lag(n) over w, sum(n) filter (n > 0) over w from t window w as (order by n)",
        "select count(*), grouping(n), list(n order by n), quantile_cont(n, 0.5) from t group by rollup (n)",
        "select [x + 1 for x in [1, 2] if x > 1], unnest([1]), {a: 1}.a, map {1: 2}[1], 'ab'[1:1], '{}'::json -> 'a'",
        "select coalesce(n, 1), nullif(n, 1), if(n > 1, 1, 2), try(1 // n), n in (1), n::text ilike 'a' from t",
        "select extract(year from now()), current_date - interval 1 day < now() at time zone 'UTC', trim(' a')",
        "select current_user, current_schema(), version(), random(), 1::int8, 1::double precision, ['a']::varchar(3)[]",
        "from (values (1)) v(n) join t using (n), generate_series(1, 2), unnest([1])",
        "pivot t on n in (1, 2) using count(*)",
        "select table_name from system.information_schema.tables union select relname from system.pg_catalog.pg_class",
        "describe t",
        "summarize t",
        "show tables",
        "show all tables",
        "explain select * from t",
    ],
)
def test_a_reader_can_query(served, pg, sql):
    assert len(pg.execute(sql).fetchall()) >= len(served.rows(sql)) > 0


def test_a_reader_has_sessions_cursors_and_copy_out(pg):
    with pg.transaction(), pg.cursor("c") as cursor:
        pg.execute("set local timezone = 'Asia/Tokyo'")
        assert cursor.execute("select n from t where n > %s", [1]).fetchall() == [(2,)]
    with pg.cursor().copy("copy t to stdout") as copy:
        assert b"".join(copy) == b"0\n1\n2\n"


def test_no_built_in_macro_that_is_allowed_calls_what_is_not(db):
    """A new version of DuckDB may bring one."""
    harmless = read_only._built_in().functions
    functions = db.sql(
        "select function_name, if(function_type = 'macro', macro_definition, '') from duckdb_functions()"
    ).fetchall()
    refused = {name for name, _ in functions} - harmless - allowed.TABLE_FUNCTIONS
    calls = {(name, called) for name, body in functions for called in re.findall(r'(\w+)"?\(', body)}
    assert {(name, called) for name, called in calls if name in harmless and called in refused} == set()


def test_a_writer_reaches_files_but_not_the_servers_variables(served):
    pg = served.connect()
    assert pg.execute("select b from 'private.csv'").fetchall() == [(1,)]
    for name in ("values", "self", "sql"):
        with fails_with("42P01"):
            pg.execute(f'from "{name}"')


@pytest.mark.parametrize("space", ["\xa0", "\u2003", "\ufeff"])
def test_no_statement_hides_behind_a_unicode_space(pg, space):
    assert pg.execute(f"select (1) copy, {space}E'\\'' -- ' ; from 'private.csv'\n as x").fetchall() == [(1, "'")]


def test_built_in_names_in_strings(pg):
    sql = """select list_aggregate([1, 2], 'sum'), from_json('{"n": 1}', '{"n": "DECIMAL(4, 1)"}').n"""
    assert pg.execute(sql).fetchall() == [(3, 1)]
