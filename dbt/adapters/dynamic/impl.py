"""dbt-duckdb's adapter, with what dynamic tables add to it."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, cast

from dbt.adapters.base import BaseRelation, available
from dbt.adapters.contracts.connection import Connection
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.adapters.duckdb.impl import DuckDBAdapter
from dbt.adapters.dynamic import contracts, hooks, sources
from dbt.adapters.dynamic.deployment import Deployment, deploy
from dbt.adapters.dynamic.descendants import update_descendants
from dbt.adapters.dynamic.graph import Graph, Node, table_of
from dbt.adapters.dynamic.history import check_replacement, holds_history
from dbt.adapters.dynamic.logs import forward_warnings, logger
from dbt.adapters.dynamic.node import Model, Project, Render
from dbt.adapters.dynamic.relation import DynamicRelation
from dbt.adapters.dynamic.served import ServedEnvironment, choose_environment
from dbt.flags import get_flags
from dbt_common.clients.agate_helper import empty_table
from dbt_common.exceptions import DbtRuntimeError

from dynamic_tables import DynamicTables
from dynamic_tables.definition import Definition
from dynamic_tables.engines.duckdb.catalog_store import Decoded
from dynamic_tables.engines.duckdb.cursor_setup import with_cursor_setup
from dynamic_tables.engines.duckdb.engine import DuckDBEngine
from dynamic_tables.engines.duckdb.file_lock import wait_for_file
from dynamic_tables.engines.duckdb.plugins import Plugins
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.names import TableName, quote
from dynamic_tables.refresh.access import read_definitions
from dynamic_tables.remote.client import RemoteTables


class DynamicAdapter(DuckDBAdapter):
    Relation = DynamicRelation

    def __init__(self, config: Any, mp_context: Any) -> None:
        super().__init__(config, mp_context)
        # dbt-duckdb finds its database through the manager's class, so a subclass would split it in two.
        self.connections.open = self._open_when_free  # type: ignore[method-assign]
        self._deployed: set[TableName] = set()
        self._built: set[TableName] = set()
        self._left_alone: set[TableName] = set()
        """Dynamic tables that a command passes over, though dbt counts them as built."""
        self._loaded_sources: set[TableName] = set()
        self._configured: dict[TableName, dict[str, Any]] = {}
        self._decoded: dict[str, Decoded] = {}
        self._working: set[DynamicTables] = set()
        self._notes: set[str] = set()
        self._running = threading.local()
        """`table` is the dynamic table whose materialization a thread is in."""
        forward_warnings()

    @available
    def read_dynamic_table(self, config: Any, graph: Graph, render: Render) -> Model:
        with _as_dbt_errors():
            model = self._project.model(config.model, graph, render)
        self._running.table = model.table
        return model

    @available.parse(lambda *_, **__: ("", empty_table()))
    def execute(self, sql: str, *arguments: Any, **keywords: Any) -> Any:
        """Here a hook's statements are seen as they run, also those that its macros run themselves."""
        if table := getattr(self._running, "table", None):
            sql = hooks.adapted(sql, table, lambda query: self.connections.add_select_query(query)[1].fetchall())
        return super().execute(sql, *arguments, **keywords)

    @available
    def dynamic_table_columns(self, model: Node) -> str:
        if contracts.has_foreign_keys(model):
            self._note_once(contracts.FOREIGN_KEY_NOTE)
        return contracts.columns_ddl(self, model)

    @available
    def deploy_dynamic_table(self, model: Model, sql: str, columns_ddl: str | None, rebuild: bool) -> Deployment:
        # A refresh has a transaction of its own, and must see what the pre-hooks wrote.
        self.commit_if_open()
        with self._tables() as tables:
            for note in tables.notes(model.origin.name, model.config):
                # A key set for a whole folder is worth one note, not one for each model.
                self._note_once(note.removeprefix(f"{model.origin.name}: "))
            fresh = self._deployed | self._tables_elsewhere
            tests = partial(self._project.tests_of, model.origin.unique_id, model.graph)
            self._configure(tables, model.sources)
            deployed = self._definitions.get(model.table)
            deployment = deploy(tables, model, deployed, sql.strip(), columns_ddl, rebuild, fresh, tests)
        self._deployed.add(model.table)
        return deployment

    @available
    def builds_only_some_rows(self) -> bool:
        """Such a query is not the model's, and must not become its definition."""
        return bool(getattr(get_flags(), "EMPTY", False) or getattr(get_flags(), "SAMPLE", None))

    @available
    def spare_frozen_rows(self, model: Model) -> bool:
        """Whether a build of only some rows must leave the table alone, since it may hold the only copy of others."""
        deployed = self._definitions.get(model.table)
        with self._tables() as tables:
            is_spared = bool(deployed and deployed.config.freezes_rows) or holds_history(tables, model)
        self._left_alone.update([model.table] * is_spared)
        self._running.table = None
        return is_spared

    @available
    def commit_if_open(self) -> None:
        self.commit_if_has_connection()

    @available
    def cache_added(self, relation: BaseRelation | None) -> str:
        """dbt calls this once a model is built. One that is no longer a dynamic table gives up its state.

        Doing so any earlier would stop the refreshes of a table whose replacement then fails to build.
        """
        if relation is not None and relation.dbt_created:
            table = TableName(*self._relation_components(relation))
            self._built.add(table)
            if table in self._definitions and table not in self._deployed | self._left_alone:
                with self._tables() as tables:
                    tables.release(table)
        return super().cache_added(relation)

    def load_source(self, source: Node) -> None:
        """A lake source is read through a table of its name, which each command brings up to date once."""
        if sources.is_loaded_by_plugin(source):  # dbt-duckdb loads it next.
            self._loaded_sources.add(table_of(source))
        if sources.is_lake(source) and table_of(source) not in self._loaded_sources:
            with self._tables() as tables:
                tables.configure_source(table_of(source), **sources.source_keys(source))
            self._loaded_sources.add(table_of(source))

    def pre_model_hook(self, config: Any) -> Any:
        """A source that becomes a model may still have binlog's triggers, which forbid renames and merges."""
        node = getattr(config, "model", None)
        if node and node.resource_type in ("model", "snapshot", "seed"):
            self._before_replacing(node, TableName(node.database, node.schema, node.alias))
        if node and node.resource_type in ("model", "snapshot"):
            table = TableName(node.database, node.schema, node.alias)
            for trigger in self._binlog_triggers.pop(table, ()):
                self.execute(f"drop trigger if exists {quote(trigger)} on {table.sql}")
        return super().pre_model_hook(config)

    def post_model_hook(self, config: Any, context: Any) -> None:
        self._running.table = None
        super().post_model_hook(config, context)

    def cancel_open_connections(self) -> Any:
        for tables in self._working.copy():
            tables.cancel()
        return super().cancel_open_connections()

    def cleanup_connections(self) -> None:
        """Let go of the file when a command ends, also if the process that invoked dbt lives on."""
        self._update_descendants()
        super().cleanup_connections()
        credentials, environment = self.config.credentials, DuckDBConnectionManager._ENV
        holds_file = not (credentials.path.startswith(":memory:") or credentials.is_motherduck_database)
        if environment and environment.creds == credentials and holds_file and not credentials.keep_open_after_run:
            DuckDBConnectionManager.close_all_connections()

    def _configure(self, tables: DynamicTables, sources: Mapping[TableName, dict[str, Any]]) -> None:
        """Once a command, unless a source's rows are loaded from elsewhere: each model then reads them afresh."""
        for source, keys in sources.items():
            if self._configured.get(source) != keys or "format" in keys:
                tables.configure_source(source, **keys)
                self._configured[source] = keys

    def _update_descendants(self) -> None:
        if not self._built:
            return
        manifest: Any = self.get_macro_resolver()
        try:
            with self.connection_named("dynamic_tables"), self._tables() as tables:
                update_descendants(tables, self._project, manifest.flat_graph, self._built)
        except DbtRuntimeError as error:
            logger.warning("{}", f"Run the dynamic tables that read this run's models, to update them. {error.msg}")
        self._built = set()

    @cached_property
    def _project(self) -> Project:
        return Project(self.get_macro_resolver(), self.config, self._is_plain_table)

    @cached_property
    def _tables_elsewhere(self) -> set[TableName]:
        return self._project.tables_elsewhere(self._definitions)

    def _is_plain_table(self, node: Node) -> bool:
        table = table_of(node)
        if table in self._deployed or table in self._built - self._left_alone:
            return table not in self._deployed
        relation = None if table in self._definitions else self.get_relation(table.database, table.schema, table.name)
        return bool(relation and relation.is_table)

    def _before_replacing(self, node: Any, table: TableName) -> None:
        flags = get_flags()
        is_clone = flags.WHICH == "clone"
        if is_clone and not flags.FULL_REFRESH:
            self._left_alone.add(table)
        elif is_clone or node.config.materialized != "dynamic_table":
            deployed = self._definitions.get(table)
            # An incremental model goes on with the table as it is, unless that is a view of two tiers.
            goes_on = node.config.materialized == "incremental" and not flags.FULL_REFRESH
            if deployed and deployed.config.freezes_rows and (deployed.config.cold_after or not goes_on):
                with self._tables() as tables:
                    check_replacement(tables, node, table)

    @cached_property
    def _definitions(self) -> dict[TableName, Definition]:
        """As they were before this command."""
        with self._tables() as tables:
            return tables.apply(read_definitions)

    @cached_property
    def _binlog_triggers(self) -> dict[TableName, list[str]]:
        _, cursor = self.connections.add_select_query(
            "select database_name, schema_name, table_name, list(trigger_name) from duckdb_triggers() "
            "where system.main.starts_with(trigger_name, 'dynamic_tables_') group by all"
        )
        return {TableName(*table): triggers for *table, triggers in cursor.fetchall()}

    def _open_when_free(self, connection: Connection) -> Connection:
        seconds = self.config.credentials.lock_wait_seconds
        waiting = f"Another process holds the database. Waiting for up to {seconds:g} seconds."

        def open_() -> Connection:
            choose_environment(connection.credentials)
            return DuckDBConnectionManager.open(connection)

        with _as_dbt_errors():
            return wait_for_file(open_, seconds, partial(self._note_once, waiting))

    @contextmanager
    def _tables(self) -> Iterator[DynamicTables]:
        tables = self._tables_on_this_connection()
        self._working.add(tables)
        try:
            with _as_dbt_errors():
                yield tables
        finally:
            self._working.discard(tables)

    def _tables_on_this_connection(self) -> DynamicTables:
        """So that a table pins the settings that its pre-hooks made."""
        cursor = self.connections.get_thread_connection().handle.cursor()
        environment: Any = DuckDBConnectionManager.env()
        if isinstance(environment, ServedEnvironment):
            return cast(DynamicTables, RemoteTables(cursor.server))
        set_up = partial(
            environment.initialize_cursor,
            environment.creds,
            plugins=environment._plugins,
            registered_df=dict(environment._REGISTERED_DF),
        )
        connection = with_cursor_setup(cursor, set_up, Plugins(environment._plugins, self._loaded_sources))
        return DynamicTables(DuckDBEngine(connection, decoded=self._decoded))

    def _note_once(self, note: str) -> None:
        if note not in self._notes:
            self._notes.add(note)
            logger.info(note)


@contextmanager
def _as_dbt_errors() -> Iterator[None]:
    """dbt reports its own errors in a few lines, and any other with a traceback."""
    try:
        yield
    except DynamicTableError as error:
        raise DbtRuntimeError(str(error)) from error
