"""Measures dynamic tables against dbt's table and incremental models, on TPC-H."""

import argparse
from pathlib import Path

from benchmarks import report
from benchmarks.plot import plot
from benchmarks.race import read_results
from benchmarks.rows import ROWS, Options
from integration_tests.tpch.data import CACHE


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:10}{row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS), metavar="ROW", help="default: all")
    parser.add_argument("--scale", type=float, default=10, help="TPC-H scale factor (default: 10)")
    parser.add_argument("--repeats", type=int, default=3, help="changes, each with a refresh (default: 3)")
    parser.add_argument("--rival-repeats", type=int, help="rebuild only after this many of the last (default: all)")
    parser.add_argument("--only", nargs="+", default=(), metavar="QUERY", help="for the queries row, such as q03")
    parser.add_argument("--results", type=Path, default=CACHE / "results.jsonl", help="each result is added here")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="draws the latest sweep among the results")
    arguments = parser.parse_args()
    rival_repeats = arguments.repeats if arguments.rival_repeats is None else arguments.rival_repeats
    if min(arguments.scale, arguments.repeats, rival_repeats) <= 0:
        parser.error("--scale, --repeats and --rival-repeats must be above 0")

    options = Options(arguments.scale, arguments.repeats, rival_repeats, tuple(arguments.only))
    results = []
    print(report.HEADER)
    for row in arguments.rows:
        for result in ROWS[row](options):
            result.append_to(arguments.results)
            results.append(result)
            print(report.line(result), flush=True)
    print(report.summary(results))
    if arguments.plot:
        stored = read_results(arguments.results) if arguments.results.exists() else []
        swept = [result for result in stored if result.row == "sweep" and result.scale == arguments.scale]
        if not swept:
            parser.error(f"{arguments.results} has no sweep at scale {arguments.scale:g}. Add --rows sweep.")
        arguments.plot.write_text(plot(swept), encoding="utf-8")


if __name__ == "__main__":
    main()
