"""On Linux: python -m benchmarks.serve"""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks.serve import load, protocol, rewrite
from integration_tests.tpch.data import CACHE
from integration_tests.tpch.live import build_example

PARTS = ["lag", "protocol", "rewrite", "memory"]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to measure")
parser.add_argument("--scale", type=float, default=10, help="TPC-H scale factor")
parser.add_argument("--seconds", type=float, default=60, help="of load, for each capture mode")
parser.add_argument("--memory-seconds", type=float, default=1800, help="of load, while memory is watched")
parser.add_argument("--directory", type=Path, default=CACHE, help="where the built examples are kept")
options = parser.parse_args()


def example(capture: str, into: Path) -> Path:
    """A fresh copy."""
    built = options.directory.resolve() / f"serve-sf{options.scale:g}-{capture}" / "example.duckdb"
    if not built.with_name("done").exists():
        print(f"Building the example for {capture} capture.", flush=True)
        build_example(built, options.scale, {"target_lag": "2 seconds", "change_capture": capture})
        built.with_name("done").touch()
    return Path(shutil.copy(built, into))


options.directory.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory(dir=options.directory) as name:
    scratch = Path(name).resolve()
    if "lag" in options.parts:
        default, binlog = (load.run(example(each, scratch), each, options.seconds) for each in ("stream", "binlog"))
        print(f"A round with the default capture takes {default / binlog:.2f} times as long as with binlog.\n")
    if "protocol" in options.parts:
        protocol.measure(example("stream", scratch))
    if "rewrite" in options.parts:
        rewrite.measure(scratch / "lines.duckdb", options.scale, options.directory)
    if "memory" in options.parts:
        load.run(example("stream", scratch), "stream", options.memory_seconds)
