"""The rows that a table holds before a rebuild, and which of them a query can still compute."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from dynamic_tables.catalog.progress import StoredColumns
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError, EarlierQueryFails, EngineError
from dynamic_tables.names import TableName, fold, quote, split_name
from dynamic_tables.plan.inspector import Described
from dynamic_tables.plan.plan import Plan
from dynamic_tables.refresh.comparison import Difference, compare
from dynamic_tables.refresh.frozen import Frozen
from dynamic_tables.rules.script import Script, select
from dynamic_tables.syntax.statements import bracketed, same_query


@dataclass(frozen=True)
class Rows:
    relation: str
    described: Described

    @property
    def types(self) -> dict[str, str]:
        """By folded name."""
        return {fold(name): type_ for name, type_ in self.described}

    def has(self, names: Sequence[str]) -> bool:
        return all(fold(name) in self.types for name in names)

    def frozen(self, session: Session, definition: Definition) -> Frozen:
        """Raises ConfigError if the rows lack a column that decides."""
        frozen = Frozen(session, definition.config, self.described)
        _ = frozen.deciding_columns
        return frozen


def own_rows(session: Session, record: Record) -> Rows | None:
    """As they are found, whatever was done to the table by hand."""
    relation = session.table_store(record).found_rows()
    if not relation:
        return None
    described = session.inspector.describe(f"SELECT * FROM {relation}")
    names = _names_as_built(described, record.progress.columns)
    items = [f"{quote(found)} AS {quote(name)}" for (found, _), name in zip(described, names, strict=True)]
    restored = [(name, type_) for name, (_, type_) in zip(names, described, strict=True)]
    return Rows(f"({select(items, relation)}) AS past", restored)


def backfill_source(record: Record) -> TableName | None:
    """A name without a schema or a database is beside the model."""
    if not (written := record.definition.config.backfill_from):
        return None
    parts = split_name(written)
    return TableName(*(*(record.name.database, record.name.schema)[: 3 - len(parts)], *parts))


def rows_of(session: Session, name: TableName) -> Rows | None:
    found = session.inspector.find(name.key)
    return Rows(name.sql, session.inspector.describe(f"SELECT * FROM {name.sql}")) if found else None


def against_query(session: Session, script: Script, rows: Rows, definition: Definition, region: str) -> Difference:
    """From the rows to what the query gives now, within a region and in the columns that both have."""
    with as_pinned(session, definition):
        query = bracketed(definition.sql)
        given = {fold(name) for name, _ in session.inspector.describe(f"SELECT * FROM {query}")}
        shared = [(name, type_) for name, type_ in rows.described if fold(name) in given]
        items = [f"TRY_CAST({quote(name)} AS {type_}) AS {quote(name)}" for name, type_ in shared]
        now = script.gather("computed", select(["*"], script.view("result", select(items, query)), region))
        return compare(script, now, rows.relation, shared, region)


def irreproducible_rows(session: Session, record: Record) -> int:
    """How many frozen rows exist nowhere else. If the query fails, which may end the session, that is all of them."""
    definition = record.progress.storage.built_by or record.definition
    if not record.progress.filled or not definition.config.freezes_rows:
        return 0
    script, count = Script(session), record.progress.rows
    try:
        if not (rows := own_rows(session, record)):
            return 0
        frozen = rows.frozen(session, definition)
        region = frozen.is_frozen
        (count,) = script.row(select(["count(*)"], rows.relation, region)) or (0,)
        return against_query(session, script, rows, definition, region).counts()[1]
    except (EngineError, ConfigError):
        return count


def as_pinned(session: Session, definition: Definition) -> AbstractContextManager[None]:
    return session.using(definition.without_refresh_settings(session.pinned(definition)))


def is_as_built(session: Session, record: Record, plan: Plan) -> bool:
    """Whether the table's SQL, its columns and its DDL are those that made its frozen rows."""
    progress, definition = record.progress, record.definition
    found, earlier = session.inspector.find(record.name.key), progress.storage.built_by or definition
    has_same_columns = bool(definition.columns_ddl) or plan.described == list(map(tuple, progress.columns))
    is_ours = progress.filled and found is not None and found.fingerprint == progress.fingerprint
    is_same = same_query(earlier.sql, definition.sql) and earlier.columns_ddl == definition.columns_ddl
    return is_ours and is_same and has_same_columns


@contextmanager
def running_earlier_query() -> Iterator[None]:
    """Its failure may have ended the transaction, so the round starts again without it."""
    try:
        yield
    except EngineError as error:
        raise EarlierQueryFails(str(error)) from None


def _names_as_built(described: Described, built: StoredColumns) -> list[str]:
    """A column that was renamed by hand still has its place and its type."""
    found, known = {fold(name) for name, _ in described}, {fold(name) for name, _ in built}
    earlier = [*built, *[None] * len(described)]
    return [
        was[0] if was and was[1] == type_ and fold(was[0]) not in found and fold(name) not in known else name
        for (name, type_), was in zip(described, earlier, strict=False)
    ]
