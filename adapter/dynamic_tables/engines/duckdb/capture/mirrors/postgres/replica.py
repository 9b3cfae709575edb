"""One mirror while its subscription catches up: whether changes can be applied to it, and writing them."""

from __future__ import annotations

import logging
from functools import cache

from dynamic_tables.catalog.codec import MIRROR
from dynamic_tables.engines.duckdb.capture.comparison import compared, layout_of
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.changes import Changes
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.remote_table import RemoteTable
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.source import PostgresSource
from dynamic_tables.engines.feed import Change, Unknown
from dynamic_tables.errors import ConfigError, Drift
from dynamic_tables.names import quote, readable
from dynamic_tables.rules.script import Script, Table, select

_warn_once = cache(logging.getLogger("dynamic_tables").warning)


class Replica:
    remote: RemoteTable
    """Set by `inspect`, unless it finds a fault."""

    def __init__(self, source: PostgresSource, slot: str, must_reload: bool) -> None:
        self.source, self.state = source, source.state
        if self.state.slot not in ("", slot):
            _warn_once(
                f"This database was copied or moved, so it gets a slot of its own at {self.state.location}. "
                f"If it was moved, its old slot holds WAL for ever. {how_to_drop(self.state.slot)}"
            )
        if not source.session.path:
            _warn_once(f"This database is in memory, but its replication slot will outlast it. {how_to_drop(slot)}")
        self.state.fault = None
        try:
            self._is_intact = source.is_intact(self.state.fingerprint, self.state.rows)
        except ConfigError as error:
            self._is_intact, self.state.fault = False, str(error).rstrip(".")
        if must_reload or not self._is_intact or self.state.slot != slot:
            self.unload()
        self.state.slot = slot

    @property
    def is_loaded(self) -> bool:
        """Whether it holds the table's rows as of its position, and the changes since then are all there is."""
        return self.state.signature is not None

    @property
    def is_pending(self) -> bool:
        """Whether it waits for a snapshot."""
        return not self.is_loaded and not self.state.fault

    def unload(self) -> None:
        self.state.signature = None

    def refuse(self, fault: str) -> None:
        """It keeps its rows. Its consumers fail, and the other mirrors go on."""
        self.state.signature, self.state.fault = None, fault

    def inspect(self, remote: RemoteTable | None) -> None:
        if not remote:
            name = ".".join(map(readable, self.source.remote_name))
            self.refuse(f"there is no table {name} at {self.state.location}. Create it, or set remote_table")
        elif refusal := remote.refusal():
            self.refuse(refusal)
        else:
            self.remote = remote
            if remote.signature != self.state.signature:
                self.unload()

    def apply(self, changes: Changes, position: int, last_commit: str) -> None:
        if changes.needs_snapshot:
            self.unload()
            return
        captured = self._captured(self.remote.columns)
        try:
            change = changes.apply(self.source.table.sql, [name for name, _ in captured or ()])
        except Drift:
            self._is_intact, self.state.fingerprint = False, None
            self.unload()
            return
        self.state.rows += changes.added_rows
        self.state.position, self.state.last_commit = position, last_commit
        self._report(change if captured is not None else self._other_columns)

    def load(self, rows: Table, position: int, last_commit: str) -> None:
        source, remote, state = self.source, self.remote, self.state
        layout = layout_of(remote.columns)
        query = select([f"{column} AS {quote(name)}" for name, column in layout.items()], rows.name)
        if self._is_intact:
            change = self._difference(query)
        else:
            change = Unknown(f"something else changed the copy of {source.table}, so it was loaded again")
        state.rows, state.fingerprint = source.replace(query)
        state.signature, state.oid, self._is_intact = remote.signature, remote.oid, True
        state.position, state.last_commit = position, last_commit
        source.session.execute(f"DROP TABLE {rows.name}")
        self._report(change)
        if remote.generated:
            _warn_once(
                f"{source.table} is without {', '.join(remote.generated)}: PostgreSQL does not replicate generated "
                "columns. Compute them in a model."
            )

    def _difference(self, query: str) -> Change:
        session, table = self.source.session, self.source.table
        if self.source.tracking.method != MIRROR:
            return None
        held = [list(column) for column in session.inspector.describe(table.sql)]
        if (captured := self._captured(self.remote.columns)) is None or self._captured(held) is None:
            return self._other_columns
        script, layout = Script(session), layout_of(captured)
        items = [f"{quote(name)} AS {column}" for name, column in layout.items()]
        new, old = script.view("loaded", select(items, f"({query})")), script.view("mirror", select(items, table.sql))
        return compared(script, new, old, layout)

    def _captured(self, columns: list[list[str]]) -> list[list[str]] | None:
        """Those that dynamic tables read. None if any of them is not among `columns`."""
        captured = self.source.tracking.columns
        return captured if all(column in columns for column in captured) else None

    @property
    def _other_columns(self) -> Unknown:
        return Unknown(f"the columns of {self.source.table} changed")

    def _report(self, change: Change) -> None:
        self.source.mirrors.report(self.source.tracking, change)


def how_to_drop(slot: str) -> str:
    return f"To drop it, run SELECT pg_drop_replication_slot('{slot}'); DROP PUBLICATION {slot}."
