"""PostgreSQL's types, and which of them stands for each of DuckDB's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from duckdb.sqltypes import DuckDBPyType


@dataclass(frozen=True, eq=False)
class PgType:
    name: str
    oid: int
    size: int = -1
    sql: str = "VARCHAR"
    """The DuckDB type of a parameter that has this type."""
    element: PgType | None = None


BY_OID: dict[int, PgType] = {}
ARRAY_OF: dict[PgType, PgType] = {}


def _define(name: str, oid: int, array_oid: int, size: int = -1, sql: str = "VARCHAR") -> PgType:
    scalar = BY_OID[oid] = PgType(name, oid, size, sql)
    ARRAY_OF[scalar] = BY_OID[array_oid] = PgType(f"_{name}", array_oid, -1, f"{sql}[]", scalar)
    return scalar


BOOL = _define("bool", 16, 1000, 1, "BOOLEAN")
BYTEA = _define("bytea", 17, 1001, -1, "BLOB")
CHAR = _define("char", 18, 1002, 1)
NAME = _define("name", 19, 1003, 64)
INT8 = _define("int8", 20, 1016, 8, "BIGINT")
INT2 = _define("int2", 21, 1005, 2, "SMALLINT")
INT2VECTOR = _define("int2vector", 22, 1006)
INT4 = _define("int4", 23, 1007, 4, "INTEGER")
TEXT = _define("text", 25, 1009)
OID = _define("oid", 26, 1028, 4, "BIGINT")
JSON = _define("json", 114, 199, -1, "JSON")
XML = _define("xml", 142, 143)
FLOAT4 = _define("float4", 700, 1021, 4, "FLOAT")
FLOAT8 = _define("float8", 701, 1022, 8, "DOUBLE")
BPCHAR = _define("bpchar", 1042, 1014)
VARCHAR = _define("varchar", 1043, 1015)
DATE = _define("date", 1082, 1182, 4, "DATE")
TIME = _define("time", 1083, 1183, 8, "TIME")
TIMESTAMP = _define("timestamp", 1114, 1115, 8, "TIMESTAMP")
TIMESTAMPTZ = _define("timestamptz", 1184, 1185, 8, "TIMESTAMPTZ")
INTERVAL = _define("interval", 1186, 1187, 16, "INTERVAL")
TIMETZ = _define("timetz", 1266, 1270, 12, "TIMETZ")
BIT = _define("bit", 1560, 1561, -1, "BIT")
VARBIT = _define("varbit", 1562, 1563, -1, "BIT")
NUMERIC = _define("numeric", 1700, 1231, -1, "DECIMAL")
UUID = _define("uuid", 2950, 2951, 16, "UUID")
JSONB = _define("jsonb", 3802, 3807, -1, "JSON")

COUNTERPARTS = {
    "boolean": BOOL,
    "blob": BYTEA,
    **dict.fromkeys(["tinyint", "utinyint", "smallint"], INT2),
    **dict.fromkeys(["usmallint", "integer"], INT4),
    **dict.fromkeys(["uinteger", "bigint"], INT8),
    **dict.fromkeys(["decimal", "ubigint", "hugeint", "uhugeint", "bignum"], NUMERIC),
    "float": FLOAT4,
    "double": FLOAT8,
    "date": DATE,
    **dict.fromkeys(["time", "time_ns"], TIME),
    "time with time zone": TIMETZ,
    **dict.fromkeys(["timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns"], TIMESTAMP),
    **dict.fromkeys(["timestamp with time zone", "timestamptz_ns"], TIMESTAMPTZ),
    "interval": INTERVAL,
    "bit": VARBIT,
    "uuid": UUID,
    "json": JSON,
}


def counterpart(duckdb_type: DuckDBPyType) -> PgType:
    if element := element_of(duckdb_type):
        return list_of(element.id, counterpart(element))
    return named("json" if str(duckdb_type) == "JSON" else duckdb_type.id)


def named(duckdb_name: str) -> PgType:
    """What has no counterpart travels as text."""
    return COUNTERPARTS.get(duckdb_name.lower(), TEXT)


def array_of(element: PgType) -> PgType:
    """An array has one type, whatever its dimensions."""
    return ARRAY_OF.get(element, element)


def list_of(duckdb_name: str, element: PgType) -> PgType:
    """UINTEGER[] is oid[], which has the same range. asyncpg needs that type in order to learn any other array's."""
    return array_of(OID if duckdb_name.lower() == "uinteger" else element)


def element_of(duckdb_type: DuckDBPyType) -> DuckDBPyType | None:
    return details(duckdb_type)["child"] if duckdb_type.id in ("list", "array") else None


def details(duckdb_type: DuckDBPyType) -> dict[str, Any]:
    return dict(duckdb_type.children)
