"""Every kind of source behind one interface, each written to as its users would write to it."""

import itertools
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

SCHEMA = pa.schema([("id", pa.int64()), ("amount", pa.int64()), ("region", pa.string())])


def orders(*ids, amount=10):
    rows = [{"id": n, "region": ["north", "south", None][n % 3], "amount": n * amount} for n in ids]
    return pa.Table.from_pylist(rows, SCHEMA)


class Kind:
    """`relation` is what a model selects from. Row ids are unique, but for the copies that a test appends."""

    method = ""

    def __init__(self, db, tables, folder, name="orders"):
        self.db, self.tables, self.name, self.relation = db, tables, name, name
        self.location = f"{folder}/{name}"

    def overwrite(self, rows):
        self.delete("id >= 0")
        self.append(rows)

    def add_column(self, rows):
        self.append(rows)

    def update(self, id_, amount):
        self.delete(f"id = {id_}")
        self.append(orders(id_).set_column(1, "amount", pa.array([amount])))


class Table(Kind):
    method = "stream"

    def create(self, rows):
        self.tables.configure_source(self.relation, change_capture=self.method)
        self.write(f"create table {self.relation} as from given", rows)

    def write(self, sql, rows=None):
        with self.db.cursor() as cursor:
            cursor.register("given", rows or orders()).execute(sql)

    def append(self, rows):
        self.write(f"insert into {self.relation} by name from given", rows)

    def delete(self, where):
        self.write(f"delete from {self.relation} where {where}")

    def update(self, id_, amount):
        self.write(f"update {self.relation} set amount = {amount} where id = {id_}")

    def compact(self):
        self.overwrite(self.db.sql(f"from {self.relation} order by id desc").to_arrow_table())

    def add_column(self, rows):
        self.write(f"alter table {self.relation} add column note varchar")
        self.append(rows)


class Binlog(Table):
    method = "binlog"


class AppendOnly(Table):
    method = "append_only"


class Attached(Table):
    """Another process's file, which we attach to read only."""

    def create(self, rows):
        self.relation = f"{self.name}_db.{self.name}"
        self.write(f"create table {self.relation} as from given", rows)

    def write(self, sql, rows=None):
        self.db.execute(f"detach database if exists {self.name}_db")
        attach = f"attach '{self.location}.duckdb' as {self.name}_db"
        with duckdb.connect() as writer:
            writer.execute(attach).register("given", rows or orders()).execute(sql)
        self.db.execute(f"{attach} (read_only)")


class Files(Kind):
    method, format, options = "files", "parquet", ""

    def create(self, rows):
        self.folder, self.numbers = Path(self.location), itertools.count()
        self.folder.mkdir()
        self.relation = f"read_{self.format}('{self.folder}/**/*.{self.format}'{self.options})"
        self.append(rows)

    def write(self, path, rows):
        with self.db.cursor() as cursor:
            cursor.register("given", rows).execute(f"copy given to '{path}' (format {self.format})")

    def append(self, rows):
        self.write(self.folder / f"{next(self.numbers):03}.{self.format}", rows)

    def delete(self, where):
        for path in self.files():
            read = f"from read_{self.format}('{path}', hive_partitioning = false)"
            if self.db.execute(f"{read} where {where}").fetchall():
                rest = self.db.sql(f"{read} where not ({where})").to_arrow_table()
                self.write(path, rest) if rest else path.unlink()

    def compact(self):
        self.overwrite(self.db.sql(f"select id, amount, region from {self.relation}").to_arrow_table())

    def files(self):
        return sorted(self.folder.rglob(f"*.{self.format}"))


class Csv(Files):
    format, options = "csv", ", union_by_name = true"


class Json(Files):
    format = "json"


class Hive(Files):
    def append(self, rows):
        folder = self.folder / f"batch={next(self.numbers)}"
        folder.mkdir()
        self.write(folder / "data.parquet", rows)


class Lake(Kind):
    method, options = "lake versions", {}

    def create(self, rows):
        pytest.importorskip(self.library)
        self.create_empty()
        self.append(rows)
        self.tables.configure_source(self.name, format=self.format, location=self.location)


