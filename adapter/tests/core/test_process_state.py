"""The package shares its process with an application, and with other databases."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from dynamic_tables import DynamicTables
from support import actions, rows


def test_the_recursion_limit_is_raised_only_while_we_work():
    program = """
import sys, duckdb
limit = sys.getrecursionlimit()
import dynamic_tables.cli
assert sys.getrecursionlimit() == limit
db = duckdb.connect()
db.execute("create table t as select 1 as k")
tables = dynamic_tables.DynamicTables(db)
tables.create("deep", "select " + "abs(" * 300 + "k" + ")" * 300 + " as k from t", refresh_mode="incremental")
db.execute("insert into t values (2)")
print(tables.refresh()[0].action, tables.explain("deep").mode, sys.getrecursionlimit() == limit)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["incremental", "incremental", "True"], done.stderr


@pytest.mark.parametrize("on_file", [False, True])
def test_only_connections_to_one_database_share_a_lock(tmp_path, on_file):
    def connect(folder):
        (tmp_path / folder).mkdir()
        return duckdb.connect(tmp_path / folder / "shop.duckdb" if on_file else ":memory:")

    with connect("a") as ours, connect("b") as namesake, ours.cursor() as same, ThreadPoolExecutor(2) as pool:
        tables = DynamicTables(ours)
        with tables.engine.lock(tables.qualify("any").database):
            blocked = pool.submit(DynamicTables(same).create, "one", "select 1 as k")
            free = pool.submit(DynamicTables(namesake).create, "one", "select 1 as k")
            assert actions(free.result(timeout=60)) == {"one": "full"}
            with pytest.raises(TimeoutError):
                blocked.result(timeout=0.5)
        assert actions(blocked.result()) == {"one": "full"}
        assert rows(ours, "from one") == [(1,)]
