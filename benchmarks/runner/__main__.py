"""On Linux: python -m benchmarks.runner lag, or endurance."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.runner import endurance, lag, workload

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("benchmark", choices=["lag", "endurance"])
parser.add_argument("--tables", type=int, help="a multiple of 5 (default: 200 for lag, 5 for endurance)")
parser.add_argument("--rows", type=int, default=100_000, help="in each source")
parser.add_argument("--written", type=int, choices=range(1, 5), default=4, help="how many of the 4 sources change")
parser.add_argument("--target-lag", default="5 seconds")
parser.add_argument("--refresh-mode", choices=["auto", "incremental"], default="auto")
parser.add_argument("--served", action="store_true", help="the writer is a client of the server")
parser.add_argument("--slow-seconds", type=float, help="adds a table that takes this long to rebuild")
parser.add_argument("--seconds", type=float, default=120, help="how long the writer runs")
parser.add_argument("--idle-seconds", type=float, default=120)
parser.add_argument("--rounds", type=int, default=5000)
parser.add_argument("--database", type=Path, help="built if it is missing, and kept (default: a temporary one)")
options = parser.parse_args()

width = max((options.tables or (200 if options.benchmark == "lag" else 5)) // workload.LAYERS, 1)
written = min(options.written, width)
with tempfile.TemporaryDirectory() as directory:
    path = (options.database or Path(directory, "bench.duckdb")).resolve()
    if not path.exists():
        print(f"Building {width * workload.LAYERS} tables.", flush=True)
        workload.build(path, width, options.rows, target_lag=options.target_lag, refresh_mode=options.refresh_mode)
        if options.slow_seconds:
            workload.add_slow_table(path, options.slow_seconds)
    if options.benchmark == "lag":
        lag.measure(path, written, options.seconds, options.idle_seconds, options.served)
    else:
        endurance.measure(path, written, options.rounds)
