"""Frozen rows: the plan runs as if they, and the input rows that lead only to them, did not exist."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from dynamic_tables.catalog.progress import Storage
from dynamic_tables.config import Config, column_named
from dynamic_tables.engines.partitions import is_older
from dynamic_tables.engines.session import Session
from dynamic_tables.names import quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.operators import Operator, is_single_row, readers
from dynamic_tables.refresh.predicates import predicate
from dynamic_tables.rules.changes import SIGN, Delta, Probe
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.rule import Rule, Wrapper
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.expressions import FALSE, Call, Column, Expr, Literal, Op, form


def is_true(condition: Expr) -> Expr:
    return Call("coalesce", (condition, FALSE))


def is_not_true(condition: Expr) -> Expr:
    """Spelled out for a comparison, so that a scan can skip by it."""
    if isinstance(condition, Op) and condition.symbol == "<" and not condition.args[1].uses:
        return form("({} >= {} OR {} IS NULL)", *condition.args, condition.args[0])
    return form("(NOT {})", is_true(condition))


class Frozen:
    """Which of a table's rows are frozen. False if its config freezes none."""

    def __init__(self, session: Session, config: Config, columns: Iterable[Sequence[str]]) -> None:
        self._session, self._config = session, config
        self.columns = {name: Column(f"frozen_{place}", type_) for place, (name, type_) in enumerate(columns)}

    def __bool__(self) -> bool:
        return self._config.freezes_rows

    @cached_property
    def condition(self) -> Expr:
        """True for a frozen row, over `columns`."""
        config, tests = self._config, []
        if config.immutable_where:
            tests.append(predicate(self._session, "immutable_where", config.immutable_where, self.columns))
        if config.partition_by and config.partition_active_time:
            key = self.columns[column_named("partition_by", config.partition_by, self.columns)]
            tests.append(is_older(self._session, config, key, key.type, config.partition_active_time))
        return Op("OR", tuple(tests)) if tests[1:] else tests[0] if tests else FALSE

    @property
    def is_frozen(self) -> str:
        """A condition on the table, which is never NULL."""
        return str(is_true(self.on_table(self.condition)))

    @property
    def is_active(self) -> str:
        return str(is_not_true(self.on_table(self.condition)))

    @property
    def deciding_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.partition_keys, *self._condition_columns]))

    @property
    def partition_keys(self) -> list[str]:
        """Frozen rows that agree in these are kept, or computed again, together."""
        key = self._config.partition_by
        return [column_named("partition_by", key, self.columns)] if key else self._condition_columns

    @property
    def _condition_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if column in self.condition.uses]

    def on_table(self, condition: Expr) -> Expr:
        """A condition over `columns`, in the table's own names."""
        return condition.substitute({column: Literal(quote(name)) for name, column in self.columns.items()})


def skip_frozen_rows(program: Program, frozen: Frozen, storage: Storage) -> None:
    """Cuts frozen rows off below the lowest state that they can be kept out of."""
    outputs = dict(zip(frozen.columns.values(), program.plan.outputs, strict=True))
    _Placement(program, storage).place(program.plan.root, frozen.condition.substitute(outputs))


class _Placement:
    def __init__(self, program: Program, storage: Storage) -> None:
        self._program, self._readers, self._storage = program, readers(program.plan.root), storage

    def place(self, node: Operator, frozen: Expr) -> None:
        rules = self._program.rules
        if not self._spares_state(node, frozen):
            rules[node] = _ActiveRows(rules[node], frozen, self._count_late)
            return
        if node.stateful:
            rules[node] = _ActiveState(rules[node], frozen)
        for child, condition in self._below(node, frozen).items():
            self.place(child, condition)

    def _spares_state(self, node: Operator, frozen: Expr) -> bool:
        below = self._below(node, frozen)
        return bool(below) and (node.stateful or any(self._spares_state(*pair) for pair in below.items()))

    def _below(self, node: Operator, frozen: Expr) -> dict[Operator, Expr]:
        """The same condition on the inputs, if the input rows that match it lead to frozen rows only."""
        found = _on_inputs(node, frozen) if frozen.uses else {}
        return found if all(self._readers[child] == 1 and not is_single_row(child) for child in found) else {}

    def _count_late(self, rows: int) -> None:
        self._storage.late_rows += rows


def _on_inputs(node: Operator, frozen: Expr) -> dict[Operator, Expr]:
    match node:
        case op.Project():
            return {node.input: frozen.substitute({binding.column: binding.value for binding in node.computed})}
        case op.UnionAll():
            values = (dict(zip(node.columns, arm.values, strict=True)) for arm in node.arms)
            return {child: frozen.substitute(arm) for child, arm in zip(node.inputs, values, strict=True)}
        case op.Aggregate() | op.Window():
            return {node.input: frozen} if frozen.uses <= set(node.keys) else {}
        case op.Join(kind="inner") if frozen.uses <= node.right.offered:
            return {node.right: frozen}
        case op.Join() | op.Filter() | op.Store() | op.Unnest() | op.TableFunction():
            return {node.input: frozen} if frozen.uses <= node.input.offered else {}
    return {}


class _ActiveRows(Wrapper):
    def __init__(self, inner: Rule[Any], frozen: Expr, count_late: Callable[[int], None]) -> None:
        super().__init__(inner)
        self._frozen, self._count_late = frozen, count_late

    def rows(self, wanted: Probe | None) -> str:
        return self.script.view("active", select(["*"], self.inner.rows(wanted), is_not_true(self._frozen)))

    def delta(self) -> Delta | None:
        columns = self.node.columns
        change = self.program.settle("changes", columns, self.inner.delta())
        if not change or not change.rows:
            return None
        query = select([*columns, SIGN], change.relation, is_not_true(self._frozen))
        active = self.script.table("active", query, "Leave out the changes to frozen rows.")
        self._count_late(change.rows - active.rows)
        return Delta(active.name, change.inserts_only, active.rows) if active.rows else None


class _ActiveState(Wrapper):
    def __init__(self, inner: Rule[Any], frozen: Expr) -> None:
        super().__init__(inner)
        self._frozen = frozen

    def delta(self) -> Delta | None:
        delete = f"DELETE FROM {self.program.state_table(self.node)} WHERE {self._frozen}"
        self.script.write(delete, purpose="Drop the state of the rows that have frozen.")
        return self.inner.delta()
