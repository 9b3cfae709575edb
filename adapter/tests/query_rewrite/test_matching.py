"""Which queries a table answers. Each answer is compared with the plain one."""

from contextlib import closing

import pytest

from query_rewrite.harness import Shop

JOINED = "orders o join customers c on c.id = o.customer_id"
SALES = f"{JOINED} where o.status <> 'void'"
TABLES = {
    "daily": f"""
        select day, c.segment, o.customer_id, count(*) as n, sum(amount) as revenue, count(amount) as priced,
            min(amount) as least, max(quantity) as most, bool_or(is_gift) as any_gift, median(amount) as middle,
            sum(quantity)::bigint as units, sum(amount) filter (is_gift) as gifts, round(avg(weight), 1) as heft
        from {SALES} group by all""",
    "by_weight": "select weight, count(*) as n from orders group by 1",
    "busy": "select status, day, sum(quantity) as units from orders group by all having count(*) > 1",
    "overall": "select count(*) as n, max(id) as top from customers",
    "padded": """
        select r.name, r.one, count(*) as n from customers c left join (select *, 1 as one from regions) r
        on r.id = c.region_id group by all""",
    "pairs": "select a.id, count(*) as n from regions a join regions b on a.id < b.id group by 1",
    "wide": "select o.id, o.amount, r.name from orders o, regions r where r.id = o.quantity",
}
REWRITTEN = [
    TABLES["daily"],
    TABLES["busy"],
    f"select count(*), sum(amount), avg(amount), min(amount), max(quantity), bool_or(is_gift) from {SALES}",
    f"select count(*), count(amount), sum(amount), avg(amount) from {SALES} and day > '2030-01-01'",
    "select segment, sum(x.amount) from customers k, orders x where 'void' <> status and customer_id = k.id group by 1",
    f"select c.id, count(1) from {SALES} group by c.id",
    f"select date_trunc('month', day) as month, sum(amount) / count(*) from {SALES} group by all order by month desc",
    f"select segment from {SALES} group by 1 having sum(amount) > 500 order by count(*), 1 limit 2",
    f"select day, sum(quantity) from {SALES} group by 1 order by 2 desc, 1 limit 5 offset 3",
    f"select * from (select day, count(*) from {SALES} group by 1 order by 1 desc) as virtual limit 4",
    f"select count(distinct customer_id), max(day), count(segment) from {SALES}",
    f"select sum(amount) filter (segment = 'a'), count(*) filter (day < '2024-02-10') from {SALES}",
    f"select segment, sum(amount) filter (is_gift) from {SALES} group by 1",
    f"select distinct segment from {SALES}",
    f"select day, segment, customer_id, median(amount), avg(amount) from {SALES} and segment = 'a' group by all",
    f"select day, median(amount) from {SALES} and segment = 'a' and customer_id = 3 group by all",
    f"select segment, day, count(*), grouping(day) from {SALES} group by rollup (segment, day)",
    f"select day, sum(sum(amount)) over (order by day) from {SALES} group by day order by day",
    f"select count(*), max(n) from (select day, count(*) as n from {SALES} group by 1)",
    f"select count(*) from {SALES} and day < current_date - 30",
    f"select count(*) from {SALES} and day > date_trunc('month', now() - interval 100 years)",
    f"select day < current_timestamp - interval 1 day, count(*) from {SALES} group by 1",
    f"select [segment] + [day::text], [day::text] + [segment], count(*) from {SALES} group by all",
    f"pivot (select day, segment, amount from {SALES}) on segment in ('a', 'b') using sum(amount) order by day",
    f"select segment, segment, count(*) as step_1, 'x' as stored from {SALES} group by 1",
    f"with t as (select day, sum(amount) s from {SALES} group by 1) select day, s / (select sum(s) from t) from t",
    f"with orders as (select * from {SALES}) select count(*) from orders",
    "select segment, sum(amount) from sales group by 1",
    "select * from revenue_by_segment where segment = 'a'",
    "select sum(twice(amount)) from (select sum(amount) as amount from sales)",
    "select weight = 0, n from (select weight, count(*) as n from orders group by 1)",
    "select day, sum(quantity) from orders group by day, status having count(*) > 1 and sum(quantity) > 2",
    "select max(id) + count(*) from customers",
    "select count(*) from customers where 1 = 0",
    "select one, count(*) from (select *, 1 as one from regions) r right join customers on region_id = r.id group by 1",
    "select y.id, count(*) from regions x, regions y where x.id > y.id group by 1",
    "select name, median(amount) from regions r join orders o on o.quantity = r.id group by 1",
    "select o.id, name from regions r join orders o on o.quantity = r.id where amount > 30 order by 1",
]
REFUSED = {
    f"select count(*) from {JOINED}": "only the rows where ('void' <> main.orders.status)",
    f"select count(*) from {JOINED} where status <> 'paid'": "only the rows where",
    f"select count(*) from {SALES} and amount > 5": "it does not keep main.orders.amount",
    f"select region_id, count(*) from {SALES} group by 1": "it does not keep main.customers.region_id",
    f"select median(amount) from {SALES}": "cannot be rolled up",
    f"select avg(quantity) from {SALES}": "needs both sum(main.orders.quantity) and count(main.orders.quantity)",
    f"select sum(distinct amount) from {SALES}": "it does not keep sum(DISTINCT",
    f"select sum(customer_id) from {SALES}": "it does not keep sum(",
    f"select median(amount) from {SALES} and day = '2030-01-01' and segment = 'a' and c.id = 3": "cannot be rolled up",
    f"select count(*) from {SALES} and random() < 2": "calls random()",
    f"select len(list(day)) from {SALES}": "depends on the order of rows",
    f"select day from {SALES}": "needs rows that it has aggregated",
    f"select count(*) from {SALES} and segment collate nocase = 'A'": "has a collation",
    f"select count(*) / (select count(*) from orders) from {SALES}": "its joins differ",
    "select count(*) from orders o, customers c where c.id = o.id and status <> 'void'": "only the rows where",
    "select count(*) from orders o left join customers c on c.id = customer_id where status <> 'void'": "joins differ",
    "select count(*) from orders where weight::text = '0.0'": "it does not keep main.orders.weight",
    "select status, sum(quantity) from orders group by 1": "only the groups where",
    "select status, sum(quantity) from orders group by 1 having count(*) > 1": "its HAVING leaves out groups",
    "select 'all' as k, count(*) from customers group by k": "it has no GROUP BY",
    "select 1 as one, count(*) from customers c left join regions r on r.id = c.region_id and r.id > 0": "outer joins",
    "select count(*) from regions a, regions b where a.id <= b.id": "only the rows where",
    "with orders as (select * from main.orders where id > 5) select count(*) from orders": "does not keep",
    "select count(*) from customers using sample 5 rows": "Not answered from main.overall",
    "select max(rowid) from customers": "Not answered from main.overall",
    "select * from orders where id = 3": "neither aggregates nor joins",
    "select count(*) from range(3)": "the query reads from range()",
}


