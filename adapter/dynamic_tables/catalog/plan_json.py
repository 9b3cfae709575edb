"""Plans as JSON, so that a refresh need not parse or bind."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from dynamic_tables.catalog.codec import PLAN_PARTS
from dynamic_tables.names import TableName, fold
from dynamic_tables.plan.inspector import Dependency
from dynamic_tables.plan.operators import Operator
from dynamic_tables.plan.plan import Plan
from dynamic_tables.recursion import deep_recursion
from dynamic_tables.syntax.expressions import Column

PLANNER_VERSION = 3
"""Raise this with any change to the planner's output or to the layout of state tables."""
OLDEST_READABLE = 2
"""Plans since this one have the stored names of today, and so still tell what a table reads."""

_STORED_NAMES = {shape.type: name for name, shape in PLAN_PARTS.items()}


@deep_recursion()
def dump_plan(plan: Plan, home: str) -> str:
    """Names in the database `home` are stored without it, so that the file can be renamed."""
    places = {node: place for place, node in enumerate(plan.operators)}
    columns: dict[Column, int] = {}

    def part(value: Any) -> dict[str, Any]:
        name = _STORED_NAMES[type(value)]
        items = [(key, encode(getattr(value, field))) for field, key in PLAN_PARTS[name].keys.items()]
        return {"is": name} | {key.name: item for key, item in items if item != key.absent}

    def encode(value: Any) -> Any:
        match value:
            case None | str() | int():
                return value
            case Column():
                return {"column": columns.setdefault(value, len(columns))}
            case Operator():
                return {"operator": places[value]}
            case TableName():
                return {"table": ["" if value.key[0] == fold(home) else value.database, value.schema, value.name]}
            case tuple():
                return [encode(item) for item in value]
        return part(value)

    stored = {"version": PLANNER_VERSION, "operators": [part(node) for node in places], "plan": part(plan)}
    return json.dumps(stored | {"columns": [[c.name, c.type] for c in columns]}, separators=(",", ":"))


@deep_recursion()
def load_plan(text: str, home: str, oldest: int = PLANNER_VERSION) -> Plan | None:
    """None for a plan that a newer planner made, or one before `oldest`."""
    stored = json.loads(text)
    if not oldest <= stored["version"] <= PLANNER_VERSION:
        return None
    columns = [Column(*column) for column in stored["columns"]]
    nodes: list[Operator] = []

    def decode(value: Any) -> Any:
        match value:
            case list():
                return tuple([decode(item) for item in value])
            case {"is": name}:
                shape = PLAN_PARTS[name]
                return shape.type(**{field: decode(value.get(k.name, k.absent)) for field, k in shape.keys.items()})
            case {"column": place}:
                return columns[place]
            case {"operator": place}:
                return nodes[place]
            case {"table": [database, schema, name]}:
                return TableName(database or home, schema, name)
        return value

    for node in stored["operators"]:
        nodes.append(decode(node))
    return decode(stored["plan"])


def outdated(text: str | None, home: str) -> str | None:
    """The same plan with a dependency that never holds, so that it is made again and then compared with this one."""
    if not text or not (plan := load_plan(text, home)):
        return None
    return dump_plan(replace(plan, dependencies=(*plan.dependencies, Dependency(("",), ""))), home)


def same_program(first: Plan, second: Plan) -> bool:
    """Whether state that one plan built serves the other."""
    return _program(first) == _program(second)


def _program(plan: Plan) -> str:
    """A view's text shows in the operators, but a macro that is only called does not."""
    macros = tuple(dependency for dependency in plan.dependencies if dependency.arguments is not None)
    return dump_plan(replace(plan, dependencies=macros), "")
