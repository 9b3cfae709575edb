"""The running totals behind count, sum, avg, min and max."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dynamic_tables.plan.types import is_float
from dynamic_tables.rules.changes import SIGN
from dynamic_tables.syntax.expressions import Binding, Call, Column

if TYPE_CHECKING:
    from dynamic_tables.rules.dialect import Dialect

ROWS = "_rows"
# Floats cannot be subtracted from a float sum: 1e20 + 1 - 1e20 is 0. So a float in this range is split
# into two integers, which can. A group that holds any other value is summed again from its rows.
_SMALLEST, _LARGEST, _SCALE = "1e-6", "4e18", "4611686018427387904e0"
# So is a small group, where that is cheap and repeats the engine's own rounding.
_FEWEST_FLOATS = 100


@dataclass(frozen=True)
class Total:
    """A column of the state table."""

    name: str
    partial: str
    """Its value over a group of input rows."""
    merged: str
    """Its value over a group of partials, whose sign is 1, -1, or 0 for the stored one."""
    stale: str = ""
    """When `merged` cannot be trusted."""
    stale_on_insert: bool = False
    needs: str = ""
    """A select item over the input rows, which the partials read."""


def added(name: str, partial: str, dialect: Dialect) -> Total:
    return Total(name, partial, f"sum({dialect.signed(name)})")


def totals_of(binding: Binding, dialect: Dialect) -> tuple[list[Total], str]:
    """The totals that an aggregate needs, and its result in terms of them."""
    call, result = binding.value, binding.column
    assert isinstance(call, Call)
    if not call.args:
        return [], f"CAST({ROWS} AS {result.type})"
    (value,) = call.args
    assert isinstance(value, Column)
    if call.name in ("min", "max"):
        extreme = _extreme(call.name, value)
        return [extreme], extreme.name
    count = added(f"{value}_count", f"count({value})", dialect)
    if call.name == "count":
        return [count], f"CAST({count.name} AS {result.type})"
    total = f"{value}_sum"
    if is_float(value.type):
        sums, mean = _float_sum(total, value, count, dialect), f"{total} / {count.name}"
    else:
        sums, mean = (
            [added(total, f"sum({value})", dialect)],
            dialect.average(total, count.name, value.type, result.type),
        )
    return [
        count,
        *sums,
    ], f"CASE WHEN {count.name} > 0 THEN CAST({total if call.name == 'sum' else mean} AS {result.type}) END"


def _over(function: str, value: str, condition: str) -> str:
    # With FILTER, DuckDB gives each aggregate a buffer for the arguments of all.
    return f"{function}(CASE WHEN {condition} THEN {value} END)"


def _extreme(function: str, value: Column) -> Total:
    name = f"{value}_{function}"
    kept, deleted, inserted = (_over(function, name, f"{SIGN} {test} 0") for test in (">=", "<", ">"))
    reaches = "<=" if function == "min" else ">="
    stale = f"(({deleted} {reaches} {kept} OR {kept} <> {kept}) AND NOT coalesce({inserted} {reaches} {kept}, FALSE))"
    return Total(name, f"{function}({value})", kept, stale)


def _float_sum(name: str, value: Column, count: Total, dialect: Dialect) -> list[Total]:
    # The rounded value has a column of its own, which is NULL out of range. DuckDB hashes all operators that have
    # one column on both sides alike, and would compare those of each sum with those of every other.
    double, rounded = f"CAST({value} AS DOUBLE)", f"{value}_rounded"
    rounding = (
        f"CASE WHEN {value} = 0 THEN 0 WHEN abs({value}) < {_SMALLEST} THEN NULL "
        f"WHEN abs({value}) <= {_LARGEST} THEN {dialect.built_in('round')}({double}) END AS {rounded}"
    )

    def integer_sum(part: str, expression: str) -> Total:
        return added(f"{value}_{part}", dialect.wide_sum(f"CAST({expression} AS BIGINT)"), dialect)

    whole = integer_sum("whole", rounded)
    fraction = integer_sum("fraction", f"({double} - {rounded}) * {_SCALE}")
    odd = added(f"{value}_odd", f"count({value}) - count({rounded})", dialect)
    merged = f"CAST({whole.merged} AS DOUBLE) + CAST({fraction.merged} AS DOUBLE) / {_SCALE}"
    stale = f"({odd.merged} > 0 OR {count.merged} BETWEEN 1 AND {_FEWEST_FLOATS})"
    return [whole, fraction, odd, Total(name, f"sum({double})", merged, stale, stale_on_insert=True, needs=rounding)]
