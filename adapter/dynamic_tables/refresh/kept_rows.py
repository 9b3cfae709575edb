"""Carries frozen rows across a change of the table's SQL, columns or DDL, and never loses one unasked.

A frozen partition that the earlier query still reproduces is computed with the new one. The others are kept.
"""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.formatting import counted
from dynamic_tables.names import fold, quote, quoted_list
from dynamic_tables.refresh.comparison import among
from dynamic_tables.refresh.frozen import Frozen, is_not_true, is_true
from dynamic_tables.refresh.past import Rows, against_query, backfill_source, own_rows, rows_of, running_earlier_query
from dynamic_tables.refresh.request import Task
from dynamic_tables.refresh.written import Note
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, listed


@dataclass(frozen=True)
class Kept:
    relation: str
    """With the table's new columns."""
    partitions: str
    """A condition on those columns, for the rows that the kept ones take the place of."""


class History:
    """For one rebuild of a table that freezes rows, or did until now."""

    def __init__(self, session: Session, script: Script, record: Record, frozen: Frozen, task: Task) -> None:
        self._session, self._script, self._record, self._task = session, script, record, task
        self._frozen, self._config = frozen, record.definition.config
        self._earlier = record.progress.storage.built_by or record.definition
        self.notes: list[Note] = []

    def carry_over(self) -> Kept | None:
        """For a table that is written afresh."""
        rows = own_rows(self._session, self._record) if self._has_past else None
        if self._config.backfill_from and not (rows and self._record.progress.filled):
            return self._take_backfill_rows()
        if not rows or not self._earlier.config.freezes_rows:
            return None
        earlier = self._frozen_in(rows, self._earlier)
        region = str(is_true(earlier.on_table(earlier.condition)))
        if not self._frozen:
            self._allow_thaw(self._count_irreproducible(rows, region))
            return None
        if rows.has(self._frozen.deciding_columns):
            now = rows.frozen(self._session, self._record.definition)
            region = f"({region} OR {is_true(now.on_table(now.condition))})"
        if self._task.earlier_query_fails:
            return self._keep(rows, region, earlier.partition_keys)
        with running_earlier_query():
            differing = against_query(self._session, self._script, rows, self._earlier, region)
        keys = [name for name in earlier.partition_keys if name in differing.columns]
        return self._keep(rows, f"{region} AND {differing.shares(keys)}", earlier.partition_keys)

    def check_thaw(self) -> None:
        """For a table that is rebuilt in place. Under new config or settings, rows may no longer be frozen."""
        if self._earlier is self._record.definition or not self._earlier.config.freezes_rows:
            return
        if rows := own_rows(self._session, self._record):
            earlier, now = (self._frozen_in(rows, each) for each in (self._earlier, self._record.definition))
            region = f"{is_true(earlier.on_table(earlier.condition))} AND {is_not_true(now.on_table(now.condition))}"
            self._allow_thaw(self._count_irreproducible(rows, region))

    @property
    def _has_past(self) -> bool:
        """The dbt package leaves a table's first build to dbt, and its rows may have frozen since."""
        return self._record.progress.filled or bool(self._record.progress.storage.registration)

    def _take_backfill_rows(self) -> Kept | None:
        source = backfill_source(self._record)
        assert source
        if not (rows := rows_of(self._session, source)):
            if source == self._record.name or self._record.progress.filled:
                return None
            raise ConfigError(f"backfill_from names {source}, which does not exist. Correct it, or remove it.")
        if not rows.has(self._frozen.deciding_columns):
            raise ConfigError(
                f"backfill_from {source} needs the columns that say which rows are frozen: "
                f"{listed(self._frozen.deciding_columns)}. Give it those names."
            )
        # The frozen region is that of the model's own types.
        deciding = {fold(name): self._frozen.columns[name].type for name in self._frozen.deciding_columns}
        types = [(name, deciding.get(fold(name), type_)) for name, type_ in rows.described]
        self._refuse_narrowing(rows, dict(types))
        items = [f"CAST({quote(name)} AS {type_}) AS {quote(name)}" for name, type_ in types]
        rows = Rows(self._script.view("earlier table", select(items, rows.relation)), types)
        frozen = rows.frozen(self._session, self._record.definition)
        return self._keep(rows, str(is_true(frozen.on_table(frozen.condition))), frozen.partition_keys, str(source))

    def _keep(self, rows: Rows, region: str, keys: list[str], taken_from: str | None = None) -> Kept | None:
        script, columns = self._script, self._frozen.columns
        past = script.table("irreproducible", select(["*"], rows.relation, region))
        if not past.rows:
            return None
        names = {fold(name): name for name in columns}
        if gone := [key for key in keys if fold(key) not in names]:
            raise ConfigError(
                f"{counted(past.rows, 'frozen row')} cannot be computed again, and cannot be kept without the column "
                f"{gone[0]}, by which they are partitioned. Keep that column, or drop the table to give them up."
            )
        self._refuse_narrowing(Rows(past.name, rows.described), {name: c.type for name, c in columns.items()})
        items = [
            f"CAST({quote(name) if fold(name) in rows.types else 'NULL'} AS {column.type}) AS {quote(name)}"
            for name, column in columns.items()
        ]
        carried = script.view("carried over", select(items, past.name))
        stays, is_frozen = f"NOT {self._task.thawed or 'FALSE'}", self._frozen.on_table(self._frozen.condition)
        self._allow_thaw(self._count(carried, f"{stays} AND {is_not_true(is_frozen)}"))
        kept = script.table("kept", select(["*"], carried, f"{stays} AND {is_true(is_frozen)}"))
        if not kept.rows:
            return None
        keys = [names[fold(key)] for key in keys]
        self.notes.append(self._note_of(Rows(kept.name, rows.described), kept.rows, keys, taken_from))
        renamed = {key: Column(f"_kept_{place}", columns[key].type) for place, key in enumerate(keys)}
        items = [f"{quote(key)} AS {column}" for key, column in renamed.items()]
        partitions = script.gather("kept partitions", select(items, kept.name, group_by=map(quote, keys)))
        return Kept(kept.name, f"({among(script, partitions, renamed)} AND {stays})")

    def _refuse_narrowing(self, rows: Rows, new_types: dict[str, str]) -> None:
        for name, new in new_types.items():
            if (old := rows.types.get(fold(name), new)) != new:
                changed = f"TRY_CAST(TRY_CAST({quote(name)} AS {new}) AS {old}) IS DISTINCT FROM {quote(name)}"
                (value,) = self._script.row(
                    select([f"min(CAST({quote(name)} AS VARCHAR))"], rows.relation, changed)
                ) or (None,)
                if value is not None:
                    raise ConfigError(
                        f"its column {name} would become {new}, which cannot hold the value {value[:60]!r} of a frozen "
                        f"row that cannot be computed again. Cast it to {old}, or to a wider type."
                    )

    def _frozen_in(self, rows: Rows, definition: Definition) -> Frozen:
        try:
            with self._session.using(definition.without_refresh_settings(self._session.pinned(definition))):
                return rows.frozen(self._session, definition)
        except ConfigError as error:
            raise ConfigError(
                f"it was altered by hand, so that its frozen rows cannot be told from the others "
                f"({str(error).rstrip('.')}). Undo that, or drop the table to give them up."
            ) from None

    def _count_irreproducible(self, rows: Rows, region: str) -> int:
        held = self._count(rows.relation, region)
        if not held or self._task.earlier_query_fails:
            return held
        with running_earlier_query():
            return against_query(self._session, self._script, rows, self._earlier, region).counts()[1]

    def _allow_thaw(self, lost: int) -> None:
        """Only taking a freezing key off the model may cost rows that cannot be computed again."""
        if not lost:
            return
        rows = f"{counted(lost, 'frozen row')} that cannot be computed again"
        if removed := [key for key in self._earlier.config.freezing_keys if key not in self._config.freezing_keys]:
            self.notes.append(Note(f"removed {rows}, since {listed(removed)} was taken off"))
            return
        raise ConfigError(
            f"{rows} would no longer be frozen, and so would be lost. Keep them frozen, or first replace them with "
            f"what the query gives now: `{self._backfill_command} --where CONDITION`."
        )

    def _count(self, relation: str, condition: str) -> int:
        return (self._script.row(select(["count(*)"], relation, condition)) or (0,))[0]

    def _note_of(self, kept: Rows, count: int, keys: list[str], taken_from: str | None) -> Note:
        """`kept` is described by its earlier columns."""
        what = counted(count, "frozen row")
        if keys:
            ends = [f"CAST({end}({quote(keys[0])}) AS VARCHAR)" for end in ("min", "max")]
            partitions, first, last = self._script.row(
                select([f"count(DISTINCT row({quoted_list(keys)}))", *ends], kept.relation)
            ) or (0, "", "")
            what += f" in {counted(partitions, 'partition')} ({keys[0]} {first}{f' to {last}' * (first != last)})"
        columns = self._frozen.columns
        added = [name for name in columns if fold(name) not in kept.types]
        dropped = [name for name, _ in kept.described if fold(name) not in map(fold, columns)]
        advice = [f"They have NULL in {listed(added)}."] * bool(added)
        advice += [f"They have lost {listed(dropped)}."] * bool(dropped)
        advice += [f"Once their source rows are there, `{self._backfill_command} --where CONDITION` computes them."]
        summary = f"took {what} from {taken_from}" if taken_from else f"kept {what} that cannot be computed again"
        return Note(summary, " ".join(advice))

    @property
    def _backfill_command(self) -> str:
        return f"dbt-dynamic backfill {shlex.quote(str(self._record.name))}"
