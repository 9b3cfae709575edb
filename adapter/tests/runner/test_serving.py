"""`run --serve`, as a process, with real clients and commands beside it."""

import json
import re
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

from runner.harness import COMMAND, RunnerProcess, eventually, fetch

TOTAL = "select sum(amount) as total from orders"


@pytest.fixture(autouse=True)
def total(site):
    with site.tables() as tables:
        tables.create("total", TOTAL, target_lag="1 second", refresh_mode="incremental")


def shows(client, total):
    eventually(lambda: client.execute("from total").fetchall() == [(total,)])


def test_a_reader_sees_a_writers_commits_and_the_metrics_count_both(site):
    server = site.serve("--listen", "0")
    with server.client() as writer, server.client(autocommit=False) as stuck:
        assert stuck.execute("from total").fetchall() == [(1,)]
        writer.execute("insert into orders values (%s)", [5])
        shows(writer, 6)
        writer.execute("update orders set amount = 10 where amount = 1")
        shows(writer, 15)
        hidden = "with d as (delete from orders where amount = 5 returning 1) from d"
        writer.execute(f"from json_execute_serialized_sql(json_serialize_sql('{hidden}'))")
        shows(writer, 10)
        assert stuck.execute("from total").fetchall() == [(1,)]
        with pytest.raises(psycopg.errors.WrongObjectType, match="main.total is a dynamic table"):
            writer.execute("delete from total")
        metrics = fetch(server.url + "metrics").read().decode()
    assert 'dynamic_server_sessions{state="idle in transaction"} 1' in metrics
    assert 'dynamic_server_statements_total{outcome="error"} 1' in metrics
    assert [each["action"] for each in site.json("history")] == ["incremental"] * 3 + ["full"]


def test_the_first_password_is_shown_once(site, monkeypatch):
    monkeypatch.delenv("DYNAMIC_TABLES_PASSWORD", raising=False)
    first = site.start("--serve", "0")
    password = re.search(r"The password of admin is (\w+)\.", first.log)[1]
    assert first.stop() == 0
    second = site.start("--serve", "0")
    second.client(password=password).close()
    assert "password" not in second.log
    assert {stat.S_IMODE(Path(f"{site.path}.{end}").stat().st_mode) for end in ("server.json", "users.json")} == {0o600}


def test_every_command_works_through_the_server(site):
    with site.tables() as tables:
        tables.create("doubled", "select amount::text::utinyint * 2 as n from orders", immutable_where="n < 0")
    server = site.serve()
    with server.client() as client:
        assert site.json("suspend", "total")[0]["action"] == "suspended"
        client.execute("insert into orders values (2)")
        assert [each["action"] for each in site.json("refresh")] == ["incremental"] * 2
        assert [each["state"] for each in site.json("status")] == ["active", "suspended"]
        assert [each["ok"] for each in site.json("verify")] == [True] * 2
        assert site.json("explain", "total", "--analyze")[0]["sources"] == {"main.orders": "served"}
        assert site.json("backfill", "doubled")[0]["action"] == "full"
        assert site.json("prune") == []
        client.execute("insert into orders values (-1)")
        for command in (["refresh"], ["verify", "--refresh"], ["explain", "--analyze"]):
            failed = site.command(*command, "doubled")
            assert failed.returncode == 1 and "main.doubled: Conversion Error" in failed.stderr
        site.json("drop", "doubled")
        site.json("resume", "total")
        client.execute("insert into orders values (10)")
        shows(client, 12)
    assert "already has a runner" in site.command("run").stderr


def test_sigterm_lets_a_transaction_finish(site):
    server = site.serve()
    with server.client(autocommit=False) as writer, server.client() as idle, ThreadPoolExecutor() as pool:
        writer.execute("insert into orders values (2)")
        status = pool.submit(server.stop)
        with pytest.raises(psycopg.OperationalError):
            eventually(lambda: not idle.execute("select 1"))
        writer.commit()
        assert status.result() == 0
    assert site.sql(TOTAL) == [(3,)] and not list(site.path.parent.glob("*.s*"))
    assert site.json("refresh")[0]["action"] == "incremental"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--serve", "0.0.0.0:0"], "Give --tls-cert and --tls-key, or --insecure"),
        (["--serve", "0", "--tls-cert", "missing.pem"], "Give both"),
        (["--max-connections", "3"], "need --serve"),
    ],
)
def test_wrong_flags(site, flags, message):
    done = site.command("run", *flags)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_the_limits_are_flags(site):
    server = site.serve("--max-connections", "1", "--statement-timeout", "1s")
    with server.client() as client:
        with pytest.raises(psycopg.OperationalError, match="the limit is 1"):
            server.client()
        with pytest.raises(psycopg.errors.QueryCanceled):
            client.execute("select count(*) from range(1e13::bigint) where hash(range) = 0")


def test_an_application_serves_its_own_database_and_may_write_to_it(site):
    with site.tables() as tables, tables.runner(serve="127.0.0.1:0") as runner:
        login = {"user": "admin", "password": runner.password, "autocommit": True}
        with psycopg.connect(host="127.0.0.1", port=runner.address.port, dbname="shop", **login) as client:
            client.execute("insert into orders values (2)")
            shows(client, 3)
            tables.engine.connection.execute("update orders set amount = amount * 2")
            shows(client, 6)
        assert json.loads(site.command("verify", "--json").stdout)[0]["ok"]
        assert [each.action for each in tables.history()] == ["incremental", "incremental", "full"]


def test_sigterm_while_it_waits_for_the_file(site, tmp_path):
    with site.connect():
        server = RunnerProcess([*COMMAND, "run", "--serve", "0", *site.flags], tmp_path / "waiting.log")
        server.logs("Waiting for it to let go")
        assert server.stop() == 0
