"""Compares two sets of a table's rows, taking floats that differ only by rounding for equal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from dynamic_tables.names import quote
from dynamic_tables.plan.operators import Equality
from dynamic_tables.plan.types import is_float
from dynamic_tables.rules.changes import SIGN, Probe
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, Literal, listed


@dataclass(frozen=True)
class Difference:
    """Signed rows: 1 for those that only the new side has, and -1 for those that only the old side has."""

    script: Script
    relation: str
    columns: Mapping[str, Column]
    """For each of the table's columns, the relation's."""

    def counts(self) -> tuple[int, int]:
        """Of the rows that came, and of those that went."""
        counts = [f"count(*) FILTER (WHERE {SIGN} {test} 0)" for test in "><"]
        came, went = self.script.row(select(counts, self.relation)) or (0, 0)
        return came, went

    def where(self, condition: str) -> Difference:
        kept = self.script.gather("differing", select(["*"], self.relation, condition))
        return Difference(self.script, kept, self.columns)

    def shares(self, names: Iterable[str]) -> str:
        """A condition on the table: the row agrees in those columns with one of these rows."""
        return among(self.script, self.relation, {name: self.columns[name] for name in names})


def among(script: Script, relation: str, keys: Mapping[str, Column]) -> str:
    """A condition on a table: the named columns equal those of some row of `relation`."""
    if not keys:
        return f"EXISTS (SELECT 1 FROM {relation})"
    tests = tuple(Equality(Literal(quote(name)), column, null_safe=True) for name, column in keys.items())
    return script.executor.dialect.matches(Probe(relation, tests))


def compare(script: Script, new: str, old: str, described: Iterable[Sequence[str]], where: object = "") -> Difference:
    """Both relations have the described columns by name, and are read several times."""
    dialect = script.executor.dialect
    columns = {name: Column(f"_column_{place}", type_) for place, (name, type_) in enumerate(described)}
    values = tuple(columns.values())
    items = [f"CAST({quote(name)} AS {column.type}) AS {column}" for name, column in columns.items()]
    new, old = (script.view("rows", select(items, rows, where)) for rows in (new, old))
    suspects = dialect.difference(script, new, old, values, float("inf"))
    net = script.table("different", dialect.net(suspects or "", values, collated=True))
    if net.rows and any(is_float(column.type) for column in values):
        return Difference(script, script.gather("different", _beyond_rounding(script, net.name, values)), columns)
    return Difference(script, net.name, columns)


def _beyond_rounding(script: Script, different: str, columns: Sequence[Column]) -> str:
    """Rows that differ only in their floats are paired off, in sorted order."""
    floats = [column for column in columns if is_float(column.type)]
    exact = [f"CAST({c} AS VARCHAR)" if c.type == "VARIANT" else c for c in columns if c not in floats]
    place = f"row_number() OVER (PARTITION BY {listed([*exact, SIGN])} ORDER BY {listed(floats)}) AS _place"
    ranked = script.view("ranked", select([*columns, SIGN, place], different))
    pair = f"OVER (PARTITION BY {listed([*exact, '_place'])})"
    is_paired = " AND ".join([f"count(*) {pair} = 2", *(_is_close(column, pair) for column in floats)])
    paired = script.view("paired", select([*columns, SIGN, f"{is_paired} AS _is_paired"], ranked))
    return select([*columns, SIGN], paired, "NOT _is_paired")


def _is_close(column: Column, pair: str) -> str:
    low, high, count = (f"{function}({column}) {pair}" for function in ("min", "max", "count"))
    tolerance = "1e-9" if column.type.upper() == "DOUBLE" else "1e-5"
    size = f"CASE WHEN abs({low}) < 1e-3 THEN 1e-3 WHEN abs({low}) < 1e300 THEN abs({low}) ELSE 1e300 END"
    near = f"{low} = {high} OR {high} - {low} <= {tolerance} * {size}"
    return f"({count} = 0 OR ({count} = 2 AND ({near})))"
