"""One table's changes between two positions. They are staged in batches, and applied only once all have arrived."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dynamic_tables.engines.duckdb.capture.comparison import layout_of, netted, rows_in
from dynamic_tables.engines.duckdb.capture.mirrors.postgres import staging
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.pgoutput import UNCHANGED, Row, decode
from dynamic_tables.engines.duckdb.capture.mirrors.postgres.remote_table import RemoteTable
from dynamic_tables.engines.duckdb.hashing import distinguishing
from dynamic_tables.errors import Drift
from dynamic_tables.names import quote
from dynamic_tables.rules.changes import SIGN, Delta, SourceDelta
from dynamic_tables.rules.script import Script, Table, select, union_all
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession


class Changes(ABC):
    def __init__(self, session: DuckDBSession, remote: RemoteTable) -> None:
        self.session, self.remote, self.script = session, remote, Script(session)
        self.layout = layout_of(remote.columns)
        self.needs_snapshot = False
        """Some change cannot be applied."""
        self.added_rows = 0
        self._orders: dict[int, list[int]] = {}
        """For each partition whose columns are in another order than the table's."""
        self._batches: list[Any] = []
        self._is_empty = True
        self._start_batch()

    def describe(self, relation: int, columns: list[str], identity: set[str]) -> None:
        if columns != self.remote.relations[relation] or not identity.issuperset(self.remote.key or columns):
            self.needs_snapshot = True
        elif columns != list(self.layout):
            self._orders[relation] = [columns.index(name) for name in self.layout]

    def change(self, relation: int, old: Row | None, new: Row | None) -> None:
        if self.needs_snapshot:
            return
        if order := self._orders.get(relation):
            old, new = (row and [row[place] for place in order] for row in (old, new))
        self._add(old, new)
        self._is_empty = False

    def truncate(self) -> None:
        self.needs_snapshot = True

    def flush(self) -> None:
        try:
            if not (self._is_empty or self.needs_snapshot):
                self._batches.append(self._stage_batch())
        except staging.UnfitValue:  # A later change may have replaced it.
            self.needs_snapshot = True
        self._is_empty = True
        self._start_batch()

    def apply(self, table: str, captured: Iterable[str]) -> SourceDelta | None:
        """Returns the change to the captured columns. Raises Drift if the table lacks a row that changed."""
        parts = [part for batch in self._batches for part in self._apply_batch(table, batch) if part.count]
        layout = {name: self.layout[name] for name in captured}
        if not parts:
            return None
        signed = f"({union_all(select([*layout.values(), SIGN], part.rows.relation) for part in parts)}) AS signed"
        inserts_only = all(part.inserts_only for part in parts)
        if len(self._batches) > 1 and not inserts_only:
            return netted(self.script, signed, layout)  # A row may have come in one batch, and gone in another.
        return SourceDelta(rows_in(signed, layout), sum(part.count for part in parts), inserts_only)

    def _stage(self, rows: Sequence[Sequence[Any]], names: Iterable[str], **more: pa.Array) -> Table:
        columns = {
            self.layout[name].name: pa.array(list(map(itemgetter(place), rows)), pa.large_string())
            for place, name in enumerate(names)
        }
        return staging.stage(self.session, self.remote, pa.table(columns | more))

    @abstractmethod
    def _start_batch(self) -> None: ...

    @abstractmethod
    def _add(self, old: Row | None, new: Row | None) -> None: ...

    @abstractmethod
    def _stage_batch(self) -> Any: ...

    @abstractmethod
    def _apply_batch(self, table: str, batch: Any) -> Iterable[SourceDelta]: ...


