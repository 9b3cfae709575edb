import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pyarrow as pa
import pytest

from dynamic_tables.server import portals
from dynamic_tables.server.activity import redacted
from dynamic_tables.server.rows import joined
from server.harness import fails_with, wait_until
from server.raw import FLUSH, Raw, bind, execute, message, parse, startup

ENDLESS = "select count(*) from range(1000000000000000) where hash(range) = 1"
BEGIN_WRITE = "begin; create table t (a integer)"


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def assert_released(served):
    """A checkpoint fails while a transaction that has written is open, and the table's name would be taken."""
    wait_until(lambda: not served.states())
    served.db.execute("create table t (a integer); checkpoint")


def test_cancel(served, pg, background):
    running = background(pg.execute, ENDLESS)
    wait_until(lambda: served.states() == ["active"])
    with Raw.connect(served) as stranger:
        assert stranger.send(struct.pack("!iiii", 16, 80877102, pg.info.backend_pid, 0)).summary() == ""
    assert not running.done()
    pg.cancel_safe()
    with fails_with("57014", "user request"):
        running.result()
    wait_until(lambda: served.states() == ["idle"])
    pg.cancel_safe()
    assert pg.execute("select 1").fetchone() == (1,)


@pytest.mark.parametrize("sql", [ENDLESS, f"create table t as {ENDLESS}", "select pg_sleep(1000)"])
def test_statement_timeout(pg, sql):
    pg.execute("set statement_timeout = 100")
    with fails_with("57014", "statement timeout"):
        pg.execute(sql)
    pg.execute("rollback; reset statement_timeout; create table t (a integer)")


def test_a_session_cannot_lift_the_servers_limit(serve):
    pg = serve(statement_seconds=0.5).connect()
    for timeout in ("0", "'1h'"):
        with fails_with("57014"):
            pg.execute(f"set statement_timeout = {timeout}; {ENDLESS}")


def test_connections(serve):
    served = serve(connections=1)
    first = served.connect()
    with pytest.raises(psycopg.OperationalError, match="too many clients"):
        served.connect()
    first.close()
    wait_until(lambda: not served.states())
    assert served.connect().execute("select 1").fetchone() == (1,)


def test_connections_that_never_log_in_make_way(serve, monkeypatch):
    monkeypatch.setattr("dynamic_tables.server.server._MOST_LOGGING_IN", 1)
    served = serve(connections=1, login_seconds=60)
    with Raw.connect(served) as oldest, Raw.connect(served):
        assert served.connect().execute("select 1").fetchone() == (1,)
        assert oldest.summary() == "53300"


def test_time_to_log_in(serve):
    served = serve(login_seconds=0.2)
    with Raw.connect(served) as raw:
        assert raw.send(startup(user="admin")).summary() == "R 57014"
    assert served.server.activity().logins_refused["timeout"] == 1


def test_message_size(serve):
    served = serve(message_bytes=1000)
    with Raw.log_in(served) as raw:
        assert raw.send(b"Q\x7f\xff\xff\xff").summary() == "54000"
    with Raw.connect(served) as raw:
        assert raw.send(b"GET / HTTP/1.1\r\n\r\n").summary() == "54000"
    with Raw.log_in(served) as raw:
        raw.send(message(b"Q", "create table t (a varchar); copy t from stdin")).read(until=b"G")
        assert raw.send(message(b"d", b"x" * 1000) * 1100).summary() == "54000 Z"


def test_open_objects(serve):
    pg = serve(open_objects=2).connect()
    for sql in ("prepare {} as select 1", "declare {} cursor with hold for select 1", "begin; savepoint {}"):
        with fails_with("54000"):
            pg.execute("; ".join(map(sql.format, "abc")))


@pytest.mark.parametrize(
    ("limit", "sent", "last"),
    [
        ("idle_transaction_seconds", message(b"Q", BEGIN_WRITE), "25P03"),
        ("idle_transaction_seconds", parse("create table t (a integer)") + bind() + execute() + FLUSH, "25P03"),
        ("stalled_seconds", message(b"Q", BEGIN_WRITE) + b"Q\0\0\0\x10sel", "08006"),
        ("stalled_seconds", message(b"Q", f"{BEGIN_WRITE}; copy t from stdin") + message(b"d", b"1\n"), "08006"),
        ("transaction_seconds", message(b"Q", f"{BEGIN_WRITE}; {ENDLESS}"), "25P04"),
    ],
    ids=["idle", "no sync", "half a message", "half a copy", "busy"],
)
def test_a_stuck_client_loses_its_transaction(serve, limit, sent, last):
    served = serve(**{limit: 0.3})
    with Raw.log_in(served) as raw:
        assert raw.send(sent).summary(until=None).endswith(last)
    assert_released(served)


