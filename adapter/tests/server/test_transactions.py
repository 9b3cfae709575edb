import psycopg
import pytest
from psycopg.pq import TransactionStatus

from server.harness import fails_with


@pytest.fixture
def served(shared):
    shared.db.execute("create or replace table t (id integer primary key, n integer); insert into t values (1, 0)")
    return shared


@pytest.fixture
def pg(served):
    with served.connect() as connection:
        yield connection
        connection.rollback()


def ids(served):
    return [key for (key,) in served.rows("select id from t order by id")]


def test_the_status_follows_the_transaction(served, pg):
    pg.execute("begin")
    pg.execute("insert into t values (2, 0)")
    assert (pg.info.transaction_status, ids(served)) == (TransactionStatus.INTRANS, [1])
    with fails_with("42P01"):
        pg.execute("from nowhere")
    assert pg.info.transaction_status == TransactionStatus.INERROR
    with fails_with("25P02"):
        pg.execute("select %s", [1])
    assert pg.execute("commit").statusmessage == "ROLLBACK"
    assert (pg.info.transaction_status, ids(served)) == (TransactionStatus.IDLE, [1])


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("insert into t values (2, 0); select 1 // 0", [1]),
        ("insert into t values (2, 0); commit; insert into t values (3, 0); select 1 // 0", [1, 2]),
        ("insert into t values (2, 0); begin; insert into t values (3, 0); rollback; select 1 // 0", [1]),
        ("begin; insert into t values (2, 0); end; select 1 // 0; insert into t values (3, 0)", [1, 2]),
    ],
)
def test_a_simple_query_is_one_transaction_unless_it_says_otherwise(served, pg, sql, kept):
    with fails_with("22012"):
        pg.execute(sql)
    assert (ids(served), pg.info.transaction_status) == (kept, TransactionStatus.IDLE)


def test_a_transaction_reads_one_snapshot(served, pg):
    pg.execute("begin isolation level read committed")
    assert pg.execute("select count(*) from t").fetchone() == (1,)
    served.db.execute("insert into t values (2, 0)")
    assert pg.execute("select count(*) from t").fetchone() == (1,)
    assert pg.execute("show transaction isolation level").fetchone() == ("repeatable read",)


@pytest.mark.parametrize(
    "sql",
    [
        "begin isolation level serializable",
        "begin; set transaction isolation level serializable",
        "set session characteristics as transaction isolation level serializable",
        "set default_transaction_isolation = 'serializable'",
        "begin; prepare transaction 'x'",
    ],
)
def test_what_duckdb_cannot_promise_is_refused(pg, sql):
    with fails_with("0A000"):
        pg.execute(sql)


@pytest.mark.parametrize(
    "start",
    [
        "start transaction read only, not deferrable",
        "begin; set transaction read only",
        "begin; select 1; set transaction_read_only = on",
        "set default_transaction_read_only = on",
        "begin read only; commit and chain",
    ],
)
def test_a_read_only_transaction(pg, start):
    pg.execute(start)
    assert pg.execute("show transaction_read_only").fetchone() == ("on",)
    with fails_with("25006"):
        pg.execute("delete from t")


def test_conflicts(served, pg):
    pg.execute("begin; update t set n = 1; insert into t values (2, 0)")
    other = served.connect()
    with fails_with("40001"):
        other.execute("update t set n = 2")
    other.execute("insert into t values (2, 2)")
    with fails_with("23505"):
        pg.execute("commit")
    assert pg.info.transaction_status == TransactionStatus.IDLE
    assert pg.execute("from t order by id").fetchall() == [(1, 0), (2, 2)]


def test_a_misplaced_begin_or_commit_is_a_warning(pg):
    notices = []
    pg.add_notice_handler(lambda notice: notices.append(notice.sqlstate))
    for sql in ("commit", "begin", "begin", "rollback"):
        pg.execute(sql)
    assert notices == ["25P01", "25001"]


def test_savepoints_that_are_released_or_have_nothing_to_undo(served, pg):
    with pg.transaction():
        with pg.transaction():
            pg.execute("insert into t values (2, 0)")
        with fails_with("42P01"), pg.transaction():
            pg.execute("set application_name = 'inner'")
            pg.execute("from nowhere")
        assert pg.execute("show application_name").fetchone() == ("",)
        pg.execute("insert into t values (3, 0)")
    assert ids(served) == [1, 2, 3]


@pytest.mark.parametrize(
    "sql", ["delete from t", "with d as (delete from t returning id) from d", "create table u (a integer)"]
)
def test_rolling_back_to_a_savepoint_after_a_write_fails_the_transaction(served, pg, sql):
    pg.execute(f"begin; insert into t values (2, 0); savepoint s; {sql}")
    with fails_with("0A000", "after a write"):
        pg.execute("rollback to savepoint s")
    assert pg.execute("commit").statusmessage == "ROLLBACK"
    assert ids(served) == [1]


def test_a_savepoint_does_not_revive_a_transaction_that_duckdb_has_ended(served, pg):
    pg.execute("begin; insert into t values (2, 0); savepoint s")
    with pytest.raises(psycopg.DataError):
        pg.execute("select 'a'::integer")
    with fails_with("0A000"):
        pg.execute("rollback to s")
    assert pg.execute("commit").statusmessage == "ROLLBACK"


def test_misused_savepoints(pg):
    with fails_with("25P01"):
        pg.execute("savepoint s")
    with fails_with("3B001"):
        pg.execute("begin; savepoint s; release s; rollback to s")


def test_psycopg2_commits_and_rolls_back(served):
    connection = served.psycopg2()
    connection.set_session(isolation_level="repeatable read")
    for key, end in ((2, connection.commit), (3, connection.rollback)):
        connection.cursor().execute("insert into t values (%s, 0)", [key])
        end()
    assert ids(served) == [1, 2]
