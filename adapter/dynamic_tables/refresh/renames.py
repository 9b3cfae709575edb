"""dbt writes the database's name into every model. A file that was renamed or copied goes on reading its own tables."""

from __future__ import annotations

from dataclasses import replace

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import Definition
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName, fold, quote
from dynamic_tables.syntax.statements import DottedName, dotted_names


def follow_rename(session: Session, catalog: Catalog) -> None:
    for record in catalog.tables.values():
        if record.progress_to_read.storage.database_name == session.database:
            continue
        storage = record.progress.storage
        earlier = storage.database_name or _inferred_name(session, record)
        storage.database_name = session.database
        if earlier and fold(earlier) != fold(session.database):
            record.entry = replace(record.entry, definition=moved(session, record.definition, earlier))
            storage.built_by = storage.built_by and moved(session, storage.built_by, earlier)


def moved(session: Session, definition: Definition, earlier: str) -> Definition:
    """The definition, with the session's database wherever it names the one called `earlier`."""

    def rewritten(sql: str) -> str:
        for name in reversed(dotted_names(sql)):
            if fold(name.parts[0]) == fold(earlier) and _starts_with_database(session, name):
                sql = sql[: name.start] + quote(session.database) + sql[name.first_end :]
        return sql

    origin = definition.origin and replace(definition.origin, refs=tuple(map(rewritten, definition.origin.refs)))
    tests = (replace(test, sql=rewritten(test.sql), refs=tuple(map(rewritten, test.refs))) for test in definition.tests)
    return replace(definition, sql=rewritten(definition.sql), origin=origin, tests=tuple(tests))


def _starts_with_database(session: Session, name: DottedName) -> bool:
    """And not with a schema or an alias that is called the same."""

    def exists(*parts: str) -> bool:
        return session.inspector.find((session.database, *parts)) is not None

    if len(name.parts) == 1:
        return False
    if len(name.parts) == 2:
        return name.follows_from and exists("main", name.parts[1]) and not exists(*name.parts)
    return name.follows_from or name.is_quoted or name.is_called or exists(*name.parts[1:3])


def _inferred_name(session: Session, record: Record) -> str | None:
    """Catalog format 1 did not store it. But a table's plan and cursors show which names meant its own database."""
    home, plan, cursors = session.database, record.entry.plan_json or "", record.progress.cursors

    def was_read(name: TableName) -> bool:
        found = session.inspector.find(name.key)
        return name.identifier(home) in cursors or (found is not None and found.fingerprint in plan)

    for name in dotted_names(record.definition.sql):
        is_elsewhere = len(name.parts) == 3 and fold(name.parts[0]) != fold(home)
        if is_elsewhere and was_read(TableName(home, *name.parts[1:])) and not was_read(TableName(*name.parts)):
            return name.parts[0]
    return None
