import asyncio
import datetime as dt
import io
import uuid
from decimal import Decimal

import pytest
from psycopg import pq

from server.harness import fails_with
from server.samples import SAMPLES

each_sample = pytest.mark.parametrize(("oid", "kind", "texts"), SAMPLES, ids=[kind for _, kind, _ in SAMPLES])


@pytest.fixture(scope="module")
def pg(shared):
    return shared.connect()


def run(pg, sql, values=(), oid=0, binary_in=False, binary_out=False):
    count = len(values)
    result = pg.pgconn.exec_params(sql.encode(), values, [oid] * count, [binary_in] * count, binary_out)
    assert result.status in (pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK), result.error_message
    return result


def column(pg, sql, binary=False):
    result = run(pg, sql, binary_out=binary)
    return [result.get_value(row, 0) for row in range(result.ntuples)]


def both_ways(pg, binary):
    """A query's first result is encoded by kernels. If that was small, the next is encoded a value at a time."""
    query = f"select v as v{uuid.uuid4().hex} from t order by n"
    by_kernels = column(pg, query, binary)
    assert column(pg, query, binary) == by_kernels
    return by_kernels


def fill(pg, kind, values, oid=0, binary=False):
    pg.execute(f"create or replace table t (n integer, v {kind})")
    rows = ", ".join(f"({n}, ${n + 1})" for n in range(len(values)))
    run(pg, f"insert into t values {rows}", values, oid, binary)


@each_sample
def test_a_value_comes_back_as_it_went_in_both_formats(pg, oid, kind, texts):
    texts = [*(text.encode() for text in texts), None]
    fill(pg, kind, texts, oid)
    few = "select v from t order by n"
    assert run(pg, few).ftype(0) == oid
    assert both_ways(pg, binary=False) == texts
    binaries = both_ways(pg, binary=True)

    fill(pg, kind, binaries, oid, binary=True)
    assert column(pg, few) == texts
    fill(pg, kind, texts, oid=0)
    assert column(pg, few) == texts


@each_sample
def test_a_value_survives_copy_in_each_format(pg, oid, kind, texts):
    texts = [*(text.encode() for text in texts), None]
    fill(pg, kind, texts, oid)
    for name in ("text", "csv", "binary"):
        with pg.cursor().copy(f"copy t to stdout (format {name})") as copy:
            data = b"".join(copy)
        pg.execute("truncate t")
        with pg.cursor().copy(f"copy t from stdin (format {name})") as copy:
            copy.write(data)
        assert column(pg, "select v from t order by n") == texts, name


def test_every_type_of_duckdb_can_be_read(pg, shared):
    names = [name for name, *_ in shared.rows("describe from test_all_types()")]
    ragged = {"nested_int_array", "fixed_nested_int_array", "fixed_nested_varchar_array"}
    ragged |= {"fixed_array_of_int_list", "list_of_fixed_int_array"}
    assert run(pg, "from test_all_types()").nfields == len(names)
    rest = f"select * exclude ({', '.join(ragged)}, timestamp, timestamp_s, timestamp_ms, timestamp_tz, date)"
    assert run(pg, f"{rest} from test_all_types()", binary_out=True).ntuples == 3


@pytest.mark.parametrize(
    "value", ["{a: 1, b: 'x y'}", "map {'k': [1, 2]}", "(1, 'a')", "union_value(n := 2)", "1.5::variant"]
)
def test_a_type_without_a_counterpart_is_duckdbs_own_text(pg, shared, value):
    assert pg.execute(f"select {value}").fetchall() == shared.rows(f"select ({value})::varchar")


def test_a_bignum_is_a_numeric(pg):
    for binary in (False, True):
        assert pg.execute(f"select '{-(7**99)}'::bignum", binary=binary).fetchone() == (-(7**99),)


def test_a_ragged_list_is_text_but_no_binary_array(pg):
    assert pg.execute("select [[1], [2, 3], null]").fetchone() == ([[1], [2, 3], None],)
    with fails_with("0A000", "not rectangular"):
        pg.execute("select [[1], [2, 3]]", binary=True)


@pytest.mark.parametrize(
    ("zone", "instant", "text"),
    [
        ("Asia/Kolkata", "2024-01-01 00:00:00", "2024-01-01 05:30:00+05:30"),
        ("America/New_York", "2024-03-10 07:00:00.5", "2024-03-10 03:00:00.5-04"),
        ("America/New_York", "2100-07-01 12:00:00", "2100-07-01 08:00:00-04"),
        ("America/New_York", "12000-07-01 12:00:00", "12000-07-01 08:00:00-04"),
        ("America/New_York", "1800-01-01 12:00:00", "1800-01-01 07:03:58-04:56:02"),
        ("GMT-02:00", "2024-01-01 00:00:00", "2024-01-01 02:00:00+02"),
    ],
)
def test_an_instant_is_written_in_the_sessions_zone(shared, zone, instant, text):
    pg = shared.connect(options=f"-c TimeZone={zone}")
    assert column(pg, f"select '{instant}+00'::timestamptz") == [text.encode()]


