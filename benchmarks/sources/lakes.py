"""One commit joins a large lake table. The rebuild reads the model's columns through the format's own library."""

from pathlib import Path
from typing import Any

import duckdb

from benchmarks.sources.events import MODEL, events, megabytes, ms, rebuild, refresh_after, seconds, stored_bytes
from dynamic_tables import DynamicTables

COMMITS = 10
COLUMNS = ["country", "kind", "cents"]


class Delta:
    def __init__(self, folder: Path, schema: Any) -> None:
        self.location = str(folder)

    def append(self, rows: Any) -> None:
        from deltalake import write_deltalake

        write_deltalake(self.location, rows, mode="append")

    def read(self) -> Any:
        from deltalake import DeltaTable

        return DeltaTable(self.location).scan(COLUMNS)


class Iceberg:
    def __init__(self, folder: Path, schema: Any) -> None:
        from pyiceberg.catalog import load_catalog

        self.location = str(folder)
        catalog = load_catalog("bench", type="in-memory", warehouse=self.location)
        catalog.create_namespace("web")
        self._table = catalog.create_table("web.events", schema, location=self.location)

    def append(self, rows: Any) -> None:
        self._table.append(rows)

    def read(self) -> Any:
        return self._table.scan(selected_fields=tuple(COLUMNS)).to_arrow_batch_reader()


class Paimon:
    def __init__(self, folder: Path, schema: Any) -> None:
        from pypaimon import CatalogFactory, Schema

        catalog = CatalogFactory.create({"warehouse": str(folder)})
        catalog.create_database("web", False)
        catalog.create_table("web.events", Schema.from_pyarrow_schema(schema), False)
        self.location, self._table = f"{folder}/web.db/events", catalog.get_table("web.events")

    def append(self, rows: Any) -> None:
        builder = self._table.new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(rows)
        builder.new_commit().commit(writer.prepare_commit())

    def read(self) -> Any:
        builder = self._table.new_read_builder().with_projection(COLUMNS)
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())


FORMATS = {"delta": Delta, "iceberg": Iceberg, "paimon": Paimon}


def measure(db: duckdb.DuckDBPyConnection, name: str, folder: Path, rows: int) -> dict[str, str]:
    def batch(first: int, count: int) -> Any:
        return duckdb.sql(events(first, count)).to_arrow_table()

    lake: Any = FORMATS[name](folder / name, batch(0, 0).schema)
    for commit in range(COMMITS):
        lake.append(batch(commit * rows // COMMITS, rows // COMMITS))
    tables = DynamicTables(db)
    first = seconds(lambda: tables.configure_source("events", format=name, location=lake.location))
    first += seconds(lambda: tables.create("totals", MODEL.format("events")))
    size = stored_bytes(db)
    refresh = refresh_after(tables, lambda turn: lake.append(batch(rows + turn * rows // 1000, rows // 1000)))
    full = rebuild(db, "lake", lambda: db.register("lake", lake.read()))
    return {
        "one commit": ms(refresh),
        "rebuild": ms(full),
        "rebuild / commit": f"{full / refresh:.1f}",
        "rebuild from the copy": ms(rebuild(db, "events")),
        "first build": ms(first),
        "stored": megabytes(size),
    }
