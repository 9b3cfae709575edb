"""The constraints of an enforced contract, on a dynamic table."""

from collections.abc import Mapping
from typing import Any

from dbt.adapters.base import BaseAdapter
from dbt.adapters.dynamic.graph import Node
from dbt.contracts.graph.nodes import ModelNode

FOREIGN_KEY_NOTE = "Foreign keys are not enforced on dynamic tables. Check them with a `relationships` test."

_stock_answer = vars(ModelNode)["materialization_enforces_constraints"].fget


def declare_constraints_enforced() -> None:
    """dbt has a fixed list of the materializations that enforce constraints.

    For any other it warns that they are ignored, and takes a switch from `table` for a breaking change.
    """
    answer = property(lambda node: node.config.materialized == "dynamic_table" or _stock_answer(node))
    ModelNode.materialization_enforces_constraints = answer  # type: ignore[method-assign, assignment]


def columns_ddl(adapter: BaseAdapter, model: Node) -> str:
    """Without foreign keys: a parent is refreshed first, and one would forbid it to delete or update a row."""
    columns = {name: {**column, "constraints": _enforced(column)} for name, column in model["columns"].items()}
    items = adapter.render_raw_columns_constraints(columns) + adapter.render_raw_model_constraints(_enforced(model))
    return f"({', '.join(items)})"


def has_foreign_keys(model: Node) -> bool:
    return any(_enforced(owner) != owner["constraints"] for owner in (model, *model["columns"].values()))


def _enforced(owner: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [constraint for constraint in owner["constraints"] if constraint["type"] != "foreign_key"]
