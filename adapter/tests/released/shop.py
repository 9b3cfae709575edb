"""What `shop.tar.xz` was told to hold. The archive is fixed, so the definitions here are too.

Old rows are dated 2001 and current ones 9001, so the same rows are frozen, cold or recent in any year.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import duckdb
import pyarrow as pa

ARCHIVE = Path(__file__).with_name("shop.tar.xz")
ORDERS = '"shop"."main"."orders"'
DAILY = "select day, region, sum(amount) as revenue from {} group by day, region"
_CHAIN = " ".join(f"left join customers c{n} on c{n}.id = o.customer + {n}" for n in range(10))

OPERATORS = {
    "revenue": f"select region, sum(amount) as revenue, count(*) as orders from {ORDERS} group by region",
    "best_regions": 'select * from "shop"."main"."revenue" order by revenue desc, region nulls first limit 2',
    "expressions": """
        select id, [t || '!' for t in tags] as loud, struct_pack(n := -1 * amount) as packed, main.gross(amount) as g,
            case when amount between 20 and 40 then 'it''s' end as band
        from orders where amount > 10""",
    "tags": "select id, unnest(tags) as tag from orders",
    "steps": "select id, n, place from orders left join range(amount // 30) with ordinality r(n, place) on true",
    "parties": "select region as name from orders union all select name from customers union all values ('nobody')",
    "recent": "select id from orders where day > current_date - interval 7 day",
    "joined": "select o.id, c.name from orders o full join customers c on c.id = o.customer",
    "matched": """
        select id, exists (from customers c where c.id = o.customer) as known from orders o
        where customer in (select id from customers) and not exists (from customers c where c.id = o.amount)""",
    "as_of": "select o.id, c.name from orders o asof left join customers c on o.amount // 10 >= c.id",
    "above_average": "select id from orders where amount > (select avg(amount) from orders)",
    "spread": """
        select region, median(amount) as middle,
            list(distinct customer order by customer desc) filter (where id > 1) as customers
        from orders group by region""",
    "totals": """
        select region, count(distinct customer) as customers, max(amount) filter (where id > 1) as most,
            stddev(amount) as deviation
        from orders group by rollup (region)""",
    "running": """
        select id, lag(amount ignore nulls) over (partition by region order by id) as earlier,
            sum(amount) over (partition by region order by id rows between 1 preceding and current row) as pair
        from orders qualify row_number() over (partition by region order by id desc) <= 3""",
    "ranked": "select region, rank() over (order by sum(amount)) as place from orders group by region",
    "countdown": """
        with recursive r as (select customer as n from orders union select n - 1 from r where n > 0)
        select n % 2 as odd, count(*) as numbers from r group by 1""",
    "sampled": "select region, count(*) as orders from (from orders using sample 100 percent (bernoulli)) group by 1",
    "chain": f"select o.id, c0.name as first, c9.name as last from orders o {_CHAIN}",
    "collated": "select c.id, c.name from customers c where c.nickname = 'ADA' or c.id > 2",
    "volatile": """
        with recursive r as (select id from orders union select id from r where random() < 2 and now() is not null)
        select id % 2 as odd, count(*) as orders from r group by 1""",
    "pivoted": "pivot (select kind, amount from payments) on kind using sum(amount)",
    "over_view": "select region, gross_total(amount) as gross, max(size::size) as size from sized_orders group by 1",
}

# Each as (SQL, config), parents first.
MODELS = {name: (sql, {}) for name, sql in OPERATORS.items()} | {
    "from_binlog": ("select kind, sum(amount) as paid from payments group by kind", {"refresh_mode": "incremental"}),
    "from_default_binlog": ("select sum(amount) as refunded from refunds", {"base_table_cdc_format": "binlog"}),
    "from_append_only": ("select page, count(*) as clicks from clicks group by page", {"target_lag": "downstream"}),
    "from_large": ("select count(*) as readings, sum(value) as total from readings", {}),
    "from_files": ("select city, sum(n) as visits from read_csv('visits/*.csv') group by city", {}),
    "from_snapshot": ("select content, count(*) as notes from read_text('notes/*.txt') group by content", {}),
    "from_lake": ("select item, sum(n) as stock from stock group by item", {}),
    "frozen": (
        DAILY.format('"shop"."main"."sales"'),
        {"partition_by": "day", "partition_active_time": "30 days"},
    ),
    "frozen_by_text": (
        "select strftime(day, '%Y%m') as month, sum(amount) as revenue from sales group by 1",
        {"partition_by": "month", "partition_time_format": "YYYYMM", "partition_active_time": "90 days"},
    ),
    "immutable": ("select day, region, amount from sales", {"immutable_where": "day < date '2002-01-01'"}),
    "cold": (DAILY.format("orders"), {"partition_by": "day", "cold_after": "90 days", "cold_location": "cold"}),
    "cold_and_frozen": (
        DAILY.format("sales"),
        {"partition_by": "day", "partition_active_time": "30 days", "cold_after": "90 days", "cold_location": "cold"},
    ),
    "expiring": ("select customer, sum(amount) as spent from orders group by customer", {"state_ttl": "1 second"}),
    "indexed": (
        "select id, region, amount from orders",
        {"cluster_by": ["region", "id"], "indexes": [{"columns": ["id"], "unique": True}, {"columns": ["region"]}]},
    ),
    "scheduled": (
        'select count(*) as regions, sum(revenue) as revenue from "shop"."main"."revenue"',
        {
            "target_lag": "1h 30m",
            "auto_refresh_enable": False,
            "refresh_start": "2001-02-03 04:05:06+01:00",
            "on_configuration_change": "fail",
            "computing_resource": "isolated",
            "refresh_settings": {"threads": 1},
            "distribution_key": ["regions"],
        },
    ),
    'mart."Odd, Name"': ('select region as "The Region" from main.revenue', {"target_lag": "upstream"}),
    "hurried": ("select region, min(amount) as least from orders group by region", {}),
    "suspended": ("select region, max(amount) as most from orders group by region", {"target_lag": "1 minute"}),
    "failing": ("select code::integer as code from codes", {}),
    "waiting": ("select sum(code) as total from failing", {}),
    "always_full": ("select count(*) as orders from orders", {"refresh_mode": "full"}),
    "unfilled": ("select id from orders", {"initialize": "on_schedule"}),
    "from_expired_binlog": ("select count(*) as pings from pings", {}),
}

# It is created under PINNED_SETTINGS, which no later connection has.
PINNED = """
    select id, amount / 7 as sevenths, amount * getvariable('rate') as charged,
        hour(to_timestamp(id * 3600)) as local_hour
    from orders"""
PINNED_SETTINGS = "set TimeZone = 'Asia/Tokyo'; set integer_division = true; set variable rate = 3"

SOURCES = {
    "payments": {"change_capture": "binlog", "binlog_ttl": "1000 years"},
    "pings": {"change_capture": "binlog", "binlog_ttl": "1 second"},
    "clicks": {"change_capture": "append_only"},
    "stock": {"format": "delta", "location": "stock"},
}

# The tables of the two dbt projects in the archive.
DBT_MODELS = {
    "contracted": "select id, amount from orders",
    "registered": "select region, count(*) as orders from orders group by region",
    "redefined": "select region, sum(amount) + 1 as revenue from orders group by region",
}


def unpack(directory):
    """Returns what the release reported just before the archive was made."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return json.loads((directory / "reported.json").read_text())


