"""Times a refresh beside a rebuild for each kind of source, and prints Markdown tables."""

import argparse
import importlib.util
import tempfile
from pathlib import Path

import duckdb

from benchmarks.sources import files, lakes, tables

GROUPS = {"files": list(files.READERS), "lake": list(lakes.FORMATS), "capture": tables.METHODS}
LIBRARIES = {"delta": "deltalake", "iceberg": "pyiceberg", "paimon": "pypaimon"}


def main() -> None:
    everything = [name for names in GROUPS.values() for name in names]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=everything, default=everything, help="the sources to measure")
    parser.add_argument("--rows", type=int, default=10_000_000, help="rows in each source")
    parser.add_argument("--cache", type=Path, default=Path(".cache/sources"), help="where generated files are kept")
    options = parser.parse_args()
    if options.rows < 10_000:
        parser.error("--rows must be at least 10000")
    options.cache.mkdir(parents=True, exist_ok=True)
    for group, names in GROUPS.items():
        wanted = [name for name in names if name in options.only and is_installed(name)]
        for name in wanted:
            figures = measure(name, options.cache.resolve(), options.rows)
            if name == wanted[0]:
                print(f"\n| {' | '.join([group, *figures])} |\n{'|---' * (len(figures) + 1)}|")
            print(f"| {' | '.join([name, *figures.values()])} |", flush=True)


def is_installed(name: str) -> bool:
    if name in LIBRARIES and not importlib.util.find_spec(LIBRARIES[name]):
        print(f"\n{name} is skipped: {LIBRARIES[name]} is not installed.")
        return False
    return True


def measure(name: str, cache: Path, rows: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory(dir=cache) as folder, duckdb.connect(Path(folder, "bench.duckdb")) as db:
        db.execute("set enable_progress_bar = false")
        if name in files.READERS:
            return files.measure(db, name, cache, rows)
        if name in lakes.FORMATS:
            return lakes.measure(db, name, Path(folder), rows)
        return tables.measure(db, name, rows)


main()