def test_an_idle_session_stays(serve):
    pg = serve(idle_transaction_seconds=0.1, stalled_seconds=0.1).connect()
    time.sleep(0.5)
    assert pg.execute("select 1").fetchone() == (1,)


def test_a_client_that_stops_reading_delays_no_one(serve):
    served = serve(stalled_seconds=1)
    with Raw.log_in(served) as raw:
        raw.send(message(b"Q", f"{BEGIN_WRITE}; from range(1000000000000)")).read(until=b"D")
        with served.connect() as other:
            assert other.execute("select count(*) from range(3000000)").fetchone() == (3_000_000,)
        assert_released(served)


@pytest.mark.parametrize("sql", ["select 1", "copy t from stdin", "from range(1000000000000)", ENDLESS])
def test_a_client_that_vanishes_loses_its_transaction(served, sql):
    with Raw.log_in(served) as raw:
        raw.send(message(b"Q", BEGIN_WRITE)).read()
        raw.send(message(b"Q", sql))
    assert_released(served)


def test_stop_lets_transactions_finish(served, background):
    idle, busy = served.connect(), served.connect()
    busy.execute(BEGIN_WRITE)
    stopped = background(served.server.stop, 60)
    wait_until(lambda: len(served.states()) == 1)
    with fails_with("57P01"):
        idle.execute("select 1")
    with pytest.raises(psycopg.OperationalError):
        served.connect()
    busy.execute("insert into t values (1)")
    assert busy.execute("commit").statusmessage == "COMMIT"
    stopped.result(30)
    assert served.rows("from t") == [(1,)]


def test_stop_ends_what_outlasts_the_grace(served, pg, background):
    running = background(pg.execute, f"{BEGIN_WRITE}; {ENDLESS}")
    wait_until(lambda: [session.statement for session in served.server.activity().sessions] == [ENDLESS])
    served.server.stop(0.1)
    with fails_with("57P01"):
        running.result()
    assert_released(served)
    wait_until(lambda: not any(thread.name == "dynamic-tables-client" for thread in threading.enumerate()))


def test_activity(served, background):
    pg = served.connect(application_name="report")
    pg.execute("from range(5); select 1")
    with fails_with("42601"):
        pg.execute("selec")
    running = background(pg.execute, f"{ENDLESS} /* note */ and 'private' <> ''")
    wait_until(lambda: "count" in served.server.activity().sessions[0].statement)
    (session,) = served.server.activity().sessions
    pg.cancel_safe()
    assert running.exception().sqlstate == "57014"
    assert (session.user, session.application, session.state) == ("admin", "report", "active")
    assert session.statement == f"{ENDLESS} and '…' <> '…'" and session.peer.startswith("127.0.0.1:")
    activity = served.server.activity()
    assert (activity.statements, activity.rows_sent) == ({"ok": 2, "error": 1, "cancelled": 1}, 6)
    assert activity.statement_seconds > 0


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("create secret (type s3, secret abc)", "CREATE …"),
        ('set s3_key = "abc"', "SET …"),
        ("select $$abc$$, E'\\'abc', \"Name\" -- abc", "select '…', '…', \"Name\""),
        ("select '" + "abc" * 9000 + "'", "select '…'"),
        ("select " + "1, " * 100, ("select " + "1, " * 100)[:199] + "…"),
    ],
    ids=range(5),
)
def test_a_statement_is_shown_without_secrets(sql, shown):
    assert redacted(sql) == shown


def test_prepared_statements_are_limited_in_bytes(pg, monkeypatch):
    monkeypatch.setattr(portals, "_MOST_BYTES", 1000)
    pg.execute(f"prepare first as select '{'x' * 1000}'")
    with fails_with("54000"):
        pg.execute("prepare second as select 1")


def test_wide_rows_are_read_in_small_batches():
    wide, narrow = pa.record_batch({"a": ["x" * 3000] * 2048}), pa.record_batch({"a": ["x"] * 2048})
    assert [len(batch) for batch in joined([wide, wide, *[narrow] * 17])] == [2048, 2048, 32_768, 2048]
