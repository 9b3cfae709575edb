"""Carries frozen rows across a change of the table's SQL, columns or DDL, and never loses one unasked.

A frozen partition that the earlier query still reproduces is computed with the new one. The others are kept.
"""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass

from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.formatting import counted
from dynamic_tables.names import fold, literal, quote, quoted_list, readable
from dynamic_tables.refresh.comparison import among
from dynamic_tables.refresh.frozen import Frozen
from dynamic_tables.refresh.past import (
    Rows,
    against_query,
    as_pinned,
    backfill_source,
    own_rows,
    rows_of,
    running_earlier_query,
)
from dynamic_tables.refresh.request import Task
from dynamic_tables.refresh.written import Note
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.expressions import Column, listed
from dynamic_tables.syntax.statements import same_query


@dataclass(frozen=True)
class Kept:
    relation: str
    """With the table's new columns."""
    partitions: str
    """A condition on those columns, for the rows that the kept ones take the place of."""


class CarryOver:
    """For one rebuild of a table that freezes rows, or did until now."""

    def __init__(self, session: Session, script: Script, record: Record, frozen: Frozen, task: Task) -> None:
        self._session, self._script, self._record, self._task = session, script, record, task
        self._frozen, self._config = frozen, record.definition.config
        self._earlier = record.progress.storage.built_by or record.definition
        self._stays = f"NOT {task.thawed or 'FALSE'}"
        self.notes: list[Note] = []

    def kept_rows(self) -> Kept | None:
        """For a table that is written afresh."""
        rows = own_rows(self._session, self._record) if self._has_past else None
        if self._config.backfill_from and not (rows and self._record.progress.filled):
            return self._take_backfill_rows()
        if not rows or not self._earlier.config.freezes_rows:
            return None
        with as_pinned(self._session, self._earlier):
            earlier = self._frozen_before(rows)
            region = earlier.is_frozen
            # Rows that a corrected partition_time_format freezes were meant to be frozen all along.
            with suppress(ConfigError):
                region = f"({region} OR {rows.frozen(self._session, self._record.definition).is_frozen})"
            past = Rows(self._script.gather("frozen rows", select(["*"], rows.relation, region)), rows.described)
        if not self._frozen:
            self._allow_thaw(self._count_irreproducible(past))
            return None
        keys = earlier.partition_keys
        if self._task.earlier_query_fails:
            return self._keep(past, keys, partitions=None)
        with running_earlier_query():
            differing = against_query(self._session, self._script, past, self._earlier, region)
        shared = {key: differing.columns[key] for key in keys if key in differing.columns}
        unreproduced = self._script.view("not reproduced", select(["*"], past.relation, differing.shares(shared)))
        # A partition that only the query has stays out too: its rows may be those of a kept one, whose key has moved.
        items = [f"{column} AS {quote(key)}" for key, column in shared.items()]
        partitions = (
            self._script.view("differing", select(items, differing.relation)) if len(shared) == len(keys) else None
        )
        return self._keep(Rows(unreproduced, rows.described), keys, partitions)

    def check_thaw(self) -> None:
        """For a table that is rebuilt in place. Under new config or settings, rows may no longer be frozen."""
        if self._earlier is self._record.definition or not self._earlier.config.freezes_rows:
            return
        if rows := own_rows(self._session, self._record):
            with as_pinned(self._session, self._earlier):
                before = self._script.gather(
                    "frozen rows", select(["*"], rows.relation, self._frozen_before(rows).is_frozen)
                )
            thawing = self._script.gather(
                "thawing", select(["*"], before, f"{self._stays} AND {self._frozen.is_active}")
            )
            self._allow_thaw(self._count_irreproducible(Rows(thawing, rows.described)))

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
            raise ConfigError(
                f"backfill_from names {self._config.backfill_from}, which does not exist. Correct it, or remove it."
            )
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
        taken = self._script.view("frozen rows", select(["*"], rows.relation, frozen.is_frozen))
        return self._keep(Rows(taken, types), frozen.partition_keys, partitions=taken, taken_from=str(source))

    def _keep(self, rows: Rows, keys: list[str], partitions: str | None, taken_from: str | None = None) -> Kept | None:
        """`partitions` has the keys of those that the new query must not fill. None stands for all frozen ones."""
        script, columns = self._script, self._frozen.columns
        past = script.table("irreproducible", select(["*"], rows.relation))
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
        self._allow_thaw(self._count(carried, f"{self._stays} AND {self._frozen.is_active}"))
        kept = script.table("kept", select(["*"], carried, f"{self._stays} AND {self._frozen.is_frozen}"))
        if not kept.rows:
            return None
        if not taken_from:
            self._refuse_to_drop_values(Rows(past.name, rows.described))
        keys = [names[fold(key)] for key in keys]
        self.notes.append(self._note_of(Rows(kept.name, rows.described), kept.rows, keys, taken_from))
        if partitions is None:
            return Kept(kept.name, f"({self._stays})")
        renamed = {key: Column(f"_kept_{place}", columns[key].type) for place, key in enumerate(keys)}
        items = [f"TRY_CAST({quote(key)} AS {column.type}) AS {column}" for key, column in renamed.items()]
        taken = script.gather("kept partitions", select(items, partitions, group_by=map(quote, keys)))
        return Kept(kept.name, f"({among(script, taken, renamed)} AND {self._stays})")

    def _refuse_to_drop_values(self, rows: Rows) -> None:
        """Only an edit of the model may take a column from rows that exist nowhere else."""
        built = {fold(name) for name, _ in self._record.progress.columns}
        if not built or not same_query(self._earlier.sql, self._record.definition.sql):
            return
        # A column that was added by hand goes, unless it may be one of ours under another name.
        may_be_renamed = not built <= rows.types.keys()
        for name, _ in rows.described:
            is_gone = fold(name) not in map(fold, self._frozen.columns) and (fold(name) in built or may_be_renamed)
            if is_gone and (count := self._count(rows.relation, f"{quote(name)} IS NOT NULL")):
                raise ConfigError(
                    f"its query no longer gives the column {name}, in which {counted(count, 'frozen row')} that cannot "
                    "be computed again have values. Bring it back, or edit the model to name the columns that you want."
                )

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

    def _frozen_before(self, rows: Rows) -> Frozen:
        try:
            return rows.frozen(self._session, self._earlier)
        except ConfigError as error:
            raise ConfigError(
                f"it was altered by hand, so that its frozen rows cannot be told from the others "
                f"({str(error).rstrip('.')}). Undo that, or drop the table to give them up."
            ) from None

    def _count_irreproducible(self, rows: Rows) -> int:
        held = self._count(rows.relation, "")
        if not held or self._task.earlier_query_fails:
            return held
        with running_earlier_query():
            return against_query(self._session, self._script, rows, self._earlier, "").counts()[1]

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
        what, condition = counted(count, "frozen row"), "CONDITION"
        if keys:
            ends = [f"CAST({end}({quote(keys[0])}) AS VARCHAR)" for end in ("min", "max")]
            partitions, first, last = self._script.row(
                select([f"count(DISTINCT row({quoted_list(keys)}))", *ends], kept.relation)
            ) or (0, "", "")
            what += f" in {counted(partitions, 'partition')} ({keys[0]} {first}{f' to {last}' * (first != last)})"
            between = f"{readable(keys[0])} BETWEEN {literal(str(first))} AND {literal(str(last))}"
            condition = f'"{between}"' if re.fullmatch(r"[\w ':.+-]+", between) else shlex.quote(between)
        columns = self._frozen.columns
        added = [name for name in columns if fold(name) not in kept.types]
        dropped = [name for name, _ in kept.described if fold(name) not in map(fold, columns)]
        advice = [f"They have NULL in {listed(added)}."] * bool(added)
        advice += [f"They have lost {listed(dropped)}."] * bool(dropped)
        advice += ["What the query gives for those partitions is left out."]
        advice += [f"Once their source rows are there, compute them with: {self._backfill_command} --where {condition}"]
        summary = f"took {what} from {taken_from}" if taken_from else f"kept {what} that cannot be computed again"
        return Note(summary, " ".join(advice))

    @property
    def _backfill_command(self) -> str:
        return f"dbt-dynamic backfill {shlex.quote(str(self._record.name))}"
