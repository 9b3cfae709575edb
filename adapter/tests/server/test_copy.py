import io
import random

import pytest

from dynamic_tables.server.copy import records
from dynamic_tables.server.copy.request import read_request
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.statement import statement_of
from server.harness import fails_with


@pytest.fixture
def pg(shared):
    shared.db.execute("create or replace table t (a varchar, b varchar)")
    with shared.connect() as connection:
        yield connection


def load(pg, sql, data):
    with (cursor := pg.cursor()).copy(sql) as copy:
        copy.write(data)
    return cursor.rowcount


def dump(pg, sql):
    with pg.cursor().copy(sql) as copy:
        return b"".join(copy)


LOADS = [
    ("", b"x\t\\N\n\t\\\\N", [("x", None), ("", "\\N")]),
    ("", b"\\t\\n\\101\\x42\\q\ta\\\tb\\\nc\r\n\\.\r\n", [("\t\nABq", "a\tb\nc")]),
    ("", b'\xef\xbb\xbf"\t"\n', [('\ufeff"', '"')]),
    ("(delimiter '|', null '', header)", b"a|b\nx\\|y|\n", [("x|y", None)]),
    ("csv", b',""\r\n"a ""b""\n",\\N\r\n', [(None, ""), ('a "b"\n', "\\N")]),
    ("csv", b'a"b,c"d, "e" \n"\\.",\n\\.\n', [("ab,cd", " e "), ("\\.", None)]),
    ("with delimiter as ';' null as 'nil' csv header", b'x\nnil;"nil"\n', [(None, "nil")]),
    ("(format csv, header match, quote '''', escape E'\\\\')", b"a,b\n'\\'\\\\\\n',\\\n", [("'\\\\n", "\\")]),
    ("(format csv, force_null (a), force_not_null (b))", b'"",\n', [(None, "")]),
    ("(format csv) where b > 'a'", b"1,a\n2,b\n", [("2", "b")]),
    ("csv header", b"", []),
]


@pytest.mark.parametrize(("options", "data", "rows"), LOADS)
def test_data_is_read_as_postgresql_reads_it(pg, options, data, rows):
    assert load(pg, f"copy t from stdin {options}", data) == len(rows)
    assert pg.execute("from t").fetchall() == rows


DUMPS = [
    ("", b'a\\tb\\\\\t\\N\n\t"x",\\n\n'),
    ("(delimiter ',', null 'nil', header)", b'a,b\na\\tb\\\\,nil\n,"x"\\,\\n\n'),
    ("csv header", b'a,b\na\tb\\,\n"","""x"",\n"\n'),
    ("(format csv, force_quote *, escape '\\')", b'"a\tb\\\\",\n"","\\"x\\",\n"\n'),
]


@pytest.mark.parametrize(("options", "data"), DUMPS)
def test_data_is_written_as_postgresql_writes_it(pg, options, data):
    pg.execute("insert into t values (%s, null), ('', %s)", ["a\tb\\", '"x",\n'])
    assert [dump(pg, f"copy t to stdout {options}") for _ in range(2)] == [data, data]


@pytest.mark.parametrize(
    ("options", "data", "sqlstate"),
    [
        ("", b"a\tb\nc\n", "22P04"),
        ("", b"a\tb\tc\n", "22P04"),
        ("", b"a\tb\n\nc\td\n", "22P04"),
        ("", b"a\tb\n\\.\nc\td\n", "22P04"),
        ("", b"a\t\xff\n", "22021"),
        ("csv", b'a,b\nc,"d\n', "22P04"),
        ("csv", b"a,b\rc,d\n", "22P04"),
        ("(format csv, header match)", b"b,a\n", "22P04"),
        ("binary", b"a,b\n" * 9, "22P04"),
        ("binary", b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"\0\2\0\0\0\1a\0\0\0\2b", "22P04"),
        ("(format xml)", b"", "22023"),
        ("(delimiter ';;')", b"", "22023"),
        ("(nonsense)", b"", "42601"),
        ("(quote '|')", b"", "0A000"),
        ("(format csv, force_null (c))", b"", "42P10"),
    ],
)
def test_bad_data_loads_nothing(pg, options, data, sqlstate):
    with fails_with(sqlstate):
        load(pg, f"copy t from stdin {options}", data)
    assert pg.execute("from t").fetchall() == []


