"""DuckDB's way to net, store and retract rows."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.engines.dialect import Dialect
from dynamic_tables.engines.duckdb.hashing import distinguishing, row_hash
from dynamic_tables.errors import Drift
from dynamic_tables.names import fold, quote, quoted_list
from dynamic_tables.plan.operators import Columns
from dynamic_tables.plan.types import decimal_digits, equal_means_same
from dynamic_tables.rules.changes import SIGN, Delta, Probe
from dynamic_tables.rules.script import Script, select, union_all
from dynamic_tables.syntax.expressions import NULL_SAFE, Column

_MISSING_ROW = "a row that the change deletes was not in the table"


class DuckDBDialect(Dialect):
    def net(self, relation: str, columns: Columns, collated: bool) -> str:
        signs = f"unnest(repeat([CAST(sign(sum({SIGN})) AS INTEGER)], CAST(abs(sum({SIGN})) AS BIGINT))) AS {SIGN}"
        return select([*columns, signs], relation, group_by=_identity(columns, collated)) + f"\nHAVING sum({SIGN}) <> 0"

    def nets_to_nothing(self, script: Script, relation: str, columns: Columns) -> bool:
        hashed = row_hash((column.name, column.type) for column in columns)
        return script.row(f"SELECT sum(CAST({hashed} >> 1 AS BIGINT) * {SIGN}) FROM {relation}") == (0,)

    def average(self, total: str, count: str, value_type: str, result_type: str) -> str:
        _, scale = decimal_digits(value_type) or (0, 0)
        # One division of whole numbers, so that the average of 0.1, 0.1 and 0.1 is exactly 0.1.
        return (
            f"round(CAST({total} AS DOUBLE) * 1e{scale}) / ({count} * 1e{scale})"
            if scale
            else f"{total} * 1e0 / {count}"
        )

    def wide_sum(self, value: str) -> str:
        return f"sum({value})"

    def create_state(self, script: Script, table: str, query: str) -> None:
        script.write(f"CREATE OR REPLACE TABLE {table} AS\n{query}")

    def replace_state(self, script: Script, table: str, touched: Probe | None, fresh: str) -> None:
        script.write(f"DELETE FROM {table}" + (f"\nWHERE {self.matches(touched)}" if touched else ""))
        script.write(f"INSERT INTO {table}\n{script.complete(select(['*'], fresh))}")

    def apply(
        self, script: Script, table: str, columns: Mapping[str, Column], change: Delta, collated: bool
    ) -> tuple[int, int]:
        deleted = 0 if change.inserts_only else self._retract(script, table, columns, change, collated)
        inserts = script.complete(select(columns.values(), change.relation, f"{SIGN} > 0"))
        return script.write(f"INSERT INTO {table}{_column_list(columns)}\n{inserts}"), deleted

    def difference(self, script: Script, new: str, old: str, columns: Columns, most: float) -> str | None:
        hashed = row_hash((column.name, column.type) for column in columns)
        sides = ((new, 1), (old, -1))
        hashes = script.view("hashes", union_all(select([f"{hashed} AS _hash", f"{s} AS {SIGN}"], r) for r, s in sides))
        differing = script.table(
            "differing", select(["_hash"], hashes, group_by=["_hash"]) + f"\nHAVING sum({SIGN}) <> 0"
        )
        if differing.rows > most:
            return None
        wanted = f"{hashed} IN (SELECT _hash FROM {differing.name})" if differing.rows else "FALSE"
        return script.view(
            "differing rows", union_all(select([*columns, f"{s} AS {SIGN}"], r, wanted) for r, s in sides)
        )

    def _retract(self, script: Script, table: str, columns: Mapping[str, Column], change: Delta, collated: bool) -> int:
        values = tuple(columns.values())
        counted = ["count(*)", *(f"count({column})" for column in values)]
        count, *not_null = script.row(select(counted, change.relation, f"{SIGN} < 0")) or [
            1,
            *[0] * len(values),
        ]
        if not count:
            return 0
        tests = []
        for (name, column), filled in zip(columns.items(), not_null, strict=True):
            stored, gone = f"stored.{quote(name)}", f"gone.{column}"
            # A plain = lets the scan skip blocks that lie outside the deleted values.
            plain = filled == count and equal_means_same(column.type, collated=False)
            tests.append(f"{stored} {'=' if plain else NULL_SAFE} {gone}")
            sides = (distinguishing(side, column.type, collated) for side in (stored, gone))
            tests += [f"{first} {NULL_SAFE} {second}" for first, second in zip(*sides, strict=True)]
        identical = "\n    AND ".join(tests) or "TRUE"
        numbered = [*values, "count(*) AS _copies", "row_number() OVER () AS _id"]
        gone = script.view("gone", select(numbered, change.relation, f"{SIGN} < 0", _identity(values, collated)))
        if any(fold(name) == "rowid" for name in columns):
            deleted = self._retract_without_row_ids(script, table, columns, gone, identical)
        else:
            ids = f"SELECT stored.rowid\nFROM {table} AS stored JOIN {gone} AS gone\n  ON {identical}"
            ids += "\nQUALIFY row_number() OVER (PARTITION BY gone._id) <= gone._copies"
            deleted = script.write(f"DELETE FROM {table} WHERE rowid IN (\n{script.complete(ids)}\n)", count)
        if deleted != count:
            raise Drift(_MISSING_ROW)
        return count

    def _retract_without_row_ids(
        self, script: Script, table: str, columns: Mapping[str, Column], gone: str, identical: str
    ) -> int:
        """A column named rowid hides the real one: delete every copy, and put back those that stay."""
        copies = select(
            [f"stored.{quote(name)}" for name in columns],
            f"{table} AS stored JOIN {gone} AS gone ON {identical}",
        )
        staying = script.table("staying", copies + "\nQUALIFY row_number() OVER (PARTITION BY gone._id) > gone._copies")
        matched = script.complete(select([1], f"{gone} AS gone", identical))
        deleted = script.write(f"DELETE FROM {table} AS stored WHERE EXISTS (\n{matched}\n)", 2)
        return deleted - script.write(f"INSERT INTO {table}{_column_list(columns)} SELECT * FROM {staying.name}")


def _identity(columns: Columns, collated: bool) -> list[object]:
    return [
        *columns,
        *(part for column in columns for part in distinguishing(column.name, column.type, collated)),
    ]


def _column_list(columns: Mapping[str, Column]) -> str:
    return f" ({quoted_list(columns)})" if columns else ""
