"""Each file in plans/ has a query and, below a line of dashes, its plan. UPDATE_PLANS=1 writes the plans afresh.

The table in docs/sql.md is checked against the planner too.
"""

import os
import re
from pathlib import Path

import duckdb
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.plan import limits
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.outline import outline, strategy
from dynamic_tables.plan.planner import plan_query

HERE = Path(__file__).parent
MANUAL = (HERE.parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
FEATURES = re.findall(r"^\| ([^|]+) \| `([^`]+)` \| ([^|]+) \| ([^|]+) \|$", MANUAL, re.M)
SCHEMA = "create table t (k int, x int, ts timestamp, l int[]); create table u (k int, y int, ts timestamp)"
STATE = {
    op.Aggregate: "groups",
    op.Window: "window rows",
    op.TopK: "top rows",
    op.Clock: "last reading",
    op.Opaque: "result",
    op.Store: "input",
}


@pytest.fixture(scope="module")
def plan():
    with duckdb.connect() as db:
        db.execute(SCHEMA)
        with DynamicTables(db).engine.session("memory") as session:
            yield lambda sql: plan_query(session.inspector, sql)


@pytest.mark.parametrize("path", sorted(HERE.glob("plans/*.txt")), ids=lambda path: path.stem)
def test_plan(plan, path):
    sql, _, expected = path.read_text(encoding="utf-8").partition("\n----\n")
    planned = plan(sql)
    actual = f"{planned.mode}\n{outline(planned)}\n"
    if os.environ.get("UPDATE_PLANS"):
        path.write_text(f"{sql.strip()}\n----\n{actual}", encoding="utf-8")
    else:
        assert actual == expected


@pytest.mark.parametrize(("feature", "sql", "strategies", "state"), FEATURES, ids=[row[0] for row in FEATURES])
def test_documented_feature(plan, feature, sql, strategies, state):
    nodes = plan(sql).operators
    used = {strategy(node).partition(":")[0] for node in nodes} - {"", "stored"}
    assert set(strategies.split(", ")) == (used or {"row by row"})
    assert set(state.split(", ")) == ({STATE[type(node)] for node in nodes if node.stateful} or {"none"})


def test_the_manual_is_checked_in_full():
    table = MANUAL.partition("## Features")[2].partition("\n## ")[0]
    assert len(FEATURES) == table.count("\n|") - 2
    assert f"{limits.MAX_CHARACTERS:,} characters" in MANUAL and f"{limits.MAX_PARTS:,} SELECTs" in MANUAL
