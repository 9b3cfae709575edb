"""dbt-duckdb's relation, which is where a source is first named."""

from dataclasses import dataclass
from typing import Any

from dbt.adapters.duckdb.relation import DuckDBRelation
from dbt.adapters.factory import FACTORY


@dataclass(frozen=True, eq=False, repr=False)
class DynamicRelation(DuckDBRelation):
    @classmethod
    def create_from_source(cls, quoting: Any, source: Any, **kwargs: Any) -> DuckDBRelation:
        adapter: Any = FACTORY.adapters.get("duckdb")
        # While dbt parses the project, there is no connection.
        if adapter and adapter.connections.get_if_exists():
            adapter.load_source(source.to_dict())
        return super().create_from_source(quoting, source, **kwargs)
