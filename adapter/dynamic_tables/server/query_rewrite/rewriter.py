"""Finds the table that answers a query. One serves all sessions, and remembers its matches."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import duckdb

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.config import Config
from dynamic_tables.definition import Definition
from dynamic_tables.engines.duckdb.served.database import ServedDatabase
from dynamic_tables.engines.duckdb.session import DuckDBSession
from dynamic_tables.errors import EngineError, Unsupported
from dynamic_tables.plan.limits import TooLarge
from dynamic_tables.recursion import deep_recursion
from dynamic_tables.refresh.past import as_pinned
from dynamic_tables.refresh.planning import is_as_planned
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.query_rewrite import eligibility
from dynamic_tables.server.query_rewrite.binding import bound, layer_of
from dynamic_tables.server.query_rewrite.candidates import Candidates, Lineage
from dynamic_tables.server.query_rewrite.client_query import ClientQuery, meaning_of, plan_query
from dynamic_tables.server.query_rewrite.refusal import Refusal
from dynamic_tables.server.query_rewrite.rendering import rewritten
from dynamic_tables.server.query_rewrite.summary import Summary
from dynamic_tables.server.statement import Statement, statement_of

_log = logging.getLogger("dynamic_tables")
_MOST_REMEMBERED = 1024


class Answer(NamedTuple):
    lineage: Lineage
    statement: Statement


class _Passing(Refusal):
    """It may end while the query and the table's definition stay as they are, so it is not remembered."""


class Rewriter:
    def __init__(self, database: ServedDatabase, published: Callable[[], Iterable[TableStatus]]) -> None:
        self._database, self._published = database, published
        self._candidates: tuple[Mapping[str, Catalog], Candidates] = ({}, Candidates(()))
        self._summaries: dict[object, Summary | Refusal] = {}
        self._matches: dict[object, tuple[Statement, str] | Refusal] = {}

    @property
    def candidates(self) -> Candidates:
        catalogs = self._database.write_detector.catalogs
        if (known := self._candidates)[0] is not catalogs:
            known = self._candidates = catalogs, Candidates(catalogs.values())
        return known[1]

    def answer(self, query: ClientQuery, candidates: Candidates, lineage: Lineage) -> Answer:
        """A match holds for as long as DuckDB binds the query as it did, and the tables keep their plans."""
        key = (query.sql, query.text, query.meaning.digest, lineage.revisions)
        if isinstance(match := self._matches.get(key), Refusal):
            raise _again(match)
        eligibility.require_settings(lineage, query.settings["session"])
        status = candidates.statuses[lineage.table.name]
        catches_up = candidates.catches_up(lineage.table) and self._database.write_detector.sees_every_write
        columns = eligibility.require_fitness(query.backend.ask, lineage, status, self._published(), catches_up)
        if not match:
            with _remembering(self._matches, key):
                match = self._matches[key] = self._match(query, lineage)
        if columns != match[1]:
            raise Refusal("it was altered by hand")
        return Answer(lineage, match[0])

    def is_still_deployed(self, lineage: Lineage) -> bool:
        with self._database.engine.connection.cursor() as cursor:
            return eligibility.is_still_deployed(lambda sql: cursor.execute(sql).fetchall(), lineage)

    def _match(self, query: ClientQuery, lineage: Lineage) -> tuple[Statement, str]:
        """On a cursor of our own, where a failure cannot end the client's transaction."""
        with deep_recursion(), self._database.engine.session(lineage.table.name.database) as session:
            session.begin_reading()
            summary = self._summary(session, lineage)
            with session.using(Definition(query.text, Config(), query.settings)):
                if meaning_of(session.inspector.value(plan_query(query.text))) != query.meaning:
                    raise Refusal(
                        "the query names something that only this session or transaction sees, "
                        "or a view or a macro that reads the clock"
                    )
                relation = bound(session, query.text, "the query", query.meaning.functions)
                described = query.describe()
                sql = rewritten(relation, [name for name, _ in described], summary)
                if session.inspector.describe(f"({sql})") != described:
                    raise Refusal("the types of the query's columns would change")
            _require_as_built(session, lineage)
            return statement_of(sql), session.inspector.value(f"SELECT {eligibility.columns_of(lineage.table)}")

    def _summary(self, session: DuckDBSession, lineage: Lineage) -> Summary:
        """What the rows were computed from. It stays true of them, whatever becomes of a view or a macro."""
        if isinstance(summary := self._summaries.get(lineage.revisions), Refusal):
            raise _again(summary)
        if summary:
            return summary
        with _remembering(self._summaries, lineage.revisions):
            _require_as_built(session, lineage)
            for record in lineage.records:
                with as_pinned(session, record.definition):
                    if not is_as_planned(session, record):
                        raise _Passing(f"a view, a macro or a source has changed since {record.name} was refreshed")
            layers = {record.name: layer_of(session, record) for record in lineage.records}
            summary = self._summaries[lineage.revisions] = Summary(lineage.table.name, layers)
        return summary


def _require_as_built(session: DuckDBSession, lineage: Lineage) -> None:
    for record in lineage.records:
        found = session.inspector.find(record.name.key)
        if not found or found.fingerprint != record.progress.fingerprint:
            raise _Passing(f"{lineage.subject(record)} was altered by hand")
        if found.collations or any(map(session.inspector.changes_unwritten, record.inputs)):
            raise Refusal(f"{lineage.subject(record)} has a collation, or reads a column that changes by itself", True)


@contextmanager
def _remembering(refusals: dict[object, Any], key: object) -> Iterator[None]:
    if len(refusals) >= _MOST_REMEMBERED:
        refusals.clear()
    try:
        yield
    except (_Passing, SqlError, duckdb.Error):
        raise
    except Exception as error:
        refusals[key] = refusal = refusal_for(error)
        raise _again(refusal) from None


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return _again(error)
    if isinstance(error, Unsupported | TooLarge | EngineError | duckdb.Error):
        return Refusal(str(error).partition("\n")[0])
    _log.warning("A query could not be rewritten, and runs as it is. Please report this.", exc_info=error)
    return Refusal(f"the rewriter failed ({error!r}); please report this")


def _again(refusal: Refusal) -> Refusal:
    """A copy, since an exception keeps the frames of every time that it was raised."""
    return Refusal(str(refusal), refusal.is_for_any_constants)
