"""Binds the leaves of a FROM clause: tables, views, CTEs, table functions and VALUES."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import TableName, digest, fold, literal, quote
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.expressions import ExpressionBinder
from dynamic_tables.plan.binder.row_values import attach
from dynamic_tables.plan.binder.scope import Context, Relation, Scope, Shared
from dynamic_tables.plan.inspector import Dependency, Found, Inspector
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import NULL, Call, Expr, Literal, Row, cast, listed, used_by

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.query import Binder


class Tables:
    def __init__(self, binder: Binder) -> None:
        self._binder = binder
        self._views: dict[TableName, Shared] = {}
        self._described: dict[op.Source, list[tuple[str, str]]] = {}

    def read(self, parts: q.Parts, context: Context) -> tuple[Relation, q.Parts]:
        """The relation that a name stands for, and the full name by which its columns can be reached."""
        binder = self._binder
        if len(parts) == 1 and (cte := context.ctes.get(fold(parts[0]))):
            return cte.read(binder.builder), parts
        found = binder.inspector.find(parts, context.view)
        if not found:
            path = ".".join(parts)
            return self.scan(op.Source(sql=literal(path))), (path.rpartition("/")[2].partition(".")[0],)
        binder.dependencies[Dependency(parts, found.fingerprint, context.view)] = None
        binder.notice_collation(found.collations or found.view_sql or "")
        if found.view_sql is None:
            return self.scan(op.Source(found.name), found.collations), found.name.key
        return self._view(found, found.view_sql).read(binder.builder), found.name.key

    def scan(self, source: op.Source, collations: str = "") -> Relation:
        builder = self._binder.builder
        if source.table:
            described = self._described.get(source) or builder.describe(f"SELECT * FROM {source.table.sql}")
            self._described[source] = described
        else:
            described = builder.inspector.describe_external(source.sql)
            self._binder.dependencies[Dependency((), digest(repr(described)), external=source.sql)] = None
        names, columns = tuple(name for name, _ in described), builder.columns(described)
        return Relation(op.Scan(source=source, names=names, columns=columns, collations=collations), names, columns)

    def _view(self, found: Found, sql: str) -> Shared:
        if found.name not in self._views:
            binder = self._binder
            if local := binder.inspector.local_macros(found):
                raise Unsupported(f"{local[0]}() means another function within the view {found.name} than outside it")
            described = binder.builder.describe(f"SELECT * FROM {found.name.sql}")
            relation = binder.query(binder.inspector.parse(sql), Context(view=found.name))
            self._views[found.name] = Shared(relation.named([name for name, _ in described]))
        return self._views[found.name]


def function_rows(binder: Binder, ref: q.FunctionRef, context: Context) -> Relation:
    builder, inspector = binder.builder, binder.inspector
    expressions = ExpressionBinder(binder, Scope(parent=context.outer), context)
    if (macro := inspector.macro(ref.call, table=True)) and isinstance(macro.body, q.Query) and not ref.ordinality:
        binder.function_kind(ref.call)
        parameters = expressions.arguments(macro, ref.call)
        return binder.query(macro.body, replace(context, parameters=parameters))

    ordinality = " WITH ORDINALITY" * ref.ordinality
    if not inspector.is_pure_table_function(ref.call.name):
        return binder.tables.scan(op.Source(sql=f"{_as_constant(inspector, ref.call, context)}{ordinality}"))

    node, arguments = attach(builder, builder.one_row(), list(map(expressions.bind, ref.call.args)))
    call, alias = replace(ref.call, args=tuple(arguments)), quote(ref.alias or ref.call.name)
    both = builder.describe(f"SELECT * FROM {builder.sample_row([call])} CROSS JOIN {call}{ordinality} AS {alias}")
    described = both[max(len(call.uses), 1) :]
    produced = builder.columns(described)
    node = op.TableFunction(inputs=(node,), call=call, ordinality=ref.ordinality, produced=produced, columns=produced)
    return Relation(node, tuple(name for name, _ in described), produced)


def _as_constant(inspector: Inspector, call: Call, context: Context) -> Expr:
    """The call as it reads outside any query, where it names a source that tables share."""

    def constant(part: Expr) -> Expr | None:
        # In read_csv(f, header = true), the name is an option, not a column.
        if isinstance(part, q.Name):
            return context.parameters.get(fold(part.parts[0])) or Literal(".".join(map(quote, part.parts)))
        return None

    def variable(part: Expr) -> Expr | None:
        if not isinstance(part, Call) or part.name != "getvariable":
            return None
        text, type_ = inspector.value(f"SELECT [CAST({part} AS VARCHAR), typeof({part})]")
        return NULL if text is None else cast(Literal(text, is_string=True), type_)

    # Each table pins its own variables, so one text may stand for different files.
    return marks.transform(marks.transform(call, constant), variable)


def literal_rows(binder: Binder, ref: q.ValuesRef, context: Context) -> Relation:
    builder = binder.builder
    expressions = ExpressionBinder(binder, Scope(parent=context.outer), context)
    rows = [Row(values).map(expressions.bind) for values in ref.rows]
    is_constant = not used_by(rows) and not marks.find(rows, marks.Mark)
    arms = [] if is_constant else [attach(builder, builder.one_row(), row.values) for row in rows]
    rows = [Row(tuple(values)) for _, values in arms] or rows
    values = listed(f"({row})" for row in rows)
    described = builder.describe(
        f"SELECT listed.* FROM {builder.sample_row(rows)}, LATERAL (VALUES {values}) AS listed"
    )
    columns = builder.columns(described)
    node = builder.union(arms, columns) if arms else op.Values(rows=tuple(rows), produced=columns, columns=columns)
    return Relation(node, tuple(name for name, _ in described), columns)
