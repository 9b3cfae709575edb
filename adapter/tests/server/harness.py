"""A temporary database that is being served, and ways to connect to it."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

import asyncpg
import duckdb
import psycopg
import psycopg2
import pytest

from dynamic_tables.address import Address
from dynamic_tables.engines.duckdb.client_cursor import ClientCursor
from dynamic_tables.server import Limits, Logins, Server

PASSWORD = "correct horse"


class Served:
    """The database `shop`, with the writer `admin` and the read-only user `reader`. `db` reaches it in process."""

    def __init__(self, folder, tls=None, cursor=ClientCursor, **limits):
        self.folder, self._stack = folder, ExitStack()
        self.db = self._stack.enter_context(duckdb.connect(folder / "shop.duckdb"))
        self.db.execute("SET GLOBAL TimeZone = 'UTC'")
        self.logins = Logins.beside(folder / "shop.duckdb")
        self.logins.add("admin", PASSWORD)
        self.logins.add("reader", PASSWORD, read_only=True)
        root = self._stack.enter_context(self.db.cursor())
        address = Address("127.0.0.1", 0)
        self.server = Server(lambda: cursor(root.cursor()), "shop", self.logins, address, tls, Limits(**limits))
        self._stack.enter_context(self.server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def options(self, user="admin", **others):
        host, port = self.server.address
        return {"host": host, "port": port, "dbname": "shop", "user": user, "password": PASSWORD} | others

    def connect(self, user="admin", autocommit=True, **others):
        """With psycopg 3. It is closed with the server."""
        connection = psycopg.connect(**self.options(user, **others), autocommit=autocommit)
        return self._stack.enter_context(closing(connection))

    def psycopg2(self, user="admin"):
        return self._stack.enter_context(closing(psycopg2.connect(**self.options(user))))

    async def asyncpg(self, user="admin", **others):
        options = self.options(user, **others)
        return await asyncpg.connect(database=options.pop("dbname"), **options)

    def psql(self, *arguments, user="admin", stdin=""):
        if not shutil.which("psql"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("psql is not installed")
        command = [
            "psql",
            "--no-psqlrc",
            "--no-align",
            "--tuples-only",
            psycopg.conninfo.make_conninfo(**self.options(user)),
        ]
        return subprocess.run([*command, *arguments], input=stdin, capture_output=True, text=True, timeout=60)

    def rows(self, query):
        return self.db.execute(query).fetchall()

    def states(self):
        return [session.state for session in self.server.activity().sessions]


@contextmanager
def fails_with(sqlstate, match=None):
    with pytest.raises((psycopg.Error, psycopg2.Error, asyncpg.PostgresError), match=match) as caught:
        yield
    assert (getattr(caught.value, "sqlstate", None) or getattr(caught.value, "pgcode", None)) == sqlstate, caught.value


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.01)
