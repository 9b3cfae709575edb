import asyncio
from datetime import date
from decimal import Decimal

import asyncpg


def with_pool(served, work):
    async def run():
        options = served.options("reader")
        async with asyncpg.create_pool(database=options.pop("dbname"), **options, min_size=1, max_size=1) as pool:
            return await work(pool)

    return asyncio.run(run())


def test_it_looks_up_the_types_that_it_does_not_know(shop):
    async def work(pool):
        query = "select [joined], [1.5], $1::int[], [4294967295::uinteger] from customers where id = 1"
        keys = await pool.fetchval(
            "select indkey from pg_index where indexrelid = $1::text::regclass", "orders_by_time"
        )
        return *await pool.fetchrow(query, [3, 4]), keys

    assert with_pool(shop, work) == ([date(2024, 2, 29)], [Decimal("1.5")], [3, 4], [2**32 - 1], [5, 2])


def test_a_pool_resets_the_connection_that_it_takes_back(shop):
    async def work(pool):
        query = "select pg_backend_pid(), current_setting('application_name')"
        async with pool.acquire() as connection:
            await connection.execute("set application_name = 'borrowed'")
            before = await connection.fetchrow(query)
        return tuple(before), tuple(await pool.fetchrow(query))

    (pid, name), after = with_pool(shop, work)
    assert (name, after) == ("borrowed", (pid, ""))
