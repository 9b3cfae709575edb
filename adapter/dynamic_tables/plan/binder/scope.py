"""What names mean at one place in a query."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import TableName, fold
from dynamic_tables.plan.builder import Builder
from dynamic_tables.plan.operators import Columns, Operator
from dynamic_tables.syntax.expressions import Call, Column, Expr, Labelled, in_order, used_by
from dynamic_tables.syntax.queries import Parts, field_of


@dataclass(frozen=True, eq=False)
class Relation:
    """A bound query."""

    node: Operator
    names: Parts
    columns: Columns
    order: tuple[Expr, ...] = ()
    """Its ORDER BY, for a reader that depends on the order of rows."""

    def named(self, aliases: Sequence[str] = ()) -> Relation:
        """As a FROM item sees it: aliases applied, and repeated names numbered."""
        names: dict[str, str] = {}
        for name in (*aliases, *self.names[len(aliases) :]):
            candidate, number = name, 0
            while fold(candidate) in names:
                number += 1
                candidate = f"{name}_{number}"
            names[fold(candidate)] = candidate
        return replace(self, names=tuple(names.values())[: len(self.columns)])


class Shared:
    """A CTE or a view. It is bound once; each reader after the first sees its columns under new names."""

    def __init__(self, relation: Relation | Unsupported) -> None:
        self._relation = relation
        self._read = False

    def read(self, builder: Builder) -> Relation:
        relation = self._relation
        if isinstance(relation, Unsupported):
            raise relation
        if not self._read:
            self._read = True
            return relation
        node, renamed = builder.rename(relation.node, (*relation.columns, *in_order(used_by(relation.order))))
        columns = tuple(renamed[column] for column in relation.columns)
        return Relation(node, relation.names, columns, tuple(sort.substitute(renamed) for sort in relation.order))


@dataclass(frozen=True)
class Field:
    name: str
    value: Expr
    table: Parts = ()
    """The folded names that can stand before it."""
    merged: bool = False
    """USING replaced it, so it is reached only through its table."""
    synonym: str = ""

    def belongs_to(self, qualifier: Sequence[str]) -> bool:
        if not qualifier:
            return not self.merged
        folded = tuple(map(fold, qualifier))
        return self.table[-len(folded) :] == folded or (len(self.table) == 3 and self.table[::2] == folded)


@dataclass(frozen=True)
class Scope:
    fields: tuple[Field, ...] = ()
    parent: Scope | None = None
    aliases: Mapping[str, Expr] = field(default_factory=dict)
    """Select-list aliases, by folded name. A column of the same name goes first."""
    lifted: dict[Expr, Column] | None = None
    """In a SELECT: its aggregates that stand within subqueries, and the column by which those read each."""

    def owner_of(self, columns: frozenset[Column]) -> Scope | None:
        """The nearest scope that has one of the columns."""
        if not columns.isdisjoint(used_by(entry.value for entry in self.fields)):
            return self
        return self.parent.owner_of(columns) if self.parent else None

    @cached_property
    def _by_name(self) -> dict[str, list[Field]]:
        by_name: dict[str, list[Field]] = {}
        for entry in self.fields:
            for name in {fold(entry.name), entry.synonym or fold(entry.name)}:
                by_name.setdefault(name, []).append(entry)
        return by_name

    def field(self, name: str, qualifier: Sequence[str] = ()) -> Field | None:
        found = [entry for entry in self._by_name.get(fold(name), ()) if entry.belongs_to(qualifier)]
        if len(found) > 1:
            raise Unsupported(f"the name {name} is ambiguous")
        return found[0] if found else None

    def resolve(self, parts: Parts) -> Expr | None:
        for length in range(min(len(parts) - 1, 3), -1, -1):
            if found := self.field(parts[length], parts[:length]):
                return with_fields(found.value, parts[length + 1 :])
        if fold(parts[0]) in self.aliases:
            return with_fields(self.aliases[fold(parts[0])], parts[1:])
        if len(parts) == 2 and fold(parts[0]) == "alias" and fold(parts[1]) in self.aliases:
            return self.aliases[fold(parts[1])]
        if len(parts) == 1 and (row := [entry for entry in self.fields if entry.belongs_to(parts)]):
            return Call("struct_pack", tuple(Labelled(entry.name, entry.value) for entry in row))
        return self.parent.resolve(parts) if self.parent else None


def with_fields(value: Expr, names: Parts) -> Expr:
    for name in names:
        value = field_of(value, name)
    return value


@dataclass(frozen=True)
class Context:
    """What a query inherits from the text around it."""

    ctes: Mapping[str, Shared] = field(default_factory=dict)
    outer: Scope | None = None
    parameters: Mapping[str, Expr] = field(default_factory=dict)
    """Of the macros and lambdas around it. They go before any column."""
    view: TableName | None = None
