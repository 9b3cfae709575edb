"""A served database without a runner, so that a test decides when each table is refreshed."""

import math
from contextlib import ExitStack, closing
from unittest.mock import patch

import duckdb
import psycopg

from dynamic_tables import DynamicTables
from dynamic_tables.address import Address
from dynamic_tables.engines.duckdb.shared_file import SharedFile
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.server.backend import Backend
from dynamic_tables.serving import ServeOptions, Serving

SHOP = """
create table regions as select i::int as id, ['north', 'south', 'North', null][i + 1] as name from range(4) t(i);
create table customers as
    select i::int as id, (i % 5)::int as region_id, ['a', 'b', null][i % 3 + 1] as segment from range(12) t(i);
create table orders as select
    i::int as id,
    nullif(i * 7 % 15, 14)::int as customer_id,
    date '2024-01-25' + (i * 5 % 43)::int as day,
    ['open', 'paid', 'void', null][i * 11 % 7 % 4 + 1] as status,
    (nullif(i * 13 % 29, 3) * 1.25)::decimal(10, 2) as amount,
    (nullif(i % 6, 5) - 1)::int as quantity,
    [0.0, '-0.0'::double, 0.5, 1e3, null][i * 3 % 11 % 5 + 1]::double as weight,
    nullif(i % 9, 4) > 1 as is_gift
from range(150) t(i)
"""


class Shop:
    def __init__(self):
        self._stack = stack = ExitStack()
        self.db = stack.enter_context(duckdb.connect())
        self.db.execute(f"set global TimeZone = 'UTC'; {SHOP}")
        options = ServeOptions(Address("127.0.0.1", 0), DynamicTables)
        serving = Serving(SharedFile(lambda _: self.db, "shop", None), options)
        stack.enter_context(serving.holding())
        self.publisher = StatusPublisher(serving.database)
        self._address = stack.enter_context(serving.accepting(lambda: self.publisher.status.tables)).address
        serving.logins.add("admin", "secret")
        serving.logins.add("reader", "secret", read_only=True)
        self.write_detector = serving.database.write_detector
        self.tables = DynamicTables(serving.database.engine)
        self.pg, self.plain = self.connect(), self.connect()
        self.plain.execute("set dynamic_tables.query_rewrite = off")
        self.last_sql, run = "", Backend.run

        def noting(backend, statement, sql, values):
            self.last_sql = sql
            return run(backend, statement, sql, values)

        stack.enter_context(patch.object(Backend, "run", noting))

    def close(self):
        self._stack.close()

    def connect(self, user="admin", autocommit=True):
        host, port = self._address
        login = {"user": user, "password": "secret", "dbname": "memory"}
        return self._stack.enter_context(closing(psycopg.connect(host=host, port=port, autocommit=autocommit, **login)))

    def offer(self, name, sql, **config):
        self.tables.create(name, sql, **{"query_rewrite": True, "target_lag": "1 hour"} | config)

    @property
    def was_rewritten(self):
        """Whether DuckDB's last statement for a client read a dynamic table that the client did not name."""
        return " AS stored" in self.last_sql

    def compare(self, sql, values=None, client=None, is_ordered=False):
        """Asserts that the answer is the plain one, and returns whether it was rewritten."""
        expected = self.plain.execute(sql, values)
        assert not self.was_rewritten
        found = (client or self.pg).execute(sql, values)
        columns = [
            [(c.name, c.type_code, c.precision, c.scale) for c in each.description] for each in (found, expected)
        ]
        assert columns[0] == columns[1], sql
        rows, wanted = found.fetchall(), expected.fetchall()
        if not is_ordered:
            rows.sort(key=_sort_key)
            wanted.sort(key=_sort_key)
        assert len(rows) == len(wanted) and all(map(_is_same, rows, wanted)), (sql, self.last_sql, rows, wanted)
        return self.was_rewritten

    def note(self, sql, values=None, client=None, explain="explain"):
        *plan, (key, note) = (client or self.pg).execute(f"{explain} {sql}", values).fetchall()
        assert plan and key == "query_rewrite"
        return note

    def assert_refused(self, sql, reason, client=None):
        assert not self.compare(sql, client=client)
        assert reason in self.note(sql, client=client)


def _sort_key(row):
    return [f"{value + 0.0:.6e}" if isinstance(value, float) else repr(value) for value in row]


def _is_same(row, other):
    return all(
        math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12)
        if isinstance(a, float) and isinstance(b, float)
        else repr(a) == repr(b)
        for a, b in zip(row, other, strict=True)
    )
