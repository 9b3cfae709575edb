"""The projects that are measured: the SQL of each model by name, parents first."""

import re
from pathlib import Path

from integration_tests import tpch

EXAMPLE = Path(__file__).parents[1] / "integration_tests" / "example" / "models"
LAYERS = ("ods", "dwd", "dws", "ads")

Models = dict[str, str]
_REF = re.compile(r"\{\{ ref\('(\w+)'\) \}\}")
_SOURCE = re.compile(r"\{\{ source\('raw', '(\w+)'\) \}\}")


def rendered(sql: str, schema: str) -> str:
    """A model's SQL as dbt would compile it, with the other models in `schema`."""
    return _SOURCE.sub(r"main.\1", _REF.sub(rf"{schema}.\1", sql))


def queries() -> Models:
    """The TPC-H queries that read a table that changes."""
    return {name: sql for name, sql in tpch.queries().items() if re.search(r"\b(orders|lineitem)\b", sql)}


def layers() -> Models:
    return {file.stem: file.read_text() for layer in LAYERS for file in sorted((EXAMPLE / layer).glob("*.sql"))}


def summaries(count: int) -> Models:
    return {
        f"summary_{number}": "select o_orderdate, o_orderpriority, count(*) as orders, sum(o_totalprice) as total "
        f"from main.orders where o_custkey % {count} = {number} group by all"
        for number in range(count)
    }
