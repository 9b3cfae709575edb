"""A finished plan, and what follows from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.inspector import Dependency, Described
from dynamic_tables.plan.operators import Columns, Operator, Source, inputs_first
from dynamic_tables.syntax.expressions import Call, Expr

_ROW_BY_ROW = (op.Scan, op.Values, op.Clock, op.Project, op.Filter, op.Unnest, op.TableFunction)


@dataclass(frozen=True, eq=False)
class Plan:
    root: Operator
    outputs: Columns
    names: tuple[str, ...]
    """The table's name for each output."""
    dependencies: tuple[Dependency, ...] = ()
    collated: bool = False
    """Whether a collation is in play, so that equal text may differ."""
    as_written: str = ""
    """Why the operators must not be used, other than to see which inputs changed."""

    @property
    def described(self) -> Described:
        """The name and type of each of the table's columns."""
        return [(name, output.type) for name, output in zip(self.names, self.outputs, strict=True)]

    @cached_property
    def operators(self) -> list[Operator]:
        return inputs_first(self.root)

    @cached_property
    def moving(self) -> set[Operator]:
        """The operators whose rows can ever change."""
        moving: set[Operator] = set()
        for node in self.operators:
            if isinstance(node, op.Scan | op.Clock) or _is_untracked(node) or not moving.isdisjoint(node.inputs):
                moving.add(node)
        return moving

    @cached_property
    def reasons(self) -> tuple[str, ...]:
        """Why the mode is not `incremental`. An operator over constants, as in a date spine, never runs again."""
        recomputing = [node.recomputes for node in self.operators if node in self.moving]
        return tuple(dict.fromkeys(filter(None, [self.as_written, *recomputing])))

    @cached_property
    def mode(self) -> str:
        if not self.reasons:
            return "incremental"
        saves_work = any(not node.recomputes and not _is_trivial(node) for node in self.moving)
        return "partial" if saves_work and not self.as_written else "full"

    @cached_property
    def sources(self) -> dict[Source, dict[str, str]]:
        """Each source, with the name and type of each column that is read from it."""
        sources: dict[Source, dict[str, str]] = {}
        for node in self.operators:
            if isinstance(node, op.Scan):
                types = (column.type for column in node.columns)
                sources.setdefault(node.source, {}).update(zip(node.names, types, strict=True))
        return sources

    @cached_property
    def clock(self) -> list[Expr]:
        return [binding.value for node in self.operators if isinstance(node, op.Clock) for binding in node.computed]

    @cached_property
    def calls(self) -> set[str]:
        parts = (part for node in self.operators for value in node.children() for part in value.walk())
        return {part.name for part in parts if isinstance(part, Call)}

    @cached_property
    def followed_functions(self) -> set[str]:
        """The called names whose every change a dependency shows."""
        return {each.parts[0] for each in self.dependencies if each.arguments is not None}

    @cached_property
    def untracked(self) -> bool:
        return any(map(_is_untracked, self.operators))


def _is_untracked(node: Operator) -> bool:
    return isinstance(node, op.Opaque) and node.untracked


def _is_trivial(node: Operator) -> bool:
    return isinstance(node, _ROW_BY_ROW) or (isinstance(node, op.Join) and isinstance(node.right, op.Clock))
