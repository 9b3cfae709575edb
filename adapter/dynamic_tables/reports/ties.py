"""Tells whether a table is one of the results that a query with ties allows.

The plan runs afresh from the sources, and wherever it has a choice, it prefers what the table chose. Only the order
among ties is steered, so the result is always a valid one: a wrong table cannot equal it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from dynamic_tables.catalog.plan_json import same_program
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.session import Session
from dynamic_tables.names import quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.plan import Plan
from dynamic_tables.rules.changes import Probe, SourceRows
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.rule import Rule, Stateful, Wrapper
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import (
    NULL_SAFE,
    Binding,
    Call,
    Column,
    Expr,
    Literal,
    Over,
    Sort,
    all_of,
    form,
    listed,
)

_PICK_FIRST = {
    "first",
    "first_value",
    "any_value",
    "arbitrary",
    "arg_min",
    "arg_max",
    "argmin",
    "argmax",
    "min_by",
    "max_by",
}
_PICK_LAST = {"last", "last_value"}
_NUMBERING = {"row_number", "ntile"}
_BY_POSITION = {*_NUMBERING, "lag", "lead", "nth_value", "first_value", "last_value"}
_LISTS, _TEXTS = {"list", "array_agg"}, {"string_agg", "group_concat", "listagg"}
_PLACE = Column("_stored_place", "BIGINT")


def is_valid_choice(session: Session, record: Record, plan: Plan, is_table: Callable[[str], bool]) -> bool:
    """`is_table` says whether a relation has the table's rows."""
    if plan.as_written or not any(map(_has_choice, plan.operators)):
        return False

    def gives_table(direction: str) -> bool:
        return is_table(_steered_rows(session, record, plan, direction))

    # The rows that a filter on their number kept may come first, or last.
    is_allowed = gives_table(" ASC NULLS LAST") or gives_table(" ASC NULLS FIRST")
    # Without ties, this would only show that the plan agrees with itself.
    return is_allowed and not (gives_table(" DESC NULLS FIRST") and gives_table(" DESC NULLS LAST"))


def _has_choice(node: op.Operator) -> bool:
    return isinstance(node, op.Window | op.TopK) or (isinstance(node, op.Aggregate) and not node.running)


@dataclass(frozen=True)
class _Chosen:
    """What an operator chose, as its state or the table shows."""

    relation: str
    identity: dict[Expr, str]
    """Expressions over its input, and the column that holds each."""
    results: dict[Column, str]


class _Computed(Wrapper):
    def __init__(self, inner: Rule[Any], relation: str) -> None:
        super().__init__(inner)
        self._relation = relation

    def rows(self, wanted: Probe | None) -> str:
        return self._relation

    def delta(self) -> None:
        return None


def _steered_rows(session: Session, record: Record, plan: Plan, direction: str) -> str:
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
            relation = script.gather("chosen", _Steering(program, node, chosen, direction).query())
        else:
            relation = rule.output(script.gather("computed", rule.compute(None)))
        program.rules[node] = _Computed(rule, relation)
    items = [f"{output} AS {quote(name)}" for name, output in zip(plan.names, plan.outputs, strict=True)]
    return script.gather("steered", select(items, program.rows(plan.root)))


def _in_state(rule: Stateful[Any]) -> _Chosen:
    node = rule.node
    passed: dict[Expr, str] = {column: column.name for column in node.columns if column in node.input.offered}
    return _Chosen(rule.state, passed, {column: column.name for column in node.columns if column not in passed})


def _in_table(record: Record, plan: Plan, node: op.Operator) -> _Chosen:
    projections = [each for each in plan.operators if isinstance(each, op.Project)]
    above = {b.column: b.value for each in projections for b in each.computed if b.column not in node.offered}
    shown: dict[Expr, str] = {}
    for name, output in zip(plan.names, plan.outputs, strict=True):
        value: Expr = output
        while not value.uses.isdisjoint(above):
            value = value.substitute(above)
        shown[value] = quote(name)
    passed = node.offered & node.input.offered
    identity = {value: name for value, name in shown.items() if value.uses and value.uses <= passed}
    return _Chosen(record.name.sql, identity, {column: shown[column] for column in node.produces if column in shown})


