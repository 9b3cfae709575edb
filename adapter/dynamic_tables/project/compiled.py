"""Compiles a project's models as dynamic tables, without writing to its database or its folder."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from tempfile import TemporaryDirectory
from typing import Any

from dynamic_tables.definition import DbtInput
from dynamic_tables.engines.duckdb.file_lock import wait_for_file
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import TableName
from dynamic_tables.project.target import Target


@dataclass(frozen=True)
class CompiledModel:
    name: str
    table: TableName
    materialized: str
    sql: str | None
    error: str | None
    """Why it does not compile."""
    names_its_run: bool
    """Whether its SQL holds the id or the second of the dbt run, and so is another one each time."""
    needs_dbt: tuple[DbtInput, ...]
    config_path: tuple[str, ...]
    """Its place under `models:` in dbt_project.yml."""
    configured_in: str | None
    """The file that sets its materialization, if that would win over dbt_project.yml."""


def read_only(target: Target) -> Target:
    credentials = copy(target.credentials)
    _forbid_writes(credentials)
    return replace(target, credentials=credentials)


def compile_models(target: Target, select: Sequence[str], exclude: Sequence[str], wait: float) -> list[CompiledModel]:
    """Parents first. The selectors are dbt's own. Unlike `dbt compile`, it goes on past a model that fails."""
    from dbt.adapters.factory import get_adapter
    from dbt.compilation import Compiler
    from dbt.graph import ResourceTypeSelector, parse_difference
    from dbt.node_types import NodeType

    with _parsed(target) as (runtime, manifest):
        graph = Compiler(runtime).compile(manifest, write=False)
        selector = ResourceTypeSelector(graph, manifest, None, [NodeType.Model])
        selected = selector.get_selected(parse_difference(list(select) or None, list(exclude) or None))
        manifest.build_flat_graph()
        adapter = get_adapter(runtime)
        with adapter.connection_named("advise"):
            _connect_without_loading(adapter, wait)
            compiler = _ModelCompiler(runtime, manifest)
            order = TopologicalSorter({each: sorted(graph.graph.pred[each]) for each in sorted(graph)}).static_order()
            return [compiler.compile(manifest.nodes[each]) for each in order if each in selected]


class _ModelCompiler:
    def __init__(self, runtime: Any, manifest: Any) -> None:
        from dbt.adapters.dynamic.jinja_reading import JinjaReader
        from dbt.compilation import Compiler
        from dbt.context.base import generate_base_context

        self._manifest, self._compiler, self._jinja = manifest, Compiler(runtime), JinjaReader(manifest, runtime)
        context = generate_base_context({})
        self._marks_of_run = (context["invocation_id"], f"{context['run_started_at']:%Y-%m-%d %H:%M:%S}")

    def compile(self, node: Any) -> CompiledModel:
        from dbt_common.exceptions import DbtRuntimeError

        sql = error = None
        if node.language == "sql":
            # So `is_incremental()` is false.
            converted = deepcopy(node)
            converted.config.materialized = "dynamic_table"
            converted.compiled = converted.extra_ctes_injected = False
            try:
                sql = self._compiler.compile_node(converted, self._manifest, {}, write=False).compiled_code
            except DbtRuntimeError as cause:
                error = " ".join(cause.msg.split())
        return CompiledModel(
            node.name if node.version is None else f"{node.name}.v{node.version}",
            TableName(node.database, node.schema, node.alias),
            node.config.materialized,
            sql,
            error,
            any(mark in (sql or "") for mark in self._marks_of_run),
            self._needs_dbt(node),
            tuple(map(str, node.fqn)),
            self._configured_in(node),
        )

    def _needs_dbt(self, node: Any) -> tuple[DbtInput, ...]:
        from dbt.adapters.dynamic.needs_dbt import needs_dbt

        graph = self._manifest.flat_graph
        own = graph["nodes"][node.unique_id]
        converted = own | {"config": own["config"] | {"materialized": "dynamic_table"}}
        graph = graph | {"nodes": ChainMap({node.unique_id: converted}, graph["nodes"])}
        return needs_dbt(node.unique_id, graph, self._jinja, is_plain=lambda _: False)

    def _configured_in(self, node: Any) -> str | None:
        if "materialized" in node.config_call_dict:
            return node.original_file_path
        properties = self._manifest.files.get(node.patch_path)
        entries = properties.dict_from_yaml.get("models", ()) if properties else ()
        is_set = any(each.get("name") == node.name and "materialized" in (each.get("config") or {}) for each in entries)
        return properties.path.original_file_path if is_set else None


@contextmanager
def _parsed(target: Target) -> Iterator[tuple[Any, Any]]:
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager
    from dbt.adapters.factory import adapter_management
    from dbt.cli.flags import Flags
    from dbt.cli.types import Command
    from dbt.config import RuntimeConfig
    from dbt.events.logging import setup_event_logger
    from dbt.flags import set_flags
    from dbt.parser.manifest import parse_manifest
    from dbt.tracking import do_not_track
    from dbt_common.context import set_invocation_context
    from dbt_common.exceptions import DbtRuntimeError

    with TemporaryDirectory() as scratch, adapter_management():
        where = {"project_dir": str(target.project_dir), "profiles_dir": str(target.profiles_dir)}
        which = {"profile": target.profile, "target": target.name, "vars": target.variables}
        quiet = {"target_path": scratch, "log_path": scratch, "log_level": "none", "log_level_file": "none"}
        try:
            set_invocation_context(os.environ)
            set_flags(flags := Flags.from_dict(Command.COMPILE, where | which | quiet | {"print": False}))
            setup_event_logger(flags)
            do_not_track()
            runtime = RuntimeConfig.from_args(flags)
            _forbid_writes(runtime.credentials)
            yield runtime, parse_manifest(runtime, False, False, False, [])
        except DbtRuntimeError as error:
            raise ConfigError(f"Cannot read the dbt project in {target.project_dir}: {error}") from None
        finally:
            DuckDBConnectionManager.close_all_connections()


def _forbid_writes(credentials: Any) -> None:
    """Attached databases take the same mode."""
    credentials.config_options = (credentials.config_options or {}) | {"access_mode": "READ_ONLY"}


def _connect_without_loading(adapter: Any, wait: float) -> None:
    """Compiling a `source()` would load a plugin's or a lake's table. Those of the last run will do."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    connection = adapter.connections.get_thread_connection()
    wait_for_file(lambda: adapter.connections.open(connection), wait)
    environment: Any = DuckDBConnectionManager.env()
    adapter.load_source = environment.load_source = lambda *_: None
