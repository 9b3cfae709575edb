import asyncio

import pytest

from server.harness import fails_with
from server.raw import FLUSH, SYNC, Raw, bind, execute, message, parse


def fetch(pg, request):
    return [n for (n,) in pg.execute(f"fetch {request}")]


def test_cursors_and_other_statements_take_turns(shared):
    pg = shared.connect(autocommit=False)
    pg.execute("create table t as select range as n, (range % 2)::varchar::enum('0', '1') as e from range(100000)")
    with pg.cursor("up") as up, pg.cursor("down", binary=True) as down:
        up.execute("select n, e from t where n >= %s order by n", [10])
        assert up.fetchmany(2) == [(10, "0"), (11, "1")]
        down.execute("select n from t order by n desc")
        assert down.fetchone() == (99_999,)
        pg.execute("delete from t")
        up.scroll(8)
        assert up.fetchall() == [(n, str(n % 2)) for n in range(20, 100_000)]
        assert down.fetchall() == [(n,) for n in reversed(range(99_999))]
    pg.rollback()


def test_a_cursor_streams(shared):
    with shared.psycopg2() as connection, connection.cursor("endless") as cursor:
        cursor.execute("select * from range(1000000000000)")
        assert cursor.fetchmany(50_000)[-1] == (49_999,)


def test_only_a_cursor_with_hold_outlives_a_commit(shared):
    pg = shared.connect()
    pg.execute("begin; declare kept cursor with hold for from range(5); declare lost cursor for from range(5)")
    assert fetch(pg, "2 from kept") == [0, 1]
    pg.execute("commit; begin; declare undone cursor with hold for from range(5); rollback")
    for name in ("lost", "undone"):
        with fails_with("34000"):
            fetch(pg, name)
    assert fetch(pg, "all kept") == [2, 3, 4]
    assert pg.execute("close all").statusmessage == "CLOSE CURSOR ALL"
    with fails_with("34000"):
        fetch(pg, "kept")


def test_a_scroll_cursor_goes_anywhere(shared):
    pg = shared.connect()
    pg.execute("declare c scroll cursor with hold for from range(1, 6)")
    for request, rows in [
        ("prior", []),
        ("last", [5]),
        ("backward 2", [4, 3]),
        ("relative 0", [3]),
        ("absolute -2", [4]),
        ("forward all", [5]),
        ("next", []),
        ("prior", [5]),
        ("absolute 9", []),
        ("backward all", [5, 4, 3, 2, 1]),
        ("relative 2", [2]),
        ("-1", [1]),
        ("absolute 0", []),
        ("first", [1]),
    ]:
        assert fetch(pg, f"{request} from c") == rows, request
    assert pg.execute("move 9 in c").statusmessage == "MOVE 4"


@pytest.mark.parametrize(
    ("sql", "sqlstate"),
    [
        ("declare c cursor for select 1", "25P01"),
        ("begin; declare c cursor for select 1; declare c cursor for select 2", "42P03"),
        ("begin; declare c cursor for from range(3); fetch 2 c; fetch prior c", "55000"),
        ("begin; declare c cursor for from range(3); fetch last c", "55000"),
        ("begin; declare c cursor for with d as (delete from t returning 1) from d", "0A000"),
        ("begin; savepoint s; declare c cursor for select 1; rollback to s; fetch c", "34000"),
        ("close nothing", "34000"),
    ],
)
def test_misused_cursors(shared, sql, sqlstate):
    with fails_with(sqlstate):
        shared.connect().execute(sql)


def test_asyncpg_reads_two_portals_in_steps(shared):
    async def read():
        connection = await shared.asyncpg()
        async with connection.transaction():
            a, b = [await connection.cursor("select range + $1::bigint from range(70000)", n) for n in (0, 5)]
            steps = [
                await a.fetch(2),
                await b.fetch(1),
                await a.fetch(69_000),
                await b.fetch(70_000),
                await a.fetch(999),
            ]
        await connection.close()
        return [[row[0] for row in rows] for rows in steps]

    assert asyncio.run(read()) == [[0, 1], [5], [*range(2, 69_002)], [*range(6, 70_005)], [*range(69_002, 70_000)]]


def test_the_steps_of_an_extended_query(shared):
    with Raw.log_in(shared) as raw:
        raw.send(parse("from range(3)", "s"), bind("p", "s"), message(b"D", b"P", "p"), FLUSH)
        assert raw.summary(until=b"T") == "1 2 T"
        assert raw.send(execute("p", 2), execute("p", 2), execute("p"), SYNC).summary() == "D D s D C C Z"
        assert raw.send(execute("p"), parse("select 1"), SYNC).summary() == "34000 Z"
        assert raw.send(parse("select 1", "s"), SYNC).summary() == "42P05 Z"
        assert raw.send(bind("", "s", [b"1"]), SYNC).summary() == "08P01 Z"
        assert (
            raw.send(message(b"C", b"S", "s"), message(b"C", b"P", "none"), bind("", "s"), SYNC).summary()
            == "3 3 26000 Z"
        )
        assert raw.send(parse("reset all"), bind(), execute(), execute(), SYNC).summary() == "1 2 C 55000 Z"


def test_waiting_rows_are_limited(serve):
    pg = serve(spool_bytes=1 << 20).connect()
    pg.execute("begin; declare c cursor for from range(1000000000000)")
    with fails_with("53400"):
        pg.execute("select 1")
    pg.execute("rollback; declare c cursor with hold for from range(100000)")
    assert fetch(pg, "absolute 100000 c") == [99_999]
