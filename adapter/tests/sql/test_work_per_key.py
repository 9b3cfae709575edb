"""A change to one key costs the same however many other keys there are, by the engine's own count of rows."""

import duckdb
import pytest

from dynamic_tables import DynamicTables
from sql.row_counts import counted_refresh
from sql.workbench import Workbench

QUERIES = {
    "filter": "select k, x + 1 from a where x > 0",
    "inner_join": "select a.k, x, y from a join b using (k)",
    "left_join": "select a.k, x, y from a left join b using (k)",
    "full_join": "select k, x, y from a full join b using (k)",
    "semi_join": "select * from a where exists (select 1 from b where b.k = a.k and y > x)",
    "anti_join": "select * from a anti join b on a.k = b.k and y > x",
    "mark_join": "select *, k in (select k from b) from a",
    "asof_join": "select a.k, x, y from a asof join b on a.k = b.k and x >= y",
    "lateral": "select k, x, y from a, lateral (select y from b where b.k = a.k order by y desc limit 1)",
    "scalar_subquery": "select k, (select sum(y) from b where b.k = a.k) from a",
    "subquery_in_subquery": "from a where exists (from b where b.k = a.k and y = (select max(y) from b c where c.k = b.k and c.y <= x))",  # noqa: E501
    "subquery_in_on": "from a left join b on a.k = b.k and y = (select max(y) from b c where c.k = b.k and c.y <= x)",
    "totals": "select k, count(*), sum(x), avg(x), stddev(x) from a group by k",
    "extremes": "select k, min(x), max(x) from a group by k",
    "distinct_sum": "select k, sum(distinct x) from a group by k",
    "quantile": "select k, median(x), list(x order by x) from a group by k",
    "rollup": "select k, x, count(*) from a group by rollup (k, x)",
    "partitions": "select k, x, sum(x) over (partition by k order by x) from a",
    "distinct_on": "select distinct on (k) k, x from a order by k, x desc",
    "set_operation": "select k, x from a except all select k, y from b",
    "unnested": "select k, unnest([x, -x]) from a",
    "nested": "select k, m, rank() over (partition by k order by m) from (select k, y, median(x) as m from a join b using (k) group by all)",  # noqa: E501
}
CHANGE = """
insert into a values (1, 7); delete from a where k = 1 and x = 1;
insert into b values (1, 5); delete from b where k = 1 and y = 2
"""


def measure(unrelated_keys):
    with duckdb.connect() as db:
        for table, column in (("a", "x"), ("b", "y")):
            db.execute(
                f"create table {table} as select k::int as k, n::int as {column} from ("
                f"from range(10) r(k), range(1, 4) s(n) union all from range(10, 10 + {unrelated_keys}), (select 2))"
            )
            # Triggers find the change without a scan, so that only the operators' work is counted.
            DynamicTables(db).configure_source(table, change_capture="binlog")
        bench = Workbench(db)
        bench.create({f"t_{name}": sql for name, sql in QUERIES.items()}, compared=False)
        db.execute(CHANGE)
        return counted_refresh(bench.tables)


@pytest.fixture(scope="module")
def work():
    # Both are large, so that the rules and the optimizer choose the same statements for each.
    return measure(130_000), measure(230_000)


@pytest.mark.parametrize("name", QUERIES)
def test_unrelated_keys_add_no_work(work, name):
    fewer, more = (measured[f"t_{name}"] for measured in work)
    action, processed, inserted, deleted = fewer
    assert action == "incremental" and processed > 0 and inserted + deleted > 0
    assert more == fewer
