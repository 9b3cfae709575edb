"""Stores a definition and brings its table in line, or changes nothing at all."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from dynamic_tables.catalog.catalog import Catalog
from dynamic_tables.catalog.records import Record
from dynamic_tables.config import Config, refuse_keys
from dynamic_tables.definition import DataTest, Definition, Origin
from dynamic_tables.engines.engine import Engine
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import DynamicTableError, Interrupted, naming
from dynamic_tables.names import TableName
from dynamic_tables.refresh.access import writing
from dynamic_tables.refresh.attempts import run_atomically
from dynamic_tables.refresh.checks import check_storage
from dynamic_tables.refresh.decide import reason_to_rebuild
from dynamic_tables.refresh.definitions import register
from dynamic_tables.refresh.observe import table_facts
from dynamic_tables.refresh.past import as_pinned, backfill_source
from dynamic_tables.refresh.request import Protected, Request, Task
from dynamic_tables.refresh.round import Round
from dynamic_tables.refresh.setbacks import AtomicRoundFailed
from dynamic_tables.results import RefreshResult
from dynamic_tables.syntax.statements import same_query, single_query

BeforeCommit = Callable[[Session, Catalog, Record], None]


def define(
    engine: Engine,
    table: TableName,
    sql: str,
    config: Config,
    origin: Origin | None,
    columns_ddl: str | None = None,
    tests: Sequence[DataTest] = (),
) -> Definition:
    """Checks what can be checked without the catalog, and pins the settings of the engine's connection."""
    refuse_keys(str(table), config, engine.refused_keys)
    engine.check_home(table)
    sql = single_query(str(table), sql)
    with naming(table):
        engine.check_query(sql)
    definition = Definition(sql, config, engine.settings(table.database), origin, columns_ddl, tuple(tests))
    with naming(table):
        _ = definition.cron
    return definition


def deploy(
    engine: Engine,
    table: TableName,
    definition: Definition,
    *,
    full: bool,
    may_replace: bool,
    is_protected: bool,
    fresh: Collection[TableName],
    always_refresh: bool,
    before_commit: BeforeCommit | None = None,
) -> list[RefreshResult]:
    """The table's own result is the last. There is none if it needed no work, and no refresh was asked for.

    `is_protected`: an ordinary table of that name must lose no row, as under dbt's `full_refresh: false`.
    """
    config = definition.config
    protects: Protected = "all rows" if is_protected else "no rows" if full else "frozen rows"

    def body(round_: Round) -> None:
        earlier = round_.catalog.tables.get(table)
        was_incremental = earlier is not None and earlier.definition.config.refresh_mode == "incremental"
        record = register(round_.session, round_.catalog, table, definition, may_replace)
        # Its sources need a before-image from now on, and not only from its next refresh.
        becomes_incremental = config.refresh_mode == "incremental" and not was_incremental
        if always_refresh or full or becomes_incremental or _needs_work(round_, record):
            holds_history = backfill_source(record) == table and round_.session.inspector.find(table.key)
            stays_empty = config.initialize == "on_schedule" and not record.progress.filled and not holds_history
            round_.refresh_requested(Task(checks_config=True, stays_empty=stays_empty, protects=protects))
        if before_commit and table not in round_.put_off:
            with as_pinned(round_.session, definition), naming(table):
                before_commit(round_.session, round_.catalog, record)

    try:
        return run_atomically(engine, table.database, Request([table], full, fresh), body).checked()
    except AtomicRoundFailed as failure:
        if failure.table and failure.failed_tests:
            _note_hold(engine, failure.table, failure, definition if failure.table == table else None)
        raise


def _note_hold(engine: Engine, held: TableName, failure: AtomicRoundFailed, wanted: Definition | None) -> None:
    """The tests of a deploy that they hold still take effect, or the next refresh would publish the same rows."""
    with writing(engine, held.database, [held]) as transaction:
        record = transaction.catalog.tables.get(held)
        # If the query is another, the fault may be in that, and not in the data.
        if not record or (wanted and not same_query(wanted.sql, record.definition.sql)):
            return
        if wanted:
            config = replace(record.definition.config, on_test_failure=wanted.config.on_test_failure)
            gated = replace(record.definition, config=config, tests=wanted.tests)
            record.entry = replace(record.entry, definition=gated)
        transaction.catalog.log_failure(record, str(failure), failure.failed_tests)


def _needs_work(round_: Round, record: Record) -> bool:
    """An error counts as work: the refresh meets it again, and reports it in full."""
    session = round_.session
    if record.progress.pending:
        return True
    try:
        with session.using(record.definition), session.publishing(record):
            plan = round_.plan(record)
            check_storage(session, record, plan)
            needs_rebuild = reason_to_rebuild(table_facts(round_, record, plan)) is not None
            return needs_rebuild or session.table_store(record).needs_layout
    except Interrupted:
        raise
    except DynamicTableError:
        return True
