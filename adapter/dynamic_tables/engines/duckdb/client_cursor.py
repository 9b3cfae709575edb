"""The cursor on which one client of the server runs its statements. It tells the rounds what each commit changed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TypeVar

import duckdb

from dynamic_tables.engines.duckdb.locks import database_lock
from dynamic_tables.engines.duckdb.served.bound_plans import bind
from dynamic_tables.engines.duckdb.served.candidates import Parameters, candidates_of
from dynamic_tables.engines.duckdb.served.commits import EVERY_TABLE, Target, Writes, targets_of
from dynamic_tables.engines.duckdb.served.effects import Effect, Kind, effect_of, is_temporary
from dynamic_tables.engines.duckdb.served.log_tables import LOG_SCHEMA
from dynamic_tables.engines.duckdb.served.sources import ServedSources
from dynamic_tables.engines.duckdb.served.tokens import Tokens, statements_of
from dynamic_tables.engines.duckdb.served.write_logger import WriteLogger
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName, quote

_OWN_SCHEMAS = (INTERNAL_SCHEMA, LOG_SCHEMA)
# `schema` repeats a part of the search path.
_SETTINGS = "SELECT name, value FROM duckdb_settings() WHERE name <> 'schema'"
T = TypeVar("T")
Fetch = Callable[[duckdb.DuckDBPyConnection], T]


class ClientCursor:
    def __init__(
        self, cursor: duckdb.DuckDBPyConnection, sources: ServedSources | None = None, is_owner: bool = False
    ) -> None:
        """The file's owner may change a dynamic table, as dbt's hooks do. Refreshes then wait for its transaction."""
        self.raw = cursor
        """For what writes no table and ends no transaction: describing, registering Arrow data, interrupting."""
        self._sources, self._is_owner = sources or ServedSources(), is_owner
        self._commits = self._sources.commits
        self._transaction: tuple[Writes, WriteLogger] | None = None
        self._until_its_end = ExitStack()

    def run(self, sql: str, parameters: Parameters, fetch: Fetch[T]) -> T:
        """One statement of any kind, BEGIN, COMMIT and ROLLBACK too, exactly as written. It raises DuckDB's errors.

        `fetch` may stream the result of a query. That of any other statement it must read to its end.
        """
        tokens, *more = statements_of(sql) or [Tokens(())]
        if more:
            raise duckdb.ParserException("Parser Error: cannot tell where the statement ends")
        return self._run(tokens, sql, parameters, fetch)

    def run_script(self, sql: str, parameters: Parameters, fetch: Fetch[T]) -> T:
        """As DuckDB's parser splits it. The parameters and the result are those of the last statement."""
        statements = self.raw.extract_statements(sql) if ";" in sql else []
        *earlier, last = [each.query for each in statements] or [sql]
        for statement in earlier:
            self.run(statement, (), lambda _: None)
        return self.run(last, parameters, fetch)

    @property
    def in_transaction(self) -> bool:
        return self._transaction is not None

    def has_written(self, table: TableName) -> bool:
        """In the open transaction."""
        return self._transaction is not None and not self._transaction[0].written.isdisjoint(targets_of(table))

    def sibling(self) -> ClientCursor:
        """Another cursor with this one's settings, outside its transaction."""
        other = ClientCursor(self.raw.cursor(), self._sources, self._is_owner)
        mine, defaults = (dict(each.raw.execute(_SETTINGS).fetchall()) for each in (self, other))
        for name, value in mine.items():
            if value != defaults.get(name):
                other.raw.execute(f"SET SESSION {quote(name)} = ?", [value])
        return other

    def close(self) -> None:
        """Rolls back what is not committed."""
        try:
            self.raw.close()
        finally:
            self._end()

    def _run(self, tokens: Tokens, sql: str, parameters: Parameters, fetch: Fetch[T]) -> T:
        def execute() -> T:
            return fetch(self.raw.execute(sql, parameters or None))

        effect = effect_of(tokens) if tokens else Effect(Kind.READ)
        if tokens.word(int(tokens.word(0) == "force")) == "checkpoint" and not self._transaction:
            return self._between_rounds(execute)
        if effect.kind is Kind.READ:
            return execute()
        if effect.kind in (Kind.BEGIN, Kind.COMMIT, Kind.ROLLBACK):
            return self._control(effect.kind, execute)
        write = partial(self._write, tokens, effect, parameters, execute)
        if self._transaction:
            return write()
        if effect.kind is Kind.ROWS:
            return self._in_a_transaction(write)
        # Some of these statements cannot run within a transaction, and none is logged.
        writes = self._start()
        try:
            self._note(tokens, effect, parameters)
            with self._commits.committing(writes):
                result = execute()
                if effect.kind is Kind.UNKNOWN:  # An ATTACH, say, may have brought some.
                    self._sources.note_triggers(self.raw)
                return result
        finally:
            self._end()

    def _between_rounds(self, execute: Callable[[], T]) -> T:
        with ExitStack() as locks:
            for database in sorted({table.key[0] for table in self._sources.dynamic_tables}):
                locks.enter_context(database_lock(self.raw, database)).wait_for_all()
            return execute()

    def _control(self, kind: Kind, execute: Callable[[], T]) -> T:
        if kind is Kind.BEGIN and not self._transaction:
            self._start()
            try:
                return execute()
            except BaseException:
                self._end()
                raise
        if kind is Kind.BEGIN or not self._transaction:
            return execute()
        try:
            return self._commit(execute) if kind is Kind.COMMIT else execute()
        except BaseException:
            with suppress(duckdb.Error):
                self.raw.execute("ROLLBACK")
            raise
        finally:
            self._end()

    def _commit(self, execute: Callable[[], T]) -> T:
        assert self._transaction
        writes, logger = self._transaction
        if writes.is_empty:
            return execute()
        try:
            logger.before_commit()
        except duckdb.TransactionException as error:
            # Then the COMMIT rolls back, as it would have anyway.
            if "transaction is aborted" not in str(error):
                raise
        with self._commits.committing(writes):
            return execute()

    def _in_a_transaction(self, write: Callable[[], T]) -> T:
        self._control(Kind.BEGIN, partial(self.raw.execute, "BEGIN"))
        try:
            result = write()
        except BaseException:
            with suppress(duckdb.Error):
                self._control(Kind.ROLLBACK, partial(self.raw.execute, "ROLLBACK"))
            raise
        self._control(Kind.COMMIT, partial(self.raw.execute, "COMMIT"))
        return result

    def _write(self, tokens: Tokens, effect: Effect, parameters: Parameters, execute: Callable[[], T]) -> T:
        self._note(tokens, effect, parameters)
        return execute()

    def _note(self, tokens: Tokens, effect: Effect, parameters: Parameters) -> None:
        assert self._transaction
        (writes, logger), sources, followed = self._transaction, self._sources, self._commits.followed
        names = {tokens.all[target[-1]].name for target in effect.targets}
        if not self._is_owner and any(tokens.all[at].name in _OWN_SCHEMAS for name in effect.targets for at in name):
            raise DynamicTableError("That schema holds the state of the dynamic tables, which only refreshes change.")
        tables = self._resolve(tokens, effect) if sources.is_of_interest(names) else set()
        for table in tables & sources.dynamic_tables:
            self._hold_refreshes_of(table)
        if effect.kind is Kind.ROWS and not self._is_owner and (mirrors := tables & sources.mirrors):
            raise DynamicTableError(f"{mirrors.pop()} is a copy of a table that lives elsewhere. Write to that one.")
        if tokens.word(0) == "create" and "trigger" in tokens.words[:5]:
            sources.with_triggers |= {tokens.all[name[-1]].name for name in effect.targets[:1]}
        targets: set[Target] = {*names}
        if effect.kind is Kind.UNKNOWN or (effect.kind is Kind.ROWS and names & sources.with_triggers):
            targets = {EVERY_TABLE}
        elif effect.kind is Kind.ROWS and tables:
            targets = {*tables}  # Loaders stage their rows in a namesake of the table.
        writes.is_empty = False
        writes.redefines |= effect.kind is not Kind.ROWS and not is_temporary(tokens)
        writes.written |= targets
        if EVERY_TABLE in targets or (effect.kind is Kind.ROWS and candidates_of(tokens, effect)):
            writes.altered |= targets & {EVERY_TABLE} or names
        if not (logged := [table for table in followed if table in targets]):
            writes.unlogged |= targets
            logger.give_up(targets)
        elif not logger.before_write(logged[0], followed[logged[0]], tokens, effect, parameters):
            writes.unlogged |= targets

    def _resolve(self, tokens: Tokens, effect: Effect) -> set[TableName]:
        """The tables that the statement's names stand for now."""
        makes_one = tokens.word(0) == "create" and not {"or", "index", "trigger"} & set(tokens.words[:4])
        if (makes_one and effect.kind is Kind.DEFINITION) or is_temporary(tokens):
            return set()
        plans = (bind(self.raw, f"FROM {tokens.text(name.start, name.stop)}") for name in effect.targets)
        return {table for plan in plans if plan and (table := plan.plain_table)}

    def _hold_refreshes_of(self, table: TableName) -> None:
        if not self._is_owner:
            raise DynamicTableError(f"{table} is a dynamic table. Write to its sources, or change its model.")
        self._until_its_end.enter_context(database_lock(self.raw, table.database)).wait_for([table])

    def _start(self) -> Writes:
        writes = self._commits.begin()
        self._transaction = writes, WriteLogger(self.raw, writes, self._sources.steady_functions)
        self._until_its_end.callback(self._commits.end, writes)
        return writes

    def _end(self) -> None:
        self._transaction = None
        self._until_its_end.close()
