"""Runs a dynamic project against a rival on one database, and records what happened."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

import duckdb

from benchmarks.contenders import Dynamic, Table, check
from benchmarks.warehouse import Timing, state_bytes, timed
from integration_tests.tpch import ChangeGenerator


@dataclass
class Result:
    row: str
    case: str
    scale: float
    dynamic: list[Timing] = field(default_factory=list)
    rival: list[Timing] = field(default_factory=list)
    writer: list[Timing] = field(default_factory=list)
    warm_up: list[Timing] = field(default_factory=list)
    """The first refresh under a new kind of change, which may take a before-image."""
    actions: dict[str, dict[str, int]] = field(default_factory=dict)
    state_bytes: int = 0
    fraction: float | None = None
    """In a sweep, the share of orders that changed."""

    @property
    def speed_up(self) -> float:
        return seconds(self.rival) / seconds(self.dynamic)

    def append_to(self, path: Path) -> None:
        with path.open("a") as file:
            file.write(json.dumps(asdict(self)) + "\n")


def read_results(path: Path) -> list[Result]:
    """The latest result of each case."""
    results = {}
    for line in path.read_text().splitlines():
        fields = json.loads(line)
        for key in ("dynamic", "rival", "writer", "warm_up"):
            fields[key] = [Timing(**timing) for timing in fields[key]]
        results[fields["row"], fields["case"], fields["scale"]] = Result(**fields)
    return list(results.values())


def seconds(timings: list[Timing]) -> float:
    return median(timing.seconds for timing in timings)


@dataclass(frozen=True)
class Race:
    connection: duckdb.DuckDBPyConnection
    dynamic: Dynamic
    rival: Table
    checkpoints: bool = True
    """Whether a checkpoint follows each refresh of the dynamic tables."""

    def build(self, result: Result) -> Result:
        result.dynamic.append(timed(self.connection, self.dynamic.build))
        result.rival.append(timed(self.connection, self.rival.refresh))
        check(self.connection, self.dynamic)
        result.state_bytes = state_bytes(self.connection)
        return result

    def run(
        self, result: Result, changes: ChangeGenerator | None, repeats: int, rival_repeats: int, warm_ups: int = 0
    ) -> Result:
        """The rival runs after the last `rival_repeats` changes, and the results are compared each time it does."""
        for _ in range(warm_ups):
            result.warm_up.append(self._after_change(result, changes))
        self.dynamic.actions = {}
        for remaining in reversed(range(repeats)):
            result.dynamic.append(self._after_change(result, changes))
            if remaining < rival_repeats:
                result.rival.append(timed(self.connection, self.rival.refresh))
                check(self.connection, self.dynamic)
        result.actions = {name: dict(counts) for name, counts in self.dynamic.actions.items()}
        result.state_bytes = state_bytes(self.connection)
        return result

    def _after_change(self, result: Result, changes: ChangeGenerator | None) -> Timing:
        if changes:
            script = ";\n".join(["begin", *changes.next_batch().statements, "commit"])
            result.writer.append(timed(self.connection, lambda: self.connection.execute(script)))
        return timed(self.connection, self.dynamic.refresh, self.checkpoints)
