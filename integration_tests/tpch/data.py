"""Generate the TPC-H tables, load them into DuckDB, and read the queries."""

import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import duckdb

CACHE = Path(__file__).parents[2] / ".cache"

KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}


def generate(scale: float, cache: Path = CACHE) -> Path:
    """Return a directory with one Parquet file per table, generating it on the first call."""
    directory = cache / f"tpch-sf{scale:g}"
    if not directory.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed into place when whole, so that an interrupted run is not taken for cached data.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            output = Path(scratch, "tables")
            subprocess.run([_tpchgen(), "parquet", "-s", f"{scale:g}", f"--output-dir={output}"], check=True)
            if not directory.exists():
                output.rename(directory)
    return directory


def load(connection: duckdb.DuckDBPyConnection, directory: Path, schema: str = "main") -> None:
    """Create the eight tables in key order, which is how a table that grew over time is stored."""
    connection.execute(f"create schema if not exists {schema}")
    for table, key in KEYS.items():
        connection.execute(
            f"create or replace table {schema}.{table} as select * from read_parquet(?) order by {key}",
            [str(directory / f"{table}.parquet")],
        )


def queries() -> dict[str, str]:
    """The queries by name, `q01` to `q22`, with the specification's validation parameters."""
    files = sorted(Path(__file__).with_name("queries").glob("q*.sql"))
    return {file.stem: file.read_text() for file in files}


def _tpchgen() -> str:
    program = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts")) or shutil.which("tpchgen-cli")
    if program is None:
        raise FileNotFoundError("tpchgen-cli is not installed. Run `pip install tpchgen-cli`.")
    return program
