"""Resolves the names in an expression, and marks the calls that need an operator."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold, slug
from dynamic_tables.plan.binder import marks
from dynamic_tables.plan.binder.scope import Context, Scope, with_fields
from dynamic_tables.plan.inspector import FunctionKind, Macro
from dynamic_tables.syntax import queries as q
from dynamic_tables.syntax.expressions import Call, Expr, Labelled, Parameter, cast, form

if TYPE_CHECKING:
    from dynamic_tables.plan.binder.query import Binder


class ExpressionBinder:
    def __init__(self, binder: Binder, scope: Scope, context: Context) -> None:
        self._binder = binder
        self._scope = scope
        self._context = context

    def bind(self, expression: Expr) -> Expr:
        match expression:
            case marks.Bound():
                return expression.value
            case q.Name():
                return self._name(expression.parts)
            case q.Position():
                return self._scope.fields[expression.number - 1].value
            case q.Lambda():
                return self._lambda(expression)
            case q.Subquery():
                relation = self._binder.query(expression.query, replace(self._context, outer=self._scope))
                operand = expression.operand and self.bind(expression.operand)
                return marks.Nested(expression.kind, relation, operand, expression.comparison)
            case Call():
                return self._call(expression)
            case q.Star() | q.Unpack():
                raise Unsupported("a * stands where it cannot be expanded")
        return expression.map(self.bind)

    def arguments(self, macro: Macro, call: Call) -> dict[str, Expr]:
        """The bound value of each of a macro's parameters."""
        given = {fold(name): value for name, value in macro.defaults}
        given |= {fold(arg.label): arg.value for arg in call.args if isinstance(arg, Labelled)}
        positional = [arg for arg in call.args if not isinstance(arg, Labelled)]
        given |= {fold(name): arg for (name, _), arg in zip(macro.parameters, positional, strict=False)}
        values = {}
        for name, type_ in macro.parameters:
            if fold(name) not in given:
                raise Unsupported(f"the engine does not show the default of {name} in the macro {call.name}")
            value = self.bind(given[fold(name)])
            values[fold(name)] = cast(value, type_) if type_ else value
        return values

    def _with(self, parameters: dict[str, Expr]) -> ExpressionBinder:
        context = replace(self._context, parameters={**self._context.parameters, **parameters})
        return ExpressionBinder(self._binder, self._scope, context)

    def _lookup(self, parts: q.Parts) -> Expr | None:
        if parameter := self._context.parameters.get(fold(parts[0])):
            return with_fields(parameter, parts[1:])
        return self._scope.resolve(parts)

    def _name(self, parts: q.Parts) -> Expr:
        if value := self._lookup(parts):
            return value
        if len(parts) == 1 and (keyword := self._binder.inspector.keyword_value(fold(parts[0]))):
            return marks.ClockRead(keyword)
        raise Unsupported(f"{'.'.join(parts)} is not a column that has a change feed")

    def _lambda(self, function: q.Lambda) -> Expr:
        depth = len(self._context.parameters)
        fresh = {fold(name): f"_{slug(name)}{depth + n}" for n, name in enumerate(function.parameters)}
        body = self._with({name: Parameter(new) for name, new in fresh.items()}).bind(function.body)
        if marks.find([body], marks.Volatile):
            raise Unsupported("a lambda calls a volatile function")
        return form(function.template.format(parameters=", ".join(fresh.values())), body)

    def _call(self, call: Call) -> Expr:
        if call.qualifier and (receiver := self._lookup(call.qualifier)):
            call = replace(call, qualifier=(), args=(marks.Bound(receiver), *call.args))
        if call.name == "grouping":
            return marks.Grouping(tuple(map(self.bind, call.args)))
        if call.name == "struct_pack":
            call = replace(call, args=tuple(map(self._labelled, call.args)))
        kind = self._binder.built_in_kind(call) or self._binder.function_kind(call)
        if kind is FunctionKind.MACRO:
            return self._expand(call)
        bound = call.map(self.bind)
        if call.over:
            return marks.Windowed(bound)
        match kind:
            case FunctionKind.AGGREGATE:
                return self._aggregated(bound)
            case FunctionKind.UNNEST:
                return marks.Unnested(bound)
            case FunctionKind.CLOCK if not bound.uses:
                return marks.ClockRead(bound)
            case FunctionKind.CLOCK:
                raise Unsupported(f"{call.name}() reads the clock for each row")
            case FunctionKind.VOLATILE:
                return marks.Volatile(bound, self._binder.builder.serial())
        return bound

    def _aggregated(self, call: Call) -> Expr:
        """One that reads only the columns of an enclosing query belongs to that query."""
        total = marks.Aggregated(call)
        owner = self._scope.owner_of(total.uses) if self._scope.parent else None
        if owner is None or owner is self._scope:
            return total
        if owner.lifted is None:
            raise Unsupported("an aggregate in a subquery belongs to the FROM clause around it")
        if total not in owner.lifted:
            owner.lifted[total] = self._binder.builder.bindings([call])[0].column
        return owner.lifted[total]

    def _labelled(self, argument: Expr) -> Expr:
        """struct_pack(x) calls its field x, which the generated name of the column must not replace."""
        if isinstance(argument, Labelled):
            return argument
        value = self.bind(argument)
        written = argument.parts[-1] if isinstance(argument, q.Name) else ""
        spellings = (f.name for f in self._scope.fields if f.value == value and fold(written) in ("", fold(f.name)))
        if not (label := next(spellings, written)):
            raise Unsupported("a field of a struct has no name")
        return Labelled(label, argument)

    def _expand(self, call: Call) -> Expr:
        macro = self._binder.inspector.macro(call)
        if not macro or not isinstance(macro.body, Expr) or call.distinct or call.order:
            raise Unsupported(f"the macro {call.name} cannot be expanded")
        body = self._with(self.arguments(macro, call)).bind(macro.body)
        if not (call.over or call.filter):
            return body
        modifiers = replace(call, args=()).map(self.bind)
        mark = marks.Windowed if call.over else marks.Aggregated
        inner = marks.find([body], marks.Aggregated)
        if any(part.call.filter for part in inner):
            raise Unsupported(f"the macro {call.name} cannot be expanded")
        modified = {part: mark(replace(part.call, over=modifiers.over, filter=modifiers.filter)) for part in inner}
        return marks.swap([body], modified)[0]
