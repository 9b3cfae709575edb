"""Binds one SELECT: first the names in every clause, then an operator for each clause in SQL's order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.expressions import ExpressionBinder
from dynamic_tables.plan.binder.from_clause import Joined
from dynamic_tables.plan.binder.grouping import grouped, is_grouped
from dynamic_tables.plan.binder.modifiers import first_of_each, limited
from dynamic_tables.plan.binder.row_values import attach, filtered
from dynamic_tables.plan.binder.scope import Context, Relation, Scope
from dynamic_tables.plan.binder.stars import Stars
from dynamic_tables.plan.binder.unnesting import unnested
from dynamic_tables.plan.binder.windows import windowed
from dynamic_tables.plan.builder import aggregate, narrow
from dynamic_tables.plan.joins import factored
from dynamic_tables.plan.operators import Operator
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import TRUE, Call, Column, Expr, Form, Labelled, Literal, Row, Sort, all_of

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.query import Binder

Stage = Callable[[Operator, list[Expr]], tuple[Operator, list[Expr]]]


@dataclass(frozen=True)
class _Clauses(Expr):
    """The bound expressions that still wait for their operators."""

    items: tuple[Expr, ...]
    having: Expr
    qualify: Expr
    distinct_on: tuple[Expr, ...]
    order: tuple[Expr, ...]


class SelectBinder:
    def __init__(self, binder: Binder, query: q.Query, select: q.Select, source: Joined, context: Context) -> None:
        self._binder, self._builder = binder, binder.builder
        self._query, self._select, self._source, self._context = query, select, source, context
        self._aliases: dict[str, Expr] = {}
        self._lifted: dict[Expr, Column] = {}
        self._scope = Scope(source.fields, context.outer, self._aliases, self._lifted)
        self._stars = Stars(binder, self._scope)
        self._bind = ExpressionBinder(binder, self._scope, context).bind
        self._below = frozenset().union(*(part.offered for part in source.parts))
        self._names: list[str] = []
        self._items: list[Expr] = []
        self._groups: list[Expr] = []

    def bind(self) -> Relation:
        builder, select = self._builder, self._select
        for item in select.items:
            for expanded in self._stars.expand(item):
                self._add_item(expanded)
        where = self._bind(all_of(self._stars.values(select.where or TRUE)))
        self._node = filtered(builder, self._source.parts, [*self._source.conditions, *factored(where)])
        sets = self._bind_groups()
        self._binder.budget.spend(len(sets[1:]))
        self._clauses = _Clauses(
            items=tuple(self._items),
            having=self._after_grouping(select.having, aggregated=True),
            qualify=self._after_grouping(select.qualify, aggregated=bool(self._groups)),
            distinct_on=tuple(value for key in self._query.distinct_on for value in self._output(key)),
            order=tuple(Sort(value, s.direction) for s in self._query.order for value in self._output(s.value)),
        )
        order = self._source.order
        if sets or select.having or self._lifted or marks.find([self._clauses], marks.Aggregated):
            self._apply(lambda node, values: grouped(builder, node, self._groups, sets, values, order, self._lifted))
            self._keep("having")
            order = ()
        self._apply(lambda node, values: attach(builder, node, values))
        self._apply(lambda node, values: windowed(builder, node, values, order))
        self._keep("qualify")
        self._apply(lambda node, values: attach(builder, node, values))
        self._apply(lambda node, values: unnested(builder, node, values))
        return limited(self._binder, self._result(order), self._query)

    def _apply(self, stage: Stage) -> None:
        self._node, values = stage(self._node, list(self._clauses.children()))
        remaining = iter(values)
        self._clauses = self._clauses.map(lambda _: next(remaining))

    def _keep(self, clause: str) -> None:
        self._node = filtered(self._builder, [self._node], factored(getattr(self._clauses, clause)))
        self._clauses = replace(self._clauses, **{clause: TRUE})  # type: ignore[arg-type]

    def _add_item(self, item: q.Item) -> None:
        value = self._bind(item.value)
        name = item.alias or item.label
        if not name and isinstance(item.value, q.Name):
            written = item.value.parts[-1]
            spellings = (f.name for f in self._scope.fields if f.value == value and fold(f.name) == fold(written))
            name = next(spellings, written)
        self._items.append(value)
        self._names.append(name)
        if item.alias:
            self._aliases[fold(item.alias)] = value

    def _bind_groups(self) -> Sequence[Sequence[int]]:
        select = self._select
        if not select.group_all:
            self._groups = [self._numbered(group) or self._bind(group) for group in select.groups]
            return select.grouping_sets
        self._groups = [
            item
            for item in self._items
            if (item.uses & self._below or marks.find([item], marks.Volatile))
            and not marks.find([item], marks.Aggregated)
            and item.uses.isdisjoint(self._lifted.values())
            and not marks.find([item], marks.Windowed)
        ]
        return [range(len(self._groups))] if self._groups else []

    def _numbered(self, value: Expr) -> Expr | None:
        number = value.integer if isinstance(value, Literal) else None
        if number and any(map(self._spreads, self._items[: number - 1])):
            raise Unsupported("a column's number follows a struct that unnest() spreads")
        return self._items[number - 1] if number else None

    def _spreads(self, item: Expr) -> bool:
        if not isinstance(item, marks.Unnested):
            return False
        return len(self._builder.describe(f"SELECT {item.call} FROM {self._builder.sample_row([item])}")) > 1

    def _after_grouping(self, condition: Expr | None, aggregated: bool) -> Expr:
        """Here a name that is not a group key means the alias, except within an aggregate."""
        bound = self._bind(condition or TRUE)
        if not condition or not aggregated or is_grouped(bound, self._groups, self._below):
            return bound

        def prefer_alias(part: Expr) -> Expr | None:
            if isinstance(part, Call) and not part.over and isinstance(self._bind(part), marks.Aggregated):
                return part
            if isinstance(part, q.Name) and len(part.parts) == 1 and self._bind(part) not in self._groups:
                return marks.Bound(self._aliases.get(fold(part.parts[0])) or self._bind(part))
            return None

        return self._bind(marks.transform(condition, prefer_alias))

    def _output(self, key: Expr) -> list[Expr]:
        """In ORDER BY and DISTINCT ON, a bare name or number means a column of the result."""
        match key:
            case q.Star(selector=None, exclude=(), table=""):
                return self._items
            case q.Position():
                return [self._items[key.number - 1]]
            case q.Name(parts=(name,)):
                named = [
                    item for item, label in zip(self._items, self._names, strict=True) if fold(label) == fold(name)
                ]
                if named:
                    return [self._aliases.get(fold(name), named[-1])]
            case Form(pieces=(_, after), args=(operand,)) if after.startswith(" COLLATE"):
                return [replace(key, args=(value,)) for value in self._output(operand)]
        numbered = self._numbered(key)
        return (
            [numbered] if numbered else [self._after_grouping(v, bool(self._groups)) for v in self._stars.values(key)]
        )

    def _result(self, inherited: tuple[Expr, ...]) -> Relation:
        builder, clauses = self._builder, self._clauses
        outputs = [
            (part.label, part.value) if isinstance(part, Labelled) else (name, part)
            for name, item in zip(self._names, clauses.items, strict=True)
            for part in (item.values if isinstance(item, Row) else (item,))
        ]
        names, values = zip(*outputs, strict=True)
        sorts = [sort for sort in clauses.order or inherited if isinstance(sort, Sort) and sort.value.uses]
        node, columns = builder.compute(self._node, [*values, *(sort.value for sort in sorts)], names)
        columns, sort_keys = columns[: len(values)], columns[len(values) :]
        order = tuple(Sort(key, sort.direction) for key, sort in zip(sort_keys, sorts, strict=True))
        if clauses.distinct_on:
            node = first_of_each(builder, node, clauses.distinct_on, order)
        elif self._query.distinct and self._query.limit and clauses.order and not set(sort_keys) <= set(columns):
            node = first_of_each(builder, node, columns, order)
        elif self._query.distinct:
            node = aggregate(node, columns)
            order, sort_keys = (order, sort_keys) if set(sort_keys) <= set(columns) else ((), ())
        return Relation(narrow(node, (*columns, *sort_keys)), names, columns, order)