def test_column_lists_defaults_and_generated_columns(pg):
    pg.execute("create or replace table t (id integer primary key, twice as (id * 2), \"A b\" varchar default 'none')")
    load(pg, "copy main.t (id) from stdin", b"1\n")
    load(pg, "copy t from stdin", b"2\tx\n")
    with fails_with("23505"):
        load(pg, "copy t from stdin", b"3\ty\n1\tz\n")
    with fails_with("22P02"):
        load(pg, "copy t from stdin", b"three\ty\n")
    assert dump(pg, "copy t to stdout") == b"1\tnone\n2\tx\n"
    assert dump(pg, 'copy t ("A b", twice) to stdout') == b"none\t2\nx\t4\n"
    assert dump(pg, "copy (delete from t where id = 1 returning id, ')') to stdout") == b"1\t)\n"
    assert pg.execute(
        "select count(*), (select count(*) from duckdb_views() where not internal and view_name like '%copy') from t"
    ).fetchone() == (1, 0)


def test_an_empty_line_is_a_row_of_a_single_column(pg):
    load(pg, "copy t (a) from stdin csv", b'\nx\n\n""\n')
    load(pg, "copy t (a) from stdin", b"\n\\N\n")
    assert [a for a, _ in pg.execute("from t")] == [None, "x", None, "", "", None]


def test_a_copy_belongs_to_its_transaction_and_can_be_given_up(pg):
    with pg.transaction(force_rollback=True):
        assert load(pg, "copy t from stdin", b"a\tb\n") == 1
    with pytest.raises(ZeroDivisionError), pg.cursor().copy("copy t from stdin") as copy:
        copy.write(b"a\tb\n" * 500_000)
        raise ZeroDivisionError
    assert pg.execute("from t").fetchall() == []


@pytest.mark.parametrize("name", ["text", "csv", "binary"])
def test_rows_that_cross_chunks_are_all_loaded_in_order(shared, pg, name):
    query = """select range::varchar, repeat(E'"\\n,\\\\', if(range = 9, 600000, range % 9)) from range(50000)"""
    data = dump(pg, f"copy ({query}) to stdout (format {name})")
    with shared.psycopg2() as connection:
        connection.cursor().copy_expert(f"copy t from stdin (format {name})", io.BytesIO(data))
    assert shared.rows("from t") == shared.rows(query)


def test_psql_copies_both_ways(shared, pg, tmp_path):
    (tmp_path / "in.csv").write_text('a,b\n1,"x,y"\n')
    script = f"\\copy t from '{tmp_path}/in.csv' csv header\ncopy t from stdin;\n2\t\\N\n\\.\n\\copy t to stdout csv\n"
    reply = shared.psql(stdin=script)
    assert (reply.stdout, reply.stderr) == ('COPY 1\nCOPY 1\n1,"x,y"\n2,\n', "")


def test_a_copy_of_a_file_on_the_server_is_duckdbs(pg, tmp_path):
    assert pg.execute(f"copy (select 'a', 'b') to '{tmp_path}/t.parquet'").statusmessage == "COPY 1"
    assert pg.execute(f"copy t from '{tmp_path}/t.parquet'").statusmessage == "COPY 1"


@pytest.mark.parametrize("options", ["", "(null '')", "csv", "(format csv, null 'N')"])
def test_arrows_reader_is_used_only_where_it_agrees_with_the_exact_one(options, monkeypatch):
    request = read_request(statement_of(f"copy t from stdin {options}").tokens())
    pieces = [
        b",",
        b"\t",
        b"\n",
        b"\n",
        b"\r\n",
        b"\r",
        b'"',
        b'""',
        b"\\",
        b"\\N",
        b"N",
        b".",
        b"a",
        b" ",
        b"\xc5\xbe",
    ]
    generator = random.Random(options)
    cases = [(b"".join(generator.choices(pieces, k=generator.randrange(9))), "ab"[: n % 2 + 1]) for n in range(3000)]

    def split(data, names):
        try:
            return [column.to_pylist() for column in records.splitter(request, names).split(data, True)[0]]
        except SqlError as error:
            return error.sqlstate

    with_arrow = [split(*case) for case in cases]
    monkeypatch.setattr(records._Lines, "_split_regular", lambda *_: None)
    assert [case for case, result in zip(cases, with_arrow, strict=True) if split(*case) != result] == []
