"""The reader must keep the meaning of Trino's SQL, and stored rows must keep their values."""

import re

import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.rules.changes import SourceRows
from dynamic_tables.rules.program import Program
from dynamic_tables.rules.rule import Stateful
from dynamic_tables.rules.script import Script, select

EXPRESSIONS = """
select a / 2 q, - a % 2 m, 1 + a * 2 - 3 p, s || 'x''\\' || s c, not a = 1 and a is not null n,
    a is distinct from 1 + 1 d,
    a not in (1, 2) i, s not like 'a%' l, s like 'a!%' escape '!' e, a not between 1 and 2 or false b,
    case a when 1 then 'one' end k, if(a > 1, 1.50, 2e0) f, try(1 / (a - 1)) t, try_cast(s as decimal(5, 2)) tc,
    cast(a as varchar) v, coalesce(nullif(a, 1), 0) z, log(2, a + 1) lg, date_diff('day', date '2024-01-01', ts) dd,
    ts + interval '1' month - interval '1 02' day to hour iv, timestamp '2024-01-01 00:00:00.123456' lit,
    hour(with_timezone(ts, 'UTC') at time zone 'Asia/Tokyo') h, extract(dow from ts) w, date(ts) dt,
    substring(s from 2 for 1) s1, substring(s, 2) s2, position('b' in s) ps, trim(leading 'a' from s) t1, trim(s) t2,
    xs[1] x1, array[a, 2][2] x2, transform(xs, a -> a * 2) x3, reduce(xs, 0, (x, y) -> x + y + a, x -> x) x4,
    r.x rx, t.r.x + 1 rx1, cast(row(a, s) as row(n integer, m varchar)).m rm, map(array['k'], array[a])['k'] mk,
    regexp_extract(s, '\\w(\\w)', 1) re, json_extract_scalar('{"a": [5]}', '$.a[0]') j, greatest(a, 2) g, "S" "Upper"
from t
"""
PLANNED = {
    "expressions": EXPRESSIONS,
    "alias_hides_nothing": "select a from t where exists (select u.b + 1 as a from u where u.b = a)",
    "comma_and_join": "select t.a, u.b, w.b c from t, u right join u w on u.b = w.b + 1",
    "using": "select a, count(*) n from t full join (select b a from u) v using (a) group by 1",
    "rollup": "select a, s, grouping(a, s) g, count(*) n from t group by rollup (a, s)",
    "sets": "select a, s, sum(distinct a) n from t group by a, grouping sets ((s), ())",
    "unnest": "select a, x, n from t cross join unnest(xs) with ordinality as e(x, n)",
    "values": "select * from (values (1, 'a'), (2, null)) v(k, name) join t on a = k",
    "bare_null": "select a, null as b from t union all select 1, b from u",
    "except_all": "select a from t except all select b from u",
    "quantified": "select a, a > all (select b from u where b < 3) x, a not in (select b from u) y from t",
    "top": "with c(n) as (select a from t) select n from c order by n desc nulls first offset 1 limit 2",
    "fetch": "select a, s from t order by 2 desc, a fetch first 2 rows only",
    "windows": "select a, sum(a) over (w order by s rows 1 preceding) x, lag(a) ignore nulls over (w order by s) y "
    "from t window w as (partition by a % 2)",
    "ordered_aggregate": "select a % 2 k, array_agg(s order by s desc) filter (where a < 9) l from t group by a % 2",
    "max_by_keeps_null": "select max_by(a, s) m, arbitrary(a) filter (where a is null or a = 3) o from t",
    "variance": "select stddev(a) d, var_pop(a) v, avg(a) m, avg(cast(a as decimal(5, 1))) e from t",
    "precedence": "select a from t union select 9 intersect select b from u",
    "view": "select * from positive where a > 1",
}
AS_WRITTEN = {
    "star_over_using": "select * from (select s, a from t) x join (select b a from u) y using (a)",
    "order_by_result": "select -a as a from t order by a + 1 limit 1",
    "recursive": "with recursive n(i) as (select min(a) from t union all select i + 1 from n where i < 3) "
    "select * from n",
    "cte_named_as_its_table": "with u as (select b from u) "
    "select listagg(cast(b as varchar), ',') within group (order by b) l from u",
}


