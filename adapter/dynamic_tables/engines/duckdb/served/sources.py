"""What rounds and the runner ask of the server's commits, in place of scanning."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.codec import SERVED
from dynamic_tables.engines.duckdb.served.commits import Commits
from dynamic_tables.engines.duckdb.served.log_tables import LogTable
from dynamic_tables.engines.duckdb.write_detector import DuckDBWriteDetector, Watch
from dynamic_tables.errors import StartAgain
from dynamic_tables.names import TableName, fold

if TYPE_CHECKING:
    import duckdb

    from dynamic_tables.engines.duckdb.session import DuckDBSession

_PATIENCE_SECONDS = 0.5
_USERS_TRIGGERS = """SELECT table_name FROM duckdb_triggers()
WHERE NOT system.main.starts_with(trigger_name, 'dynamic_tables_')"""


class ServedSources(DuckDBWriteDetector):
    def __init__(self, sees_every_write: bool = False) -> None:
        self.sees_every_write = sees_every_write
        self.commits = Commits()
        self.seen_at: dict[TableName, int] = {}
        """The count of commits before the last round that captured each table."""
        self.refreshed_at: dict[TableName, int] = {}
        """The same for the last round that refreshed each dynamic table. It is replaced, never changed."""
        self.dynamic_tables: set[TableName] = set()
        self.mirrors: set[TableName] = set()
        """The copies of lake and PostgreSQL tables."""
        self.definitions_version = 0
        """Moves when a round commits another definition or plan."""
        self._revisions: dict[str, set[str]] = {}
        self._noting = threading.Lock()
        self.catalogs: dict[str, Catalog] = {}
        """As last committed, by folded name. It is replaced, never changed, so that clients read it without a lock."""
        self.with_triggers: set[str] = set()
        """The names of the tables whose own triggers may write to others."""
        self.steady_functions: frozenset[str] = frozenset()
        self._logs: dict[TableName, list[LogTable]] = defaultdict(list)
        self._visited_at: int | None = None

    def is_of_interest(self, names: set[str]) -> bool:
        return any(table.key[2] in names for table in (*self.commits.followed, *self.dynamic_tables, *self.mirrors))

    def note_triggers(self, connection: duckdb.DuckDBPyConnection) -> None:
        with connection.cursor() as cursor:
            self.with_triggers |= {fold(name) for (name,) in cursor.execute(_USERS_TRIGGERS).fetchall()}

    def note_catalog(self, catalog: Catalog) -> None:
        database = fold(catalog.database)
        revisions = {record.entry.revision for record in catalog.tables.values()}
        with self._noting:
            self.definitions_version += revisions != self._revisions.get(database)
            self._revisions[database] = revisions
            self.catalogs = self.catalogs | {database: catalog}
        self.dynamic_tables = {each for each in self.dynamic_tables if each.key[0] != database} | catalog.tables.keys()
        mirrors = {table for table, tracking in catalog.copies().items() if tracking.config.is_mirrored}
        self.mirrors = {each for each in self.mirrors if each.key[0] != database} | mirrors
        for table, log in self.commits.followed.items():
            tracking = catalog.sources.get(log.source_id)
            if table.key[0] == database and not (tracking and tracking.method == SERVED):
                self.commits.unfollow(table)

    def note_refreshed(self, tables: Iterable[TableName], began_at: int) -> None:
        with self._noting:
            known = self.refreshed_at
            self.refreshed_at = known | {table: max(began_at, known.get(table, 0)) for table in tables}

    def note_round(self) -> None:
        """One that the runner did not start, so it must read the catalog again."""
        self.outside_writes += 1

    def watches(self, database: str) -> bool:
        return True

    def watch(self, database: str) -> ServedWatch:
        return ServedWatch(self)

    def visited(self) -> None:
        count = self.commits.count
        self.outside_writes += not self.is_unwritten()
        self._visited_at = count

    def is_unwritten(self) -> bool:
        return self.sees_every_write and self._visited_at is not None and self.commits.is_unchanged(self._visited_at)

    def note_write(self, *tables: TableName) -> None:
        """One that no client's cursor made. Without tables, it changed only the catalog."""
        writes = self.commits.begin()
        writes.written, writes.unlogged, writes.redefines = {*tables}, {*tables}, not tables
        with self.commits.committing(writes):
            self.commits.end(writes)

    def logs(self, session: DuckDBSession, table: TableName, wanted: LogTable) -> list[LogTable]:
        """Those that may hold changes with these columns. If writers have none yet, the round starts again."""
        followed = self.commits.followed.get(table)
        if followed == wanted or (followed and followed.covers(wanted) and _fits(session, table, followed)):
            return [log for log in self._logs[table] if log.covers(wanted)]
        # Writers must have the log before the snapshot that it continues.
        session.execute_aside(wanted.ddl)
        self._logs[table] += [wanted] * (wanted not in self._logs[table])
        self.commits.follow(table, wanted, _PATIENCE_SECONDS)
        raise StartAgain


class ServedWatch(Watch):
    def __init__(self, sources: ServedSources) -> None:
        self.sources = sources
        self._began_at = 0

    def begin(self, path: str | None) -> None:
        self._began_at = self.sources.commits.count

    def is_untouched(self, table: TableName) -> bool:
        since = self.sources.seen_at.get(table)
        return since is not None and self.sources.commits.is_untouched(table, since)

    def is_logged(self, table: TableName) -> bool:
        since = self.sources.seen_at.get(table)
        return since is not None and self.sources.commits.is_logged(table, since)

    def is_contested(self, table: TableName) -> bool:
        since = self.sources.seen_at.get(table)
        return since is None or self.sources.commits.is_contested(table, since)

    def note_catalog(self, catalog: Catalog) -> None:
        """Once the round has committed it."""
        self.sources.note_catalog(catalog)
        refreshed = (name for name, record in catalog.tables.items() if record.data_time == self.snapshot_time)
        self.sources.note_refreshed(refreshed, self._began_at)

    def committed(self, path: str | None, seen: set[TableName]) -> None:
        if self.sources.sees_every_write:
            self.sources.seen_at.update(dict.fromkeys(seen, self._began_at))


def _fits(session: DuckDBSession, table: TableName, log: LogTable) -> bool:
    return set(log.columns) <= set(session.inspector.describe(f"SELECT * FROM {table.sql}"))
