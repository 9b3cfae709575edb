"""For `verify`: compares mirrors with PostgreSQL itself.

A busy source is always ahead. So the changes up to a snapshot are applied to a temporary copy of the mirror, which must
then equal that snapshot.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from dynamic_tables.engines.duckdb.capture.comparison import compared, layout_of
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.changes import Changes, read_changes
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.slot import Slot
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.source import PostgresSource
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.staging import UnfitValue, copy_table
from dynamic_tables.errors import Drift, StartAgain
from dynamic_tables.formatting import counted
from dynamic_tables.names import quote
from dynamic_tables.rules.script import Script, select

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

_ADVICE = "refresh, with --full if this remains"


class Audit:
    def __init__(self, session: DuckDBSession, slot: Slot, sources: list[PostgresSource]) -> None:
        self._session, self._slot = session, slot
        states = {each.table: each.state for each in sources if each.tracking.replication}
        loaded = {table: state for table, state in states.items() if state.signature and state.slot == slot.name}
        if slot.acknowledged() is None:
            loaded = {}
        start = min((state.position for state in loaded.values()), default=0)
        if loaded:
            reader, fork, earliest = slot.fork()
            if earliest > start:
                raise StartAgain(f"the slot {slot.name} has moved past this database; refresh")
        self._snapshot = session.resources.enter_context(slot.snapshot())
        remotes = slot.describe([each.remote_name for each in sources], self._snapshot)
        self._remotes = {each.table: remote for each, remote in zip(sources, remotes, strict=True)}
        unaltered = {t: r for t, r in self._remotes.items() if r and t in loaded and r.signature == loaded[t].signature}
        self._unread: dict[object, Changes] = {}
        if unaltered:
            messages = slot.stream(reader, fork, start, self._snapshot.position)
            self._unread = dict(zip(unaltered, read_changes(session, unaltered.values(), messages), strict=True))
        if loaded:
            reader.close()

    def compare(self, source: PostgresSource, columns: list[str] | None) -> str | None:
        session, script, remote = self._session, Script(self._session), self._remotes[source.table]
        of_copy = f"the copy of the PostgreSQL table {source.table}"
        held = [list(column) for column in session.inspector.describe(source.table.sql)]
        captured = [column for column in held if columns is None or column[0] in columns]
        if not remote or any(column not in remote.columns for column in captured):
            return f"{of_copy} has columns that PostgreSQL does not; {_ADVICE}"
        if not self._slot.hold(source.remote_name, remote, self._snapshot):
            raise StartAgain(f"{remote.sql} was altered while it was compared; {_ADVICE}")
        mirror, unread = source.table.sql, self._unread.get(source.table)
        try:
            original = copy_table(session, self._snapshot.connection, remote).name
            if unread and not unread.needs_snapshot and held == remote.columns:
                mirror = script.gather("mirror", select(["*"], mirror))
                unread.apply(mirror, ())
        except UnfitValue as unfit:
            return str(unfit)
        except Drift:
            return f"{of_copy} lacks a row that PostgreSQL has changed; {_ADVICE}"
        layout, staged = layout_of(captured), layout_of(remote.columns)
        theirs = script.view("original", select([f"{staged[name]} AS {c}" for name, c in layout.items()], original))
        ours = script.view("copy", select([f"{quote(name)} AS {c}" for name, c in layout.items()], mirror))
        change = compared(script, theirs, ours, layout)
        return f"{of_copy} differs from PostgreSQL in {counted(change.count, 'row')}; {_ADVICE}" if change else None
