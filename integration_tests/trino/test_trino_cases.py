"""The change cases of adapter/tests/cases, as far as Trino's SQL can express them."""

import tomllib
from pathlib import Path

import pytest
import sqlglot

CASES = Path(__file__).parents[2] / "adapter/tests/cases"
SHORT = {"left_join_both_sides", "null_group_key"}
INEXPRESSIBLE = {
    "equal_hash_values": "Iceberg has no hugeint and no interval",
    "json_and_nested": "Iceberg has no JSON",
    "rolled_back_writes": "Iceberg has no transaction of several statements",
    "group_by_ordinal": "Trino cannot group by an alias",
    "quoted_names": "it names a schema, which tests would share; see test_names_stay_names",
    "ddl_source_recreated": "it is written FROM-first; see test_capture.py",
    "dimension_only_change": "Trino has no range()",
}


def statements(sql):
    return sqlglot.transpile(sql, read="duckdb", write="trino")


def change(lake, step):
    """Rows have no ids in Trino, so one of several copies is deleted by deleting all and putting back the rest."""
    table, found, _ = step.removeprefix("delete from ").partition(" where rowid = (select min(rowid) from ")
    if not found:
        lake.sql(*statements(step))
        return
    chosen = f"select * from {step.partition('min(rowid) from ')[2].removesuffix(')')} limit 1"
    lake.sql(f"create or replace table {table} as select * from {table} except all ({chosen})")


def cases():
    for path in sorted(CASES.glob("*.toml")):
        marks = [pytest.mark.short] if path.stem in SHORT else []
        marks += [pytest.mark.skip(reason=INEXPRESSIBLE[path.stem])] if path.stem in INEXPRESSIBLE else []
        yield pytest.param(tomllib.loads(path.read_text(encoding="utf-8")), id=path.stem, marks=marks)


@pytest.mark.parametrize("case", list(cases()))
def test_case(lake, case):
    lake.sql(*statements(case["setup"]))
    built = lake.create("result", statements(case["model"])[0])
    assert (built.action, built.reason) == ("full", "first build")
    assert lake.tables.records()[lake.tables.qualify("result")].progress.mode == case.get("mode", "incremental")
    lake.check("result")
    for step in case["steps"]:
        change(lake, step.strip())
        result = lake.refresh("result")
        assert result.action != "full" or case.get("rebuild_ok"), f"{step}: {result.reason}"
