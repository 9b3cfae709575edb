"""Reads queries from sqlglot's tree of Trino SQL."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlglot import exp

from dynamic_tables.engines.trino.expression_reader import ExpressionReader, only
from dynamic_tables.engines.trino.parser import VerbatimText, parse, table_parts
from dynamic_tables.errors import Unsupported
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Call, Expr, Literal

_MODIFIERS = ("with_", "order", "limit", "offset")
_EVERYTHING = (q.Item(q.Star()),)
_MOST_CUBE_KEYS = 8


def read_query(sql: str) -> q.Query:
    return _QueryReader(sql).query(parse(sql))


class _QueryReader:
    def __init__(self, text: str) -> None:
        self._text = text

    def query(self, node: exp.Expr) -> q.Query:
        # The parser moves clauses between a set operation and its arms, so an arm's text may not be its own.
        stands_alone = "span" in node.meta and not isinstance(node.parent, exp.SetOperation)
        is_plain = isinstance(node, exp.Select | exp.SetOperation)
        verbatim = VerbatimText(self._text, node) if stands_alone and is_plain else None
        try:
            return replace(self._query(node), verbatim=verbatim) if is_plain else self._query(node)
        except Unsupported as unsupported:
            return q.Query(q.Unreadable(str(unsupported)), verbatim)

    def _query(self, node: exp.Expr) -> q.Query:
        read = ExpressionReader(self._text, self.query, node.args.get("windows") or ())
        body: q.Select | q.SetOperation
        match node:
            case exp.Subquery() | exp.Paren() if not any(map(node.args.get, _MODIFIERS)):
                only(node, "this", "alias")
                return self.query(node.this)
            case exp.Subquery():
                only(node, "this", "alias", *_MODIFIERS)
                body = q.Select(_EVERYTHING, q.DerivedRef(self.query(node.this)))
            case exp.Values():
                body = q.Select(_EVERYTHING, self._source(node, read))
            case exp.Select():
                body = self._select(node, read)
            case exp.SetOperation():
                body = self._set_operation(node)
            case _:
                raise Unsupported("it is not a plain SELECT")
        distinct = isinstance(node, exp.Select) and bool(node.args.get("distinct"))
        return q.Query(body, ctes=self._ctes(node.args.get("with_")), distinct=distinct, **_limits(node, read))

    def _ctes(self, clause: exp.Expr | None) -> tuple[q.Cte, ...]:
        if clause and clause.args.get("recursive"):
            raise Unsupported("a CTE is recursive, so one row can lead to any other")
        ctes = clause.expressions if clause else ()
        return tuple(q.Cte(cte.alias.lower(), self.query(cte.this), _names(cte)["column_aliases"]) for cte in ctes)

    def _set_operation(self, node: exp.Expr) -> q.SetOperation:
        only(node, "this", "expression", "distinct", *_MODIFIERS)
        left, right = self.query(node.this), self.query(node.expression)
        keeps_all = not node.args.get("distinct")
        if isinstance(node, exp.Intersect) and isinstance(node.this, exp.Union | exp.Except):
            raise Unsupported("INTERSECT follows another set operation without brackets")
        return q.SetOperation(node.key, (left, right), keeps_all)

    def _select(self, node: exp.Expr, read: ExpressionReader) -> q.Select:
        only(node, "expressions", "from_", "joins", "where", "group", "having", "distinct", "windows", *_MODIFIERS)
        joins = node.args.get("joins") or []
        source = self._joined(node.args["from_"].this, joins, read) if node.args.get("from_") else None
        items = tuple(_item(item, read) for item in node.expressions)
        if any(isinstance(item.value, q.Star) for item in items) and _has_using(source):
            raise Unsupported("a * stands over JOIN ... USING, which reorders the columns")
        groups, sets = _groups(node.args.get("group"), read)
        where, having = (read.optional(node.args.get(clause)) for clause in ("where", "having"))
        return q.Select(items, source, where, groups, sets, having=having)

    def _joined(self, first: exp.Expr, joins: Sequence[exp.Expr], read: ExpressionReader) -> q.From:
        """A comma binds more loosely than JOIN."""
        listed = [self._source(first, read)]
        for join in joins:
            only(join, "this", "on", "using", "side", "kind")
            right, kind = self._source(join.this, read), join.text("kind").lower()
            on, using = join.args.get("on"), tuple(name.name.lower() for name in join.args.get("using") or ())
            if kind not in ("", "inner", "outer", "cross"):
                raise Unsupported(f"a {kind.upper()} JOIN has no change rule")
            if kind or on or using:
                side = join.text("side").lower() or "inner"
                listed[-1] = q.JoinRef(side, listed[-1], right, read.read(on) if on else None, using)
            else:
                listed.append(right)
        source = listed[0]
        for other in listed[1:]:
            source = q.JoinRef("inner", source, other)
        return source

    def _source(self, node: exp.Expr, read: ExpressionReader) -> q.From:
        names = _names(node)
        match node:
            case exp.Table(this=exp.Identifier()):
                only(node, "this", "db", "catalog", "alias")
                return q.TableRef(table_parts(node), **names)
            case exp.Subquery():
                return q.DerivedRef(self.query(node), **names)
            case exp.Lateral(this=exp.Subquery()):
                only(node, "this", "alias")
                return q.DerivedRef(self.query(node.this), **(names if node.alias else _names(node.this)))
            case exp.Unnest():
                only(node, "expressions", "alias", "offset")
                if isinstance(place := node.args.get("offset"), exp.Identifier):
                    names["column_aliases"] += (place.name.lower(),)
                return q.FunctionRef(Call("unnest", read.all(node.expressions)), bool(place), **names)
            case exp.Values():
                only(node, "expressions", "alias")
                return q.ValuesRef(tuple(read.all(row.expressions) for row in node.expressions), **names)
        raise Unsupported(f"it reads from a {node.key} that has no change feed")


def _names(node: exp.Expr) -> dict[str, Any]:
    return {"alias": node.alias.lower(), "column_aliases": tuple(name.lower() for name in node.alias_column_names)}


def _item(node: exp.Expr, read: ExpressionReader) -> q.Item:
    """An alias is only a label: unlike DuckDB, Trino does not let the rest of the SELECT refer to it."""
    if isinstance(node, exp.Alias):
        return q.Item(read.read(node.this), label=node.alias.lower())
    return q.Item(read.read(node), label=node.name.lower() if isinstance(node, exp.Dot) else "")


def _has_using(source: q.From | None) -> bool:
    return isinstance(source, q.JoinRef) and bool(source.using or _has_using(source.left) or _has_using(source.right))


def _limits(node: exp.Expr, read: ExpressionReader) -> dict[str, Any]:
    limit, offset, order = map(node.args.get, ("limit", "offset", "order"))
    if not limit and not offset:
        return {}  # Trino ignores an ORDER BY that chooses no rows.
    options = limit and limit.args.get("limit_options")
    if options and options.args.get("with_ties"):
        raise Unsupported("FETCH WITH TIES has no change rule")
    aliases = {item.alias.lower() for item in node.expressions if item.alias}
    for key in order.expressions if order else ():
        inner = (column for column in key.find_all(exp.Column) if column is not key.this and not column.table)
        if any(column.name.lower() in aliases for column in inner):
            raise Unsupported("its ORDER BY computes with a column of the result")
    count = limit and (
        limit.args.get("count") or exp.Literal.number(1) if isinstance(limit, exp.Fetch) else limit.expression
    )
    return {
        "order": read.sorts(order),
        "limit": read.read(count) if count else None,
        "offset": read.read(offset.expression) if offset else None,
    }


def _groups(group: exp.Expr | None, read: ExpressionReader) -> tuple[tuple[Expr, ...], tuple[tuple[int, ...], ...]]:
    """The keys, and each grouping set as positions among them."""
    if not group:
        return (), ()
    only(group, "expressions", "grouping_sets", "cube", "rollup")
    keys: dict[Expr, int] = {}

    def positions(node: exp.Expr) -> list[int]:
        values = read.all(node.expressions if isinstance(node, exp.Tuple) else [node])
        if any(isinstance(value, Literal) for value in values) and not isinstance(node, exp.Literal):
            raise Unsupported("it groups by a constant")
        return [keys.setdefault(value, len(keys)) for value in values]

    def sets(node: exp.Expr) -> list[list[int]]:
        if not isinstance(node, exp.GroupingSets | exp.Rollup | exp.Cube):
            return [positions(node)]
        parts = [positions(part) for part in node.expressions]
        if isinstance(node, exp.GroupingSets):
            return parts
        if isinstance(node, exp.Rollup):
            return [sum(parts[:length], []) for length in range(len(parts), -1, -1)]
        if len(parts) > _MOST_CUBE_KEYS:
            raise Unsupported(f"its CUBE has over {_MOST_CUBE_KEYS} keys")
        return [sum(chosen, []) for chosen in itertools.product(*([part, []] for part in parts))]

    combined = itertools.product(*[sets(element) for element in group.iter_expressions()])
    every_set = tuple(tuple(dict.fromkeys(sum(chosen, []))) for chosen in combined)
    return tuple(keys), every_set
