"""Random schemas, queries and changes: after each batch, each refreshed table equals its query, without a rebuild.

Later tables read earlier ones, which makes chains and diamonds, and some sit out a batch and catch up later.
Odd seeds take the short cuts that are meant for large tables and changes, and capture one source by binlog.
Seeds 2 and 3 of every four also draw storage keys.
For a long run:  PYTHONPATH=adapter/tests python -m sql.test_random --queries 20000
"""

import argparse
import math
import random
import sys
import time
from collections import Counter
from tempfile import TemporaryDirectory

import duckdb
import pytest

from dynamic_tables.engines.duckdb import retraction, sorted_joins
from dynamic_tables.engines.duckdb.capture.tables import binlog
from dynamic_tables.plan.passes import selective_joins
from dynamic_tables.refresh import cost
from dynamic_tables.rules import changes, outer_join
from sql import random_data
from sql.random_queries import Queries
from sql.workbench import Workbench

TABLES, BATCHES = 30, 3


def run_seed(seed):
    """The workbench after the last batch, and the statements that led there."""
    rng = random.Random(seed)
    sources = [random_data.table(rng, name) for name in ("a", "b", "c")]
    steps = [[statement for source in sources for statement in random_data.creation(rng, source)]]
    steps += [random_data.batch(rng, sources) for _ in range(BATCHES)]
    with duckdb.connect() as db, pytest.MonkeyPatch.context() as patch, TemporaryDirectory() as cold:
        bench = Workbench(db)
        # Otherwise a timing would decide whether the rules get to run.
        patch.setattr(cost, "_NEGLIGIBLE_SECONDS", math.inf)
        db.execute("; ".join(steps[0]))
        if seed % 2:
            _take_short_cuts(patch, bench)
        queries = _queries(rng, db, sources)
        configs = {name: _storage_keys(rng, query.types, cold) for name, query in queries.items() if seed & 2}
        bench.create({name: query.sql for name, query in queries.items()}, configs=configs)
        now = time.time
        for number, step in enumerate(steps[1:], 1):
            db.execute("; ".join(step))
            patch.setattr(time, "time", lambda ahead=number * 3600: now() + ahead)
            due = [name for name in bench.queries if number == BATCHES or rng.random() < 0.7]
            bench.refresh(f"after batch {number}", due)
    return bench, steps


def _take_short_cuts(patch, bench):
    bench.tables.configure_source("a", change_capture="binlog")
    patch.setattr(binlog, "_NETTED_ROWS", 0)
    patch.setattr(changes, "_LARGE_CHANGE_ROWS", 1)
    patch.setattr(sorted_joins, "_NEAREST_ROWS", 0)
    patch.setattr(sorted_joins, "_RANGE_ROWS", 0)
    patch.setattr(outer_join, "_FEW_TOUCHED", 0)
    patch.setattr(selective_joins, "_FEWEST_ROWS", 0)
    patch.setattr(selective_joins, "_LARGEST_SHARE", 1)
    patch.setattr(retraction, "_SMALL_TABLE_ROWS", 0)


def _queries(rng, db, sources):
    """Leaves out the queries that DuckDB itself refuses. Empty tables stand in for the parents meanwhile."""
    generator, queries = Queries(rng, sources), {}
    while len(queries) < TABLES:
        name, query = f"q{len(queries)}", generator.query(rng.choice([0, 1, 1, 1, 2]))
        try:
            db.execute(f"create table {name} as from ({query.sql}) limit 0")
        except (duckdb.BinderException, duckdb.NotImplementedException):
            continue
        queries[name] = query
        if rng.random() < 0.15:
            generator.sources.append(random_data.Relation(name, query.types))
    db.execute("; ".join(f"drop table {name}" for name in queries))
    return queries


def _storage_keys(rng, types, cold):
    def column(*wanted):
        return rng.choice([f"c{place}" for place, type_ in enumerate(types) if type_ in wanted] or [None])

    number, day, plain = column("int"), column("date"), column("int", "varchar", "date", "boolean")
    can_cool = day and not any(type_.startswith("union") for type_ in types)  # Its text does not show its member.
    choices = [
        {"state_ttl": "30 minutes"},
        plain and {"cluster_by": plain},
        plain and {"indexes": [{"columns": [plain]}]},
        plain and {"immutable_where": f"{plain} is null"},
        number and {"immutable_where": f"{number} < 1"},
        day and {"partition_by": day, "partition_active_time": "1 day"},
        can_cool and {"partition_by": day, "cold_after": "1 day", "cold_location": cold},
    ]
    return {key: value for keys in choices if keys and rng.random() < 0.4 for key, value in keys.items()}


def report(seed, bench):
    return "\n".join(
        f"seed {seed}, {name}: {bench.queries[name]} {bench.configs.get(name, '')}\n    {why}"
        for name, why in bench.faults.items()
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_queries(seed):
    bench, _ = run_seed(seed)
    assert not bench.faults, report(seed, bench)
    assert Counter(bench.modes.values())["incremental"] > TABLES * 0.6
    assert bench.merges > TABLES


def main():
    parser = argparse.ArgumentParser(description="Checks random queries until enough have run.")
    parser.add_argument("--queries", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    totals = Counter()
    for seed in range(options.first_seed, options.first_seed + math.ceil(options.queries / TABLES)):
        bench, _ = run_seed(seed)
        totals.update(bench.modes.values(), queries=TABLES, merges=bench.merges, faults=len(bench.faults))
        print(report(seed, bench) or f"seed {seed}: {dict(totals)}", flush=True)
    print(dict(totals))
    return 1 if totals["faults"] else 0


if __name__ == "__main__":
    sys.exit(main())
