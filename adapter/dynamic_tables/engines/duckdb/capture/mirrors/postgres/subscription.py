"""The mirrors of one PostgreSQL database, in one round. They share a slot, and all stand at one position.

The position is stored in the round's transaction, and acknowledged after it. Nothing else lasts between rounds, so a
round that rolls back reads the same changes again. A mirror that changes cannot bring up to date is loaded from a
snapshot, and the others are then moved to exactly that snapshot's position.
"""

from __future__ import annotations

import logging
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from dynamic_tables.catalog.tracking import Replication
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.audit import Audit
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.changes import read_changes
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.connection import UNDECODABLE, cause_of, errors_explained
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.replica import Replica, how_to_drop
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.slot import Slot, Snapshot
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.source import PostgresSource, slot_name
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.staging import UnfitValue, copy_table
from dynamic_tables.errors import ConfigError, DynamicTableError

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.capture.mirrors.mirrors import Mirrors

_log = logging.getLogger("dynamic_tables")
_MOST_SNAPSHOTS = 4


class Subscription:
    def __init__(self, mirrors: Mirrors, location: str) -> None:
        self._mirrors, self._session = mirrors, mirrors.session
        self._slot = Slot(location, slot_name(self._session, location), self._session.resources)
        self._position: int | None = None
        """Where this round has moved the mirrors."""
        self._visited: set[str] = set()
        self._failure: DynamicTableError | None = None
        """The mirrors may be partly moved, so this round must not read them."""
        self._has_left = False
        self._audit: Audit | None = None
        self._session.after_commit.append(self._settle)

    def sync(self, source: PostgresSource) -> None:
        if self._failure:
            raise self._failure
        if source.tracking.id not in self._visited:
            try:
                with errors_explained(f"the source {source.table}", self._slot.location):
                    self._catch_up(self._members(source))
            except DynamicTableError as error:
                self._failure = error
                raise
        if source.state.fault:
            raise ConfigError(f"the PostgreSQL source {source.table} cannot be followed: {source.state.fault}.")

    def compare(self, source: PostgresSource, columns: list[str] | None) -> str | None:
        with errors_explained(f"the source {source.table}", self._slot.location):
            self._audit = self._audit or Audit(self._session, self._slot, self._sources())
            return self._audit.compare(source, columns)

    def left(self, with_its_readers: bool) -> None:
        """A table has. If it lost the last dynamic table that read from this server, all the others go too."""
        self._has_left = True
        followed = self._followed()
        if with_its_readers and not any(each.state.is_read for each in followed):
            for each in followed:
                each.tracking.replication = None

    @cached_property
    def held_bytes(self) -> int | None:
        with suppress(DynamicTableError), errors_explained("the slot", self._slot.location):
            return self._slot.held_bytes()
        return None

    def _sources(self) -> list[PostgresSource]:
        sources = (each for each in self._mirrors.sources() if isinstance(each, PostgresSource))
        return [each for each in sources if each.tracking.config.location == self._slot.location]

    def _followed(self) -> list[PostgresSource]:
        return [each for each in self._sources() if each.tracking.replication]

    def _members(self, asked: PostgresSource) -> list[Replica]:
        """One that is new, or failed before, costs a snapshot. So it takes part only if this round reads it."""
        members = []
        for source in self._sources():
            state = source.tracking.replication
            if (state and not state.fault) or source.table == asked.table or self._mirrors.is_needed(source.table):
                source.tracking.replication = state or Replication(self._slot.location)
                must_reload = source.table in self._mirrors.to_reload and source.tracking.id not in self._visited
                members.append(Replica(source, self._slot.name, must_reload))
        self._visited.update(each.source.tracking.id for each in members)
        return members

    def _catch_up(self, members: list[Replica]) -> None:
        slot = self._slot
        # The position comes first: tables that are unaltered after it were unaltered up to it.
        position = slot.current_position() if any(each.is_loaded for each in members) else 0
        self._inspect(members)
        is_lost = self._position is None and self._is_lost(members, position)
        self._unpublish_others(members)
        if (working := _working(members)) and all(each.is_loaded for each in working):
            self._stream(working, position)
        for _ in range(_MOST_SNAPSHOTS):
            if not any(each.is_pending for each in members):
                return
            slot.check_server()
            slot.publish({each.remote.oid for each in _working(members)})
            with slot.snapshot(succeeds=is_lost) as snapshot:
                is_lost = False
                self._load(_working(members), snapshot)
            self._unpublish_others(members)
        if pending := [each for each in members if each.is_pending]:
            raise DynamicTableError(
                f"the PostgreSQL source {pending[0].source.table} was altered or truncated during each of "
                f"{_MOST_SNAPSHOTS} snapshots. Refresh again."
            )

    def _is_lost(self, members: list[Replica], now: int) -> bool:
        """Also unloads the mirrors if the slot does not have the changes from their position until now."""
        acknowledged = self._slot.acknowledged()
        loaded = [each for each in members if each.is_loaded]
        if loaded and acknowledged is None:
            self._start_over(loaded, "is lost")
        elif loaded and acknowledged is not None and not self._continues(loaded[0].state, acknowledged, now):
            self._start_over(loaded, "does not match this database, as after a restore of either")
        return acknowledged is None

    def _continues(self, state: Replication, acknowledged: int, now: int) -> bool:
        """The server forgets acknowledgements in a crash, and also when it is restored from a backup."""
        if not acknowledged <= state.position <= now:
            return False
        with suppress(*UNDECODABLE):
            return self._slot.has_history(state.last_commit, acknowledged, state.position)
        return False

    def _start_over(self, members: list[Replica], cause: str) -> None:
        _log.warning(f"The slot {self._slot.name} at {self._slot.location} {cause}. Its tables are loaded again.")
        for each in members:
            each.unload()

    def _inspect(self, members: list[Replica], snapshot: Snapshot | None = None) -> None:
        remotes = self._slot.describe([each.source.remote_name for each in members], snapshot)
        for each, remote in zip(members, remotes, strict=True):
            each.inspect(remote)

    def _unpublish_others(self, members: list[Replica]) -> None:
        """At once, whatever becomes of the round: a published table that has lost its key cannot be updated."""
        self._slot.unpublish_others({each.remote.oid for each in _working(members)})

    def _stream(self, members: list[Replica], position: int) -> None:
        self._position = position
        if not members:
            return
        slot, state = self._slot, members[0].state
        slot.last_commit, messages = state.last_commit, slot.messages(state.position, position)
        try:
            read = read_changes(self._session, [each.remote for each in members], messages)
        except UNDECODABLE as error:  # It would fail at the same change for ever.
            self._start_over(members, f"has a change that cannot be sent ({cause_of(error)})")
            return
        for each, changes in zip(members, read, strict=True):
            each.apply(changes, position, slot.last_commit)

    def _load(self, members: list[Replica], snapshot: Snapshot) -> None:
        self._inspect(members, snapshot)
        self._stream([each for each in members if each.is_loaded], snapshot.position)
        last_commit = next((each.state.last_commit for each in members if each.is_loaded), snapshot.last_commit)
        pending = [each for each in members if each.is_pending and each.remote.is_published]
        for each in [each for each in pending if self._slot.hold(each.source.remote_name, each.remote, snapshot)]:
            try:
                each.load(copy_table(self._session, snapshot.connection, each.remote), snapshot.position, last_commit)
            except UnfitValue as unfit:
                each.refuse(str(unfit))

    def _settle(self) -> None:
        """After our commit. What fails here is made up for by the next refresh."""
        slot, followed = self._slot, self._followed()
        try:
            with errors_explained(f"The replication slot {slot.name}", slot.location):
                if not followed:
                    slot.drop()
                    return
                if self._has_left:
                    slot.unpublish_others({each.state.oid for each in followed if each.state.signature})
                if self._position is not None:
                    slot.acknowledge(self._position)
        except DynamicTableError as error:
            left_behind = f"The slot {slot.name} at {slot.location} could not be dropped. {how_to_drop(slot.name)}"
            _log.warning(error if followed else left_behind)


def _working(members: list[Replica]) -> list[Replica]:
    return [each for each in members if not each.state.fault]
