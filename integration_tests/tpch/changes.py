"""Seeded batches of changes to `orders` and `lineitem`, in SQL that DuckDB and Trino both run."""

import random
from dataclasses import dataclass
from typing import Any, Literal, get_args

# mixed:     a third each of new orders, deletes of the oldest, and updates to recent ones
# append:    new orders only
# scattered: updates only, spread evenly over the whole table
Pattern = Literal["mixed", "append", "scattered"]

# One in this many of the newest orders is updated.
RECENT_STRIDE = 5
PRIORITIES = ("1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECIFIED", "5-LOW")


@dataclass(frozen=True)
class Batch:
    """The statements of one batch, and how many orders they touch. Line items follow their order."""

    statements: tuple[str, ...]
    inserted: int
    updated: int
    deleted: int


class ChangeGenerator:
    """Changes about `fraction` of the orders on each call. The same seed and data give the same batches.

    Keys only grow, so the oldest orders are those with the lowest keys. `connection` is a DuckDB
    connection or a Trino cursor.
    """

    def __init__(
        self,
        connection: Any,
        fraction: float,
        pattern: Pattern = "mixed",
        seed: int = 0,
        schema: str = "main",
    ) -> None:
        if not 0 < fraction <= 1:
            raise ValueError(f"fraction must be above 0 and at most 1, not {fraction}")
        if pattern not in get_args(Pattern):
            raise ValueError(f"pattern must be one of {', '.join(get_args(Pattern))}, not {pattern!r}")
        self.connection = connection
        self._fraction = fraction
        self._pattern = pattern
        self._random = random.Random(seed)
        self._orders = f"{schema}.orders"
        self._lineitem = f"{schema}.lineitem"

    def apply(self) -> Batch:
        """Run the next batch, a statement at a time. Call it inside a transaction to make it atomic."""
        batch = self.next_batch()
        for statement in batch.statements:
            self.connection.execute(statement).fetchall()
        return batch

    def next_batch(self) -> Batch:
        """Write the next batch for the tables as they are now, without running it."""
        total, newest = self._row(f"select count(*), max(o_orderkey) from {self._orders}")
        size = max(1, round(total * self._fraction))
        if self._pattern == "append":
            return Batch(self._insert(size, total, newest), inserted=size, updated=0, deleted=0)
        if self._pattern == "scattered":
            updates, updated = self._update(among=total, stride=total // size, total=total)
            return Batch(updates, inserted=0, updated=updated, deleted=0)
        share = max(1, size // 3)
        updates, updated = self._update(among=share * RECENT_STRIDE, stride=RECENT_STRIDE, total=total)
        statements = updates + self._insert(share, total, newest) + self._delete(share)
        return Batch(statements, inserted=share, updated=updated, deleted=share)

    def _insert(self, count: int, total: int, newest: int) -> tuple[str, ...]:
        """New orders are a run of existing ones under new keys, so the data keeps its distribution."""
        position = self._random.randint(0, total - count)
        first, last = self._key_at(position), self._key_at(position + count - 1)
        shift = newest + 1 - first
        # A copy at the same price would tie with its original in the queries that rank orders.
        markup = self._amount()
        return (
            f"""insert into {self._orders}
            select o_orderkey + {shift}, o_custkey, o_orderstatus, o_totalprice + {markup}, o_orderdate,
                o_orderpriority, o_clerk, o_shippriority, o_comment
            from {self._orders} where o_orderkey between {first} and {last}
            order by o_orderkey""",
            f"""insert into {self._lineitem}
            select l_orderkey + {shift}, l_partkey, l_suppkey, l_linenumber, l_quantity,
                l_extendedprice + {markup}, l_discount, l_tax, l_returnflag, l_linestatus, l_shipdate,
                l_commitdate, l_receiptdate, l_shipinstruct, l_shipmode, l_comment
            from {self._lineitem} where l_orderkey between {first} and {last}
            order by l_orderkey, l_linenumber""",
        )

    def _update(self, among: int, stride: int, total: int) -> tuple[tuple[str, ...], int]:
        """Update one in `stride` of the newest `among` orders."""
        start = max(0, total - among)
        # TPC-H uses 8 keys of every 32, which only an odd stride samples evenly.
        stride |= 1
        remainder = self._key_at(self._random.randrange(start, total)) % stride
        chosen = f"{{key}} >= {self._key_at(start)} and {{key}} % {stride} = {remainder}"
        orders, lines = chosen.format(key="o_orderkey"), chosen.format(key="l_orderkey")
        markup = self._amount()
        statements = (
            f"""update {self._orders}
            set o_totalprice = o_totalprice + {markup}, o_orderpriority = '{self._random.choice(PRIORITIES)}'
            where {orders}""",
            f"""update {self._lineitem}
            set l_quantity = l_quantity % 50 + 1, l_extendedprice = l_extendedprice + {markup},
                l_discount = 0.{self._random.randint(0, 10):02}
            where {lines}""",
        )
        return statements, self._row(f"select count(*) from {self._orders} where {orders}")[0]

    def _delete(self, count: int) -> tuple[str, ...]:
        last = self._key_at(count - 1)
        return (
            f"delete from {self._lineitem} where l_orderkey <= {last}",
            f"delete from {self._orders} where o_orderkey <= {last}",
        )

    def _amount(self) -> str:
        return f"{self._random.randint(1, 9999) / 100:.2f}"

    def _key_at(self, position: int) -> int:
        return self._row(f"select o_orderkey from {self._orders} order by 1 offset {position} limit 1")[0]

    def _row(self, query: str) -> tuple[int, ...]:
        return self.connection.execute(query).fetchall()[0]
