"""Keeps many dynamic tables in one database and one round, which makes each query cheap to check."""

from collections import Counter, defaultdict

import duckdb

from dynamic_tables import DynamicTables
from dynamic_tables.config import parse_config
from dynamic_tables.definition import Definition
from dynamic_tables.refresh.access import writing
from dynamic_tables.refresh.definitions import register
from dynamic_tables.refresh.request import Request
from support import assert_equals_query, rows


class Workbench:
    """`faults` has the first thing that went wrong with each table. Such a table is left alone from then on.

    `actions` counts what each table's refreshes did, and `had_rows` names the tables that were not always empty.
    """

    def __init__(self, connection):
        connection.execute("set threads = 1")
        self.db = connection
        self.tables = DynamicTables(connection)
        self.queries, self.configs, self.modes, self.faults = {}, {}, {}, {}
        self.actions, self.had_rows = defaultdict(Counter), set()

    @property
    def merges(self):
        return sum(actions["incremental"] for actions in self.actions.values())

    def create(self, queries, compared=True, configs=None):
        """`configs` has the keys of those that have any."""
        engine, database = self.tables.engine, self.tables.qualify("any").database
        self.configs |= configs or {}
        settings = engine.settings(database)

        with writing(engine, database) as transaction:
            for name, sql in queries.items():
                definition = Definition(sql, parse_config(name, self.configs.get(name, {})), settings)
                register(transaction.session, transaction.catalog, self.tables.qualify(name), definition, False)
        self.queries |= queries
        results = self._run(queries)
        self.modes = {name.name: record.progress.mode for name, record in self.tables.records().items()}
        for name, result in results.items():
            if name in queries and result.reason != "first build":
                self.faults.setdefault(name, f"at creation: {result.reason}")
        for name in queries.keys() - self.faults.keys():
            if self._frozen(name):
                self.db.execute(f"create table {name}_as_built as {queries[name]}")
        self._compare(results if compared else (), "at creation")

    def refresh(self, moment, names=None):
        """Only a table whose mode is `full` may be rebuilt."""
        results = self._run(self.queries if names is None else names)
        for name, result in results.items():
            self.actions[name][result.action] += 1
            if result.action == "full" and self.modes[name] != "full":
                self.faults.setdefault(name, f"{moment}: rebuilt because {result.reason}")
        self._compare(results, moment)

    def _run(self, names):
        outcome = self.tables.run(Request([self.tables.qualify(name) for name in names if name not in self.faults]))
        for table, error in outcome.failures.items():
            self.faults.setdefault(table.removeprefix("main."), error)
        return {result.table.removeprefix("main."): result for result in outcome.results}

    def _frozen(self, name):
        keys = self.configs.get(name, {})
        is_old = f"{keys['partition_by']} < current_date - 1" if "partition_active_time" in keys else None
        return " or ".join(filter(None, [keys.get("immutable_where"), is_old]))

    def _expected(self, name):
        if not (frozen := self._frozen(name)):
            return self.queries[name]
        return f"from ({self.queries[name]}) where ({frozen}) is not true union all from {name}_as_built where {frozen}"

    def _assert_as_expected(self, name):
        try:
            assert_equals_query(self.db, name, self._expected(name))
        except (duckdb.NotImplementedException, AssertionError):
            # DuckDB's optimizer turns a few valid queries into plans that fail, or that give wrong rows.
            with self.db.cursor() as cursor:
                assert_equals_query(cursor.execute("set session enable_optimizer = false"), name, self._expected(name))

    def _compare(self, names, moment):
        for name in names:
            try:
                self._assert_as_expected(name)
                if rows(self.db, f"select 1 from {name} limit 1"):
                    self.had_rows.add(name)
            except AssertionError as difference:
                self.faults.setdefault(name, f"{moment}: wrong rows: {difference}")
            except duckdb.Error as error:
                self.faults.setdefault(name, f"{moment}: DuckDB could not run the comparison: {error}")
