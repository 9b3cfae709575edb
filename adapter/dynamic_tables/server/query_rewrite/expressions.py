"""One spelling for expressions that mean the same, so that they compare equal."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from dynamic_tables.plan.types import decimal_digits, is_integer
from dynamic_tables.syntax.expressions import NULL, NULL_SAFE, Call, Column, Expr, Form, Literal, Op

ROLLUPS = {"count": "sum"} | {name: name for name in ("sum", "min", "max", "bool_and", "bool_or", "bit_and", "bit_or")}
"""For an aggregate, the one that combines its results for several groups."""
_MIRRORED = {">": "<", ">=": "<="}
_SYMMETRIC = {"=", "<>", NULL_SAFE, "IS DISTINCT FROM", "AND", "OR", "*"}
_COMPARISONS = {"=", "<>", "<", "<=", *_MIRRORED}
_CAST = re.compile(r' AS "?(.+?)"?\)', re.S)
_SYNONYMS = {"mean": "avg", "datetrunc": "date_trunc"}


@dataclass(frozen=True)
class Total(Expr):
    """An aggregate's result for a group."""

    call: Call
    type: str

    def __str__(self) -> str:
        return str(self.call)


def normalized(expression: Expr) -> Expr:
    match expression := expression.map(normalized):
        case Op(symbol, args):
            if symbol in ("AND", "OR"):
                nested = (arg.args if isinstance(arg, Op) and arg.symbol == symbol else (arg,) for arg in args)
                args = tuple(part for parts in nested for part in parts)
            if symbol in _COMPARISONS:
                args = (_compared(args[0], args[1]), _compared(args[1], args[0]))
            if symbol in _MIRRORED:
                return Op(_MIRRORED[symbol], args[::-1])
            is_symmetric = symbol in _SYMMETRIC or (symbol == "+" and not all(map(_may_be_list, args)))
            return Op(symbol, tuple(sorted(args, key=str)) if is_symmetric else args)
        case Form(("(", " IN (" | " NOT IN (", *_), (operand, *listed)):
            listed = [_compared(each, operand) for each in listed]
            is_uniform = all(isinstance(each, Literal) and each.is_string for each in listed) or all(
                isinstance(each, Literal) and each.integer is not None for each in listed
            )
            return replace(expression, args=(operand, *(sorted(listed, key=str) if is_uniform else listed)))
        case Form(("(", " BETWEEN ", " AND ", ")"), (operand, low, high)):
            return replace(expression, args=(operand, _compared(low, operand), _compared(high, operand)))
        case Call("count", (Literal() as constant,), distinct=False) if constant != NULL:
            return replace(expression, args=())
        case Call(name) if name in _SYNONYMS:
            return replace(expression, name=_SYNONYMS[name])
    return expression


def total_in(expression: Expr) -> Total | None:
    """The total that it is, perhaps under a cast that either keeps the value or fails."""
    if isinstance(expression, Total):
        return expression
    value, type_ = _cast(expression)
    if not isinstance(value, Total):
        return None
    before, after = decimal_digits(value.type), decimal_digits(type_)
    keeps_value = before[1] <= after[1] if before and after else is_integer(value.type) and is_integer(type_)
    return value if keeps_value else None


def has_total(expression: Expr) -> bool:
    return any(isinstance(part, Total) for part in expression.walk())


def _may_be_list(value: Expr) -> bool:
    """`+` joins two lists, in their order."""
    match value:
        case Column(type=type_) | Total(type=type_):
            return type_.endswith("]")
        case Literal():
            return value.is_string or value == NULL
        case Op("*" | "-" | "/"):
            return False
    return True


def _compared(value: Expr, other: Expr) -> Expr:
    """A constant without the cast that the comparison implies. Parameters come with one."""
    constant, type_ = _cast(value)
    if not (isinstance(other, Column) and isinstance(constant, Literal) and constant.is_string):
        return value
    if is_integer(type_) and is_integer(other.type) and re.fullmatch("0|[1-9][0-9]{0,8}", constant.text):
        return Literal(constant.text)
    is_date = type_ == "DATE" and re.fullmatch(r"\d{4}-\d\d-\d\d", constant.text)
    return constant if type_ == other.type and (is_date or type_ == "VARCHAR") else value


def _cast(expression: Expr) -> tuple[Expr | None, str]:
    """The operand and the type, if it is a cast."""
    match expression:
        case Form(("CAST(", after), (value,)) if type_ := _CAST.fullmatch(after):
            return value, type_[1].upper()
    return None, ""
