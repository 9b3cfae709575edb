"""Measures the fixed cost: of a small refresh against an earlier commit, and of a dbt run against stock dbt."""

import argparse
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path
from statistics import median

from benchmarks.small import dbt_run, few_rows

ROOT = Path(__file__).parents[2]
_WARM_UPS, _REFRESHES = 10, 200


def refresh(commit: str) -> Iterator[str]:
    """Both versions have a process each, and take turns."""
    with ExitStack() as stack:
        earlier = stack.enter_context(tempfile.TemporaryDirectory())
        archive = subprocess.check_output(["git", "archive", commit, "adapter"], cwd=ROOT)
        stack.enter_context(tarfile.open(fileobj=BytesIO(archive))).extractall(earlier, filter="data")
        processes = [stack.enter_context(_start(Path(root))) for root in (ROOT, earlier)]
        pairs = [list(map(_time_one, processes)) for _ in range(_WARM_UPS + _REFRESHES)][_WARM_UPS:]
    if any(process.returncode for process in processes):
        raise SystemExit("A process failed.")
    ours, theirs = map(median, zip(*pairs, strict=True))
    yield f"a refresh: {ours * 1000:.1f} ms, against {theirs * 1000:.1f} at {commit}: {theirs / ours:.2f} times as fast"


def _start(root: Path) -> "subprocess.Popen[str]":
    environment = os.environ | {"PYTHONPATH": str(root / "adapter")}
    command = [sys.executable, few_rows.__file__]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _time_one(process: "subprocess.Popen[str]") -> float:
    assert process.stdout
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.small", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=("refresh", "dbt"), default=("refresh", "dbt"))
    parser.add_argument("--against", default="b4bdad6", metavar="COMMIT", help="default: the first release")
    parser.add_argument("--repeats", type=int, default=5, help="of each dbt run (default: 5)")
    arguments = parser.parse_args()
    parts = {"refresh": refresh(arguments.against), "dbt": dbt_run.measure(arguments.repeats)}
    for part in arguments.parts:
        print(*parts[part], sep="\n", flush=True)


if __name__ == "__main__":
    main()
