"""`target_lag: immediate`, through a real server. No test waits for a row: each read must be right the first time."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest

from dynamic_tables import DynamicTables
from dynamic_tables.address import Address
from dynamic_tables.engines.duckdb.shared_file import FileLocation
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.remote.client import RemoteCursor, connect_to_server
from dynamic_tables.serving import ServeOptions, Serving
from runner.harness import PASSWORD, eventually

TOTAL = "select total from total"


@pytest.fixture(autouse=True)
def layers(site):
    with site.tables() as tables:
        tables.create("cleaned", "select amount::text::utinyint as amount from orders", target_lag="1 hour")
        tables.create(
            "total", "select sum(amount) as total from cleaned", target_lag="immediate", refresh_mode="incremental"
        )
        tables.engine.connection.execute(
            "create view shown as from total; create macro now_total() as (from shown); create table notes (n int)"
        )


@pytest.fixture
def connect(site):
    """Of a server without a runner, so that only reads refresh."""
    with served(site) as connect:
        yield connect


@contextmanager
def served(site):
    serving = Serving(FileLocation(site.path).database(), ServeOptions(Address("127.0.0.1", 0), DynamicTables))
    serving.logins.add("admin", PASSWORD)
    serving.logins.add("reader", PASSWORD, read_only=True)
    with serving.holding(), serving.accepting() as server:

        def connect(user="admin", autocommit=True):
            login = {"user": user, "password": PASSWORD, "autocommit": autocommit}
            return psycopg.connect(host="127.0.0.1", port=server.address.port, dbname="shop", **login)

        yield connect


def one(client, query=TOTAL, *values):
    return client.execute(query, values or None).fetchone()[0]


def actions(client):
    history = "select action from _dynamic_tables.history where \"table\" = 'main.total' order by started_at"
    return [action for (action,) in client.execute(history)][1:]


def copied(client):
    with client.cursor().copy("copy total to stdout") as copy:
        return int(b"".join(copy))


def fetched(client):
    with client.transaction(), client.cursor("named") as cursor:
        return cursor.execute(TOTAL).fetchone()[0]


def inserted(client):
    return one(client, "insert into notes from total returning n")


def stored(client):
    client.execute("create or replace temp table kept as from shown")
    return one(client, "from kept")


READS = [
    one,
    lambda client: one(client, "from shown"),
    lambda client: one(client, "select now_total()"),
    lambda client: one(client, "select total from shop.main.total where total > %s", 0),
    lambda client: client.execute(TOTAL, prepare=True).fetchone()[0],
    lambda client: one(client, "from query_table('sho' || 'wn')"),
    lambda client: int(one(client, "select max from (summarize shown)")),
    lambda client: one(client, "pivot (select 'a' as k, total from shown) on k using sum(total)"),
    lambda client: one(client, "insert into notes values (now_total()) returning n"),
    lambda client: one(client, "insert into notes from total union all values (0) returning n"),
    lambda client: one(client, "pivot (select 'a' as k, total from query_table('sho' || 'wn')) on k using sum(total)"),
    lambda client: one(client, "from json_execute_serialized_sql(json_serialize_sql('from shown'))"),
    copied,
    fetched,
    inserted,
    stored,
]


def test_every_kind_of_read_sees_the_last_write(connect):
    with connect() as writer, connect() as reader:
        for expected, read in enumerate(READS, 2):
            writer.execute("insert into orders values (1)")
            assert read(reader) == expected
        assert actions(reader) == ["incremental"] * len(READS)


@pytest.mark.parametrize("autocommit", [True, False])
def test_a_read_only_user_sees_it_too(connect, autocommit):
    with connect() as writer, connect("reader", autocommit) as reader:
        for expected in (2, 3):
            writer.execute("insert into orders values (1)")
            assert one(reader, "from shown") == expected
            reader.commit()


def test_writers_and_readers_of_other_tables_do_not_wait(connect):
    with connect() as client, connect(autocommit=False) as loader:
        for _ in range(3):
            client.execute("update orders set amount = amount + 1")
            loader.execute("insert into orders values (0)")
            loader.commit()
            assert one(client, "select count(*) as total from notes") == 0
        assert actions(client) == []
        assert [one(client), one(client)] == [7, 7]
        assert actions(client) == ["incremental"]


def test_a_transaction_has_all_that_came_before_it_and_keeps_its_snapshot(connect):
    with connect() as writer, connect(autocommit=False) as reader:
        writer.execute("insert into orders values (1)")
        reader.execute("select 1")
        writer.execute("insert into orders values (1)")
        assert one(writer) == 3
        assert one(reader) == one(reader, "select sum(amount) from orders") == 2


def test_a_transaction_that_starts_with_a_write(connect):
    with connect(autocommit=False) as client:
        client.execute("set timezone = 'Asia/Tokyo'; insert into orders values (1)")
        client.commit()
        client.execute("insert into orders values (10)")
        assert (
            one(client, "select total || '2030-01-01 00:00+00'::timestamptz::text from total")
            == "22030-01-01 09:00:00+09"
        )
        client.rollback()
        assert one(client) == 2


@pytest.mark.parametrize(
    "query", ["select total + n from total, notes", "insert into notes select total + 5 from total returning n"]
)
def test_one_that_needs_its_own_writes_too_succeeds_when_run_again(connect, query):
    with connect() as writer, connect(autocommit=False) as client:

        def attempt():
            writer.execute("insert into orders values (1)")
            client.execute("insert into notes values (5)")
            return one(client, query)

        with pytest.raises(psycopg.errors.SerializationFailure, match="Run the transaction again"):
            attempt()
        client.rollback()
        assert attempt() == 8


def test_a_failed_refresh_fails_only_the_reads_of_that_table(connect):
    with connect() as client, connect(autocommit=False) as other:
        client.execute("insert into orders values (-1)")
        assert one(other, "select count(*) from orders") == 2
        for reader in (client, other):
            with pytest.raises(
                psycopg.errors.ObjectNotInPrerequisiteState, match="main.total .* main.cleaned: Conversion"
            ):
                one(reader, "from shown")
        client.execute("update orders set amount = 4 where amount < 0")
        assert one(client) == 5


def test_a_replaced_view_counts_as_a_write(site):
    with site.tables() as tables:
        tables.engine.connection.execute("create view chosen as from orders")
        tables.create("counted", "select count(*) as n from chosen", target_lag="immediate")
    with served(site) as connect, connect() as client:
        assert one(client, "from counted") == 1
        client.execute("create or replace view chosen as from notes")
        assert one(client, "from counted") == 0
        client.execute("insert into notes values (1), (2)")
        assert one(client, "from counted") == 2


def test_a_table_with_a_cold_tier(site, tmp_path):
    cold = {"partition_by": "day", "cold_after": "30 days", "cold_location": str(tmp_path / "cold")}
    with site.tables() as tables:
        tables.create("dated", "select date '2020-01-01' as day, amount from orders", target_lag="immediate", **cold)
    with served(site) as connect, connect() as client:
        for expected in (2, 3):
            client.execute("insert into orders values (1)")
            assert one(client, "select sum(amount) from dated") == expected


def test_a_reader_can_stop_waiting(connect, site):
    with connect() as client:
        with closing(RemoteCursor(connect_to_server(site.path))) as hook:
            hook.execute("begin; comment on table total is 'held'")
            client.execute("insert into orders values (1); set statement_timeout = 200")
            with pytest.raises(psycopg.errors.QueryCanceled):
                one(client)
            hook.execute("rollback")
        client.execute("reset statement_timeout")
        assert one(client) == 2


def test_beside_the_runner_each_of_several_writers_reads_its_own_write(site):
    server = site.serve()

    def write_and_read(amount):
        with server.client() as client:
            for _ in range(15):
                client.execute("insert into orders values (%s)", [amount])
                assert one(client, "select sum(amount) from orders") <= one(client)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write_and_read, [1, 2, 3]))
    with server.client() as client:
        assert one(client) == 91
        assert set(actions(client)) == {"incremental"}
        site.json("suspend", "cleaned")
        client.execute("insert into orders values (1)")
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="main.cleaned is suspended"):
            one(client)
        site.json("resume", "cleaned")
        assert one(client) == 92
    assert {each["table"]: each["target_lag"] for each in site.json("status")}["main.total"] == "immediate"


def test_without_a_server_it_is_one_second(site):
    site.start()
    site.sql("insert into orders values (1)")
    site.shows(TOTAL, [(2,)])
    assert eventually(lambda: site.status_of("total")).allowed_lag == 1


def test_dbt_reads_as_any_client_does(connect, site):
    with connect() as client, closing(RemoteCursor(connect_to_server(site.path))) as dbt:
        for expected, opening in ((2, "select 1"), (3, "begin")):
            client.execute("insert into orders values (1)")
            dbt.execute(opening)
            assert dbt.execute("from shown").fetchall() == [(expected,)]
        dbt.execute("commit")
        client.execute("insert into orders values (-1)")
        dbt.execute("begin")
        assert dbt.execute("select count(*) from orders").fetchall() == [(4,)]
        with pytest.raises(DynamicTableError, match="could not be refreshed"):
            dbt.execute("from shown")
