"""Writes what Spark, Flink or Trino would commit to a lake table, and the Python libraries cannot."""

import base64
import json
import string
import struct
import time
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

_DIGITS, _LOWER, _UPPER = string.digits, string.ascii_lowercase, string.ascii_uppercase
_BASE85_TO_Z85 = str.maketrans(
    f"{_DIGITS}{_UPPER}{_LOWER}!#$%&()*+-;<=>?@^_`{{|}}~", f"{_DIGITS}{_LOWER}{_UPPER}.-:+=^!/*?&<>()[]{{}}@%$#"
)
_DELETION_VECTOR_MAGIC = 1681511377


class DeltaLog:
    """A table with the one column x."""

    def __init__(self, folder, type_="long", features=()):
        self.folder = Path(folder)
        (self.folder / "_delta_log").mkdir(parents=True)
        schema = {"type": "struct", "fields": [{"name": "x", "type": type_, "nullable": True, "metadata": {}}]}
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        metadata = {"id": str(uuid.uuid4()), "format": {"provider": "parquet", "options": {}}, "configuration": {}}
        self.commit(
            {"protocol": protocol | {"readerFeatures": list(features), "writerFeatures": list(features)}},
            {"metaData": metadata | {"schemaString": json.dumps(schema), "partitionColumns": []}},
        )

    def commit(self, *actions):
        log = self.folder / "_delta_log"
        (log / f"{len(list(log.iterdir())):020}.json").write_text("\n".join(map(json.dumps, actions)))

    def add(self, name, values, column="x", **options):
        """Writes a data file, and returns the action that adds it."""
        path = self.folder / name
        pq.write_table(pa.table({column: values}), path, store_schema=False, **options)
        file = {"path": name, "size": path.stat().st_size, "modificationTime": time.time_ns() // 1_000_000}
        stats = json.dumps({"numRecords": len(values)})
        return {"add": file | {"partitionValues": {}, "dataChange": True, "stats": stats}}


def removal(added):
    return {
        "remove": {key: added["add"][key] for key in ("path", "dataChange", "deletionVector") if key in added["add"]}
    }


def with_deletion_vector(added, positions):
    from pyroaring import BitMap64

    vector = struct.pack("<i", _DELETION_VECTOR_MAGIC) + BitMap64(positions).serialize()
    text = base64.b85encode(vector, pad=True).decode().translate(_BASE85_TO_Z85)
    inline = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(vector), "cardinality": len(positions)}
    return {"add": added["add"] | {"deletionVector": inline}}


def commit_delete_file(table, content, rows):
    """To an Iceberg table. `content` is POSITION_DELETES or EQUALITY_DELETES."""
    from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
    from pyiceberg.typedef import Record

    path = Path(table.location().removeprefix("file://"), "data", f"{uuid.uuid4()}-deletes.parquet")
    pq.write_table(pa.table(rows), path)
    file = DataFile.from_args(
        content=DataFileContent[content],
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=pq.read_metadata(path).num_rows,
        file_size_in_bytes=path.stat().st_size,
    )
    file.spec_id = 0
    with table.transaction() as transaction, transaction.update_snapshot().overwrite() as snapshot:
        snapshot.append_data_file(file)
