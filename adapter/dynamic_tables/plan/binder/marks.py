"""Parts of a bound expression that are not row-by-row arithmetic, and so become operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from dynamic_tables.plan.binder.scope import Relation
from dynamic_tables.syntax.expressions import Call, Column, Expr, used_by

M = TypeVar("M", bound=Expr)


class Mark(Expr):
    pass


@dataclass(frozen=True)
class Aggregated(Mark):
    call: Call


@dataclass(frozen=True)
class Windowed(Mark):
    call: Call


@dataclass(frozen=True)
class Unnested(Mark):
    call: Call


@dataclass(frozen=True)
class Grouping(Mark):
    keys: tuple[Expr, ...]


@dataclass(frozen=True)
class ClockRead(Mark):
    value: Expr


@dataclass(frozen=True)
class Volatile(Mark):
    call: Call
    serial: int
    """Two calls of random() are two values."""


@dataclass(frozen=True)
class Nested(Mark):
    kind: str
    relation: Relation
    operand: Expr | None
    comparison: str

    @cached_property
    def uses(self) -> frozenset[Column]:
        return used_by(self.children()) | self.relation.node.outer


@dataclass(frozen=True)
class Bound(Expr):
    """Holds a bound expression within one that is not bound yet."""

    value: Expr


def find(expressions: Iterable[Expr | None], kind: type[M]) -> list[M]:
    """Each distinct part of that kind, outer ones first."""
    parts = (part for expression in expressions if expression for part in expression.walk())
    return list(dict.fromkeys(part for part in parts if isinstance(part, kind)))


def transform(expression: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """Replaces, from the top down, each part for which `change` has a replacement."""
    return change(expression) or expression.map(lambda part: transform(part, change))


def swap(expressions: Iterable[Expr], replacements: Mapping[M, Expr]) -> list[Expr]:
    kinds = tuple({type(part) for part in replacements})

    def replacement(part: Expr) -> Expr | None:
        return replacements.get(part) if isinstance(part, kinds) else None

    return [transform(expression, replacement) if kinds else expression for expression in expressions]
