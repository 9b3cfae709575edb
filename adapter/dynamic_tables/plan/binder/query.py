"""Binds a query. One that has no operators is kept as written, and the rest of the plan stays incremental."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache
from typing import Any

from dynamic_tables.errors import EngineError, Unsupported
from dynamic_tables.names import fold, quoted_list
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.from_clause import FromBinder, Joined
from dynamic_tables.plan.binder.scope import Context, Field, Relation, Shared
from dynamic_tables.plan.binder.select import SelectBinder
from dynamic_tables.plan.binder.set_operations import combined
from dynamic_tables.plan.binder.tables import Tables
from dynamic_tables.plan.builder import Builder
from dynamic_tables.plan.inspector import Dependency, FunctionKind, Inspector
from dynamic_tables.plan.limits import Budget
from dynamic_tables.plan.operators import Opaque
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import NULL, Call, Expr, Row, cast, listed


class Binder:
    def __init__(self, inspector: Inspector) -> None:
        self.inspector = inspector
        self.builder = Builder(inspector)
        self.tables = Tables(self)
        self.dependencies: dict[Dependency, None] = {}
        self.budget = Budget()
        self._built_in_kind = cache(inspector.built_in_kind)

    def notice_collation(self, sql: str) -> None:
        self.builder.collated |= bool(re.search(r"\bcollate\b", sql, re.I))

    def built_in_kind(self, call: Call) -> FunctionKind | None:
        """A name means the same in a macro as in the query. A view in which it does not is never inlined."""
        return self._built_in_kind((*call.qualifier, call.name), len(call.args))

    def function_kind(self, call: Call) -> FunctionKind:
        if fingerprint := self.inspector.macro_fingerprint(call.name, len(call.args)):
            self.dependencies[Dependency((call.name,), fingerprint, arguments=len(call.args))] = None
            self.notice_collation(fingerprint)
        return self.inspector.function_kind(call)

    def constant(self, value: Expr) -> Any:
        """Its value goes into the plan, which must then follow the functions that it calls."""
        if any(self.function_kind(part) is not FunctionKind.SCALAR for part in value.walk() if isinstance(part, Call)):
            raise Unsupported("a LIMIT, a COLUMNS or a PIVOT value reads the clock or a table, or is volatile")
        return self.inspector.value(f"SELECT {value}")

    def reads_unseen(self, verbatim: q.Verbatim) -> bool:
        """Whether a query's result can change while the tables that it names do not."""
        kinds = set(map(self.function_kind, verbatim.calls()))
        reads_elsewhere = not all(map(self.inspector.is_pure_table_function, verbatim.table_functions()))
        return reads_elsewhere or bool(kinds & {FunctionKind.CLOCK, FunctionKind.MACRO})

    def query(self, query: q.Query, context: Context) -> Relation:
        self.budget.spend(1)
        try:
            return self._planned(query, context)
        except Unsupported as unsupported:
            if not query.verbatim or context.parameters:
                raise
            try:
                return self._as_written(query.verbatim, str(unsupported), context)
            except Unsupported:
                raise unsupported from None

    def select(self, query: q.Query, source: Joined, context: Context) -> Relation:
        assert isinstance(query.body, q.Select)
        return SelectBinder(self, query, query.body, source, context).bind()

    def _planned(self, query: q.Query, context: Context) -> Relation:
        for cte in query.ctes:
            context = replace(context, ctes={**context.ctes, fold(cte.name): self._cte(cte, context)})
        match query.body:
            case q.Unreadable(reason):
                raise Unsupported(reason)
            case q.Select():
                return self.select(query, FromBinder(self, context).bind(query.body.source), context)
        arms = [self.query(arm, context) for arm in query.body.arms]
        relation = combined(self.builder, query.body, arms)
        pairs = list(zip(relation.names, relation.columns, strict=True))
        everything = q.Select(tuple(q.Item(marks.Bound(column), label=name) for name, column in pairs))
        if query.order and not query.body.by_name:
            # ORDER BY may use any arm's name for a column.
            pairs += [pair for arm in arms[1:] for pair in zip(arm.names, relation.columns, strict=True)]
        fields = {fold(name): Field(name, column) for name, column in reversed(pairs)}
        return self.select(replace(query, body=everything), Joined((relation.node,), tuple(fields.values())), context)

    def _cte(self, cte: q.Cte, context: Context) -> Shared:
        try:
            return Shared(self.query(cte.query, context).named(cte.column_aliases))
        except (Unsupported, EngineError) as error:
            return Shared(Unsupported(str(error)))  # It may never be read.

    def _as_written(self, verbatim: q.Verbatim, reason: str, context: Context) -> Relation:
        names = {parts: f"_input_{number}" for number, parts in enumerate(verbatim.tables(), 1)}
        inputs = [self.tables.read(parts, context)[0].named() for parts in names]
        headers = tuple(quoted_list(relation.names) for relation in inputs)
        sql = verbatim.sql(names)
        samples = listed(
            f"{name}({header}) AS (SELECT {listed(cast(NULL, column.type) for column in relation.columns)})"
            for name, header, relation in zip(names.values(), headers, inputs, strict=True)
        )
        described = self.builder.describe(f"{samples and 'WITH '}{samples} SELECT * FROM ({sql}) AS written")
        columns = self.builder.columns(described)
        node = Opaque(
            inputs=tuple(relation.node for relation in inputs),
            arms=tuple(Row(relation.columns) for relation in inputs),
            headers=headers,
            sql=sql,
            reason=reason,
            volatile=FunctionKind.VOLATILE in map(self.function_kind, verbatim.calls()),
            untracked=self.reads_unseen(verbatim),
            produced=columns,
            columns=columns,
        )
        return Relation(node, tuple(name for name, _ in described), columns)
