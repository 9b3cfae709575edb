"""What a deploy costs besides its query."""

import subprocess
import sys

import sqlglot
from sqlglot import exp

from dynamic_tables.catalog import sources
from dynamic_tables.config import Config
from support import actions


def test_a_query_of_built_in_functions_is_planned_without_listing_all_functions(db, tables, statements):
    db.execute("create table t as select 1 as k, 'a' as v; create macro unused(x) as x")
    sql = "select upper(v) as v, count(*) as n, sum(abs(k)) as total from t group by all"
    assert actions(tables.create("totals", sql, refresh_mode="incremental")) == {"totals": "full"}
    assert not [sql for sql in statements if "duckdb_functions" in sql]


def test_a_deploy_copies_only_the_sources_that_it_reads(db, tables, monkeypatch):
    db.execute("create table t0 as select 1 as k")
    for number in range(5):
        tables.create(f"t{number + 1}", f"from t{number}")
    copied, copy_of = [], sources.copy_of
    monkeypatch.setattr(sources, "copy_of", lambda source: copied.append(source.label) or copy_of(source))
    tables.create("another", "from t0")
    assert copied == ["main.t0"]


def test_a_new_table_is_only_inserted_into_the_catalog(db, tables, statements, monkeypatch):
    monkeypatch.setattr("dynamic_tables.engines.duckdb.catalog_store._PRUNE_CHANCE", 0)
    tables.create("parent", "select 1 as k")
    statements.clear()
    assert actions(tables.deploy("child", "from parent", Config(), fresh=[tables.qualify("parent")])) == {
        "child": "full"
    }
    assert not [sql for sql in statements if sql.startswith(("UPDATE", "DELETE"))]


def test_a_plain_query_is_deployed_without_sqlglot():
    program = """
import sys, duckdb, dynamic_tables
dynamic_tables.DynamicTables(duckdb.connect()).create("one", "select 1 as k")
sys.exit("sqlglot" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_no_operator_in_a_float_sum_has_the_same_column_on_both_sides(db, tables):
    """DuckDB hashes all such expressions alike, so hundreds of sums would take quadratic time to plan."""
    db.execute("create table t as select 1 as k, 0.5::double as v")
    tables.create("totals", "select k, sum(v) as total from t group by k")
    operators = list(sqlglot.parse_one(tables.explain("totals").state_sql, "duckdb").find_all(exp.Binary))
    assert operators
    for operator in operators:
        assert set(operator.left.find_all(exp.Column)).isdisjoint(operator.right.find_all(exp.Column)), operator.sql()
