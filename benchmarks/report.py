"""Results as a Markdown table."""

from collections import Counter
from statistics import geometric_mean

from benchmarks.race import Result, seconds
from benchmarks.warehouse import Timing

HEADER = (
    "| row | case | scale | rival, s | dynamic, s | speed-up | actions | writer, s | peak GiB | state MiB |\n"
    + "|---" * 10
    + "|"
)


def line(result: Result) -> str:
    actions = sum(map(Counter, result.actions.values()), Counter[str]())
    peaks = (max(timing.peak_bytes or 0 for timing in side) / 2**30 for side in (result.rival, result.dynamic))
    cells = [
        result.row,
        result.case,
        f"{result.scale:g}",
        _spread(result.rival),
        _spread(result.dynamic) + (f", after {_spread(result.warm_up)}" if result.warm_up else ""),
        f"{result.speed_up:.3g}",
        ", ".join(f"{count} {action}" for action, count in sorted(actions.items())),
        _spread(result.writer),
        " / ".join(f"{peak:.1f}" for peak in peaks),
        f"{result.state_bytes / 2**20:.0f}",
    ]
    return f"| {' | '.join(cells)} |"


def summary(results: list[Result]) -> str:
    ratios = [result.speed_up for result in results if result.row == "queries"]
    return f"\nGeometric mean of {len(ratios)} queries: {geometric_mean(ratios):.3g}" if ratios else ""


def _spread(timings: list[Timing]) -> str:
    """The median, and the range."""
    if len(timings) < 2:
        return f"{seconds(timings):.3g}" if timings else ""
    each = [timing.seconds for timing in timings]
    return f"{seconds(timings):.3g} ({min(each):.3g}-{max(each):.3g})"
