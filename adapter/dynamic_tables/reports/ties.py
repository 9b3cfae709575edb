"""Tells whether a table is one of the results that a query with ties allows.

The plan runs afresh from the sources, and wherever it has a choice, it prefers what the table chose. Only the order
among ties is steered, so the result is always a valid one: a wrong table cannot equal it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from dynamic_tables.catalog.plan_json import same_program
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.session import Session
from dynamic_tables.names import quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.types import is_float
from dynamic_tables.reports.steering import Chosen, Preference, Steering
from dynamic_tables.rules.changes import Probe, SourceRows
from dynamic_tables.rules.ordered_window import OrderedWindowRule
from dynamic_tables.rules.positions import POSITION
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.rule import Rule, Stateful, Wrapper
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, Expr, used_by


def is_valid_choice(session: Session, record: Record, plan: Plan, is_table: Callable[[str], bool]) -> bool:
    """`is_table` says whether a relation has the table's rows."""
    if plan.as_written or not any(map(_has_choice, plan.operators)):
        return False

    def gives_table(as_stored: bool) -> Iterator[bool]:
        preferences = (Preference(as_stored, kept_first) for kept_first in (True, False))
        return (is_table(_steered_rows(session, record, plan, each)) for each in preferences)

    # Without ties, the first would only show that the plan agrees with itself.
    return any(gives_table(as_stored=True)) and not all(gives_table(as_stored=False))


def _has_choice(node: op.Operator) -> bool:
    return isinstance(node, op.Window | op.TopK) or (isinstance(node, op.Aggregate) and not node.running)


class _Computed(Wrapper):
    def __init__(self, inner: Rule[Any], relation: str) -> None:
        super().__init__(inner)
        self._relation = relation

    def rows(self, wanted: Probe | None) -> str:
        return self._relation

    def delta(self) -> None:
        return None


def _steered_rows(session: Session, record: Record, plan: Plan, preference: Preference) -> str:
    script = Script(session)
    program = Program(
        plan, record.id, script, lambda source: SourceRows(source.table.sql if source.table else source.sql)
    )
    has_state = record.progress.has_state and record.plan is not None and same_program(record.plan, plan)
    for node, rule in list(program.rules.items()):
        if not isinstance(rule, Stateful):
            continue
        if _has_choice(node):
            is_last = not any(other.stateful and node in op.inputs_first(other)[:-1] for other in plan.operators)
            may_have_expired = is_last and record.definition.config.state_ttl
            chosen = _in_state(rule) if has_state and not may_have_expired else _in_table(record, plan, node)
            relation = script.gather("chosen", Steering(program, node, chosen, preference).query())
        else:
            relation = rule.output(script.gather("computed", rule.compute(None)))
        program.rules[node] = _Computed(rule, relation)
    items = [f"{output} AS {quote(name)}" for name, output in zip(plan.names, plan.outputs, strict=True)]
    return script.gather("steered", select(items, program.rows(plan.root)))


def _in_state(rule: Stateful[Any]) -> Chosen:
    node = rule.node
    if isinstance(rule, OrderedWindowRule):
        read: dict[Expr, str] = {column: column.name for column in rule.read}
        return Chosen(f"({select(['*'], rule.state)} ORDER BY {POSITION} ASC) AS in_order", _repeatable(node, read), {})
    passed: dict[Expr, str] = {column: column.name for column in node.columns if column in node.input.offered}
    results = {column: column.name for column in node.columns if column not in passed}
    return Chosen(rule.state, _repeatable(node, passed), results)


def _in_table(record: Record, plan: Plan, node: op.Operator) -> Chosen:
    projections = [each for each in plan.operators if isinstance(each, op.Project)]
    # From the top down, so that each projection's columns give way to those of its input.
    layers = [{b.column: b.value for b in each.computed if b.column not in node.offered} for each in projections[::-1]]
    shown: dict[Expr, str] = {}
    for name, output in zip(plan.names, plan.outputs, strict=True):
        value: Expr = output
        for layer in layers:
            value = value.substitute(layer)
        shown[value] = quote(name)
    passed = node.offered & node.input.offered
    identity = {value: name for value, name in shown.items() if value.uses and value.uses <= passed}
    return Chosen(
        record.name.sql,
        _repeatable(node, identity),
        {column: shown[column] for column in node.produces if column in shown},
    )


def _repeatable(node: op.Operator, identity: dict[Expr, str]) -> dict[Expr, str]:
    """Without the values that need not come out the same twice, if there are others."""
    rounded = _rounded(node.input)
    return {value: name for value, name in identity.items() if not value.uses & rounded} or identity


def _rounded(top: op.Operator) -> set[Column]:
    """The floats that come from many rows, whose order may change the last digits."""
    rounded: set[Column] = set()
    for node in op.inputs_first(top):
        if node.stateful or used_by(node.children()) & rounded:
            rounded |= {column for column in node.produces if is_float(column.type)}
    return rounded
