"""A dynamic table's partitions, buckets and sort order, as Iceberg table properties."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from dynamic_tables.config import Config, column_named
from dynamic_tables.engines.table_store import TableStore
from dynamic_tables.names import literal, quote
from dynamic_tables.syntax.expressions import listed

if TYPE_CHECKING:
    from dynamic_tables.engines.trino.session import TrinoSession

BUCKETS = 16


def layout_of(config: Config) -> list[object]:
    return [config.partition_by, list(config.distribution_key or ()), list(config.cluster_by or ())]


def properties(config: Config, columns: Mapping[str, str]) -> str:
    """The WITH clause of CREATE TABLE."""
    partitions = []
    if config.partition_by:
        name = column_named("partition_by", config.partition_by, columns)
        partitions.append(f"day({quote(name)})" if columns[name].startswith("TIMESTAMP") else quote(name))
    for key in config.distribution_key or ():
        partitions.append(f"bucket({quote(column_named('distribution_key', key, columns))}, {BUCKETS})")
    order = [quote(column_named("cluster_by", key, columns)) for key in config.cluster_by or ()]
    given = {"partitioning": partitions, "sorted_by": order}
    chosen = listed(f"{key} = ARRAY[{listed(map(literal, values))}]" for key, values in given.items() if values)
    return chosen and f" WITH ({chosen})"


class TrinoTableStore(TableStore):
    session: TrinoSession

    @property
    def needs_layout(self) -> bool:
        progress = self.record.progress
        return progress.filled and progress.storage.layout != layout_of(self.record.definition.config)

    def overwrite(self, query: str, order: Sequence[str], keep_definition: bool) -> int:
        """Trino ignores an ORDER BY here: files are sorted by the table's own property."""
        return self.session.overwrite(self.record, query, keep_definition)
