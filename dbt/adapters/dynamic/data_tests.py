"""Compiles a model's own data tests, for its refreshes to run."""

from collections import defaultdict
from copy import deepcopy
from functools import cached_property
from typing import Any

from dbt.adapters.dynamic.graph import Graph, inputs_behind, table_of
from dbt.adapters.dynamic.jinja_reading import JinjaReader
from dbt.adapters.dynamic.logs import logger
from dbt.adapters.dynamic.sources import is_external
from dbt_common.exceptions import DbtRuntimeError

from dynamic_tables.definition import DataTest
from dynamic_tables.syntax.statements import single_query


class DataTestCompiler:
    def __init__(self, manifest: Any, runtime: Any, jinja: JinjaReader) -> None:
        self._manifest, self._runtime, self._jinja = manifest, runtime, jinja

    def tests_of(self, unique_id: str, graph: Graph, is_built: bool) -> list[DataTest]:
        """One whose Jinja looks at the table, as dbt_utils.equality does, compiles only once the model is built."""
        compiled = (
            self._compile(test, unique_id, graph)
            for test in self._by_model[unique_id]
            if is_built or not self._jinja.asks_the_database(graph["nodes"][test.unique_id])
        )
        return sorted(filter(None, compiled), key=lambda test: (test.name, test.sql))

    @cached_property
    def _by_model(self) -> dict[str, list[Any]]:
        """A test does not go with an ancestor of another model that it reads, which would wait for its dependent."""
        found = defaultdict(list)
        for test in self._manifest.nodes.values():
            if test.resource_type == "test" and test.config.enabled:
                models = test.depends_on.nodes
                owners = {test.attached_node} if hasattr(test, "test_metadata") else set(models)
                for owner in owners - self._ancestors(models):
                    found[owner].append(test)
        return found

    def _ancestors(self, unique_ids: list[str]) -> set[str]:
        found: set[str] = set()
        pending = list(unique_ids) if len(unique_ids) > 1 else []
        for unique_id in pending:
            node = self._manifest.nodes.get(unique_id)
            parents = set(node.depends_on_nodes if node else ()) - found
            found |= parents
            pending += parents
        return found

    def _compile(self, test: Any, model: str, graph: Graph) -> DataTest | None:
        from dbt.compilation import Compiler

        try:
            sql = Compiler(self._runtime).compile_node(deepcopy(test), self._manifest, {}, write=False).compiled_code
        except DbtRuntimeError as error:
            logger.warning("{}", f"{test.name} cannot be compiled, so refreshes do not run it. {error.msg}")
            return None
        named = [each for each in test.depends_on.nodes if each != model]
        views = [
            node for each in named if (node := graph["nodes"].get(each)) and node["config"]["materialized"] == "view"
        ]
        others = [*views, *inputs_behind(named, graph)]
        config = test.config
        return DataTest(
            test.name,
            single_query(test.name, sql),
            tuple(table_of(node).sql for node in others if node["unique_id"] != model and not is_external(node)),
            config.severity.lower(),
            config.fail_calc,
            config.warn_if,
            config.error_if,
            config.limit,
        )
