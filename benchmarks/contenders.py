"""The ways to keep a set of models fresh. Each has a schema of its own."""

from collections import Counter

import duckdb

from benchmarks import incremental_models
from benchmarks.models import Models, rendered
from dynamic_tables import DynamicTables
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.write_detector import FileWriteDetector

CHANGING_SOURCES = ("orders", "lineitem")
QUIET_SOURCES = ("customer", "part", "partsupp", "supplier", "nation", "region")


class Table:
    """What dbt's `table` materialization does."""

    schema = "table_models"

    def __init__(self, connection: duckdb.DuckDBPyConnection, models: Models) -> None:
        self.connection, self.models = connection, models
        connection.execute(f"create schema if not exists {self.schema}")

    def refresh(self) -> None:
        for name, sql in self.models.items():
            self.connection.execute(f"create or replace table {self.schema}.{name} as {rendered(sql, self.schema)}")


class Incremental(Table):
    """Takes over the tables of the `table` models, which must be up to date."""

    def refresh(self) -> None:
        ((mark,),) = self.connection.execute(f"select max(order_id) from {self.schema}.ods_orders").fetchall()
        for statement in incremental_models.statements(self.schema, mark):
            self.connection.execute(statement)


class Dynamic:
    schema = "dynamic_models"

    def __init__(self, connection: duckdb.DuckDBPyConnection, models: Models) -> None:
        self.models = models
        # As in the runner, which opens the file itself: nobody writes during a round.
        self.tables = DynamicTables(DuckDBEngine(connection, FileWriteDetector(is_only_writer=True)))
        self.actions: dict[str, Counter[str]] = {}

    def capture_by(self, method: str) -> None:
        for source in (*CHANGING_SOURCES, *QUIET_SOURCES):
            self.tables.configure_source(source, change_capture=method)

    def build(self) -> None:
        for name, sql in self.models.items():
            self.tables.create(f"{self.schema}.{name}", rendered(sql, self.schema))

    def refresh(self) -> None:
        for result in self.tables.refresh():
            self.actions.setdefault(result.table.partition(".")[2], Counter())[result.action] += 1

    def drop(self) -> None:
        self.tables.drop(*(f"{self.schema}.{name}" for name in self.models))


def check(connection: duckdb.DuckDBPyConnection, dynamic: Dynamic) -> None:
    """Each dynamic table must hold what its rival holds. Doubles are compared by their sums, to rounding."""
    for name in dynamic.models:
        columns = connection.execute(f"describe {Table.schema}.{name}").fetchall()
        exact = ", ".join(f'"{column}"' for column, type_, *_ in columns if type_ != "DOUBLE")
        row = f"hash(hash({exact or 0}))"
        sums = [f'sum("{column}" * (1 + {row} % 97))' for column, type_, *_ in columns if type_ == "DOUBLE"]
        summary = ", ".join(["count(*)", f"sum({row})", *sums])
        ours, theirs = (
            connection.execute(f"select {summary} from {schema}.{name}").fetchall()[0]
            for schema in (Dynamic.schema, Table.schema)
        )
        floats = zip(ours[2:], theirs[2:], strict=True)
        if ours[:2] != theirs[:2] or not all(a == b or abs(a - b) <= 1e-9 * abs(b) for a, b in floats):
            raise AssertionError(f"{name} differs from its rival: {ours} against {theirs}")
