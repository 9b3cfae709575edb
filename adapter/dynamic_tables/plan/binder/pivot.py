"""PIVOT is an aggregate with filters, and UNPIVOT is an unnest."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import TYPE_CHECKING

from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.expressions import ExpressionBinder
from dynamic_tables.plan.binder.scope import Context, Relation, Scope
from dynamic_tables.plan.binder.stars import Stars
from dynamic_tables.plan.joins import where
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import (
    NULL,
    NULL_SAFE,
    Call,
    Expr,
    Literal,
    Op,
    all_of,
    cast,
    form,
    used_by,
)

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.from_clause import Joined
    from dynamic_tables.plan.binder.query import Binder


def bind(binder: Binder, ref: q.PivotRef | q.UnpivotRef, source: Joined, context: Context) -> Relation:
    expressions = ExpressionBinder(binder, Scope(source.fields, context.outer), context)
    if isinstance(ref, q.PivotRef):
        return binder.select(q.Query(_pivot(binder, ref, source, expressions)), source, context)
    relation = binder.select(q.Query(_unpivot(binder, ref, source, expressions)), source, context)
    values = relation.columns[-len(ref.value_columns) :]
    present = [] if ref.include_nulls else [form("({} IS NOT NULL)", value) for value in values]
    return replace(relation, node=where(relation.node, present))


def _others(source: Joined, taken: list[Expr]) -> list[q.Item]:
    used = used_by(taken)
    return [q.Item(marks.Bound(f.value), f.name) for f in source.fields if not f.merged and not f.value.uses & used]


def _parts(value: Expr) -> tuple[Expr, ...]:
    return value.args if isinstance(value, Call) and value.name == "row" else (value,)


def _pivot(binder: Binder, ref: q.PivotRef, source: Joined, expressions: ExpressionBinder) -> q.Select:
    def text(value: Expr) -> str | None:
        if isinstance(value, q.Name):
            return value.parts[-1]
        return binder.constant(cast(value, "VARCHAR"))

    keys = [expressions.bind(value) for on in ref.on for value in on.values]
    aggregates = ref.aggregates or (q.Item(Call("count")),)
    totals = [expressions.bind(item.value) for item in aggregates]
    groups = [q.Item(q.Name((name,))) for name in ref.groups] or _others(source, keys + totals)
    options = [[(entry.alias, [text(part) for part in _parts(entry.value)]) for entry in on.entries] for on in ref.on]
    cells = []
    for entries in itertools.product(*options):
        values = [NULL if text is None else Literal(text, is_string=True) for _, texts in entries for text in texts]
        test = all_of(Op(NULL_SAFE, (cast(key, "VARCHAR"), value)) for key, value in zip(keys, values, strict=True))
        name = "_".join(alias or "_".join("NULL" if t is None else t for t in texts) for alias, texts in entries)
        for item, total in zip(aggregates, totals, strict=True):
            filtered = {
                part: marks.Aggregated(replace(part.call, filter=all_of(filter(None, (part.call.filter, test)))))
                for part in marks.find([total], marks.Aggregated)
            }
            suffix = f"_{item.alias or item.label}" if item.alias or len(aggregates) > 1 else ""
            cells.append(q.Item(marks.Bound(marks.swap([total], filtered)[0]), name + suffix))
    positions = (tuple(range(len(groups))),) if groups else ()
    return q.Select((*groups, *cells), groups=tuple(item.value for item in groups), grouping_sets=positions)


def _unpivot(binder: Binder, ref: q.UnpivotRef, source: Joined, expressions: ExpressionBinder) -> q.Select:
    stars = Stars(binder, Scope(source.fields))
    names = {f.value: f.name for f in source.fields}

    def column(part: Expr) -> Expr:
        return expressions.bind(q.Name((part.text,)) if isinstance(part, Literal) and part.is_string else part)

    def label(value: Expr) -> str:
        return next(names[part] for part in value.walk() if part in names)

    entries = [replace(item, alias=entry.alias) for entry in ref.entries for item in stars.expand(q.Item(entry.value))]
    rows = [[column(part) for part in _parts(entry.value)] for entry in entries]
    labels = [entry.alias or "_".join(label(value) for value in row) for entry, row in zip(entries, rows, strict=True)]
    lists: list[list[Expr]] = [
        [Literal(name, is_string=True) for name in labels],
        *map(list, zip(*rows, strict=True)),
    ]
    unnested = [
        q.Item(marks.Bound(marks.Unnested(Call("unnest", (Call("list_value", tuple(values)),)))), name)
        for values, name in zip(lists, (ref.name_column, *ref.value_columns), strict=True)
    ]
    return q.Select((*_others(source, [value for row in rows for value in row]), *unnested))
