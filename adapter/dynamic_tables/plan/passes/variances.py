"""Writes the variance of exact numbers in terms of sums, which can be kept as running totals.

With m the mean, rounded to the type of x:  sum((x - m)^2) = sum(x^2) - m * (sum(x) + r),  where r = sum(x) - m * n.
That is exact, and what remains, - r^2 / n, is too small to cancel it.
"""

from __future__ import annotations

from dynamic_tables.plan import types
from dynamic_tables.plan.builder import Builder, aggregate, project
from dynamic_tables.plan.operators import Aggregate, Operator, rewrite
from dynamic_tables.syntax.expressions import Binding, Call, Column, Expr, Op, cast, form

_SAMPLE, _POPULATION = "CASE WHEN {} > 1 THEN {} / ({} - 1) END", "CASE WHEN {} > 0 THEN {} / {} END"
_FORMS = {
    **dict.fromkeys(("variance", "var_samp"), _SAMPLE),
    **dict.fromkeys(("stddev", "stddev_samp"), f"sqrt({_SAMPLE})"),
    "var_pop": _POPULATION,
    "stddev_pop": f"sqrt({_POPULATION})",
}
# A sum of squares can overflow past the first width. That costs a rebuild, so it is risked only without GROUP BY,
# where the other way is to read every value each time.
_SAFE_DIGITS, _MOST_DIGITS = 15, 19


def spell_out_variances(root: Operator, builder: Builder) -> Operator:
    def change(node: Operator, _: Operator) -> Operator:
        if not isinstance(node, Aggregate):
            return node
        widest = _SAFE_DIGITS if node.keys else _MOST_DIGITS
        spelled = {b: parts for b in node.computed if (parts := _spelled_out(builder, b.value, widest))}
        if not spelled:
            return node
        computed = [b for b in node.computed if b not in spelled] + [
            t for totals, _ in spelled.values() for t in totals
        ]
        results = [Binding(binding.column, result) for binding, (_, result) in spelled.items()]
        return project(aggregate(node.input, node.keys, computed), results)

    return rewrite(root, change)


def _spelled_out(builder: Builder, call: Expr, widest: int) -> tuple[list[Binding], Expr] | None:
    if not isinstance(call, Call) or call.name not in _FORMS or call.distinct:
        return None
    value = call.args[0]
    digits = types.exact_digits(value.type if isinstance(value, Column) else builder.bindings([value])[0].column.type)
    if not digits or digits[0] > widest:
        return None
    exact = f"DECIMAL({_MOST_DIGITS},{digits[1]})"
    wide = cast(value, exact)
    calls = [("count", value), ("sum", wide), ("sum", Op("*", (wide, wide)))]
    totals = builder.bindings([Call(name, (argument,), filter=call.filter) for name, argument in calls])
    count, total, squares = (binding.column for binding in totals)
    mean = cast(Op("/", (cast(total, "DOUBLE"), count)), exact)
    rest = form("({} - {} * {})", total, mean, count)
    around_mean = form("({} - {} * ({} + {}))", squares, mean, total, rest)
    squared = builder.inspector.built_in("power") + "({}, 2)"
    spread = form(f"({{}} - {squared} / {{}})", cast(around_mean, "DOUBLE"), cast(rest, "DOUBLE"), count)
    return totals, form(_FORMS[call.name].replace("sqrt", builder.inspector.built_in("sqrt")), count, spread, count)
