"""One session's use of the rewriter: when to try it, running its answer, and what EXPLAIN says."""

from __future__ import annotations

import itertools
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import duckdb

from dynamic_tables.server.backend import Backend
from dynamic_tables.server.errors import Disconnected, SqlError
from dynamic_tables.server.query_rewrite.candidates import Candidates
from dynamic_tables.server.query_rewrite.client_query import ClientQuery
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.server.query_rewrite.rewriter import Answer, Rewriter, refusal_for
from dynamic_tables.server.rows import Result, Rows
from dynamic_tables.server.settings import Settings
from dynamic_tables.server.statement import LONGEST_CACHED, Statement, statement_of
from dynamic_tables.server.transaction import Transaction

Run = Callable[[Statement, str, Sequence[Any]], Result]
_SELECTS = ("select", "from", "table", "pivot", "(")
_CHANGES_MEANINGS = ("create", "alter", "drop", "use", "set", "reset")
_OF_THE_REWRITE = ("42501", "55000", "40001")
"""A reader may not call what a view of its query does, or an immediate table could not be brought up to date."""
_QUOTED = re.compile('"[^"]*"')
# Another session's DDL can make a query match that did not.
_SKIPPED_SECONDS, _MOST_SKIPPED = 10.0, 1024


class Rewriting:
    def __init__(
        self, rewriter: Rewriter, backend: Backend, settings: Settings, transaction: Transaction, run: Run
    ) -> None:
        self._rewriter, self._backend, self._settings, self._transaction = rewriter, backend, settings, transaction
        self._run = run
        self._skipped_until: dict[object, float] = {}

    def run(self, statement: Statement, sql: str, values: Sequence[Any]) -> Result:
        """Looks before the statement begins a transaction, so that looking does not take its snapshot early."""
        if not (candidates := self._rewriter.candidates).tables:
            return self._run(statement, sql, values)
        query = statement.explained or statement
        if query.verb not in _SELECTS or query.may_write:
            if query.verb in _CHANGES_MEANINGS:
                self._skipped_until.clear()
            return self._run(statement, sql, values)
        if statement.explained:
            return self._explain(statement, sql, values, candidates)
        session = self._settings["search_path"], self._settings["timezone"]
        shape = (statement.shape, candidates.version, session, *_QUOTED.findall(sql))
        if self._skipped_until.get(shape, 0.0) < time.monotonic():
            found = self._find(sql, values, candidates)
            if not isinstance(found, Answer):
                self._skip(shape, found)
            elif result := self._answered(found, found.statement):
                return result
        return self._run(statement, sql, values)

    def _find(self, sql: str, values: Sequence[Any], candidates: Candidates) -> Answer | dict[str, Refusal]:
        """Or each table's refusal, by its name. One without a name is for all of them."""
        refusals = {}
        try:
            self._require_session(sql)
            query = ClientQuery(self._backend, sql, values)
            read = query.meaning.tables
        except Exception as error:
            return {"": _as_refusal(error)}
        for table in candidates.tables:
            try:
                lineage = candidates.lineage(table, read)
                if table.name in self._transaction.outdated:
                    raise Refusal("it was behind when this transaction began")
                return self._rewriter.answer(query, candidates, lineage)
            except Exception as error:
                refusals[str(table.name)] = _as_refusal(error)
        return refusals

    def _require_session(self, sql: str) -> None:
        if self._settings["dynamic_tables.query_rewrite"] == "off":
            raise Refusal("dynamic_tables.query_rewrite is off")
        if self._settings["application_name"] == "dbt":
            raise Refusal("dbt's tests and macros must see the sources as they are")
        if self._transaction.has_written:
            raise Refusal("this transaction has written")
        if len(sql) > LONGEST_CACHED:
            raise Refusal(f"the query is longer than {LONGEST_CACHED:,} characters")

    def _skip(self, shape: object, refusals: dict[str, Refusal]) -> None:
        if all(refusal.is_for_any_constants for refusal in refusals.values()):
            if len(self._skipped_until) >= _MOST_SKIPPED:
                self._skipped_until.clear()
            self._skipped_until[shape] = time.monotonic() + _SKIPPED_SECONDS

    def _answered(self, answer: Answer, statement: Statement) -> Result | None:
        """None if the plain query has to run after all."""
        has_snapshot = self._transaction.is_open and self._transaction.has_snapshot
        try:
            result = self._run(statement, statement.text, ())
        except SqlError as error:
            if error.sqlstate not in _OF_THE_REWRITE:
                raise
            return None
        except duckdb.Error as error:
            is_harmless = isinstance(error, duckdb.BinderException | duckdb.CatalogException)
            if isinstance(error, duckdb.InterruptException) or (self._transaction.is_open and not is_harmless):
                raise
            return None
        # Otherwise it has read a later snapshot than the one that was judged.
        if has_snapshot or self._rewriter.is_still_deployed(answer.lineage):
            return result
        if result.rows:
            result.rows.close()
        return None

    def _explain(self, statement: Statement, sql: str, values: Sequence[Any], candidates: Candidates) -> Result:
        self._skipped_until.clear()
        query = statement_of(sql).explained
        assert query
        found = self._find(query.text, values, candidates)
        if isinstance(found, Answer):
            explain = statement_of(sql.removesuffix(query.text) + found.statement.text)
            if result := self._answered(found, explain):
                return _with_note(result, f"Answered from {found.lineage.table.name}.")
            found = {str(found.lineage.table.name): Refusal("the rewritten query failed, or the table was deployed")}
        lines = [f"Not answered from {name or 'a dynamic table'}: {why}." for name, why in sorted(found.items())]
        return _with_note(self._run(statement, sql, values), "\n".join(lines))


def _as_refusal(error: Exception) -> Refusal:
    """A cancel, a timeout or a reader's lack of permission would have ended the plain query, too."""
    if isinstance(error, SqlError | Disconnected | duckdb.InterruptException):
        raise error
    return refusal_for(error)


def _with_note(result: Result, note: str) -> Result:
    """It comes last, since a tool takes the first row for the plan."""
    rows = result.rows
    assert rows
    batches = itertools.chain(rows.take(), [[["query_rewrite", note]]])
    return result._replace(rows=Rows(rows.columns, batches, rows.close))
