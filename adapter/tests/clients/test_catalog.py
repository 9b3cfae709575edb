import duckdb
import pytest

from clients.harness import SHOP
from dynamic_tables import DynamicTables
from dynamic_tables.server.postgres.catalog import RELATIONS, STANDARD_VIEWS
from server.harness import Served, fails_with


def rows(connection, query, *values):
    return connection.execute(query, values or None).fetchall()


def test_every_type_is_described_as_the_protocol_sends_it(own_shop):
    own_shop.db.execute(
        "create table every as select *, '1'::json j, [1.5] l, [1::uinteger] o from test_all_types() limit 0"
    )
    pg = own_shop.connect()
    sent = pg.execute("from every").pgresult
    described = rows(
        pg,
        """select attname, atttypid, atttypmod, typlen from pg_attribute join pg_type t on t.oid = atttypid
        where attrelid = 'every'::regclass order by attnum""",
    )
    assert len(described) > 50
    assert described == [
        (sent.fname(n).decode(), sent.ftype(n), sent.fmod(n), sent.fsize(n)) for n in range(sent.nfields)
    ]


def test_the_information_schema_has_postgresqls_names(shop):
    pg = shop.connect("reader")
    columns = (
        "select column_name, data_type, udt_name, numeric_precision, numeric_scale from information_schema.columns"
    )
    assert rows(
        pg, f"{columns} where column_name in ('amount', 'tags', 'weight') and is_updatable = 'YES' order by 1"
    ) == [
        ("amount", "numeric", "numeric", 12, 2),
        ("tags", "ARRAY", "_text", None, None),
        ("weight", "double precision", "float8", 53, None),
    ]
    assert rows(
        pg,
        """select k.table_name, k.column_name, target.table_name, target.column_name
        from information_schema.referential_constraints r
        join information_schema.key_column_usage k using (constraint_name)
        join information_schema.key_column_usage target on target.constraint_name = r.unique_constraint_name
            and target.ordinal_position = k.position_in_unique_constraint""",
    ) == [("orders", "customer_id", "customers", "id")]


def test_a_reader_can_read_every_catalog(shop):
    pg = shop.connect("reader")
    names = [*RELATIONS, *(f"information_schema.{name}" for name in STANDARD_VIEWS)]
    counts = {name: len(rows(pg, f"select * from {name}")) for name in names}
    assert (counts["pg_index"], counts["pg_constraint"], counts["information_schema.tables"]) == (5, 6, 4)


def test_a_name_is_found_along_the_search_path(own_shop):
    pg = own_shop.connect()
    query = "select 'orders'::regclass::oid, 'main.orders'::regclass::text"
    ((first, name),) = rows(pg, query)
    assert name == "orders"
    pg.execute("create table sales.orders (n int); set search_path = sales, main")
    ((second, name),) = rows(pg, query)
    assert (name, second != first) == ("main.orders", True)
    pg.execute("create temp table orders (n int)")
    assert rows(pg, "select relpersistence from pg_class where relname = 'orders' and pg_table_is_visible(oid)") == [
        ("t",)
    ]


def test_the_catalog_follows_the_transaction(own_shop):
    writer, other = own_shop.connect(autocommit=False), own_shop.connect()
    writer.execute("create table draft (n int)")
    assert [rows(each, "select to_regclass('draft')") for each in (writer, other)] == [[("draft",)], [(None,)]]


def test_our_own_tables_are_not_listed_and_can_be_read(own_shop):
    DynamicTables(own_shop.db).create("total", "select sum(amount) from orders", target_lag="1 minute")
    pg = own_shop.connect("reader")
    listed = rows(pg, "select table_name from information_schema.tables order by 1")
    assert listed == [("Order Lines",), ("customers",), ("orders",), ("paid_orders",), ("total",)]
    assert rows(pg, "select count(*) from _dynamic_tables.status") == [(1,)]
    assert rows(pg, "select action from _dynamic_tables.history") == [("full",)]


def test_nothing_of_it_is_stored_or_shown_in_duckdb(tmp_path):
    with Served(tmp_path) as served:
        served.db.execute(SHOP)
        pg = served.connect()
        pg.execute("create view names as select table_name, version() from information_schema.tables")
        pg.execute("create table copied as select relname from pg_catalog.pg_class where relkind = 'S'")
        assert served.rows("show databases") == [("shop",)]
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        assert db.execute("from copied").fetchall() == [("order_ids",)]
        assert db.execute("select count(*) from names").fetchall() == [(6,)]
        assert db.execute("from duckdb_functions() where not internal").fetchall() == []


def test_parameters_are_those_of_the_session(shop):
    first, second = shop.connect("reader"), shop.connect(application_name="second")
    query = "select current_user, current_setting('application_name'), has_table_privilege('orders', 'insert')"
    assert rows(first, query) == [("reader", "", False)]
    first.execute("set application_name = 'it''s new'")
    assert [rows(each, query) for each in (first, second)] == [
        [("reader", "it's new", False)],
        [("admin", "second", True)],
    ]
    second.execute("begin read only")
    assert rows(second, "select current_setting('transaction_read_only')") == [("on",)]
    assert rows(first, "select pg_backend_pid()") == [(first.info.backend_pid,)]
    assert rows(first, "select current_setting('my.own', true)") == [(None,)]


@pytest.mark.parametrize(
    ("query", "sqlstate"),
    [
        ("select 'missing'::regclass", "42P01"),
        ("select 'missing'::regtype", "42704"),
        ("select current_setting('my.own')", "42704"),
        ("select set_config('search_path', 'sales', false)", "0A000"),
        ("select current_setting('secret_directory')", "42501"),
        ("select current_setting(lower('secret_directory')) from pg_class", "42704"),
        ("select * from system.pg_catalog.pg_settings", "42501"),
        ("select * from pg_catalog.duckdb_settings()", "42501"),
        ("select * from _postgres.read_text('notes.txt')", "42501"),
        ("select pg_get_expr((select content from read_text('notes.txt')), 0)", "42501"),
    ],
)
def test_what_a_reader_is_refused(shop, query, sqlstate):
    with fails_with(sqlstate):
        shop.connect("reader").execute(query)


def test_duckdbs_settings_are_not_among_postgresqls(shop):
    names = {name for (name,) in rows(shop.connect("reader"), "select name from pg_settings")}
    assert "server_version" in names
    assert names & {name.lower() for (name,) in shop.rows("select name from duckdb_settings()")} == {
        "search_path",
        "timezone",
    }
