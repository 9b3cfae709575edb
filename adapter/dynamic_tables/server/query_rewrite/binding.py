"""Binds a query or a table's definition with our planner, and refuses what could give other rows a second time."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.names import fold, literal
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.query import Binder
from dynamic_tables.plan.binder.scope import Context, Relation
from dynamic_tables.plan.calls import ORDER_SENSITIVE
from dynamic_tables.plan.inspector import FunctionKind
from dynamic_tables.plan.passes.prune import prune
from dynamic_tables.refresh.past import as_pinned
from dynamic_tables.server.query_rewrite.blocks import Layer
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.syntax.expressions import Call, used_by

_READS_SESSION = re.compile(r"getvariable|in_search_path|\w*user|pg_\w+|current_(?!date|time|local)\w+")
# These pick a row by a value, and any choice among ties is right.
_PICKS_BY_VALUE = re.compile(r"arg_?m\w+|m\w+_by|mode")
_SYNTAX = {"coalesce", "count", "count_star", "list_value"}
_HOMES = "SELECT count(DISTINCT (database_name, schema_name)) FROM duckdb_functions() WHERE lower(function_name) = {}"
_built_in: dict[tuple[str, int], FunctionKind] = {}


class _Binder(Binder):
    def __init__(self, session: DuckDBSession, subject: str, built_in: Collection[str]) -> None:
        super().__init__(session.inspector)
        self._subject, self._built_in = subject, built_in

    def built_in_kind(self, call: Call) -> None:
        """Every call must pass the checks of `function_kind`."""

    def function_kind(self, call: Call) -> FunctionKind:
        """Every macro of the user's is expanded, so that nothing hides in it."""
        signature = (call.name, len(call.args))
        # Listing the functions costs more than all the rest.
        kind = _built_in.get(signature) if call.name in self._built_in or call.name in _SYNTAX else None
        if kind is None and self.inspector.macro_fingerprint(*signature):
            if not self.inspector.macro(call) or self.inspector.value(_HOMES.format(literal(call.name))) > 1:
                raise Refusal(f"{self._subject} calls {call.name}(), which is neither built in nor one plain macro")
            super().function_kind(call)
            return FunctionKind.MACRO
        if kind is None:
            kind = _built_in[signature] = self.inspector.function_kind(call)
        if kind is FunctionKind.VOLATILE or _READS_SESSION.fullmatch(call.name):
            raise Refusal(f"{self._subject} calls {call.name}(), whose result can differ from call to call")
        return kind


def bound(session: DuckDBSession, sql: str, subject: str, built_in: Collection[str] = ()) -> Relation:
    """`built_in` names the functions that DuckDB has just found to be its own in this text."""
    binder, query = _Binder(session, subject, built_in), session.inspector.parse(sql)
    binder.notice_collation(sql)
    relation = binder.query(query, Context())
    if binder.builder.collated:
        raise Refusal(f"{subject} has a collation, under which equal text can differ", is_for_any_constants=True)
    root = prune(relation.node, {*relation.columns, *used_by(relation.order)})
    nodes = op.inputs_first(root)
    for node in nodes:
        if isinstance(node, op.Opaque):
            raise Refusal(f"{subject} cannot be compared: {node.reason}")
        for call in marks.find(node.children() if isinstance(node, op.Aggregate) else (), Call):
            if call.name in ORDER_SENSITIVE and not call.order and not _PICKS_BY_VALUE.fullmatch(call.name):
                raise Refusal(f"{subject} calls {call.name}(), which depends on the order of rows", True)
    has_marks = marks.find((part for node in nodes for part in node.children()), marks.Mark)
    if has_marks or root.outer or (query.order and not relation.order):
        raise Refusal(f"{subject} has an aggregate, a subquery or an ORDER BY that cannot be planned")
    return replace(relation, node=root)


def layer_of(session: DuckDBSession, record: Record) -> Layer:
    with as_pinned(session, record.definition):
        relation = bound(session, record.definition.sql, f"the query of {record.name}")
    assert record.plan
    stored = {fold(name): type_ for name, type_ in session.inspector.describe(f"SELECT * FROM {record.name.sql}")}
    columns = dict(zip(map(fold, record.plan.names), relation.columns, strict=True))
    return Layer(relation.node, {name: column for name, column in columns.items() if stored[name] == column.type})
