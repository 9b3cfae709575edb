"""The 22 TPC-H queries follow changes to orders and to every dimension."""

from integration_tests import tpch
from sql.workbench import Workbench

DIMENSION_CHANGES = """
update customer set c_nationkey = (c_nationkey + 1) % 25, c_acctbal = c_acctbal + 500 where c_custkey % 7 = 0;
update part set p_size = 15, p_brand = 'Brand#23', p_container = 'MED BOX' where p_partkey % 23 = 0;
update partsupp set ps_supplycost = ps_supplycost / 2, ps_availqty = ps_availqty + 99 where ps_partkey % 5 = 0;
update supplier set s_nationkey = [3, 7, 20][s_suppkey % 3 + 1] where s_suppkey % 10 = 0;
update nation set n_regionkey = 3 where n_nationkey = 2;
delete from supplier where s_suppkey % 31 = 0;
delete from customer where c_custkey % 41 = 0
"""


def test_all_queries_are_incremental(db):
    tpch.load(db, tpch.generate(0.01))
    bench = Workbench(db)
    bench.create(tpch.queries())
    assert list(bench.modes.values()) == ["incremental"] * 22
    tpch.ChangeGenerator(db, 0.03, "mixed").apply()
    bench.refresh("after changes to orders")
    tpch.ChangeGenerator(db, 0.03, "scattered").apply()
    db.execute(DIMENSION_CHANGES)
    bench.refresh("after changes to all tables")
    assert not bench.faults
    assert bench.merges >= 22 + 18
