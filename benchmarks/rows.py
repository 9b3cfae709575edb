"""The measurements. Each takes the options, and yields results as it has them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from benchmarks import models
from benchmarks.contenders import Dynamic, Incremental, Table
from benchmarks.race import Race, Result
from benchmarks.warehouse import warehouse
from benchmarks.windows import appends
from integration_tests.tpch import ChangeGenerator, Pattern

CHANGE = 0.001
SWEEP = (0.00001, 0.0001, 0.001, 0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Options:
    scale: float
    repeats: int
    rival_repeats: int
    only: tuple[str, ...] = ()
    """Names of TPC-H queries."""


@contextmanager
def _race(scale: float, project: models.Models, memory_limit: str | None = None) -> Iterator[Race]:
    with warehouse(scale, memory_limit) as connection:
        yield Race(connection, Dynamic(connection, project), Table(connection, project))


def _changes(race: Race, pattern: Pattern = "mixed", fraction: float = CHANGE) -> ChangeGenerator:
    return ChangeGenerator(race.connection, fraction, pattern)


def queries(options: Options) -> Iterator[Result]:
    """Each TPC-H query as the only dynamic table, with binlog."""
    with warehouse(options.scale) as connection:
        changes = ChangeGenerator(connection, CHANGE)
        for name, sql in models.queries().items():
            if options.only and name not in options.only:
                continue
            race = Race(connection, Dynamic(connection, {name: sql}), Table(connection, {name: sql}))
            race.dynamic.capture_by("binlog")
            race.dynamic.build()
            yield race.run(Result("queries", name, options.scale), changes, options.repeats, options.rival_repeats)
            race.dynamic.drop()


def project(options: Options) -> Iterator[Result]:
    """All of those queries as one project, with the default capture."""
    with _race(options.scale, models.queries()) as race:
        yield race.build(Result("project", "first build", options.scale))
        patterns: tuple[Pattern, ...] = ("mixed", "scattered")
        for pattern in patterns:
            result, changes = Result("project", f"stream, {pattern}", options.scale), _changes(race, pattern)
            yield race.run(result, changes, options.repeats, options.rival_repeats, warm_ups=int(pattern == "mixed"))


def layers(options: Options) -> Iterator[Result]:
    """The four-layer example: its first build, then appends against incremental models, then binlog."""
    with _race(options.scale, models.layers()) as race:
        yield race.build(Result("layers", "first build", options.scale))
        yield from _appends(race, options, "layers", CHANGE)
        patterns: tuple[Pattern, ...] = ("mixed", "scattered")
        for pattern in patterns:
            yield _by_binlog(race, options, "layers", CHANGE, pattern)


def scaling(options: Options) -> Iterator[Result]:
    """The change of `layers`, on a tenth of the data."""
    small = replace(options, scale=options.scale / 10)
    with _race(small.scale, models.layers()) as race:
        race.build(Result("scaling", "first build", small.scale))
        yield from _appends(race, small, "scaling", CHANGE * 10)
        yield _by_binlog(race, small, "scaling", CHANGE * 10, "mixed")


def _appends(race: Race, options: Options, row: str, fraction: float) -> Iterator[Result]:
    race.dynamic.capture_by("append_only")
    race.dynamic.refresh()
    against = replace(race, rival=Incremental(race.connection, race.rival.models))
    result = Result(row, "append_only, against incremental models", options.scale)
    yield against.run(result, _changes(race, "append", fraction), options.repeats, options.repeats)


def _by_binlog(race: Race, options: Options, row: str, fraction: float, pattern: Pattern) -> Result:
    race.dynamic.capture_by("binlog")
    race.dynamic.refresh()
    result = Result(row, f"binlog, {pattern}", options.scale)
    return race.run(result, _changes(race, pattern, fraction), options.repeats, options.rival_repeats)


def sweep(options: Options) -> Iterator[Result]:
    """The four-layer example with every default, from the smallest change to the largest."""
    with _race(options.scale, models.layers()) as race:
        race.dynamic.build()
        for fraction in SWEEP:
            result = Result("sweep", f"{fraction:.3%}", options.scale, fraction=fraction)
            changes = _changes(race, "mixed", fraction)
            yield race.run(result, changes, options.repeats, options.rival_repeats, warm_ups=int(fraction == SWEEP[0]))


def idle(options: Options) -> Iterator[Result]:
    """100 tables whose source did not change."""
    with _race(options.scale, models.summaries(100)) as race:
        race.dynamic.build()
        # Any write to the files, even a checkpoint or the rival's, makes the next round scan the source.
        still = replace(race, checkpoints=False)
        yield still.run(Result("idle", "files untouched", options.scale), None, options.repeats, 1, warm_ups=1)
        yield race.run(Result("idle", "files written", options.scale), None, options.repeats, options.rival_repeats)


def memory(options: Options) -> Iterator[Result]:
    """Both projects with the default capture and a memory_limit of 2 GB."""
    for name, both in (("layers", models.layers()), ("project", models.queries())):
        with _race(options.scale, both, memory_limit="2GB") as race:
            race.dynamic.build()
            yield race.run(Result("memory", name, options.scale), _changes(race), 1, 1, warm_ups=1)


def windows(options: Options) -> Iterator[Result]:
    """Appends under row_number() and a running total, with the default capture. Scale factor 10 is 5 million rows."""
    return appends(options.scale, options.repeats)


ROWS: dict[str, Callable[[Options], Iterator[Result]]] = {
    row.__name__: row for row in (queries, layers, project, scaling, idle, sweep, memory, windows)
}