VALUES = {
    "boolean": True,
    "blob": b"\0\xff'\\",
    "bigint": -(2**40),
    "double": 0.1,
    "decimal(20, 5)": Decimal("-12345.67890"),
    "varchar": "it's \\ 🦆",
    "date": dt.date(2024, 2, 29),
    "time": dt.time(1, 2, 3, 4),
    "timetz": dt.time(1, 2, 3, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
    "timestamp": dt.datetime(1960, 1, 2, 3, 4, 5, 6),
    "timestamptz": dt.datetime(2024, 1, 2, 3, tzinfo=dt.timezone(dt.timedelta(hours=9))),
    "interval": dt.timedelta(days=-3, seconds=5, microseconds=1),
    "uuid": uuid.UUID(int=2**127 + 5),
    "integer[]": [1, None, 3],
    "varchar[]": ["a,b", "", None],
    "double[][]": [[1.0, 2.0], [3.0, 4.5]],
}
CREATE = f"create or replace table t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(VALUES))})"
ROW = tuple(VALUES.values())


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_psycopg_gets_back_its_own_values(pg, placeholder):
    pg.execute(CREATE)
    pg.execute(f"insert into t values ({', '.join([placeholder] * len(ROW))})", ROW)
    assert pg.execute("from t", binary=placeholder == "%b").fetchall() == [ROW]


def test_psycopg2_gets_back_its_own_values(shared, pg):
    pg.execute(CREATE)
    sent = [str(value) if isinstance(value, uuid.UUID) else value for value in ROW]
    with shared.psycopg2() as connection, connection.cursor() as cursor:
        cursor.execute(f"insert into t values ({', '.join(['%s'] * len(ROW))})", sent)
        cursor.execute("from t")
        assert [bytes(v) if isinstance(v, memoryview) else v for v in cursor.fetchone()] == sent
        cursor.copy_expert("copy (select c1 from t) to stdout", dumped := io.StringIO())
    assert dumped.getvalue() == "\\\\x00ff275c\n"


def test_asyncpg_gets_back_its_own_values(shared):
    # For any other array, asyncpg first reads PostgreSQL's catalog.
    values = {kind: value for kind, value in VALUES.items() if "[" not in kind or kind == "varchar[]"}

    async def round_trip():
        connection = await shared.asyncpg()
        await connection.execute(f"create or replace table t ({', '.join(f'c{n} {k}' for n, k in enumerate(values))})")
        await connection.execute(
            f"insert into t values ({', '.join(f'${n + 1}' for n in range(len(values)))})", *values.values()
        )
        await connection.copy_records_to_table("t", records=[tuple(values.values())])
        rows = await connection.fetch("from t")
        await connection.close()
        return [tuple(row) for row in rows]

    assert asyncio.run(round_trip()) == [tuple(values.values())] * 2


def test_a_numeric_parameter_is_not_rounded(pg):
    for value in ("0.123456789012345678901234567890", "1E+20", "1E-20", "-0.5"):
        assert pg.execute("select %s", [Decimal(value)]).fetchone() == (Decimal(value),)


@pytest.mark.parametrize(
    ("oid", "data", "is_binary", "sqlstate"),
    [
        (23, b"\0\0\1", True, "22P03"),
        (1700, b"\0\1", True, "22P03"),
        (1007, b"\0\0\0\1\0\0\0\0\0\0\0\x17\x7f\xff\xff\xff\0\0\0\1", True, "22P03"),
        (869, b"\2\x20\0\4\x7f\0\0\1", True, "0A000"),
        (25, b"\xff", False, "22021"),
        (17, b"\\xz", False, "22P02"),
        (23, b"one", False, "22P02"),
        *((1007, text, False, "22P02") for text in (b"{1,,2}", b"{1", b"1", b"{1}}", b"{1,{2}}", b"{1},{2}", b"{1,}")),
    ],
)
def test_a_malformed_value_is_refused(pg, oid, data, is_binary, sqlstate):
    result = pg.pgconn.exec_params(b"select $1", [data], [oid], [is_binary])
    assert result.error_field(pq.DiagnosticField.SQLSTATE) == sqlstate.encode()
