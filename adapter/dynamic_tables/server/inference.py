"""Finds the types of the parameters that a client left open, from DuckDB's plan of the statement."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import from_duckdb
from dynamic_tables.server.parameters import cast
from dynamic_tables.server.statement import Statement, statement_of
from dynamic_tables.server.values import types
from dynamic_tables.server.values.types import PgType

_NAME = r'(?:"_*"|\w++)'
_OPERAND = rf"(?!(?:select|where|and|or|not|when|then|else|by|on|between|case)\b){_NAME}(?:\.{_NAME})*+(?:\([^()$]*\))?"
_OPEN = r"\$(\d+)\b(?!\s*(?:::|\[))"
_COUNT = re.compile(rf"\b(?:limit|offset|fetch\s+(?:first|next))\s+{_OPEN}")
_SERIES_END = re.compile(rf"\b(?:range|generate_series)\s*\((?:\s*\d+\s*,)?\s*{_OPEN}\s*\)")
_CAST = re.compile(r"\$(\d+)\s*::\s*(\w+(?:\[\])?)")
_QUANTIFIED = re.compile(rf"\b(?:any|all|some)\s*\(\s*{_OPEN}\s*\)")
_OPERATOR = r"\s*[-+*/%]\s*"
_ARITHMETIC = re.compile(rf"""(?<![\w$."':])({_OPERAND}){_OPERATOR}{_OPEN}|{_OPEN}{_OPERATOR}({_OPERAND})(?!\s*[('])""")
_STEPS = {types.DATE: types.INT4, **dict.fromkeys([types.TIME, types.TIMESTAMP, types.TIMESTAMPTZ], types.INTERVAL)}
_CERTAIN_ERRORS = ("42601", "42P01", "42703", "42702", "3F000")
_MOST_TRIED_ALONE = 64


def infer(backend: Backend, statement: Statement, oids: Sequence[int]) -> list[int]:
    """What nothing decides is text."""
    known = {number: oid for number, oid in enumerate(oids, 1) if oid}
    known = {int(number): types.INT8.oid for number in _COUNT.findall(statement.masked)} | known
    if open_numbers := [number for number in statement.numbers if number not in known]:
        probe, arrays, steps = _probe(statement, open_numbers)
        found = _bound(backend, probe, known, open_numbers)
        if found is None:
            # One parameter that DuckDB cannot type leaves it with no plan at all.
            tries = (_bound(backend, probe, known, [number]) for number in open_numbers[:_MOST_TRIED_ALONE])
            found = {number: kind for kinds in tries for number, kind in (kinds or {}).items()}
        for number, kind in found.items():
            known[number] = (_STEPS.get(kind, kind) if number in steps else kind).oid
        known |= {number: types.array_of(found.get(number, types.TEXT)).oid for number in arrays}
    # The arguments of a table function are not in the plan.
    for number, name in _CAST.findall(statement.masked):
        if int(number) not in known and (alone := _bound(backend, statement_of(f"SELECT $1::{name}"), {}, [1])):
            known[int(number)] = alone[1].oid
    known = {int(number): types.INT8.oid for number in _SERIES_END.findall(statement.masked)} | known
    return [known.get(number, types.TEXT.oid) for number in range(1, len(oids) + 1)]


def _probe(statement: Statement, numbers: Sequence[int]) -> tuple[Statement, set[int], set[int]]:
    """DuckDB types neither `= ANY($1)` nor `n + $1`, but it does `= ($1)` and `coalesce(n, $1)`."""
    arrays, steps = set[int](), set[int]()

    def element(found: re.Match[str]) -> str:
        if int(found[1]) not in numbers:
            return statement.text[found.start() : found.end()]
        arrays.add(int(found[1]))
        return f"(${found[1]})"

    def operand(found: re.Match[str]) -> str:
        number = int(found[2] or found[3])
        if number not in numbers:
            return statement.text[found.start() : found.end()]
        steps.add(number)
        return f" coalesce({statement.text[slice(*found.span(1 if found[1] else 4))]}, ${number})"

    statement = statement_of(statement.replace(_QUANTIFIED, element))
    return statement_of(statement.replace(_ARITHMETIC, operand)), arrays, steps


def _bound(backend: Backend, probe: Statement, known: dict[int, int], asked: list[int]) -> dict[int, PgType] | None:
    places = {number: f"${place}" for place, number in enumerate(asked, 1)}
    plan = backend.plan(probe.substitute(lambda number: places.get(number) or cast("NULL", known.get(number, 0))))
    if not plan["error"]:
        return {asked[place - 1]: kind for place, kind in _parameters_in(plan)}
    error = from_duckdb(plan["error_type"].capitalize(), plan["error_message"])
    # A syntax error may be the probe's own.
    if error.sqlstate in _CERTAIN_ERRORS and not (error.sqlstate == "42601" and "coalesce(" in probe.masked):
        raise error
    return None


def _parameters_in(node: Any) -> Iterator[tuple[int, PgType]]:
    if isinstance(node, dict) and node.get("expression_class") == "BOUND_PARAMETER":
        if node["identifier"].isdecimal():
            yield int(node["identifier"]), _type_of(node["return_type"])
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _parameters_in(child)


def _type_of(serialized: dict[str, Any]) -> PgType:
    details = serialized["type_info"] or {}
    if serialized["id"] in ("LIST", "ARRAY"):
        return types.list_of(details["child_type"]["id"], _type_of(details["child_type"]))
    return types.named("json" if details.get("alias") == "JSON" else serialized["id"])
