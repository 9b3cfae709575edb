"""Checks `advise` against real refreshes, on a copy of a built dbt-duckdb project's database."""

import logging
import shutil
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import duckdb

from benchmarks.dbt_project import stored_models
from dynamic_tables import DynamicTables
from dynamic_tables.advice.judge import Advice, judge
from dynamic_tables.advice.measure import measure, time_a_statement

CHANGED_ROWS = 10
RUNS = 5


@dataclass(frozen=True)
class Trial:
    rebuild_seconds: float
    refresh_seconds: float
    actions: Counter[str]

    def bears_out(self, advice: Advice) -> bool:
        """A table to convert must gain, and one to keep must gain less than twice."""
        gain = self.rebuild_seconds / self.refresh_seconds
        return gain > 1 if advice.advice == "convert" else gain < 2


def main() -> None:
    logging.getLogger("dynamic_tables").setLevel(logging.ERROR)
    target, stored = stored_models(__doc__)
    models = [each for each in stored if each.sql]
    assert target.path
    print("| model | advice | rebuild, ms | estimate, ms | refresh, ms | actions | borne out |\n" + "|---" * 7 + "|")
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(shutil.copy(target.path, scratch)) as connection:
        tables = DynamicTables(connection)
        statement_seconds = tables.apply(time_a_statement)
        for model in models:
            assert model.sql
            measured = tables.apply(measure, model.table, model.sql, (), statement_seconds)
            # No dbt run comes between the refreshes, so only their cost is judged.
            advice = judge(replace(model, names_its_run=False), measured)
            if not (trial := _try(connection, tables, model.sql)):
                continue
            seconds = (trial.rebuild_seconds, advice.merge_seconds or 0, trial.refresh_seconds)
            verdict = "yes" if trial.bears_out(advice) else "no"
            cells = [model.name, advice.advice, *(f"{1000 * each:.0f}" for each in seconds), "/".join(trial.actions)]
            print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
            counts[f"{advice.advice}, {verdict}"] += 1
    print("\n" + "; ".join(f"{name}: {count}" for name, count in sorted(counts.items())))


def _try(connection: duckdb.DuckDBPyConnection, tables: DynamicTables, sql: str) -> Trial | None:
    """Takes some rows out of the model's largest input and puts them back, by turns. None if it has no input."""
    rebuilds = [_timed(lambda: connection.execute(f"CREATE OR REPLACE TABLE rebuilt AS {sql}")) for _ in range(3)]
    connection.execute("DROP TABLE rebuilt")
    tables.create("trial", sql, target_lag="1 minute", base_table_cdc_format="binlog")
    sizes = {name: connection.table(name).shape[0] for name in tables.explain("trial").sources}
    if not sizes:
        tables.drop("trial")
        return None
    largest = max(sizes, key=sizes.__getitem__)
    refreshes, actions = [], Counter[str]()
    for run in range(RUNS + 1):
        if run % 2:
            connection.execute(f"INSERT INTO {largest} FROM taken")
        else:
            newest = f"rowid IN (SELECT rowid FROM {largest} ORDER BY rowid DESC LIMIT {CHANGED_ROWS})"
            connection.execute(f"CREATE OR REPLACE TEMP TABLE taken AS FROM {largest} WHERE {newest}")
            connection.execute(f"DELETE FROM {largest} WHERE {newest}")
        refreshes.append(_timed(lambda: actions.update(each.action for each in tables.refresh("trial"))))
    tables.drop("trial")
    return Trial(statistics.median(rebuilds), statistics.median(refreshes[1:]), actions)


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
