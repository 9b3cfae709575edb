"""DuckDB's type for each of PostgreSQL's, and the SQL that reads its text. Snapshots and changes are both text."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

_MOST_DIGITS = 38
_MODIFIER_HEADER = 4
_CALL = re.compile(r"(?<![\w.])[a-z_]+\(")
_CAST = "CAST($text AS $type)"
_ERA = r"CAST(if(suffix($text, ' BC'), regexp_replace($text, '^(\S+)(.*) BC$', '\1 (BC)\2'), $text) AS $type)"
_ELEMENTS = r"""regexp_extract_all($text, '(?s)"(?:[^"\\]|\\.)*"|[^,{}]+')"""
_UNQUOTED = r"""if(prefix(item, '"'), regexp_replace(item[2:-2], '(?s)\\(.)', '\1', 'g'), nullif(item, 'NULL'))"""


@dataclass(frozen=True)
class ColumnType:
    name: str
    template: str = _CAST

    def read(self, text: str) -> str:
        """Fails, or gives NULL, for a value that the type cannot hold."""
        # A user's macro may well be named prefix or suffix.
        qualified = _CALL.sub(r"system.main.\g<0>", self.template)
        return qualified.replace("$type", self.name).replace("$text", text)


_TEXT = ColumnType("VARCHAR", "$text")
_BUILT_IN = {
    "bool": ColumnType("BOOLEAN"),
    "int2": ColumnType("SMALLINT"),
    "int4": ColumnType("INTEGER"),
    "int8": ColumnType("BIGINT"),
    "oid": ColumnType("UINTEGER"),
    "float4": ColumnType("FLOAT"),
    "float8": ColumnType("DOUBLE"),
    "uuid": ColumnType("UUID"),
    "json": ColumnType("JSON"),
    "jsonb": ColumnType("JSON"),
    "bytea": ColumnType("BLOB", "unhex(substr($text, 3))"),
    "date": ColumnType("DATE", _ERA),
    "timestamp": ColumnType("TIMESTAMP", _ERA),
    "timestamptz": ColumnType("TIMESTAMP WITH TIME ZONE", _ERA),
    "time": ColumnType("TIME"),
    "timetz": ColumnType("TIME WITH TIME ZONE"),
    "interval": ColumnType("INTERVAL", "CAST(replace($text, '+', '') AS $type)"),
}


def column_type(column: dict[str, Any], types: dict[str, Any]) -> ColumnType:
    """What has no exact counterpart stays text."""
    return _TEXT if column["dimensions"] > 1 else _mapped(column["type"], column["modifier"], types)


def _mapped(oid: str, modifier: int, types: dict[str, Any]) -> ColumnType:
    facts = types[oid]
    if facts["base"]:
        return _mapped(facts["base"], facts["modifier"], types)
    if facts["element"]:
        return _list_of(_mapped(facts["element"], modifier, types))
    if facts["name"] == "numeric":
        precision, scale = divmod(modifier - _MODIFIER_HEADER, 1 << 16)
        return ColumnType(f"DECIMAL({precision},{scale})") if scale <= precision <= _MOST_DIGITS else _TEXT
    return _BUILT_IN.get(facts["name"], _TEXT)


def _list_of(element: ColumnType) -> ColumnType:
    """A list has one dimension, and starts at 1."""
    if element.name.endswith("]"):
        return _TEXT
    texts = f"list_transform({_ELEMENTS}, lambda item: {_UNQUOTED})"
    values = f"list_transform({texts}, lambda element: {element.read('element')})"
    return ColumnType(f"{element.name}[]", f"if(prefix($text, '[') OR prefix($text, '{{{{'), NULL, {values})")
