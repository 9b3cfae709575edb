import pytest

TABLES = ["main|customers|table|admin", "main|orders|table|admin"]
VIEW = "main|paid_orders|view|admin"
FOREIGN_KEY = '"orders_customer_id_id_fkey" FOREIGN KEY (customer_id) REFERENCES customers(id)'


def run(served, command, user="reader", stdin="", tuples_only=True):
    result = served.psql(f"--pset=tuples_only={tuples_only}", "--command", command, user=user, stdin=stdin)
    assert (result.returncode, result.stderr) == (0, "")
    return [line.strip() for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        (r"\dt", TABLES),
        (r"\dt sales.*", ["sales|Order Lines|table|admin"]),
        (r"\dt+ ord*", ["main|orders|table|admin|permanent|heap||One row for each order"]),
        (r"\d", [TABLES[0], "main|order_ids|sequence|admin", TABLES[1], VIEW]),
        (r"\dv", [VIEW]),
        (r"\dv+", [f"{VIEW}|permanent||"]),
        (r"\di orders*", ["main|orders_by_time|index|admin|orders", "main|orders_id_pkey|index|admin|orders"]),
        (r"\dn", ["main|admin", "sales|admin"]),
        (r"\du", ["admin|Superuser", "reader|"]),
        (r"\d order_ids", ["bigint|100|1|9223372036854775807|1|no|1"]),
        (
            r"\sv paid_orders",
            ["CREATE OR REPLACE VIEW main.paid_orders AS", "SELECT id, amount FROM orders WHERE paid"],
        ),
    ],
)
def test_listings(shop, command, lines):
    # Before version 16, psql also lists the roles that each role belongs to.
    assert [line.removesuffix("|{}") for line in run(shop, command)] == lines


def test_only_the_served_database_is_listed(own_shop):
    own_shop.db.execute("attach ':memory:' as other; create table other.elsewhere (n int)")
    (database,) = run(own_shop, r"\l")
    assert database.startswith("shop|admin|UTF8|")
    assert run(own_shop, r"\dt *.*") == [*TABLES, "sales|Order Lines|table|admin"]


@pytest.mark.parametrize("user", ["admin", "reader"])
def test_a_table_is_described_with_its_keys_and_indexes(shop, user):
    assert run(shop, r"\d orders", user, tuples_only=False) == [
        'Table "main.orders"',
        "Column|Type|Collation|Nullable|Default",
        "id|bigint||not null|nextval('order_ids')",
        "customer_id|integer||not null|",
        "amount|numeric(12,2)|||",
        "paid|boolean|||false",
        "placed_at|timestamp with time zone|||",
        "Indexes:",
        '"orders_id_pkey" PRIMARY KEY, btree (id)',
        '"orders_by_time" btree (placed_at, customer_id)',
        "Check constraints:",
        '"orders_amount_check" CHECK (amount >= 0)',
        "Foreign-key constraints:",
        FOREIGN_KEY,
    ]


@pytest.mark.parametrize(
    ("command", "line"),
    [
        (r"\d+ orders", "amount|numeric(12,2)||||extended|||In euros"),
        (r"\d customers", f'TABLE "orders" CONSTRAINT {FOREIGN_KEY}'),
        (r"\d customers", '"customers_email_key" UNIQUE CONSTRAINT, btree (email)'),
        (r'\d sales."Order Lines"', '"Order Lines_line_order_pkey" PRIMARY KEY, btree (line, "Order")'),
        (r"\d+ paid_orders", "SELECT id, amount FROM orders WHERE paid;"),
        (r"\d orders_by_time", "customer_id|integer|yes|customer_id"),
    ],
)
def test_details(shop, command, line):
    assert line in run(shop, command, tuples_only=False)


def test_macros_are_listed_as_functions(own_shop):
    own_shop.db.execute("create macro gross(net, rate) as net * (1 + rate)")
    assert run(own_shop, r"\df") == ["main|gross|any|net, rate|func"]


def test_copy_out_and_back_in(own_shop, tmp_path):
    path = tmp_path / "customers.csv"
    run(own_shop, rf"\copy (select * from customers order by id) to '{path}' with (format csv, header)")
    assert path.read_text("utf-8").splitlines() == [
        "id,email,tier,tags,joined",
        '1,ada@example.com,gold,"{early,""a,b""}",2024-02-29',
        "2,zoë@example.com,,,",
    ]
    own_shop.db.execute("create table again as from customers limit 0")
    assert run(own_shop, rf"\copy again from '{path}' csv header", "admin") == ["COPY 2"]
    assert own_shop.rows("from again order by id") == own_shop.rows("from customers order by id")