@pytest.fixture(scope="module")
def data(shared_lake):
    shared_lake.sql(
        "create table t as select a, s, timestamp '2024-03-01 20:00:00' ts, array[a, 7] xs, "
        "cast(row(a) as row(x integer)) r "
        "from (values (1, 'ab'), (1, 'a%'), (2, 'ba'), (3, '1.5'), (null, 'zz')) v(a, s)",
        "create table u (b) as values 1, 2, 5",
        f"create view positive as select a, s from iceberg.{shared_lake.schema}.t where a > 0",
    )
    return shared_lake


def rows_of_plan(lake, sql, monkeypatch):
    """The plan's mode and rows, from one statement: each state table is read as the query that would fill it."""
    monkeypatch.setattr(Stateful, "state", property(lambda rule: rule.script.view("state", rule.compute(None))))
    with lake.tables.engine.session("iceberg") as session:
        plan, script = plan_query(session.inspector, sql), Script(session)
        program = Program(plan, "test", script, lambda source: SourceRows(source.table.sql))
        return plan, lake.rows(script.complete(select(plan.outputs, program.rows(plan.root))))


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.short] * (n == "expressions")) for n in PLANNED])
def test_the_plan_means_what_the_query_does(data, name, monkeypatch):
    plan, rows = rows_of_plan(data, PLANNED[name], monkeypatch)
    assert plan.reasons == ()
    assert rows == data.rows(PLANNED[name])


@pytest.mark.parametrize("name", AS_WRITTEN)
def test_what_cannot_be_read_runs_as_written_on_its_sources(data, name, monkeypatch):
    plan, rows = rows_of_plan(data, AS_WRITTEN[name], monkeypatch)
    assert plan.mode == "full" and plan.sources and not plan.untracked
    assert rows == data.rows(AS_WRITTEN[name])


def test_values_that_iceberg_cannot_store_survive_the_state(lake):
    lake.sql("create table t (k, at) as values (1, timestamp '2024-01-01 20:00:00 UTC'), (2, null)")
    model = """
        select cast(k as integer) k, hour(local) h, cast(rounded as varchar) text, n, rounded from (
            select cast(k as smallint) k, at at time zone 'Asia/Tokyo' as local, cast(at as timestamp(1)) rounded,
                count(*) n
            from t group by 1, 2, 3)"""
    lake.create("result", model)
    lake.sql("insert into t values (1, timestamp '2024-01-01 20:00:00 UTC'), (3, timestamp '2024-06-01 23:00:00 UTC')")
    assert lake.refresh("result").action == "incremental"
    assert lake.tables.verify("result").ok


def test_a_consumer_sees_the_zone_that_the_table_has(lake):
    lake.sql("create table t (at) as values timestamp '2024-01-01 20:00:00 UTC'")
    lake.create("parent", "select at at time zone 'Asia/Tokyo' as local from t")
    lake.create("child", "select hour(local) as h from parent")
    lake.sql("insert into t values timestamp '2024-01-01 03:00:00 UTC'")
    assert lake.refresh("child").action == "incremental"


def test_names_stay_names(lake):
    lake.sql("""create table "it's" ("a ""b", "from") as values (1, 'x;--'), (1, 'x;--'), (2, 'y')""")
    lake.create('"o\'k"', 'select "a ""b" as "金 额", "from" from "it\'s"', cluster_by="from")
    lake.sql("""delete from "it's" where "from" = 'y'""")
    assert lake.refresh('"o\'k"').action == "incremental"
    assert "MERGE INTO" in lake.tables.explain('"o\'k"').merge_sql


def test_a_query_cannot_close_our_brackets(lake):
    with pytest.raises(DynamicTableError, match="result: a bracket"):
        lake.create("result", "select 1 a) x, (select 2 b")


def test_explain_prints_the_merge_that_runs(lake):
    lake.sql("create table t (k, x) as values (1, 10), (1, 20), (2, 30)")
    lake.create("totals", "select k, sum(x) as total from t group by k")
    printed = lake.tables.explain("totals").merge_sql
    lake.sql("update t set x = 11 where x = 10")
    found = lake.tables.explain("totals", analyze=True)
    assert [each.action for each in found.refreshes] == ["incremental"]
    assert {each.phase for each in found.statements} >= {"catalog", "capture", "merge", "commit"}
    purposes = re.findall(r"^-- (.+)\n[A-Z]", printed, re.M)
    ran = [each for each in found.statements if each.phase == "merge" and each.purpose in purposes]
    assert [each.purpose for each in ran] == purposes
    assert ran[-1].sql.startswith("MERGE INTO") and ran[-1].rows == 2
    lake.check("totals")
