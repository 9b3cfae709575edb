"""Expands *, t.*, struct.* and COLUMNS(...) in a select list."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.scope import Field, Scope
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Call, Expr, Form, Literal, Op, form, listed

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.query import Binder


class Stars:
    def __init__(self, binder: Binder, scope: Scope) -> None:
        self._binder = binder
        self._scope = scope

    def expand(self, item: q.Item) -> list[q.Item]:
        if not marks.find([item.value], q.Star):
            return [item]
        value = marks.transform(self._pattern_as_selector(item.value), self._unpack)
        stars = marks.find([value], q.Star)
        if not stars:
            return [replace(item, value=value)]
        star = stars[0]
        if value != star and not star.is_columns:
            raise Unsupported("a * stands inside an expression")
        return [
            q.Item(
                marks.swap([value], {star: column.value})[0],
                self._alias(item.alias, star, column.label) or column.alias,
                column.label,
            )
            for column in self._columns(star)
        ]

    def values(self, expression: Expr) -> list[Expr]:
        return [item.value for item in self.expand(q.Item(expression))]

    def _columns(self, star: q.Star) -> list[q.Item]:
        def is_named(entry: Field, parts: q.Parts) -> bool:
            return fold(entry.name) == fold(parts[-1]) and (len(parts) == 1 or entry.belongs_to(parts[:-1]))

        if any(f.merged and is_named(f, parts) for f in self._scope.fields for parts in _qualified(star)):
            raise Unsupported("a * leaves out or renames one side of a USING column")
        replacements = {fold(name): value for name, value in star.replace}
        items = [
            q.Item(
                replacements.get(fold(entry.name), marks.Bound(entry.value)),
                alias=entry.name if fold(entry.name) in replacements else "",
                label=next((new for old, new in star.rename if is_named(entry, old)), entry.name),
            )
            for entry in self._fields(star.table)
            if not any(is_named(entry, excluded) for excluded in star.exclude)
        ]
        if not star.selector:
            return items
        chosen = self._chosen(star.selector, [item.label for item in items])
        return [item for item in items if fold(item.label) in chosen]

    def _fields(self, table: str) -> list[Field]:
        fields = [entry for entry in self._scope.fields if entry.belongs_to([table] if table else [])]
        struct = None if fields else self._scope.resolve((table,))
        if not struct:
            return fields
        described = self._binder.builder.describe(
            f"SELECT unnest({struct}) FROM {self._binder.builder.sample_row([struct])}"
        )
        return [Field(name, q.field_of(struct, name)) for name, _ in described]

    def _chosen(self, selector: Expr, names: list[str]) -> set[str]:
        """The engine evaluates the selector, which is a pattern, a list or a lambda over the names."""
        everything = Call("list_value", tuple(Literal(name, is_string=True) for name in names))

        def as_text(part: Expr) -> Expr | None:
            match part:
                case q.Star():
                    return everything
                case q.Name():
                    return Literal(".".join(part.parts))
                case q.Lambda():
                    template = part.template.format(parameters=listed(part.parameters))
                    return form(template, marks.transform(part.body, as_text))
            return None

        chosen = self._binder.constant(marks.transform(selector, as_text))
        if isinstance(chosen, str):
            pattern = Literal(chosen, is_string=True)
            chosen = self._binder.inspector.value(
                f"SELECT list_filter({everything}, lambda c: regexp_matches(c, {pattern}))"
            )
        return set(map(fold, chosen))

    def _unpack(self, part: Expr) -> Expr | None:
        if not isinstance(part, Call) or not any(isinstance(arg, q.Unpack) for arg in part.args):
            return None
        groups = [self.values(arg.value) if isinstance(arg, q.Unpack) else [arg] for arg in part.args]
        return replace(part, args=tuple(arg for group in groups for arg in group))

    @staticmethod
    def _pattern_as_selector(value: Expr) -> Expr:
        """* LIKE 'a%' chooses columns by name."""
        test = value.args[0] if isinstance(value, Form) and value.pieces[0] == "(NOT " else value
        is_pattern = isinstance(test, Op) or (isinstance(test, Call) and len(test.args) > 1)
        star = test.args[0] if isinstance(test, Op | Call) and is_pattern else None
        if not isinstance(star, q.Star) or star.is_columns:
            return value
        keep = q.Lambda(("c",), marks.swap([value], {star: q.Name(("c",))})[0])
        return replace(star, is_columns=True, selector=Call("list_filter", (q.Star(), keep)))

    @staticmethod
    def _alias(alias: str, star: q.Star, name: str) -> str:
        pattern = star.selector.text if isinstance(star.selector, Literal) else ".*"
        match = re.search(pattern, name) if "\\" in alias else None
        return re.sub(r"\\(\d)", lambda n: match[int(n[1])] if int(n[1]) else name, alias) if match else alias


def _qualified(star: q.Star) -> list[q.Parts]:
    """The columns that a bare * names along with their table."""
    named = (*star.exclude, *(old for old, _ in star.rename))
    return [parts for parts in named if len(parts) > 1 and not star.table]