def connect():
    """To the shop in the working directory, which is where its relative paths start."""
    connection = duckdb.connect("shop.duckdb")
    connection.execute("set TimeZone = 'UTC'")
    return connection


def text_rows(connection, relation):
    return sorted(text for (text,) in connection.execute(f"select t::varchar from {relation} t").fetchall())


def change_sources(connection, n):
    """Changes what every model reads. Each call needs a higher `n`."""
    from deltalake import DeltaTable, write_deltalake

    connection.execute(f"""
        insert into orders values ({100 + n}, {n}, 'north', {50 + n}, '9001-01-01', ['new']),
            ({200 + n}, 2, 'east', {70 + n}, '2001-01-15', []);
        update orders set amount = amount + 11 where id in (1, 5);
        delete from orders where id = {200 + n - 1};
        insert into customers values ({20 + n}, 'customer {n}', 'c');
        update customers set name = name || '+' where id = 2;
        insert into sales values ('9001-01-01', 'north', {n});
        insert into payments values ('card', {n}), ('cheque', {n});
        update payments set amount = amount + 1 where kind = 'cash';
        delete from payments where kind = 'cheque' and amount < {n};
        insert into refunds values ({n});
        insert into clicks values ('home'), ('page {n}');
        insert into readings values ({n});
        insert into codes values ('{n}');
    """)
    Path(f"visits/{n}.csv").write_text(f"city,n\nOslo,{n}\nLima,1\n")
    Path(f"visits/{n - 2}.csv").unlink(missing_ok=True)
    Path(f"notes/{n}.txt").write_text(f"note {n % 2}")
    write_deltalake("stock", pa.table({"item": ["nail", f"item {n}"], "n": [n, 1]}), mode="append")
    DeltaTable("stock").delete(f"item = 'item {n - 1}'")


def dbt_arguments(project):
    return ["run", "--project-dir", project, "--profiles-dir", project, "--no-send-anonymous-usage-stats"]


def run_dbt(project, package):
    """Returns dbt's result for each model. `package` is the folder of the dbt package."""
    link = Path(project, "dbt_packages/dynamic_tables")
    if Path(project, "packages.yml").exists() and not link.exists():
        link.parent.mkdir()
        link.symlink_to(package)
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    command = [sys.executable, "-m", "dbt.cli.main", *dbt_arguments(project)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": path})
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads(Path(project, "target/run_results.json").read_text())["results"]
    return {r["unique_id"].split(".")[-1]: r for r in results if r["unique_id"].startswith("model.")}
