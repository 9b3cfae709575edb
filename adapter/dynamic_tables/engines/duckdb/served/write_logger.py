"""Logs what one client transaction does to the followed sources, within that transaction.

Before each statement, the rows that it may update or delete are saved. At the commit they are logged as gone, and as
they are by then. So are the new rows, which have row ids of their own until the commit.
"""

from __future__ import annotations

from collections.abc import Collection

import duckdb

from dynamic_tables.engines.duckdb.inspector import is_about
from dynamic_tables.engines.duckdb.served.bound_plans import bind
from dynamic_tables.engines.duckdb.served.candidates import (
    AnyRow,
    Conflicting,
    Matching,
    Parameters,
    candidates_of,
    numbered,
    parameters_in,
    without_parameters,
)
from dynamic_tables.engines.duckdb.served.commits import Target, Writes, targets_of
from dynamic_tables.engines.duckdb.served.effects import Effect
from dynamic_tables.engines.duckdb.served.log_tables import LogTable
from dynamic_tables.engines.duckdb.served.tokens import Tokens, statements_of
from dynamic_tables.names import TableName, quote
from dynamic_tables.rules.script import select, union_all
from dynamic_tables.syntax.expressions import listed

_FIRST_NEW_ROW_ID = 36_028_797_018_960_000
_LISTED_ROW_IDS = 20_000
_INCOMING = "temp.main._dynamic_tables_incoming"


class WriteLogger:
    def __init__(self, cursor: duckdb.DuckDBPyConnection, writes: Writes, steady: Collection[str]) -> None:
        self._cursor, self._writes, self._steady = cursor, writes, steady
        self._saved: dict[TableName, str] = {}
        self._temporary: list[str] = []

    def before_write(
        self, table: TableName, log: LogTable, tokens: Tokens, effect: Effect, parameters: Parameters
    ) -> bool:
        """Returns whether the log is sure to hold all that the statement does."""
        if table not in self._writes.logs:
            if self._writes.unlogged.intersection(targets_of(table)):
                return False
            # The log may be newer than the snapshot, or the table have lost a column.
            if not bind(self._cursor, f"INSERT INTO {log.sql} {_rows_now(table, log, 'FALSE')}"):
                return False
            self._writes.logs[table] = log
        candidates = candidates_of(numbered(tokens) if parameters else tokens, effect)
        if isinstance(candidates, Conflicting):
            return self._save_conflicting(table, candidates, parameters)
        if isinstance(candidates, Matching):
            return self._save(table, candidates, parameters)
        return not isinstance(candidates, AnyRow)

    def give_up(self, targets: set[Target]) -> None:
        """After DDL, the names and the row ids that were saved may mean something else."""
        for table in [table for table in self._writes.logs if targets.intersection(targets_of(table))]:
            del self._writes.logs[table]
            self._saved.pop(table, None)

    def before_commit(self) -> None:
        run = self._cursor.execute
        for table, log in self._writes.logs.items():
            arms = [_rows_now(table, log, f"rowid >= {_FIRST_NEW_ROW_ID}")]
            if saved := self._saved.get(table):
                row_ids = run(f"SELECT _row_id FROM {saved} LIMIT {_LISTED_ROW_IDS}").fetchall()
                is_whole = len(row_ids) < _LISTED_ROW_IDS
                self._writes.changed_row_ids[table] = frozenset(each for (each,) in row_ids) if is_whole else None
                arms += [_rows_now(table, log, f"rowid IN (SELECT _row_id FROM {saved})")]
                arms += [select([*(f"c{place}" for place in range(len(log.columns))), "-1"], saved)]
            ((self._writes.logged_rows[table],),) = run(f"INSERT INTO {log.sql} {union_all(arms)}").fetchall()
        for name in self._temporary:
            run(f"DROP TABLE IF EXISTS {name}")

    def _save(self, table: TableName, rows: Matching, parameters: Parameters) -> bool:
        items = [f"{rows.alias}.rowid AS _row_id", *self._writes.logs[table].items(rows.alias)]
        condition = f"({rows.condition}) AND {rows.alias}.rowid < {_FIRST_NEW_ROW_ID}"
        query = f"{rows.prefix}SELECT DISTINCT {listed(items)} FROM {rows.tables} WHERE {condition}"
        if saved := self._saved.get(table):
            unsaved = f"_row_id NOT IN (SELECT _row_id FROM {saved})"
            return bool(self._run_ahead(query, parameters, f"INSERT INTO {saved} FROM ({query}) WHERE {unsaved}"))
        saved = f"temp.main._dynamic_tables_before_{len(self._temporary)}"
        repeats = self._run_ahead(query, parameters, f"CREATE TEMP TABLE {saved} AS {query}")
        if repeats is not None:
            self._saved[table] = saved
            self._temporary.append(saved)
        return bool(repeats)

    def _save_conflicting(self, table: TableName, rows: Conflicting, parameters: Parameters) -> bool:
        """The same INSERT into a table without constraints gives the keys, cast as they will be."""
        run = self._cursor.execute
        if not (key := [quote(name) for name in rows.key or self._only_key(table)]):
            return False
        run(f"CREATE OR REPLACE TEMP TABLE {_INCOMING} AS FROM {table.sql} LIMIT 0")
        self._temporary += [_INCOMING] * (_INCOMING not in self._temporary)
        insert, lacks_key = (
            f"{rows.prefix}INSERT INTO {_INCOMING} {rows.rows}",
            " OR ".join(f"{c} IS NULL" for c in key),
        )
        if not bind(self._cursor, f"FROM {_INCOMING} WHERE {lacks_key}"):
            return False
        repeats = self._run_ahead(insert, parameters, insert)
        # A default, which that table lacks, may fill a key.
        if repeats is None or run(f"FROM {_INCOMING} WHERE {lacks_key} LIMIT 1").fetchall():
            return False
        joined = f"{table.sql} AS held SEMI JOIN {_INCOMING} USING ({listed(key)})"
        return self._save(table, Matching("", joined, "held", "TRUE"), ()) and repeats

    def _only_key(self, table: TableName) -> list[str]:
        keys = self._cursor.execute(
            f"SELECT constraint_column_names FROM duckdb_constraints() WHERE {is_about(table)} "
            "AND constraint_type IN ('PRIMARY KEY', 'UNIQUE')"
        ).fetchall()
        return keys[0][0] if len(keys) == 1 else []

    def _run_ahead(self, piece: str, parameters: Parameters, statement: str) -> bool | None:
        """Runs a statement that holds a piece of the client's, and tells whether that repeats. None if it cannot."""
        (tokens,) = statements_of(piece)
        plan = bind(self._cursor, without_parameters(tokens))
        if not plan or not plan.can_run_twice(self._steady):
            return None
        self._cursor.execute(statement, parameters_in(tokens, parameters) or None)
        return plan.repeats


def _rows_now(table: TableName, log: LogTable, condition: str) -> str:
    return select([*log.items("source"), "1"], f"{table.sql} AS source", condition)
