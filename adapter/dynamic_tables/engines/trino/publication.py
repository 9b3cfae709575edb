"""Makes one table's refresh happen exactly once, although each statement commits alone.

The catalog names the snapshot of the table and of each state table. A refresh changes the state first, and the table
last, in one MERGE. Just before that starts, the journal gets an intent: the MERGE's query id, and the progress that
holds if it commits. So whoever comes next finds one of three things:

- the table is at its snapshot: the state is rolled back to its own, and the refresh is done again;
- the table has a snapshot by the intended query: the intent becomes the progress;
- anything else wrote to the table: it is rebuilt.

Each MERGE fails unless its table is still at the expected snapshot, so a process that lost the lock cannot repeat one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from dynamic_tables.catalog.progress import Intent, SnapshotCursor, StateTable, Storage
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines import registrations
from dynamic_tables.engines.trino import snapshots
from dynamic_tables.engines.trino.client import Missing, Rejected
from dynamic_tables.engines.trino.tables import Stored
from dynamic_tables.errors import Drift, Interrupted
from dynamic_tables.names import TableName, fold, literal

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

_MOVED = "another process wrote to it during the refresh"


def states_of(session: TrinoSession, record: Record) -> list[Stored]:
    states = record.progress.storage.state_tables
    return [
        Stored(session.internal_name(name), {c[0]: c[1] for c in s.columns}, s.is_encoded) for name, s in states.items()
    ]


def snapshot_guard(table: TableName, snapshot: object) -> str:
    return f"IF(({snapshots.head_query(table)}) = {snapshot}, TRUE, fail({literal(_MOVED)}))"


class Publication:
    def __init__(self, session: TrinoSession, record: Record) -> None:
        self._session, self._client, self.record = session, session.client, record
        self._progress, self._storage = record.progress, record.progress.storage
        self._writers: dict[TableName, str] = {}
        """The queries whose snapshots have not been looked up yet."""
        self.cursors: dict[str, SnapshotCursor] = {}
        self.has_overwritten = False
        self.has_written = False
        self.follows_on = True
        """Whether its change is one from the table's recorded snapshot, and so of use to consumers."""

    def recover(self) -> None:
        """Brings the progress and the tables into agreement, or leaves the table waiting for a rebuild."""
        if not self._progress.filled:
            return
        try:
            if snapshots.heads(self._client, list(self._expected)) != self._expected:
                self._recover_table()
                self._recover_state()
        except Missing:
            found = self._session.inspector.find(self.record.name.key)
            self._rebuild_because("its state was missing" if found else "the table was missing")

    def guard(self, table: TableName) -> str:
        """A condition for a MERGE. It sees the snapshot that the MERGE does, which Iceberg commits only onto that."""
        if not self._expected.get(table):
            raise Drift("its state was missing")
        return snapshot_guard(table, self._expected[table])

    def by_locality(self, columns: Iterable[str]) -> list[str]:
        """Those that most likely tell the table's files apart come first."""
        config = self.record.definition.config
        chosen = [fold(name) for name in (config.partition_by or "", *(config.cluster_by or ()))]
        return sorted(columns, key=lambda name: name not in chosen)

    def create_state(self, name: TableName, query: str) -> None:
        columns = self._session.inspector.describe(query)
        state = Stored(name, dict(columns), self._session.encodes)
        self._storage.state_tables[name.name] = StateTable([list(column) for column in columns], state.is_encoded)
        self._write(name, state.filled_by(query))

    def merge(self, table: TableName, statement: str, growth: int) -> None:
        if table != self.record.name:
            self._write(table, statement)
            return
        with self._session.trace.purpose("Check that the state which this refresh read was its own."):
            self._look_up_snapshots()

        def intend(query_id: str) -> None:
            rows, storage = self._progress.rows + growth, self._storage
            intent = Intent(query_id, storage.snapshot, dict(self.cursors), rows, storage.state_tables)
            with self._session.trace.purpose("Note the progress that holds if the MERGE commits."):
                self._session.catalog_store.intend(self.record, intent)

        self._writers[table] = self._client.run(statement, before_start=intend).query_id
        self.has_written = True

    def overwrite(self, statement: str) -> int:
        """We announce and then look for a new model. dbt registers and then looks for us. So one sees the other."""
        name, self.has_overwritten = self.record.name, True
        if self._progress.pending or snapshots.heads(self._client, [name])[name] != self._expected[name]:
            self.follows_on = False
        with self._session.lease.replacing(name) as announce:

            def claim(query_id: str) -> None:
                announce(query_id)
                self.check_model()

            return self._write(name, statement, before_start=claim)

    def check_model(self) -> None:
        if registrations.is_superseded(self._session, self.record):
            raise Interrupted(
                f"{self.record.name}: dbt changed the model during the refresh. The next refresh uses the new one."
            )

    def finish(self) -> None:
        """Notes the snapshots that this refresh made. If others have followed, the next refresh sees that."""
        self._look_up_snapshots(strict=False)

    @property
    def _holders(self) -> dict[TableName, Storage | StateTable]:
        """Where each table's snapshot is recorded."""
        states = {self._session.internal_name(name): state for name, state in self._storage.state_tables.items()}
        return {self.record.name: self._storage, **states}

    @property
    def _expected(self) -> dict[TableName, int | None]:
        return {table: holder.snapshot for table, holder in self._holders.items()}

    def _write(self, table: TableName, statement: str, before_start: Callable[[str], None] | None = None) -> int:
        self._session.lease.check()
        result = self._client.run(statement, before_start)
        self._writers[table], self.has_written = result.query_id, True
        return result.written

    def _look_up_snapshots(self, strict: bool = True) -> None:
        """If `strict`, also makes sure that the state which this refresh read was its own."""
        holders = self._holders
        tables = [table for table in holders if table in self._writers or (strict and table != self.record.name)]
        for table, history in (snapshots.histories(self._client, tables) if tables else {}).items():
            if query_id := self._writers.pop(table, None):
                if not self.has_overwritten and history.is_overtaken(query_id, holders[table].snapshot):
                    raise Drift(_MOVED)
                # A MERGE of no rows makes no snapshot.
                holders[table].snapshot = history.made_by(query_id) or holders[table].snapshot
            if strict and not history.same_rows(holders[table].snapshot):
                raise Drift(_MOVED)

    def _recover_table(self) -> None:
        name, intent = self.record.name, self._session.catalog_store.intents.get(self.record.id)
        is_open = intent and intent.onto == self._storage.snapshot
        if intent and is_open:
            self._client.stop(intent.query_id)  # Should this be refused, the guard still lets only one win.
        history = snapshots.histories(self._client, [name])[name]
        made = intent and not history.is_overtaken(intent.query_id, intent.onto) and history.made_by(intent.query_id)
        if intent and made and history.since(self._storage.snapshot, made):
            self._storage.snapshot, self._storage.state_tables = made, intent.state_tables
            self._progress.cursors, self._progress.rows, self._progress.clock = intent.cursors, intent.rows, None
        if history.same_rows(self._storage.snapshot):
            self._storage.snapshot = history.head
        else:
            self._rebuild_because("something other than a completed refresh wrote to the table")

    def _recover_state(self) -> None:
        states = {table: holder for table, holder in self._holders.items() if table != self.record.name}
        if self._progress.pending or not states:
            return
        for table, history in snapshots.histories(self._client, list(states)).items():
            wanted = states[table].snapshot
            if history.same_rows(wanted):
                states[table].snapshot = history.head
            elif wanted and wanted in history.snapshots:
                self._roll_back(table, wanted)
            else:
                self._rebuild_because("the snapshot of its state had expired")

    def _roll_back(self, table: TableName, snapshot: int) -> None:
        self._session.lease.check()
        try:
            snapshots.roll_back(self._client, table, snapshot)
        except Rejected as error:
            self._rebuild_because(f"its state could not be rolled back ({error})")

    def _rebuild_because(self, reason: str) -> None:
        self._progress.pending = self._progress.pending or reason
