"""One file joins a thousand."""

from pathlib import Path

import duckdb

from benchmarks.sources.events import MODEL, events, megabytes, ms, rebuild, refresh_after, seconds, stored_bytes
from dynamic_tables import DynamicTables

FILES = 1000
READERS = {
    "parquet": ("parquet", ""),
    "parquet-by-name": ("parquet", ", union_by_name = true"),
    "csv": ("csv", ""),
    "json": ("json", ""),
}


def generate(cache: Path, format_: str, rows: int) -> Path:
    folder = cache / f"{format_}-{rows}"
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        if not (path := folder / f"{number:04}.{format_}").exists():
            _write(path, number, rows)
    return folder


def measure(db: duckdb.DuckDBPyConnection, name: str, cache: Path, rows: int) -> dict[str, str]:
    format_, options = READERS[name]
    folder = generate(cache, format_, rows)
    relation, tables = f"read_{format_}('{folder}/*.{format_}'{options})", DynamicTables(db)
    try:
        first = seconds(lambda: tables.create("totals", MODEL.format(relation)))
        size = stored_bytes(db)
        refresh = refresh_after(tables, lambda turn: _write(folder / f"new-{turn}.{format_}", FILES + turn, rows))
        delete = refresh_after(tables, lambda turn: (folder / f"new-{turn}.{format_}").unlink(), repeats=3)
        full = rebuild(db, relation)
    finally:
        for path in folder.glob("new-*"):
            path.unlink()
    return {
        "add a file": ms(refresh),
        "delete one": ms(delete),
        "rebuild": ms(full),
        "rebuild / add": f"{full / refresh:.1f}",
        "first build": ms(first),
        "stored": megabytes(size),
    }


def _write(path: Path, number: int, rows: int) -> None:
    duckdb.execute(f"copy ({events(number * (rows // FILES), rows // FILES)}) to '{path}'")