class _Steering:
    def __init__(self, program: Program, node: op.Operator, chosen: _Chosen, direction: str) -> None:
        self._program, self._script = program, program.script
        self._node, self._chosen, self._direction = node, chosen, direction
        self._stored = {column: Column(f"_stored_{column}", column.type) for column in chosen.results}
        computed = node.computed if isinstance(node, op.Computing) else ()
        self._calls = {b.column: b.value for b in computed if isinstance(b.value, Call)}
        self._numbers = [
            self._stored[c] for c in self._stored if c in self._calls and self._calls[c].name in _NUMBERING
        ]

    def query(self) -> str:
        node, rows = self._node, self._with_choices()
        if isinstance(node, op.TopK):
            return (
                select(node.columns, rows) + f"\nORDER BY {listed([*node.order, self._by(_PLACE)])} LIMIT {node.limit}"
            )
        assert isinstance(node, op.Aggregate | op.Window)
        computed = [Binding(binding.column, self._steered(binding)) for binding in node.computed]
        if isinstance(node, op.Aggregate):
            return select([*node.keys, *computed], rows, group_by=node.keys)
        windowed = self._script.view("windowed", select([*node.input.columns, *computed], rows))
        return select(node.columns, windowed, all_of(node.conditions))

    def _with_choices(self) -> str:
        """Each input row beside the stored row that it became. Among equal rows, the nth stands beside the nth."""
        node, script, chosen = self._node, self._script, self._chosen
        keys = [f"_key_{place}" for place in range(len(chosen.identity))]
        held = [f"{name} AS {key}" for name, key in zip(chosen.identity.values(), keys, strict=True)]
        held += [f"{name} AS {self._stored[column]}" for column, name in chosen.results.items()]
        stored = script.gather("stored", select([*held, f"row_number() OVER () AS {_PLACE}"], chosen.relation))
        copy = Call("row_number", over=Over(tuple(map(Literal, keys)), (*self._numbers, _PLACE)))
        stored = script.view("stored", select(["*", f"{copy} AS _stored_copy"], stored))
        order = (
            node.order
            if isinstance(node, op.TopK)
            else next((c.over.order for c in self._calls.values() if c.over), ())
        )
        copy = Call("row_number", over=Over(tuple(chosen.identity), order))
        number = "1" if isinstance(node, op.Aggregate) else copy
        given = script.view("given", select(["*", f"{number} AS _copy"], self._program.rows(node.input)))
        same = [f"{value} {NULL_SAFE} {key}" for value, key in zip(chosen.identity, keys, strict=True)]
        return script.view(
            "beside", select(["*"], f"{given} LEFT JOIN {stored} ON {' AND '.join([*same, '_copy = _stored_copy'])}")
        )

    def _steered(self, binding: Binding) -> Expr:
        call, stored = binding.value, self._stored.get(binding.column)
        if not isinstance(call, Call):
            return call
        if call.over:
            # In a RANGE frame, a further sort key would change which rows are peers.
            if call.name not in _BY_POSITION and not str(call.over.frame or "").startswith("ROWS"):
                return call
            if call.name in ("first_value", "last_value", "nth_value") and not str(call.over.frame or "").startswith(
                "ROWS"
            ):
                return replace(call, order=(*(call.order or call.over.order), *self._preferences(call, stored)))
            return replace(call, over=replace(call.over, order=(*call.over.order, *self._preferences(call, stored))))
        if stored and call.name in _LISTS | _TEXTS:
            return self._collected(call, stored)
        if stored and call.name in _PICK_FIRST | _PICK_LAST and not call.distinct:
            return replace(call, order=(*call.order, *self._preferences(call, stored)))
        return call

    def _preferences(self, call: Call, stored: Column | None) -> Iterator[Expr]:
        if stored and call.name in _PICK_FIRST | _PICK_LAST:
            test = NULL_SAFE if call.name in _PICK_LAST else "IS DISTINCT FROM"
            yield self._by(form(f"({{}} {test} {{}})", call.args[0], stored))
        if call.over:
            own = [stored] if stored and call.name in _NUMBERING else []
            yield from map(self._by, [*own, *self._numbers, _PLACE])

    def _collected(self, call: Call, stored: Column) -> Expr:
        def parts(value: Expr) -> Expr:
            separator = call.args[1:] or (Literal(",", is_string=True),)
            return value if call.name in _LISTS else Call("string_split", (value, *separator))

        if call.order and not call.distinct:
            value = call.args[0] if call.name in _LISTS else form("CAST({} AS VARCHAR)", call.args[0])
            return replace(call, order=(*call.order, self._by(Call("list_position", (parts(stored), value)))))
        if call.order or not self._direction.startswith(" ASC"):
            return call
        # With no ORDER BY, any order of the same values is valid.
        held = Call("any_value", (stored,))
        same = (Call("list_sort", (parts(value),)) for value in (call, held))
        return form("CASE WHEN {} = {} THEN {} ELSE {} END", *same, held, call)

    def _by(self, value: Expr) -> Sort:
        return Sort(value, self._direction)
