"""Generated tables and queries: a rewritten answer must be the plain one. `make fuzz-rewrite` runs 5,000."""

import os
import random
from collections import Counter
from dataclasses import dataclass, replace

QUERIES, QUERIES_PER_TABLE = int(os.environ.get("REWRITE_QUERIES", 300)), 25
FILTERS = ["{o}.status <> 'void'", "{o}.quantity >= 1", "{o}.day < date '2024-03-01'", "{o}.amount is not null"]
# For each key, what can be computed from it, and conditions on it.
KEYS = {
    "{o}.day": (["date_trunc('month', {})", "dayofweek({})"], ["{} >= '2024-02-10'", "{} > '2030-01-01'"]),
    "{o}.status": (["coalesce({}, 'open')", "length({})"], ["{} = 'paid'", "{} in ('paid', 'open')", "{} is null"]),
    "{o}.customer_id": (["{} % 3"], ["{} = 7", "{} between 2 and 9"]),
    "{o}.is_gift": (["not {}"], ["{}"]),
    "{o}.quantity // 2": (["({}) + 1"], ["{} = 1"]),
    "{o}.weight": (["{}::text"], ["{}::text = '0.0'"]),
    "{c}.segment": (["{} is null"], ["{} = 'a'", "{} is distinct from 'b'"]),
    "{r}.name": (["lower({})"], ["{} like '%orth'", "{} is null"]),
}
ADDITIVE = [
    *("count(*)", "count({o}.amount)", "sum({o}.amount)", "sum({o}.quantity)", "count({o}.quantity)"),
    *("sum({o}.weight)", "count({o}.weight)", "sum({o}.amount * {o}.quantity)", "min({o}.amount)", "max({o}.day)"),
    *("max({o}.status)", "bool_and({o}.is_gift)", "bool_or({o}.is_gift)", "count(*) filter ({o}.is_gift)"),
]
HOLISTIC = ["median({o}.amount)", "count(distinct {o}.quantity)", "var_pop({o}.quantity)", "avg({o}.amount)"]


@dataclass(frozen=True)
class Shape:
    joins: tuple[str, ...]
    """The kinds of join to customers, and from there to regions."""
    filters: list[str]
    keys: list[str]
    totals: list[str]
    having: str = ""

    def sql(self, draw, wrap=lambda total: total):
        """In one of its many spellings."""
        o, c, r = draw.choice([("o", "c", "r"), ("orders", "customers", "regions"), ("c", "r", "o")])
        links = [("customers", c, "{c}.id", "{o}.customer_id"), ("regions", r, "{r}.id", "{c}.region_id")]
        orders = draw.choice(["orders", "main.orders", "all_orders", "(select * from orders)"])
        sources, filters = [f"{orders} {o}"], list(self.filters)
        has_commas = "left" not in self.joins and draw.random() < 0.4
        for kind, (table, alias, *sides) in zip(self.joins, links, strict=False):
            condition = " = ".join(draw.sample(sides, 2))
            sources.append(f"{table} {alias}" if has_commas else f"{kind} join {table} {alias} on {condition}")
            filters += [condition] * has_commas
        items = [*self.keys, *map(wrap, self.totals)]
        items = [f"{item} as v{place}" if draw.random() < 0.8 else item for place, item in enumerate(items)]
        source = ", ".join(draw.sample(sources, len(sources))) if has_commas else " ".join(sources)
        sql = f"select {', '.join(items)} from {source}"
        if filters:
            sql += f" where {' and '.join(draw.sample(filters, len(filters)))}"
        if self.keys:
            ordinals = ", ".join(map(str, range(1, len(self.keys) + 1)))
            sql += f" group by {draw.choice([ordinals, 'all', ', '.join(reversed(self.keys))])}"
        return (sql + f" having {self.having}" * bool(self.having)).format(o=o, c=c, r=r)


def keys_for(joins):
    return [key for key in KEYS if key[1] in "ocr"[: len(joins) + 1]]


