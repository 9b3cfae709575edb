"""A deploy does not pay for what its model does not use."""

import subprocess
import sys

from support import actions


def test_a_query_of_built_in_functions_is_planned_without_listing_all_functions(db, tables, statements):
    db.execute("create table t as select 1 as k, 'a' as v; create macro unused(x) as x")
    sql = "select upper(v) as v, count(*) as n, sum(abs(k)) as total from t group by all"
    assert actions(tables.create("totals", sql, refresh_mode="incremental")) == {"totals": "full"}
    assert not [sql for sql in statements if "duckdb_functions" in sql]


def test_a_plain_query_is_deployed_without_sqlglot():
    program = """
import sys, duckdb, dynamic_tables
dynamic_tables.DynamicTables(duckdb.connect()).create("one", "select 1 as k")
sys.exit("sqlglot" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