class KeyedChanges(Changes):
    """A batch is the keys of the rows that went, and the last version of each row that came.

    An unchanged TOAST value that the batch has not seen is the place, among those keys, of the row that has it.
    """

    def __init__(self, session: DuckDBSession, remote: RemoteTable) -> None:
        super().__init__(session, remote)
        self._key_of = itemgetter(*map(list(self.layout).index, remote.key))

    def _start_batch(self) -> None:
        self._went: list[Any] = []
        self._came: dict[Any, Sequence[Any]] = {}
        self._toasted: set[int] = set()

    def _add(self, old: Row | None, new: Row | None) -> None:
        earlier = None
        if old and not (earlier := self._came.pop(key := self._key_of(old), None)):
            self._went.append(key)
        if not new:
            return
        if UNCHANGED in new:
            self._fill(old, new, earlier)
        self._came[self._key_of(new)] = tuple(new)  # The garbage collector skips tuples of bytes.

    def _fill(self, old: Row | None, new: Row, earlier: Sequence[Any] | None) -> None:
        for place, name in enumerate(self.layout):
            if new[place] is UNCHANGED:
                self.needs_snapshot |= not old or name in self.remote.key
                new[place] = earlier[place] if earlier else len(self._went) - 1
                self._toasted.add(place)

    def _stage_batch(self) -> tuple[Table | None, Table | None, set[int]]:
        rows, origins = list(self._came.values()), {}
        for place in self._toasted:
            found = [row[place] if isinstance(row[place], int) else None for row in rows]
            origins[f"origin_{place}"] = pa.array(found, pa.int64())
        if self._toasted:
            rows = [[None if isinstance(value, int) else value for value in row] for row in rows]
        keys = self._went if len(self.remote.key) > 1 else list(zip(self._went))
        went = self._stage(keys, self.remote.key, _place=pa.array(range(len(keys)))) if keys else None
        return went, self._stage(rows, self.layout, **origins) if rows else None, self._toasted

    def _apply_batch(self, table: str, batch: tuple[Table | None, Table | None, set[int]]) -> Iterable[SourceDelta]:
        went, came, toasted = batch
        if went:
            old = self._delete(table, went)
            yield SourceDelta(rows_in(old.name, self.layout), old.rows)
        if came:
            if went and toasted:
                came = self._with_unchanged(came, went, old, toasted)
            self.added_rows += self.script.write(
                f"INSERT INTO {table} {select(self.layout.values(), came.name)}", purpose="Insert the rows that came."
            )
            yield SourceDelta(rows_in(f"(SELECT *, 1 AS {SIGN} FROM {came.name})", self.layout), came.rows, True)

    def _delete(self, table: str, went: Table) -> Table:
        same_key = self._same_key({name: f"stored.{quote(name)}" for name in self.remote.key})
        deleted = self.script.view(
            "deleted",
            f"DELETE FROM {table} AS stored WHERE EXISTS (SELECT 1 FROM {went.name} AS went WHERE {same_key})\n"
            "RETURNING *",
        )
        renamed = f"{deleted} AS deleted({listed(self.layout.values())})"
        old = self.script.table("old rows", select(["*", f"-1 AS {SIGN}"], renamed), "Delete the rows that went.")
        self.added_rows -= old.rows
        if old.rows != went.rows:
            raise Drift
        return old

    def _with_unchanged(self, came: Table, went: Table, old: Table, toasted: set[int]) -> Table:
        same_key = self._same_key({name: f"old.{self.layout[name]}" for name in self.remote.key})
        placed = self.script.view(
            "placed", select(["old.*", "_place"], f"{old.name} AS old JOIN {went.name} AS went ON {same_key}")
        )
        items = [
            f"CASE WHEN origin_{place} IS NULL THEN came.{column} ELSE old.{column} END AS {column}"
            if place in toasted
            else f"came.{column}"
            for place, column in enumerate(self.layout.values())
        ]
        origin = f"coalesce({listed(f'origin_{place}' for place in toasted)})"
        joined = f"{came.name} AS came LEFT JOIN {placed} AS old ON _place = {origin}"
        return self.script.table("new rows", select(items, joined), "Add the large values that did not change.")

    def _same_key(self, values: dict[str, str]) -> str:
        tests = []
        for name, value in values.items():
            column = self.layout[name]
            sides = ([side, *distinguishing(side, column.type, collated=True)] for side in (value, f"went.{column}"))
            tests += [f"{ours} = {theirs}" for ours, theirs in zip(*sides, strict=True)]
        return " AND ".join(tests)


class KeylessChanges(Changes):
    """Under REPLICA IDENTITY FULL, a batch is signed rows. Duplicates are fine."""

    def _start_batch(self) -> None:
        self._rows: list[Sequence[Any]] = []
        self._signs: list[int] = []

    def _add(self, old: Row | None, new: Row | None) -> None:
        for row, sign in ((old, -1), (new, 1)):
            if row:
                self.needs_snapshot |= UNCHANGED in row
                self._rows.append(tuple(row))
                self._signs.append(sign)

    def _stage_batch(self) -> tuple[Table, bool]:
        return self._stage(self._rows, self.layout, **{SIGN: pa.array(self._signs, pa.int32())}), -1 not in self._signs

    def _apply_batch(self, table: str, batch: tuple[Table, bool]) -> Iterable[SourceDelta]:
        signed, inserts_only = batch
        as_staged = SourceDelta(rows_in(signed.name, self.layout), signed.rows, inserts_only)
        if change := as_staged if inserts_only else netted(self.script, signed.name, self.layout):
            delta = Delta(change.rows.relation, change.inserts_only, change.count)
            inserted, deleted = self.session.dialect.apply(self.script, table, self.layout, delta, True)
            self.added_rows += inserted - deleted
            yield change


def read_changes(session: DuckDBSession, remotes: Iterable[RemoteTable], messages: Iterable[bytes]) -> list[Changes]:
    """Those of each table."""
    tables: list[Changes] = [(KeyedChanges if remote.key else KeylessChanges)(session, remote) for remote in remotes]
    receivers = defaultdict(list)
    for table in tables:
        for relation in table.remote.relations:
            receivers[relation].append(table)
    decode(_flushing(messages, tables), receivers)
    return tables


def _flushing(messages: Iterable[bytes], tables: list[Changes]) -> Iterator[bytes]:
    size = 0
    for message in messages:
        yield message
        if (size := size + len(message)) > staging.BATCH_BYTES:
            size = 0
            for table in tables:
                table.flush()
    for table in tables:
        table.flush()