@pytest.fixture(scope="module")
def shop():
    with closing(Shop()) as shop:
        shop.pg.execute(f"create view sales as select o.*, segment from {SALES}")
        shop.pg.execute("create view revenue_by_segment as select segment, sum(amount) from sales group by 1")
        shop.pg.execute("create macro twice(x) as x * 2")
        for name, sql in TABLES.items():
            shop.offer(name, sql)
        yield shop


@pytest.mark.parametrize("sql", REWRITTEN)
def test_it_is_answered_from_a_table(shop, sql):
    assert shop.compare(sql, is_ordered="order by" in sql), shop.note(sql)


@pytest.mark.parametrize("sql", REFUSED)
def test_it_runs_as_it_is(shop, sql):
    shop.assert_refused(sql, REFUSED[sql])


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ("status <> %s and day >= %s", ["void", "2024-02-01"]),
        ("status <> %s and segment = %s", ["void", "it's $1"]),
        ("status <> 'void' and segment is not distinct from %s", [None]),
        ("status <> 'void' and c.id = any(%s) and segment = any(%s)", [[1, 3, None], ["a", "b"]]),
        ("status <> 'void' and c.id - %b > 0", [-3]),
    ],
)
def test_parameters(shop, condition, values):
    assert shop.compare(f"select day, count(*) + %s from {JOINED} where {condition} group by 1", [1, *values])


@pytest.mark.parametrize("operator", ["!=", "<>", "<=", ">=", "=="])
def test_only_equality_with_any_is_a_list(shop, operator):
    assert not shop.compare(f"select count(*) from {SALES} and c.id {operator} any(%s)", [[1, 2]])


def test_a_remembered_match_reads_the_clock_each_time(shop):
    sql = f"select now() - interval 1 day, count(*) from {SALES}"
    first, second = (shop.pg.execute(sql).fetchone() for _ in range(2))
    assert shop.was_rewritten and first < second


def test_a_parameter_is_judged_by_its_value(shop):
    sql = f"select count(*) from {JOINED} where status <> %s"
    assert [shop.compare(sql, [status]) for status in ["paid", "void"] * 4] == [False, True] * 4


def test_a_reader_gets_rewritten_answers_and_no_more_rights(shop):
    reader = shop.connect("reader")
    assert shop.compare(REWRITTEN[2], client=reader)
    assert shop.note(REWRITTEN[2], client=reader) == "Answered from main.daily."
    with pytest.raises(Exception, match="permission denied"):
        reader.execute(f"select count(*), current_setting('threads') from {SALES}")


def test_explain_shows_the_plan_that_runs(shop):
    for explain in ("explain", "explain analyze", "explain (format json)"):
        (_, plan), note = shop.pg.execute(f"{explain} select count(*) from {SALES}").fetchall()
        assert note == ("query_rewrite", "Answered from main.daily.")
        assert "daily" in plan and "customers" not in plan


def test_a_faulty_query_gets_its_own_error(shop):
    with pytest.raises(Exception, match="no_such"):
        shop.pg.execute(f"select sum(no_such) from {SALES}")
    with pytest.raises(Exception, match="Could not convert string '[ab]'"):
        shop.pg.execute(f"select segment::int, count(*) from {SALES} group by 1")
