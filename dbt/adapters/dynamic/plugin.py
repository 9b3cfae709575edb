"""How a profile of `type: dynamic` comes to run as `duckdb`.

Packages choose their SQL by `target.type`, which is the credentials' type, and dbt finds the adapter
under that same name. So the credentials keep saying `duckdb`, and put our adapter in its place.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.adapters import duckdb as stock
from dbt.adapters.base import AdapterPlugin
from dbt.adapters.duckdb.credentials import DuckDBCredentials
from dbt.adapters.dynamic.contracts import declare_constraints_enforced
from dbt.adapters.dynamic.impl import DynamicAdapter
from dbt.adapters.factory import FACTORY

STOCK_PLUGIN = "stock_duckdb"


@dataclass
class DynamicCredentials(DuckDBCredentials):
    # How long to wait for another process to let go of the database file.
    lock_wait_seconds: float = 300
    # Whether a program that invokes dbt keeps the file afterwards. Set by writing `keep_open: true`.
    keep_open_after_run: bool = False

    @classmethod
    def __pre_deserialize__(cls, data: dict[Any, Any]) -> dict[Any, Any]:
        return {"keep_open_after_run": data.get("keep_open", False)} | super().__pre_deserialize__(data)

    def __post_init__(self) -> None:
        super().__post_init__()
        # Loading any profile of `type: duckdb` later puts the stock plugin back.
        FACTORY.plugins[STOCK_PLUGIN] = stock.Plugin
        FACTORY.plugins["duckdb"] = _plugin(DynamicAdapter, builds_on=STOCK_PLUGIN)
        declare_constraints_enforced()

    def _connection_keys(self) -> tuple[str, ...]:
        return (*super()._connection_keys(), "lock_wait_seconds")


class _ProfileType(DynamicAdapter):
    """Never instantiated. dbt only checks that a plugin's adapter has the type that the profile gave."""

    @classmethod
    def type(cls) -> str:
        return "dynamic"


def _plugin(adapter: type[DynamicAdapter], builds_on: str) -> AdapterPlugin:
    root = Path(__file__).parents[3]
    checkout, installed = root / "macros" / "adapter", root / "dbt" / "include" / "dynamic" / "adapter"
    return AdapterPlugin(
        adapter=adapter,  # type: ignore[arg-type]
        credentials=DynamicCredentials,
        include_path=str(installed if installed.is_dir() else checkout),
        dependencies=[builds_on],
        project_name="dbt_dynamic",
    )


Plugin = _plugin(_ProfileType, builds_on="duckdb")
