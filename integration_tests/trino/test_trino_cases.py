"""The change cases of adapter/tests/cases, as far as Trino's SQL can express them."""

import re
import tomllib
from pathlib import Path

import pytest
import sqlglot

CASES = Path(__file__).parents[2] / "adapter/tests/cases"
SHORT = {"left_join_both_sides"}
INEXPRESSIBLE = {
    "equal_hash_values": "Iceberg has no hugeint and no interval",
    "json_and_nested": "Iceberg has no JSON",
    "rolled_back_writes": "Iceberg has no transaction of several statements",
    "group_by_ordinal": "Trino cannot group by an alias",
    "quoted_names": "it names a schema, which tests would share; see test_names_stay_names",
    "ddl_source_recreated": "it is written FROM-first; see test_trino_capture.py",
    "upsert_same_value": "Iceberg has no primary key, and Trino no ON CONFLICT",
    "macro_default_changed": "Trino has no macros",
    "row_of_zeros": "Trino 434 has no GROUP BY ALL",
    "float_sum_with_order": "Trino ignores an ORDER BY within sum()",
    "one_field_row_in_subquery": "Trino does not compare a row with a number",
    "outer_aggregate_inside_exists": "Trino has no aggregate of an outer query",
    "scalar_subquery_check_off": "Trino has no such setting",
    "unpivot_label_case": "Trino has no UNPIVOT",
    "dimension_only_change": "Trino has no range()",
}


def statements(sql):
    return sqlglot.transpile(sql, read="duckdb", write="trino")


def change(lake, step):
    """Iceberg has no TRUNCATE. Nor have rows ids, so one of several copies goes by writing the table again."""
    if one_copy := re.fullmatch(r"delete from (\w+) where rowid = \(select \w+\(rowid\) from (.*)\)", step):
        table, candidates = one_copy.groups()
        rest = f"select * from {table} except all (select * from {candidates} limit 1)"
        lake.sql(f"create or replace table {table} as {rest}")
    else:
        lake.sql(*statements(re.sub(r"\btruncate\b", "delete from", step)))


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
