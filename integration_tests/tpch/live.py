"""The example project behind `dbt-dynamic run --serve`, and an order system that writes to it."""

import os
import random
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb
import psycopg

from dynamic_tables import DynamicTableError
from dynamic_tables.project import find_target, run_dbt
from dynamic_tables.server.logins import Logins
from integration_tests.tpch.data import generate, load

EXAMPLE = Path(__file__).parents[1] / "example"
MARKED_YEAR = 2100
"""Each commit adds a revenue of 1 to this year, so that a reader can tell which commit it sees."""
COMMITS_SHOWN = f"select coalesce(sum(revenue), 0)::bigint from ads_region_revenue where order_year = {MARKED_YEAR}"


def build_example(database: Path, scale: float, variables: Mapping[str, str]) -> None:
    database.parent.mkdir(parents=True, exist_ok=True)
    os.environ["EXAMPLE_DATABASE"] = str(database)
    os.environ["DBT_TARGET_PATH"] = str(database.with_name("target"))
    os.environ["DBT_LOG_PATH"] = str(database.with_name("logs"))
    with duckdb.connect(database) as connection:
        load(connection, generate(scale), schema="raw")
    run_dbt(find_target(EXAMPLE, EXAMPLE, "dev", "example", dict(variables)), ["run"])


@dataclass(frozen=True)
class LiveServer:
    pid: int
    port: int
    name: str
    password: str
    dashboard: str

    def connect(self, user: str = "admin") -> psycopg.Connection:
        login = {"user": user, "password": self.password, "dbname": self.name}
        return psycopg.connect(host="127.0.0.1", port=self.port, autocommit=True, **login)


@contextmanager
def serving(database: Path, port: int = 0, dashboard_port: int = 0) -> Iterator[LiveServer]:
    password, log = secrets.token_hex(8), database.with_name("server.log")
    Logins.beside(database).add("admin", password)
    flags = ["--database", str(database), "--serve", str(port), "--listen", str(dashboard_port)]
    command = [sys.executable, "-m", "dynamic_tables.cli", "run", *flags]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
        try:
            while not (ready := re.search(r"-p (\d+) .*dashboard is at (\S+)", log.read_text(), re.S)):
                if server.poll() is not None:
                    raise DynamicTableError(log.read_text())
                time.sleep(0.1)
            yield LiveServer(server.pid, int(ready[1]), database.stem, password, ready[2])
        finally:
            server.terminate()


class OrderSystem:
    """Each commit inserts some orders, updates recent ones and deletes the oldest, with their line items."""

    def __init__(self, connection: psycopg.Connection, orders_each: int) -> None:
        # TPC-H uses 8 keys of every 32.
        self._connection, self._span, self._random = connection, 4 * orders_each, random.Random(0)
        keys = "select min(o_orderkey), max(o_orderkey) + 1 from raw.orders where o_orderkey > 0"
        ((self._oldest, self._next),) = connection.execute(keys).fetchall()
        marked = "select count(*) from raw.lineitem where l_orderkey = 0"
        ((self.commits,),) = connection.execute(marked).fetchall()
        if not self.commits:
            connection.execute(
                f"insert into raw.orders select * replace (0 as o_orderkey, date '{MARKED_YEAR}-01-01' as o_orderdate) "
                f"from raw.orders where o_orderkey = {self._oldest}"
            )

    def commit(self) -> None:
        span, draw = self._span, self._random
        copied = draw.randrange(self._oldest, self._next - span)
        recent = max(self._oldest, self._next - span * draw.randint(1, 500))
        shift, markup = self._next - copied, draw.randint(1, 99)
        with self._connection.transaction():
            for table, key, price in (
                ("orders", "o_orderkey", "o_totalprice"),
                ("lineitem", "l_orderkey", "l_extendedprice"),
            ):
                for statement in (
                    f"insert into raw.{table} select * replace ({key} + {shift} as {key}) from raw.{table} "
                    f"where {key} >= {copied} and {key} < {copied + span}",
                    f"update raw.{table} set {price} = {price} + {markup} "
                    f"where {key} >= {recent} and {key} < {recent + span}",
                    f"delete from raw.{table} where {key} >= {self._oldest} and {key} < {self._oldest + span}",
                ):
                    self._connection.execute(statement)
            self._connection.execute(
                "insert into raw.lineitem (l_orderkey, l_partkey, l_linenumber, l_quantity, l_extendedprice, "
                f"l_discount, l_tax, l_returnflag) values (0, 1, {self.commits}, 1, 1, 0, 0, 'N')"
            )
        self._oldest, self._next, self.commits = self._oldest + span, self._next + span, self.commits + 1
