"""Computes an aggregate over the sources from a table's groups."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from dynamic_tables.server.query_rewrite.expressions import ROLLUPS, Total
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.server.query_rewrite.summary import Summary, expressed
from dynamic_tables.syntax.expressions import Call, Expr, Literal, Op, all_of, cast, form

_IGNORE_DUPLICATES = ROLLUPS.keys() - {"sum", "count"}


def rolled_up(total: Total, table: Summary) -> Expr:
    """An expression with aggregates over the table's rows."""
    call = total.call
    if parts := parts_of_average(total):
        try:
            return average(*(_combined(part, table) for part in parts))
        except Refusal:
            raise Refusal(f"{call} needs both {parts[0]} and {parts[1]} among its columns") from None
    return cast(_combined(call, table), total.type)


def parts_of_average(total: Total) -> tuple[Call, Call] | None:
    """Only of numbers."""
    call = total.call
    is_average = call.name == "avg" and total.type == "DOUBLE"
    return (replace(call, name="sum"), replace(call, name="count")) if is_average else None


def average(sum_: Expr, count: Expr) -> Expr:
    return Op("/", (cast(sum_, "DOUBLE"), cast(count, "DOUBLE")))


def _combined(call: Call, table: Summary) -> Expr:
    if call.name in ROLLUPS and not call.distinct and not call.args[1:]:
        for part, conditions in _with_conditions(call):
            with suppress(Refusal):
                if stored := table.totals.get(part):
                    kept = [expressed(condition, table.row_values) for condition in conditions]
                    combined = Call(ROLLUPS[call.name], (stored,), filter=all_of(kept) if kept else None)
                    return Call("coalesce", (combined, Literal("0"))) if call.name == "count" else combined
    # Without keys the table has a row even if the sources have none.
    if table.block.keys and (call.distinct or (call.name in _IGNORE_DUPLICATES and not call.args[1:])):
        with suppress(Refusal):
            return expressed(call, table.row_values)
    if call in table.totals:
        raise Refusal(f"its {call} cannot be rolled up to other groups")
    raise Refusal(f"it does not keep {call}")


def _with_conditions(call: Call) -> list[tuple[Call, list[Expr]]]:
    """Aggregates that give the same, over the rows where some conditions hold."""
    unfiltered, conditions = replace(call, filter=None), [call.filter] if call.filter else []
    ways = [(call, []), (unfiltered, conditions)]
    if call.name == "count" and call.args:
        ways.append((replace(unfiltered, args=()), [*conditions, form("({} IS NOT NULL)", call.args[0])]))
    return ways
