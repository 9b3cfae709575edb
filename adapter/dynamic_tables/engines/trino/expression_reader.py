"""Reads expressions from sqlglot's tree. A node or an argument that is not listed here is refused."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from sqlglot import exp

from dynamic_tables.engines.trino.parser import Written
from dynamic_tables.errors import Unsupported
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import (
    FALSE,
    NULL,
    NULL_SAFE,
    TRUE,
    Call,
    Expr,
    Form,
    Literal,
    Op,
    Over,
    Sort,
    cast,
    form,
)

_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_INFIX: dict[type, str] = {
    **_COMPARISONS,
    exp.And: "AND",
    exp.Or: "OR",
    exp.NullSafeEQ: NULL_SAFE,
    exp.NullSafeNEQ: "IS DISTINCT FROM",
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.DPipe: "||",
}
_FORMS: dict[type, tuple[str, ...]] = {
    exp.Not: ("(NOT {})", "this"),
    exp.Neg: ("(- {})", "this"),
    exp.Between: ("({} BETWEEN {} AND {})", "this", "low", "high"),
    exp.AtTimeZone: ("({} AT TIME ZONE {})", "this", "zone"),
    exp.StrPosition: ("position({} IN {})", "substr", "this"),
}
_LAMBDA = "({parameters}) -> {{}}"


def only(node: exp.Expr, *known: str) -> None:
    """A clause that is skipped would be a wrong row."""
    if unknown := [name for name, value in node.args.items() if value and name not in known]:
        raise Unsupported(f"its {unknown[0].strip('_').replace('_', ' ')} clause has no change rule")


def negated(value: Expr) -> Expr:
    return form("(NOT {})", value)


class ExpressionReader:
    def __init__(self, text: str, read_query: Callable[[exp.Expr], q.Query], windows: Iterable[exp.Expr] = ()) -> None:
        self._text = text
        self._read_query = read_query
        self._windows: Mapping[str, exp.Expr] = {window.name.lower(): window for window in windows}

    def optional(self, clause: exp.Expr | None) -> Expr | None:
        return self.read(clause.this) if clause else None

    def all(self, nodes: Iterable[exp.Expr]) -> tuple[Expr, ...]:
        return tuple([self.read(node) for node in nodes])

    def sorts(self, order: exp.Expr | None) -> tuple[Sort, ...]:
        def direction(key: exp.Expr) -> str:
            return " DESC" * bool(key.args.get("desc")) + " NULLS FIRST" * bool(key.args.get("nulls_first"))

        return tuple(Sort(self.read(key.this), direction(key)) for key in (order.expressions if order else ()))

    def read(self, node: exp.Expr) -> Expr:
        if type(node) in _INFIX:
            return self._infix(node, _INFIX[type(node)])
        if type(node) in _FORMS:
            template, *names = _FORMS[type(node)]
            only(node, *names, "session_zone")
            return form(template, *self.all(node.args[name] for name in names))
        found = self._leaf(node) or self._call(node) or self._predicate(node) or self._construct(node)
        if found is None:
            raise Unsupported(f"an expression of the kind {node.key} cannot be planned")
        return found

    def _infix(self, node: exp.Expr, symbol: str) -> Expr:
        left, right = self.read(node.this), node.expression
        if isinstance(right, exp.Any):
            return q.Subquery("any", self._read_query(right.this), left, symbol)
        if isinstance(right, exp.All):
            return negated(q.Subquery("any", self._read_query(right.this), left, _OPPOSITES[symbol]))
        return Op(symbol, (left, self.read(right)))

    def _leaf(self, node: exp.Expr) -> Expr | None:
        match node:
            case exp.Column(this=exp.Star()) if not node.db:
                return q.Star(node.table)
            case exp.Column(this=exp.Identifier()):
                return q.Name(tuple(part.name.lower() for part in node.parts))
            case exp.Identifier():
                return q.Name((node.name.lower(),))
            case exp.Star():
                return q.Star()
            case exp.Literal():
                return Literal(node.this, node.is_string)
            case Written():
                return Literal(node.this)
            case exp.Boolean():
                return TRUE if node.this else FALSE
            case exp.Null():
                return NULL
        return None

    def _predicate(self, node: exp.Expr) -> Expr | None:
        test: Expr
        match node:
            case exp.Is(expression=exp.Null()):
                test = form("({} IS NULL)", self.read(node.this))
            case exp.Like():
                test = Op("LIKE", self.all([node.this, node.expression]))
            case exp.Escape(this=exp.Like() as like):
                test, node = (
                    form("({} LIKE {} ESCAPE {})", *self.all([like.this, like.expression, node.expression])),
                    like,
                )
            case exp.In() if node.args.get("query"):
                test = q.Subquery("any", self._read_query(node.args["query"]), self.read(node.this))
            case exp.In():
                only(node, "this", "expressions")
                test = form(f"({{}} IN ({_holes(node)}))", *self.all([node.this, *node.expressions]))
            case exp.Exists():
                test = q.Subquery("exists", self._read_query(node.this))
            case _:
                return None
        return negated(test) if node.args.get("negate") else test

    def _construct(self, node: exp.Expr) -> Expr | None:
        match node:
            case exp.Paren():
                return self.read(node.this)
            case exp.Subquery():
                return q.Subquery("scalar", self._read_query(node))
            case exp.Cast() if "span" in node.to.meta and node.this:
                type_ = self._text[slice(*node.to.meta["span"])]
                keyword = "TRY_CAST(" if isinstance(node, exp.TryCast) else "CAST("
                return Form((keyword, f" AS {type_})"), (self.read(node.this),))
            case exp.Case():
                return self._case(node)
            case exp.Extract() if node.name.isidentifier():
                return form(f"EXTRACT({node.name} FROM {{}})", self.read(node.expression))
            case exp.Substring():
                return Call("substring", self.all(filter(None, map(node.args.get, ("this", "start", "length")))))
            case exp.Trim():
                side, values = node.args.get("position") or "BOTH", self.all(filter(None, [node.expression, node.this]))
                return form(f"TRIM({side} {'{} ' * (len(values) - 1)}FROM {{}})", *values)
            case exp.Array():
                return form(f"ARRAY[{_holes(node)}]", *self.all(node.expressions))
            case exp.Tuple():
                return Call("row", self.all(node.expressions))
            case exp.Bracket(expressions=[index]):
                return form("({})[{}]", *self.all([node.this, index]))
            case exp.Dot(expression=exp.Anonymous() as function):
                raise Unsupported(f"the function {function.name} belongs to a catalog, and can change unseen")
            case exp.Dot(expression=exp.Identifier() as field):
                return q.field_of(self.read(node.this), field.name)
            case exp.Lambda():
                return q.Lambda(tuple(name.name.lower() for name in node.expressions), self.read(node.this), _LAMBDA)
        return None

    def _case(self, node: exp.Expr) -> Expr:
        branches, default = node.args["ifs"], node.args.get("default") or exp.Null()
        parts = [node.this] * bool(node.this) + [part for when in branches for part in (when.this, when.args["true"])]
        template = "CASE" + " {}" * bool(node.this) + " WHEN {} THEN {}" * len(branches) + " ELSE {} END"
        return form(template, *self.all([*parts, default]))

    def _call(self, node: exp.Expr) -> Expr | None:
        if isinstance(node, exp.Anonymous):
            call = self._function(node)
            return cast(call, "INTEGER") if call.name == "grouping" else call
        if not isinstance(node, exp.Filter | exp.Window | exp.IgnoreNulls | exp.RespectNulls):
            return None
        inner = self.read(node.this)
        if not isinstance(inner, Call):
            return None
        if isinstance(node, exp.Filter):
            return replace(inner, filter=self.optional(node.expression))
        if isinstance(node, exp.Window):
            return replace(inner, over=self._over(node))
        return replace(inner, suffix=" IGNORE NULLS") if isinstance(node, exp.IgnoreNulls) else inner

    def _function(self, node: exp.Anonymous) -> Call:
        args, order = list(node.expressions), None
        if args and isinstance(args[-1], exp.Order):
            order, args[-1] = args[-1], args[-1].this
        distinct = bool(args) and isinstance(args[0], exp.Distinct)
        if distinct:
            args[:1] = args[0].expressions
        if len(args) == 1 and isinstance(args[0], exp.Star):
            args = []
        return Call(node.name.lower(), self.all(args), distinct, self.sorts(order))

    def _over(self, window: exp.Expr) -> Over:
        only(window, "this", "partition_by", "order", "spec", "alias", "over")
        base = self._over(self._windows[window.alias.lower()]) if window.alias else Over()
        return Over(
            self.all(window.args.get("partition_by") or ()) or base.partition,
            self.sorts(window.args.get("order")) or base.order,
            self._frame(window.args.get("spec")) or base.frame,
        )

    def _frame(self, spec: exp.Expr | None) -> Expr | None:
        if not spec:
            return None
        only(spec, "kind", "start", "start_side", "end", "end_side")
        bounds = [(spec.args.get(end) or "CURRENT ROW", spec.text(f"{end}_side")) for end in ("start", "end")]
        start, end = (f"{value if isinstance(value, str) else '{}'} {side}".strip() for value, side in bounds)
        offsets = self.all(value for value, _ in bounds if not isinstance(value, str))
        return form(f"{spec.text('kind')} BETWEEN {start} AND {end}".upper(), *offsets)


def _holes(node: exp.Expr) -> str:
    return ", ".join(["{}"] * len(node.expressions))
