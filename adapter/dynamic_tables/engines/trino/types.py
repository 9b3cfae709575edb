"""Iceberg has fewer types than Trino. Intermediate rows are stored in the nearest one, and read back exactly."""

from __future__ import annotations

import re

from dynamic_tables.plan.plan import Plan
from dynamic_tables.plan.types import is_exact_number, is_float
from dynamic_tables.syntax.expressions import Binding, Column

_INSTANT = "TIMESTAMP(6) WITH TIME ZONE"
_ZONED = re.compile(r"TIMESTAMP\([0-6]\) WITH TIME ZONE")
_ALTERED = re.compile(r"\b(TINYINT|SMALLINT|CHAR\(|JSON|UNKNOWN|INTERVAL|TIME(STAMP)?\([^6])", re.I)
_NARROW_INTEGER = re.compile(r"\b(TINYINT|SMALLINT)(?=$|[,)])", re.I)
_BOUNDED_TEXT = re.compile(r"\b(VAR)?CHAR\(\d+\)", re.I)
_BLANKS = {"BOOLEAN": "FALSE", "DATE": "DATE '1970-01-01'", "VARBINARY": "X''"}
_BLANKS |= {"UUID": "UUID '00000000-0000-0000-0000-000000000000'", "TIME(6)": "TIME '00:00:00'"}


def stored_type(type_: str) -> str:
    """What CREATE TABLE AS makes of it."""
    widened = re.sub(r"\b(TIME(?:STAMP)?)\(\d+\)", r"\1(6)", type_, flags=re.I)
    # Older versions refuse these types instead.
    widened = _NARROW_INTEGER.sub(lambda found: "INTEGER" if found[0].isupper() else "integer", widened)
    return _BOUNDED_TEXT.sub(lambda found: "VARCHAR" if found[0].isupper() else "varchar", widened)


def needs_encoding(plan: Plan) -> bool:
    """Whether some value of the plan would come back from an Iceberg table as another."""
    if any(_ALTERED.search(column.type) for node in plan.operators for column in node.columns):
        return True
    computed = (part for node in plan.operators for part in node.children() if isinstance(part, Binding))
    # What is read from Iceberg is in UTC, so only an expression can give a value another zone.
    return any("TIME ZONE" in b.column.type.upper() and not isinstance(b.value, Column) for b in computed)


def is_zoned(type_: str) -> bool:
    return bool(_ZONED.fullmatch(type_))


def zone_of(value: object) -> str:
    return f"format_datetime({value}, 'ZZZ')"


def encoded(value: object, type_: str) -> str:
    if is_zoned(type_):
        return f"CAST(ROW({value}, {zone_of(value)}) AS ROW(instant {_INSTANT}, zone VARCHAR))"
    if type_ == "JSON":
        return f"json_format({value})"
    if type_ == "INTERVAL DAY TO SECOND":
        return f"to_milliseconds({value})"
    if type_ in ("TINYINT", "SMALLINT", "UNKNOWN"):
        return f"CAST({value} AS INTEGER)"
    if re.fullmatch(r"CHAR\(\d+\)|TIME(STAMP)?\(([7-9]|1\d)\)", type_):
        return f"CAST({value} AS VARCHAR)"
    if re.match(r"(ARRAY|MAP|row)\(.*(TIME(STAMP)?\(([7-9]|1\d)\)|TIME ZONE)", type_, re.I):
        return (
            "NULL"  # Iceberg would round it or drop its zone in silence. It refuses this, and the query runs in full.
        )
    return str(value)


def decoded(value: object, type_: str) -> str:
    if is_zoned(type_):
        return f"at_timezone(CAST({value}.instant AS {type_}), {value}.zone)"
    if type_ == "JSON":
        return f"json_parse({value})"
    if type_ == "INTERVAL DAY TO SECOND":
        return f"({value} * INTERVAL '0.001' SECOND)"
    if type_ == "UNKNOWN":
        return "NULL"
    return f"CAST({value} AS {type_})" if _ALTERED.search(type_) else str(value)


def blank(type_: str) -> str | None:
    """Some value of the type, to stand for NULL in a hash join. None for a type that such a join cannot use."""
    if is_exact_number(type_):
        return "0"
    if type_.startswith(("VARCHAR", "CHAR")):
        return "''"
    if type_.startswith("TIMESTAMP"):
        return f"CAST(DATE '1970-01-01' AS {type_})"
    return _BLANKS.get(type_)


def hashable(value: object, type_: str) -> str | None:
    """Never NULL, and equal for values that are not distinct. Trino joins on IS NOT DISTINCT FROM by nested loops."""
    if is_float(type_):
        return f"IF(is_finite({value}), {value}, 0)"
    filler = blank(type_)
    return filler and f"coalesce({value}, {filler})"
