"""The measurements. Each takes the options, and yields results as it has them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks import models
from benchmarks.contenders import Dynamic, Incremental, Table
from benchmarks.race import Race, Result
from benchmarks.tpch import ChangeGenerator, Pattern
from benchmarks.warehouse import used_bytes, warehouse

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


def _with_state_size(race: Race, result: Result, source_bytes: int) -> Result:
    """State is what the database holds beyond the sources and two copies of the models."""
    result.notes["state_bytes"] = sum(status.state_bytes for status in race.dynamic.tables.status())
    result.notes["source_bytes"], result.notes["database_bytes"] = source_bytes, used_bytes(race.connection)
    return result


def queries(options: Options) -> Iterator[Result]:
    """Each TPC-H query as the only dynamic table, with binlog."""
    with warehouse(options.scale) as connection:
        changes, source_bytes = ChangeGenerator(connection, CHANGE), used_bytes(connection)
        for name, sql in models.queries().items():
            if options.only and name not in options.only:
                continue
            race = Race(connection, Dynamic(connection, {name: sql}), Table(connection, {name: sql}))
            race.dynamic.capture_by("binlog")
            race.dynamic.build()
            result = race.run(Result("queries", name, options.scale), changes, options.repeats, options.rival_repeats)
            yield _with_state_size(race, result, source_bytes)
            race.dynamic.drop()


def project(options: Options) -> Iterator[Result]:
    """All of those queries as one project, with the default capture."""
    with _race(options.scale, models.queries()) as race:
        source_bytes = used_bytes(race.connection)
        yield race.build(Result("project", "first build", options.scale))
        patterns: tuple[Pattern, ...] = ("mixed", "scattered")
        for pattern in patterns:
            result, changes = Result("project", f"stream, {pattern}", options.scale), _changes(race, pattern)
            race.run(result, changes, options.repeats, options.rival_repeats, warm_ups=int(pattern == "mixed"))
            yield _with_state_size(race, result, source_bytes)


def layers(options: Options) -> Iterator[Result]:
    """The four-layer example: its first build, then appends against incremental models, then binlog."""
    with _race(options.scale, models.layers()) as race:
        source_bytes = used_bytes(race.connection)
        yield _with_state_size(race, race.build(Result("layers", "first build", options.scale)), source_bytes)
        yield from _appends(race, options, "layers", CHANGE)
        patterns: tuple[Pattern, ...] = ("mixed", "scattered")
        for pattern in patterns:
            yield _with_state_size(race, _by_binlog(race, options, "layers", CHANGE, pattern), source_bytes)


def scaling(options: Options) -> Iterator[Result]:
    """The change of `layers`, on a tenth of the data."""
    small = Options(options.scale / 10, options.repeats, options.rival_repeats)
    with _race(small.scale, models.layers()) as race:
        race.build(Result("scaling", "first build", small.scale))
        yield from _appends(race, small, "scaling", CHANGE * 10)
        yield _by_binlog(race, small, "scaling", CHANGE * 10, "mixed")


def _appends(race: Race, options: Options, row: str, fraction: float) -> Iterator[Result]:
    race.dynamic.capture_by("append_only")
    race.dynamic.refresh()
    against = Race(race.connection, race.dynamic, Incremental(race.connection, race.rival.models))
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
            result = Result("sweep", f"{fraction:.3%}", options.scale, notes={"fraction": fraction})
            changes = _changes(race, "mixed", fraction)
            yield race.run(result, changes, options.repeats, options.rival_repeats, warm_ups=int(fraction == SWEEP[0]))


def idle(options: Options) -> Iterator[Result]:
    """100 tables whose source did not change."""
    with _race(options.scale, models.summaries(100)) as race:
        race.dynamic.build()
        yield race.run(Result("idle", "100 tables", options.scale), None, options.repeats, options.rival_repeats)


def memory(options: Options) -> Iterator[Result]:
    """Both projects with the default capture and a memory_limit of 2 GB."""
    for name, both in (("layers", models.layers()), ("project", models.queries())):
        with _race(options.scale, both, memory_limit="2GB") as race:
            race.dynamic.build()
            yield race.run(Result("memory", name, options.scale), _changes(race), 1, 1, warm_ups=1)


ROWS: dict[str, Callable[[Options], Iterator[Result]]] = {
    row.__name__: row for row in (queries, layers, project, scaling, idle, sweep, memory)
}