def some(draw, choices, least, most):
    return draw.sample(choices, min(len(choices), draw.randint(least, most)))


def random_table(draw):
    joins = tuple(draw.choice(["inner", "inner", "left"]) for _ in range(draw.randint(0, 2)))
    totals = some(draw, ADDITIVE, 6, 12) + some(draw, HOLISTIC, 0, 2)
    having = "count(*) > 1" if draw.random() < 0.08 else ""
    return Shape(joins, some(draw, FILTERS, 0, 2), some(draw, keys_for(joins), 0, 5), totals, having)


def random_query(draw, table):
    """Mostly one that the table can answer, and otherwise a near miss."""
    kept = table.keys if draw.random() < 0.25 else some(draw, table.keys, 0, 2)
    keys = [draw.choice([key, key, *(each.format(key) for each in KEYS[key][0])]) for key in kept]
    conditions = [draw.choice(KEYS[key][1]).format(key) for key in table.keys]
    totals = [each for each in table.totals if each in ADDITIVE or kept == table.keys]
    totals += [f"avg{t[3:]}" for t in totals if t.startswith("sum") and f"count{t[3:]}" in totals]
    totals += [f"{draw.choice(totals).partition(' filter')[0]} filter ({each})" for each in conditions]
    totals += [draw.choice(["count(distinct {})", "min({})", "count({})"]).format(key) for key in table.keys]
    query = replace(
        table, filters=table.filters + some(draw, conditions, 0, 2), keys=keys, totals=some(draw, totals, 1, 3)
    )
    if draw.random() < 0.15:
        query = replace(query, having=" and ".join(filter(None, [table.having, f"{query.totals[0]} is not null"])))
    misses = [
        {"filters": query.filters[1:]},
        {"filters": [*query.filters, draw.choice(FILTERS)]},
        {"keys": list(dict.fromkeys([*keys, draw.choice(keys_for(table.joins))]))},
        {"totals": [draw.choice(ADDITIVE + HOLISTIC)]},
        {"joins": tuple(draw.choice(["inner", "left"]) for _ in table.joins)},
        {"joins": (*table.joins, "inner")[:2]},
        {"having": ""},
    ]
    return replace(query, **draw.choice(misses)) if draw.random() < 0.25 else query


def spelled(draw, query):
    """The text, and whether it fixes the order of its rows."""

    def wrap(total):
        is_number = total.startswith(("count", "sum", "avg"))
        return draw.choice(["{}", "{}", "{} * 2 + 1", "coalesce({}, -1)"]).format(total) if is_number else total

    sql, keys = query.sql(draw, wrap), range(1, len(query.keys) + 1)
    if not (is_ordered := bool(keys) and draw.random() < 0.4):
        return draw.choice(["{}", "{}", "with answer as ({}) from answer"]).format(sql), is_ordered
    sql += f" order by {', '.join(str(key) + draw.choice(['', ' desc', ' nulls first']) for key in keys)}"
    return draw.choice(["{}", "{} limit 4", "{} limit 3 offset 2", "select * from ({}) t limit 5"]).format(sql), True


def test_rewritten_answers_are_the_plain_ones(shop):
    draw, counts = random.Random(int(os.environ.get("SEED", 0))), Counter()
    shop.pg.execute("create view all_orders as select * from orders")
    for _ in range(QUERIES // QUERIES_PER_TABLE):
        table = random_table(draw)
        shop.offer("offered", table.sql(draw))
        shop.pg.execute(f"update orders set customer_id = id % 13, quantity = 2 where id % 40 = {draw.randrange(40)}")
        shop.tables.refresh()
        for _ in range(QUERIES_PER_TABLE):
            sql, is_ordered = spelled(draw, random_query(draw, table))
            counts[shop.compare(sql, is_ordered=is_ordered)] += 1
        shop.tables.drop("offered")
    print(f"{counts[True]:,} of {counts.total():,} queries were rewritten.")
    assert 0.6 * QUERIES < counts[True] < 0.9 * QUERIES
