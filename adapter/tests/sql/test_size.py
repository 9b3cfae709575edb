"""Generated SQL grows in step with the query, and a query past a limit still gets an answer."""

import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.plan.limits import MAX_CHARACTERS, MAX_PARTS
from support import assert_equals_query


def joins(count):
    kinds = ["left join", "join"]
    return "select t0.k, " + " + ".join(f"t{n}.x" for n in range(count)) + " as total from t t0 " + " ".join(
        f"{kinds[n % 2]} t t{n} on t{n}.k = t{n - 1}.k" for n in range(1, count)
    )  # fmt: skip


def ctes(count):
    steps = ["select k, x + 1 as x from {0} where x > 0"] * 18
    steps += ["select k, max(x) as x from {0} group by k", "select k, p.x from {0} p left join t using (k)"]
    listed = ", ".join(f"c{n + 1} as ({steps[n % 20].format(f'c{n}')})" for n in range(count))
    return f"with c0 as (from t), {listed} from c{count}"


def kilobytes(count):
    columns = (" ".join(f"when x = {n + c} then 'label {n:>88}'" for n in range(9)) for c in range(count))
    return "select k, " + ", ".join(f"case {whens} end as c{n}" for n, whens in enumerate(columns)) + " from t"


@pytest.fixture(autouse=True)
def source(db):
    db.execute("set threads = 1; create table t as select range::int as k, range::int + 1 as x from range(5)")


@pytest.mark.parametrize(("query", "size"), [(joins, 20), (ctes, 200), (kilobytes, 250)])
def test_twice_the_query_is_about_twice_the_sql(db, tables, query, size):
    lengths = []
    for scale in (size // 2, size):
        tables.create("result", query(scale), refresh_mode="incremental")
        explanation = tables.explain("result")
        assert explanation.mode == "incremental"
        lengths.append(len(explanation.state_sql + explanation.merge_sql))
    assert lengths[1] < 2.8 * lengths[0]
    db.execute("update t set x = x + 1 where k = 2; insert into t values (9, 9)")
    assert [result.action for result in tables.refresh()] == ["incremental"]
    assert_equals_query(db, "result", query(size))


@pytest.mark.parametrize(
    ("sql", "limit"),
    [
        (f"select k from t where '{'a' * MAX_CHARACTERS}' <> ''", f"{MAX_CHARACTERS:,} characters"),
        (
            " union all ".join(["(" + " union all ".join(["from t"] * 50) + ")"] * (MAX_PARTS // 50)),
            f"{MAX_PARTS:,} SELECTs",
        ),
    ],
    ids=["characters", "parts"],
)
def test_past_a_limit(db, tables, sql, limit):
    with pytest.raises(DynamicTableError, match=f"main.result: .*{limit}"):
        tables.create("result", sql, refresh_mode="incremental")
    tables.create("result", sql)
    db.execute("insert into t values (9, 9)")
    (result,) = tables.refresh()
    assert result.action == "full" and limit in result.reason
    assert_equals_query(db, "result", sql)
