"""DuckDB's way to probe, net and store rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from dynamic_tables.engines.duckdb.difference import difference
from dynamic_tables.engines.duckdb.hashing import distinguishing, identity, row_hash
from dynamic_tables.engines.duckdb.pruning import prunes
from dynamic_tables.engines.duckdb.retraction import Retraction
from dynamic_tables.engines.duckdb.sorted_joins import sorted_join
from dynamic_tables.errors import Drift
from dynamic_tables.names import quoted_list
from dynamic_tables.plan.operators import Columns, Equality, Join
from dynamic_tables.plan.types import decimal_digits
from dynamic_tables.rules.changes import SIGN, Delta, Probe
from dynamic_tables.rules.dialect import CANCELS_OUT, Dialect, SortedJoin
from dynamic_tables.rules.script import Script, select, subquery, union_all
from dynamic_tables.syntax.expressions import Binding, Column, Literal, form, listed

_MISSING_ROW = "a row that the change deletes was not in the table"
_MOST_PRUNING_KEYS = 2
_COPIES = f"unnest(repeat([CASE WHEN _net > 0 THEN 1 ELSE -1 END], abs(_net)::BIGINT)) AS {SIGN}"


class DuckDBDialect(Dialect):
    joins_prune = True
    can_abandon_merge = True
    # DuckDB bounds a left join's rows by the product of its sides, which is 0 if statistics rule out every right row.
    # It then drops a LIMIT or a HAVING's groups, and lets a sum wrap. A row that it cannot count leaves it no bound.
    after_left_join = "\nCROSS JOIN (SELECT 1 OFFSET 0) AS unbounded"
    netting_note = "_net sums the signs of identical rows, and unnest(repeat(...)) writes that many copies back."

    def __init__(self, has_many_row_groups: Callable[[str], bool]) -> None:
        self._has_many_row_groups = has_many_row_groups

    def built_in(self, function: str) -> str:
        return f"system.main.{function}"

    def matches(self, wanted: Probe) -> str:
        wanted = Probe(wanted.relation, tuple(map(_null_safe_within, wanted.keys)))
        likely = [key for key in wanted.keys if isinstance(key.left, Column) and prunes(key.left.type)]
        singly = [Probe(wanted.relation, (key,)) for key in likely[:_MOST_PRUNING_KEYS] if len(wanted.keys) > 1]
        *pruning, exact = map(super().matches, [*singly, _distinct(wanted)])
        if len(pruning) == 1:
            # As a value and not a condition, the exact test stays above the one that prunes.
            exact = f"coalesce({exact}, FALSE)"
        return "(" + "\n  AND ".join([*pruning, exact]) + ")"

    def sorted_join(self, node: Join, kind: str, items: Sequence[object], collated: bool) -> SortedJoin | None:
        return sorted_join(node, kind, items, collated)

    def fenced(self, query: str) -> str:
        return f"{query}\nOFFSET 0"

    def clustered(self, query: str, keys: Columns) -> str:
        order = [key for key in keys if prunes(key.type)][:1]
        return f"{query}\nORDER BY {listed(order)}" if order else query

    def identity(self, columns: Columns, collated: bool) -> list[object]:
        return identity(columns, collated)

    def net(self, relation: str, columns: Columns, collated: bool) -> str:
        return select([*columns, _COPIES], subquery(_summed(relation, columns, collated)), "_net <> 0")

    def net_of_many(self, relation: str, columns: Columns, collated: bool) -> str:
        # unnest is a third of the time, and few rows need it.
        arms = [
            select([*columns, f"_net::INTEGER AS {SIGN}"], "_summed", "abs(_net) = 1"),
            select([*columns, _COPIES], "_summed", "abs(_net) > 1"),
        ]
        summed = f"WITH _summed AS MATERIALIZED {subquery(_summed(relation, columns, collated))}"
        return select(["*"], subquery(f"{summed}\n{union_all(arms)}"))

    def nets_to_nothing(self, script: Script, relation: str, columns: Columns) -> bool:
        # DuckDB's own hash misses some differences, but it is far quicker, and most changes show in it.
        exact = row_hash((column.name, column.type) for column in columns)
        hashes = dict.fromkeys([f"hash(~hash({listed(columns) or 1}))", exact])
        sums = (f"SELECT sum(CAST({hashed} >> 1 AS BIGINT) * {SIGN}) FROM {relation}" for hashed in hashes)
        return all(script.row(query, CANCELS_OUT) == (0,) for query in sums)

    def average(self, total: str, count: str, value_type: str, result_type: str) -> str:
        _, scale = decimal_digits(value_type) or (0, 0)
        # One division of whole numbers, so that the average of 0.1, 0.1 and 0.1 is exactly 0.1.
        return (
            f"system.main.round(CAST({total} AS DOUBLE) * 1e{scale}) / ({count} * 1e{scale})"
            if scale
            else f"{total} * 1e0 / {count}"
        )

    def signed(self, value: str) -> str:
        # Expressions that name their column twice all hash alike, and the binder then compares each with every other.
        return f"{value} * CASE WHEN {SIGN} < 0 THEN -1 ELSE 1 END"

    def wide_sum(self, value: str) -> str:
        return f"sum({value})"

    def create_state(self, script: Script, table: str, query: str, subject: str) -> None:
        script.write(f"CREATE OR REPLACE TABLE {table} AS\n{query}", purpose=f"Store {subject}.")

    def replace_state(self, script: Script, table: str, touched: Probe | None, fresh: str) -> None:
        script.write(script.complete(self._delete(table, touched)), purpose="Delete the state as it was before.")
        self.put_state(script, table, touched, fresh)

    def take_state(self, script: Script, table: str, touched: Probe | None) -> str:
        taken = script.view("deleted state", f"{self._delete(table, touched)}\nRETURNING *")
        return script.gather("state before", select(["*"], taken), "Take the changed groups' totals out of the state.")

    def put_state(self, script: Script, table: str, touched: Probe | None, fresh: str) -> None:
        script.write(
            f"INSERT INTO {table}\n{script.query_of(fresh)}", purpose="Store the state as it is after the change."
        )

    def apply(
        self, script: Script, table: str, columns: Mapping[str, Column], change: Delta, collated: bool
    ) -> tuple[int, int]:
        deleted = 0 if change.inserts_only else Retraction(script, table, columns, change, collated).run()
        inserts = script.complete(select(columns.values(), change.relation, f"{SIGN} > 0"))
        names = f" ({quoted_list(columns)})" if columns else ""
        inserted = script.write(f"INSERT INTO {table}{names}\n{inserts}", change.rows, "Insert the rows that came.")
        if inserted + deleted != change.rows:
            raise Drift(_MISSING_ROW)
        return inserted, deleted

    def difference(self, script: Script, new: str, old: str, columns: Columns, most: float) -> str | None:
        return difference(script, new, old, columns, most)

    def _delete(self, table: str, touched: Probe | None) -> str:
        matches = self.matches if self._has_many_row_groups(table) else super().matches
        return f"DELETE FROM {table}" + (f"\nWHERE {matches(touched)}" if touched else "")


def _null_safe_within(key: Equality) -> Equality:
    """The optimizer may test with =, by which a UNION whose member is NULL equals nothing, unless it is nested."""
    if key.null_safe and isinstance(key.right, Column) and key.right.type.startswith("UNION("):
        return replace(key, left=form("[{}]", key.left), right=form("[{}]", key.right))
    return key


def _distinct(wanted: Probe) -> Probe:
    """The probe with each key once, if it tests a computed value. EXISTS would pair each row with each repeat."""
    if all(isinstance(key.left, Column | Literal) for key in wanted.keys):
        return wanted
    keys, items = [], []
    for number, key in enumerate(wanted.keys, 1):
        column = Column(f"_distinct{number}", key.right.type if isinstance(key.right, Column) else "")
        keys.append(replace(key, right=column))
        # The test may go by another collation than DISTINCT does.
        items += [Binding(column, key.right), *distinguishing(str(key.right), column.type, collated=True)]
    return Probe(f"(SELECT DISTINCT {listed(items)} FROM {wanted.relation})", tuple(keys))


def _summed(relation: str, columns: Columns, collated: bool) -> str:
    # An integer sum gets bounds from a row estimate, which is wrongly 0 over a left join with an empty side.
    return select([*columns, f"sum({SIGN}::DOUBLE) AS _net"], relation, group_by=identity(columns, collated))
