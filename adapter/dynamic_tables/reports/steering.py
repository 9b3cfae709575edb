"""Writes the query of one operator with further sort keys, which order its ties as a table has them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dynamic_tables.plan import operators as op
from dynamic_tables.plan.calls import takes_order
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.script import select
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
_BY_POSITION = {"row_number", "ntile", "lag", "lead"}
_LISTS, _TEXTS = {"list", "array_agg"}, {"string_agg", "group_concat", "listagg"}
_BY_PEERS = {"rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist"}
_PLACE, _SLOT = Column("_stored_place", "BIGINT"), Column("_slot", "DOUBLE")
_MOST_SKIPPED = 100_000


@dataclass(frozen=True)
class Chosen:
    """What an operator chose, as its state or the table shows."""

    relation: str
    identity: dict[Expr, str]
    """Expressions over its input, and the column that holds each."""
    results: dict[Column, str]


@dataclass(frozen=True)
class Preference:
    as_stored: bool
    """Otherwise the opposite order, which shows whether there is a choice at all."""
    kept_first: bool
    """Whether the rows that a filter or a limit kept go before those that it dropped."""

    def of(self, value: Expr) -> Sort:
        return Sort(value, f" {'ASC' if self.as_stored else 'DESC'} NULLS {'LAST' if self.kept_first else 'FIRST'}")


class Steering:
    def __init__(self, program: Program, node: op.Operator, chosen: Chosen, preference: Preference) -> None:
        self._program, self._script = program, program.script
        self._node, self._chosen, self._preference = node, chosen, preference
        self._stored = {column: Column(f"_stored_{column}", column.type) for column in chosen.results}
        computed = node.computed if isinstance(node, op.Computing) else ()
        self._calls = {b.column: b.value for b in computed if isinstance(b.value, Call)}
        numbered = [(call, self._stored[c]) for c, call in self._calls.items() if c in self._stored]
        # row_number() tells more than ntile(), so it goes first.
        self._numbers = {
            stored: call for name in ("row_number", "ntile") for call, stored in numbered if call.name == name
        }

    def query(self) -> str:
        node, rows = self._node, self._with_choices()
        if isinstance(node, op.TopK):
            return (
                select(node.columns, rows)
                + f"\nORDER BY {listed([*node.order, self._preference.of(_PLACE)])} LIMIT {node.limit}"
            )
        assert isinstance(node, op.Aggregate | op.Window)
        computed = [Binding(binding.column, self._steered(binding)) for binding in node.computed]
        if isinstance(node, op.Aggregate):
            return select([*node.keys, *computed], rows, group_by=node.keys)
        windowed = self._script.view("windowed", select([*node.input.columns, *computed], self._with_slots(node, rows)))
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

    def _with_slots(self, node: op.Window, rows: str) -> str:
        """Under a filter such as `n = 3`, the rows that were kept go after the first two of the others."""
        for column, call in self._calls.items():
            tests = [condition for condition in node.conditions if condition.uses == {column}]
            if call.name == "row_number" and call.over and tests:
                numbers = f"range(1, {_MOST_SKIPPED}) AS numbers({column})"
                (first,) = self._script.row(select([f"coalesce(min({column}), 1)"], numbers, all_of(tests))) or (1,)
                others = Over((*call.over.partition, form("({} IS NULL)", _PLACE)), call.over.order)
                slot = f"CASE WHEN {_PLACE} IS NULL THEN {Call('row_number', over=others)} ELSE {first} - 0.5 END"
                return self._script.view("slots", select(["*", f"{slot} AS {_SLOT}"], rows))
        return self._script.view("slots", select(["*", f"0 AS {_SLOT}"], rows))

    def _steered(self, binding: Binding) -> Expr:
        call, stored = binding.value, self._stored.get(binding.column)
        if not isinstance(call, Call):
            return call
        if call.over:
            return self._steered_window(call, call.over, stored)
        if stored and call.name in _LISTS | _TEXTS and self._preference.as_stored:
            return _collected(call, stored)
        if stored and call.name in _PICK_FIRST | _PICK_LAST and not call.distinct:
            return replace(call, order=(*call.order, *self._pick(call, stored)))
        return call

    def _steered_window(self, call: Call, over: Over, stored: Column | None) -> Call:
        """A further sort key must not change which rows are peers, where that counts."""
        frame = str(over.frame or "")
        ignores_peers = frame.startswith("ROWS") and "EXCLUDE GROUP" not in frame and "EXCLUDE TIES" not in frame
        # Calls with one ORDER BY see the rows in one order.
        alike = [number for number, other in self._numbers.items() if other.over and other.over.order == over.order]
        slot = [_SLOT] * self._preference.kept_first
        keys = (*self._pick(call, stored), *map(self._preference.of, [*slot, *alike, _PLACE]))
        if takes_order(call) and not ignores_peers:
            return replace(call, order=(*(call.order or over.order), *keys))
        if call.name in _BY_POSITION or (ignores_peers and call.name not in _BY_PEERS):
            return replace(call, over=replace(over, order=(*over.order, *keys)))
        return call

    def _pick(self, call: Call, stored: Column | None) -> list[Sort]:
        if not stored or call.name not in _PICK_FIRST | _PICK_LAST:
            return []
        test = NULL_SAFE if call.name in _PICK_LAST else "IS DISTINCT FROM"
        return [self._preference.of(form(f"({{}} {test} {{}})", call.args[0], stored))]


def _collected(call: Call, stored: Column) -> Expr:
    """The stored value, if each of its items can stand with the sort key of its place."""
    if call.distinct and call.order:
        return call
    held = items = Call("any_value", (stored,))
    value, given = call.args[0], replace(call, name="list")
    if call.name in _TEXTS:
        items = Call("string_split", (held, *(call.args[1:] or [Literal(",", is_string=True)])))
        value = form("CAST({} AS VARCHAR)", value)
        given = replace(given, filter=all_of([*filter(None, [call.filter]), form("({} IS NOT NULL)", value)]))
    parts = items
    key = Call("row", (*(each.value if isinstance(each, Sort) else each for each in call.order), Literal("0")))
    keys, values = replace(given, args=(key,), distinct=False), replace(given, args=(value,))
    if call.order:
        items, values = Call("list_zip", (keys, items)), replace(given, args=(Call("row", (key, value)),), order=())
    same = f"len({{}}) = len({{}}) AND list_sort({{}}) {NULL_SAFE} list_sort({{}})"
    return form(f"CASE WHEN {same} THEN {{}} ELSE {{}} END", parts, values, items, values, held, call)
