"""A dashboard's queries over the line items, answered from a dynamic table and from the source."""

import math
import statistics
import time
from pathlib import Path

import duckdb
import psycopg

from dynamic_tables import DynamicTables
from integration_tests.tpch.data import generate
from integration_tests.tpch.live import serving

_REVENUE = "sum(l_extendedprice * (1 - l_discount))"
_TABLE = f"""
    select l_shipdate, l_returnflag, l_linestatus, l_shipmode, count(*) as lines, {_REVENUE} as revenue,
        sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as charge,
        sum(l_quantity) as quantity, count(l_quantity) as quantities,
        sum(l_extendedprice) as price, count(l_extendedprice) as prices,
        sum(l_discount) as discount, count(l_discount) as discounts
    from lineitem group by all"""
_QUERIES = {
    "Pricing summary (TPC-H Q1)": f"""
        select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), {_REVENUE},
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity), avg(l_extendedprice),
            avg(l_discount), count(*)
        from lineitem where l_shipdate <= date '1998-12-01' - interval 90 day group by 1, 2 order by 1, 2""",
    "Revenue by month": f"select date_trunc('month', l_shipdate), {_REVENUE} from lineitem group by 1 order by 1",
    "Ship modes in one year": f"""
        select l_shipmode, {_REVENUE} as revenue, avg(l_discount) from lineitem
        where l_shipdate between '1997-01-01' and '1997-12-31' group by 1 order by revenue desc""",
    "Share of returns by year": f"""
        select year(l_shipdate), {_REVENUE} filter (l_returnflag = 'R') / {_REVENUE}
        from lineitem group by 1 order by 1""",
    "The ten best days by air": f"""
        select * from (select l_shipdate, {_REVENUE} from lineitem where l_shipmode in ('AIR', 'REG AIR')
        group by 1 order by 2 desc) limit 10""",
    "Totals": f"select count(*), {_REVENUE}, avg(l_quantity) from lineitem",
}
_POINT, _POINTS, _REPEATS = "select * from lineitem where l_orderkey = {}", 1000, 7


def measure(database: Path, scale: float, cache: Path) -> None:
    with duckdb.connect(database) as connection:
        connection.execute(
            "create table lineitem as from read_parquet(?)", [str(generate(scale, cache) / "lineitem.parquet")]
        )
        DynamicTables(connection).create("shipments", _TABLE, target_lag="1 minute", query_rewrite=True)
    with serving(database) as server, server.connect() as client, server.connect() as plain:
        plain.execute("set dynamic_tables.query_rewrite = off")
        # After a start, the table may be late until the runner's first round.
        while "Answered" not in client.execute("explain select count(*) from lineitem").fetchall()[-1][1]:
            time.sleep(0.5)
        print("query | from the source, ms | rewritten, ms | times faster | rewritten for the first time, ms")
        sums = [0.0, 0.0]
        for name, sql in _QUERIES.items():
            first = _milliseconds(client, sql)
            _check(client, plain, sql)
            pairs = [(_milliseconds(plain, sql), _milliseconds(client, sql)) for _ in range(_REPEATS)]
            slow, fast = map(statistics.median, zip(*pairs, strict=True))
            sums = [sums[0] + slow, sums[1] + fast]
            print(f"{name} | {slow:.0f} | {fast:.1f} | {slow / fast:.0f} | {first:.0f}", flush=True)
        print(f"All of them | {sums[0]:.0f} | {sums[1]:.1f} | {sums[0] / sums[1]:.0f}")
        points = [[_milliseconds(each, _POINT.format(key)) for each in (plain, client)] for key in range(_POINTS)]
        off, on = map(statistics.median, zip(*points, strict=True))
        print(f"A point query takes {on / off:.2f} times as long with rewriting on.\n")


def _milliseconds(client: psycopg.Connection, sql: str) -> float:
    started = time.perf_counter()
    client.execute(sql, prepare=False).fetchall()
    return (time.perf_counter() - started) * 1000


def _check(client: psycopg.Connection, plain: psycopg.Connection, sql: str) -> None:
    note = client.execute(f"explain {sql}").fetchall()[-1][1]
    assert note == "Answered from main.shipments.", note
    found, expected = ([value for row in each.execute(sql) for value in row] for each in (client, plain))
    for a, b in zip(found, expected, strict=True):
        assert a == b or (isinstance(a, float) and math.isclose(a, b)), sql