class Delta(Lake):
    format, library, configuration = "delta", "deltalake", None

    @property
    def table(self):
        from deltalake import DeltaTable

        return DeltaTable(self.location, storage_options=self.options)

    def write(self, rows, **how):
        from deltalake import write_deltalake

        write_deltalake(self.location, rows, storage_options=self.options, **how)

    def create_empty(self):
        self.write(orders(), partition_by=["region"], configuration=self.configuration)

    def append(self, rows):
        self.write(rows, mode="append", schema_mode="merge")

    def delete(self, where):
        self.table.delete(where)

    def update(self, id_, amount):
        self.table.update({"amount": str(amount)}, predicate=f"id = {id_}")

    def overwrite(self, rows):
        self.write(rows, mode="overwrite")

    def compact(self):
        assert self.table.optimize.compact()["numFilesRemoved"]

    def expire(self):
        assert self.table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)


class DeltaWithDeletionVectors(Delta):
    configuration = {"delta.enableDeletionVectors": "true"}


class DeltaWithColumnMapping(Delta):
    configuration = {"delta.columnMapping.mode": "name"}

    def append(self, rows):
        self.write(rows, mode="append")


class Iceberg(Lake):
    format, library = "iceberg", "pyiceberg"

    def create_empty(self):
        from pyiceberg.catalog import load_catalog

        self.catalog = load_catalog("test", type="in-memory", warehouse=self.location, **self.options)
        self.catalog.create_namespace("shop")
        self.table = self.catalog.create_table(f"shop.{self.name}", SCHEMA, location=self.location)

    def append(self, rows):
        self.table.append(rows)

    def delete(self, where):
        self.table.delete(where)

    def overwrite(self, rows):
        self.table.overwrite(rows)

    def compact(self):
        self.overwrite(self.table.scan().to_arrow())

    def add_column(self, rows):
        self.table.update_schema().union_by_name(rows.schema).commit()
        self.append(rows)

    def expire(self):
        old = [snapshot.snapshot_id for snapshot in self.table.snapshots()[:-1]]
        self.table.maintenance.expire_snapshots().by_ids(old).commit()


class Paimon(Lake):
    format, library, keys = "paimon", "pypaimon", {}

    def create_empty(self):
        from pypaimon import CatalogFactory, Schema

        self.catalog = CatalogFactory.create({"warehouse": self.location, **self.options})
        self.catalog.create_database("shop", False)
        self.catalog.create_table(f"shop.{self.name}", Schema.from_pyarrow_schema(SCHEMA, **self.keys), False)
        self.location += f"/shop.db/{self.name}"

    @property
    def table(self):
        return self.catalog.get_table(f"shop.{self.name}")

    def read(self):
        builder = self.table.new_read_builder()
        return builder.new_read().to_arrow(builder.new_scan().plan().splits())

    def append(self, rows, builder=None):
        from pypaimon.schema.data_types import PyarrowFieldParser

        builder = builder or self.table.new_batch_write_builder()
        writer = builder.new_write()
        writer.write_arrow(
            pa.Table.from_pylist(rows.to_pylist(), PyarrowFieldParser.from_paimon_schema(self.table.fields))
        )
        builder.new_commit().commit(writer.prepare_commit())
        writer.close()

    def overwrite(self, rows):
        self.append(rows, self.table.new_batch_write_builder().overwrite())

    def delete(self, where):
        self.overwrite(self.db.from_arrow(self.read()).filter(f"not ({where})").to_arrow_table())

    def compact(self):
        self.overwrite(self.read())

    def add_column(self, rows):
        from pypaimon.schema.data_types import AtomicType
        from pypaimon.schema.schema_change import SchemaChange

        self.catalog.alter_table(f"shop.{self.name}", [SchemaChange.add_column("note", AtomicType("STRING"))], False)
        self.append(rows)

    def expire(self):
        snapshots = sorted(Path(self.location).glob("snapshot/snapshot-*"), key=lambda p: int(p.name.split("-")[1]))
        for path in snapshots[:-1]:
            path.unlink()


class PaimonWithPrimaryKey(Paimon):
    keys = {"primary_keys": ["id"], "options": {"bucket": "2"}}

    def update(self, id_, amount):
        self.append(orders(id_).set_column(1, "amount", pa.array([amount])))


LAKES = [Delta, DeltaWithDeletionVectors, Iceberg, Paimon, PaimonWithPrimaryKey]
KINDS = [Table, Binlog, AppendOnly, Attached, Files, Csv, Json, Hive, *LAKES]
