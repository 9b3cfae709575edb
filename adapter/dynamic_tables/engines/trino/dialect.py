"""Trino's way to net, store and retract rows. Each table is changed by one MERGE."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dynamic_tables.engines.trino import types
from dynamic_tables.engines.trino.inspector import repeated
from dynamic_tables.engines.trino.publication import snapshot_guard
from dynamic_tables.engines.trino.ranges import has_ranges
from dynamic_tables.engines.trino.tables import Stored
from dynamic_tables.errors import Drift, EngineError
from dynamic_tables.names import literal, quote
from dynamic_tables.plan.operators import Columns, Equality
from dynamic_tables.plan.types import decimal_digits, is_float
from dynamic_tables.rules.changes import SIGN, Delta, Probe
from dynamic_tables.rules.dialect import Dialect
from dynamic_tables.rules.script import Rehearsal, Script, select, union_all
from dynamic_tables.syntax.expressions import NULL_SAFE, Column, listed

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

_MISSING_ROW = "a row that the change deletes was not in the table"
_APPLY = "Delete the rows that went, put back the copies of them that stay, and insert the rows that came."
_RANGED_COLUMNS = 2


class TrinoDialect(Dialect):
    netting_note = "_net sums the signs of identical rows, and CROSS JOIN UNNEST writes that many copies back."
    rehearsal_note = (
        "A real refresh also looks up snapshots, narrows the scans of a large table to the ranges of the changed keys, "
        "and encodes values that Iceberg cannot store."
    )

    def __init__(self, session: TrinoSession) -> None:
        self._session = session

    def stored_type(self, type_: str) -> str:
        return types.stored_type(type_)

    def matches(self, wanted: Probe) -> str:
        sides = [_semi_join_sides(key) for key in wanted.keys]
        if all(sides):
            left, right = (listed(value for pair in sides if pair for value in pair[end]) for end in (0, 1))
            tests = [f"({left}) IN (SELECT {right} FROM {wanted.relation})"]
        else:
            tests = [super().matches(wanted)]
        if self._session.is_scratch(wanted.relation):
            pairs = [(key.left, key.right) for key in wanted.keys if isinstance(key.left, Column)]
            same_type = [(str(a), b) for a, b in pairs if isinstance(b, Column) and a.type == b.type]
            tests += self._within(same_type, select(["*"], wanted.relation))
        return " AND ".join(tests)

    def identity(self, columns: Columns, collated: bool) -> list[str]:
        return self._identity(columns)

    def net(self, relation: str, columns: Columns, collated: bool) -> str:
        totals = select([*columns, f"sum({SIGN}) AS _net"], relation, group_by=self._identity(columns))
        copies = _copies(f"{totals}\nHAVING sum({SIGN}) <> 0", "abs(_net)")
        return select([*columns, f"CAST(sign(_net) AS INTEGER) AS {SIGN}"], copies)

    def average(self, total: str, count: str, value_type: str, result_type: str) -> str:
        return f"{total} / {count}" if decimal_digits(value_type) else f"CAST({total} AS DOUBLE) / {count}"

    def wide_sum(self, value: str) -> str:
        return f"sum(CAST({value} AS DECIMAL(38, 0)))"

    def create_state(self, script: Script, table: str, query: str, subject: str) -> None:
        purpose = f"Store {subject}."
        if isinstance(script, Rehearsal):
            script.write(self._session.stored(table).filled_by(query), purpose=purpose)
            return
        with self._session.trace.purpose(purpose):
            self._session.publication.create_state(self._session.stored(table).name, query)

    def replace_state(self, script: Script, table: str, touched: Probe | None, fresh: str) -> None:
        state = self._session.stored(table)
        columns = {name: Column(name, type_) for name, type_ in state.columns.items()}
        keys = {str(key.left): key.right for key in (touched.keys if touched else ()) if isinstance(key.right, Column)}
        arms = [select([*columns, f"1 AS {SIGN}"], fresh)]
        tests = []
        if touched:
            padded = [*(f"{keys.get(name, 'NULL')} AS {name}" for name in columns), f"-1 AS {SIGN}"]
            arms.append(select(padded, touched.relation, group_by=keys.values()))
            tests = [
                test
                for name, key in keys.items()
                for test in _not_distinct(_stored(state, name), f"change.{name}", key.type)
            ]
            if self._session.is_scratch(touched.relation):
                tests += self._within(
                    [(_stored(state, n), key) for n, key in keys.items()], select(["*"], touched.relation)
                )
        else:
            arms.append(f"SELECT {listed([*['NULL'] * len(columns), -1])}")
        self._merge(script, state, columns, arms, tests, "Replace the state as it was before with the state after.")

    def apply(
        self, script: Script, table: str, columns: Mapping[str, Column], change: Delta, collated: bool
    ) -> tuple[int, int]:
        stored, values = self._session.stored(table), tuple(columns.values())
        if change.inserts_only and change.rows is not None:
            inserted, deleted = change.rows, 0
        else:
            counts = [f"count_if({SIGN} {test} 0)" for test in "><"]
            purpose = "Count the rows that came and those that went."
            inserted, deleted = script.row(select(counts, change.relation), purpose) or (1, 1)
        arms, tests = [select([*values, SIGN], change.relation, f"{SIGN} > 0")], ["FALSE"]
        if deleted:
            gone = select([*values, "count(*) AS _copies"], change.relation, f"{SIGN} < 0", self._identity(values))
            gone = script.view("deleted copies", gone)
            ranges = []
            if not isinstance(script, Rehearsal):
                ranged = [
                    (_stored(stored, name), columns[name]) for name in self._session.publication.by_locality(columns)
                ]
                ranges = self._within(ranged, script.complete(select(values, change.relation, f"{SIGN} < 0")))
            tests = [*self._identical(stored, columns), *ranges]
            arms += [select([*values, f"-1 AS {SIGN}"], gone), self._staying(stored, columns, gone, ranges)]
        try:
            self._merge(script, stored, columns, arms, tests, _APPLY, inserted - deleted)
        except EngineError as error:
            raise (Drift(_MISSING_ROW) if _MISSING_ROW in str(error) else error) from None
        return inserted, deleted

    def difference(self, script: Script, new: str, old: str, columns: Columns, most: float) -> str | None:
        sides = union_all(select([*columns, f"{sign} AS {SIGN}"], side) for side, sign in ((new, 1), (old, -1)))
        net = self.net(script.view("after minus before", sides), columns, collated=False)
        differing = script.table("differing rows", net, "Find the rows that differ between before and after.")
        return None if differing.rows > most else differing.name

    def _staying(self, stored: Stored, columns: Mapping[str, Column], gone: str, ranges: Sequence[str]) -> str:
        """Rows have no ids, so the MERGE deletes every copy of a row. These are the copies that it puts back."""
        values = tuple(columns.values())
        candidates = select(["*", "1 AS _one"], f"{stored.name.sql} AS stored", " AND ".join(ranges))
        on = "\n  AND ".join(self._identical(stored, columns)) or "TRUE"
        held = select(
            [*(f"change.{column}" for column in values), "count(_one) - max(_copies) AS _spare"],
            f"({candidates}) AS stored\nRIGHT JOIN {gone} AS change ON {on}",
            group_by=self._identity(values, "change."),
        )
        spare = f"IF(_spare < 0, fail({literal(_MISSING_ROW)}), _spare)"
        copies = _copies(f"{held}\nHAVING count(_one) <> max(_copies)", spare)
        return select([*values, f"1 AS {SIGN}"], copies)

    def _merge(
        self,
        script: Script,
        table: Stored,
        columns: Mapping[str, Column],
        arms: Sequence[str],
        tests: Sequence[str],
        purpose: str,
        growth: int = 0,
    ) -> None:
        """Deletes the rows that pass the tests with a row of sign -1, and inserts those of sign 1."""
        rehearsed = isinstance(script, Rehearsal)
        guard = (
            snapshot_guard(table.name, quote("expected snapshot"))
            if rehearsed
            else self._session.publication.guard(table.name)
        )
        change = script.complete(select(["*"], script.view("rows to merge", union_all(arms)), guard))
        written = {quote(name): table.write(f"change.{column}", name) for name, column in columns.items()} or {
            "_row": "1"
        }
        on = "\n  AND ".join([f"change.{SIGN} < 0", *tests])
        statement = (
            f"MERGE INTO {table.name.sql} AS stored USING (\n{change}\n) AS change\nON {on}\n"
            "WHEN MATCHED THEN DELETE\n"
            f"WHEN NOT MATCHED AND change.{SIGN} > 0 THEN INSERT ({listed(written)})\n"
            f"VALUES ({listed(written.values())})"
        )
        if rehearsed:
            script.write(statement, purpose=purpose)
            return
        with self._session.trace.purpose(purpose):
            self._session.publication.merge(table.name, statement, growth)

    def _within(self, pairs: Sequence[tuple[str, Column]], query: str) -> list[str]:
        usable = [pair for pair in pairs if has_ranges(pair[1].type)] if self._session.reads_large_tables else []
        return [self._session.ranges.cover(value, column, query) for value, column in usable[:_RANGED_COLUMNS]]

    def _identity(self, columns: Columns, table: str = "") -> list[str]:
        values = {f"{table}{column}": column.type for column in columns}
        return [*values, *(part for value, type_ in values.items() for part in self._distinguishing(value, type_))]

    def _identical(self, stored: Stored, columns: Mapping[str, Column]) -> list[str]:
        tests = []
        for name, column in columns.items():
            sides = _stored(stored, name), f"change.{column}"
            tests += _not_distinct(*sides, column.type)
            if stored.is_encoded or is_float(column.type):
                marks = (self._distinguishing(side, column.type) for side in sides)
                tests += [f"({first}) {NULL_SAFE} ({second})" for first, second in zip(*marks, strict=True)]
        return tests

    def _distinguishing(self, value: str, type_: str) -> list[str]:
        """What tells equal values apart: 0.0 and -0.0, or one instant in two zones."""
        if is_float(type_):
            return [f"1e0 / {value} < 0"]
        return [types.zone_of(value)] if types.is_zoned(type_) and self._session.encodes else []


def _copies(query: str, count: str) -> str:
    return f"({query}) AS counted\nCROSS JOIN UNNEST({repeated(count)}) AS copies(_copy)"


def _stored(table: Stored, column: str) -> str:
    return table.read(f"stored.{quote(column)}", column)


def _not_distinct(first: str, second: str, type_: str) -> list[str]:
    keys = types.hashable(first, type_), types.hashable(second, type_)
    return [f"{keys[0]} = {keys[1]}"] * bool(keys[0]) + [f"{first} {NULL_SAFE} {second}"]


def _semi_join_sides(key: Equality) -> tuple[list[str], list[str]] | None:
    """Values without NULLs that are equal exactly when the key matches. Trino runs IN far faster than EXISTS."""
    left, right = key.left, key.right
    if not (
        isinstance(left, Column) and isinstance(right, Column) and types.blank(left.type) and types.blank(right.type)
    ):
        return None
    # Where NULL must not match NULL, the two sides mark it differently.
    marks = (1, 1 if key.null_safe else 2)
    first, second = (
        [str(types.hashable(side, side.type)), f"IF({side} IS NULL, {mark}, 0)"]
        for side, mark in zip((left, right), marks, strict=True)
    )
    return first, second
