"""Random operations on tables with frozen rows. After each, every table must hold what history_model.py says.

`make fuzz-history` is the long run.
"""

import argparse
import logging
import multiprocessing
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from copy import deepcopy
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.config import parse_config
from dynamic_tables.engines.duckdb.session import DuckDBSession
from storage.history_model import Archive, Daily, Refused, Rollup, Table, World, bag, only
from support import rows

# No age is near a limit, so the test may run across midnight.
AGES, ACTIVE_DAYS, COLD_DAYS = (0, 1, 20, 21, 50, 51, 90, 130), (10, 40), (None, 30, 70)
OPERATIONS_A_SEED = 200
BEFORE_COMMIT, AFTER_COMMIT = 9, 0


def connect(path):
    return duckdb.connect(path, config={"threads": 1})


def call_and_die(path, statements, method, arguments, keywords):
    """Ends without closing anything: after that many statements, or else right after its commit."""
    fetch, count = DuckDBSession.fetch, iter(range(statements))
    logging.disable()

    def dying(session, sql, *parameters):
        if next(count, None) is None:
            os._exit(BEFORE_COMMIT)
        result = fetch(session, sql, *parameters)
        return os._exit(AFTER_COMMIT) if sql == "COMMIT" else result

    DuckDBSession.fetch = dying
    try:
        getattr(DynamicTables(connect(path)), method)(*arguments, **keywords)
    except DynamicTableError:
        os._exit(BEFORE_COMMIT)


class Run:
    def __init__(self, seed, folder, patch):
        self.random, self.folder, self.today = random.Random(seed), Path(folder), date.today()
        self.counts, self.log, self.copies, self.files = Counter(), [], {}, 0
        self.seconds_ahead, real_time = 0, time.time
        patch.setattr(time, "time", lambda: real_time() + self.seconds_ahead)
        queries = {"daily": Daily(), "archive": Archive(), "rollup": Rollup()}
        self.world = World([], ["age", "g", "v"], {name: Table(query) for name, query in queries.items()})
        self.open(self.new_path())
        self.db.execute("create table events (day date, g int, v int)")
        self.tables.configure_source("events", change_capture=self.random.choice(["stream", "binlog"]))
        for _ in range(25):
            self.insert()
        for name in queries:
            self.tables.deploy(*self.definition(name, self.world.tables[name]))
            self.world.build(name)

    def step(self):
        weights = {
            self.insert: 22, self.update: 10, self.purge: 6, self.refresh: 18, self.full_refresh: 3,
            self.edit_sql: 6, self.reformat: 2, self.alter_source: 2, self.alter_by_hand: 3, self.backfill: 6,
            self.move_cold_limit: 4, self.move_active_limit: 2, self.switch_state_ttl: 2, self.lose_cold_file: 1,
            self.copy: 2, self.rename: 2, self.restore: 1, self.prune: 1,
        }  # fmt: skip
        (operation,) = self.random.choices(list(weights), list(weights.values()))
        self.log.append(operation.__name__)
        self.counts[operation.__name__] += 1
        self.seconds_ahead += 2
        operation()
        if operation not in (self.insert, self.update, self.purge):
            self.check(self.db, self.world)

    def check(self, db, world):
        kept = {name.name: record.progress.storage.kept_rows for name, record in DynamicTables(db).records().items()}
        for name, table in world.tables.items():
            found = db.execute(f"select date '{self.today}' - day as age, * exclude (day) from {name}")
            columns = [column[0] for column in found.description]
            held, wanted = bag(dict(zip(columns, row, strict=True)) for row in found.fetchall()), bag(table.rows)
            assert held == wanted, f"{name} lacks {wanted - held}, and has extra {held - wanted}"
            assert (name, columns, kept[name]) == (name, table.columns, len(table.kept))

    def finish(self):
        self.db.close()
        for path, world in self.copies.items():
            with connect(path) as db:
                self.check(db, world)

    # The source.

    def insert(self):
        values = {"age": self.random.choice(AGES), "g": self.random.randrange(3), "v": self.random.randrange(1, 9)}
        row = dict.fromkeys(self.world.event_columns, 1) | values
        self.world.events.append(row)
        self.db.execute(
            f"insert into events values ({self.day(row['age'])}, {', '.join(map(str, [*row.values()][1:]))})"
        )

    def update(self):
        age, g = self.random.choice(AGES), self.random.randrange(3)
        for row in self.world.events:
            row["v"] += (row["age"], row["g"]) == (age, g)
        self.db.execute(f"update events set v = v + 1 where day = {self.day(age)} and g = {g}")

    def purge(self):
        age, least = self.random.choice(AGES[1:]), self.random.choice([0, 0, 5])
        self.world.events = [row for row in self.world.events if row["age"] < age or row["v"] < least]
        self.db.execute(f"delete from events where day <= {self.day(age)} and v >= {least}")

    def alter_source(self):
        world = self.world
        if "extra" not in world.event_columns:
            self.db.execute("alter table events add column extra int default 7")
            world.event_columns = [*world.event_columns, "extra"]
            world.events = [row | {"extra": 7} for row in world.events]
        else:
            # Replaced, since triggers forbid dropping a column.
            self.db.execute("create or replace table events as select day, g, v from events")
            world.event_columns = world.event_columns[:-1]
            world.events = only(world.events, world.event_columns)
            world.tables["daily"].may_rebuild = True
            self.let_go_of_dropped_column()
        self.refresh(can_die=False)

    def let_go_of_dropped_column(self):
        """Where only the archive has its values, that takes an edit of the model."""
        archive = self.world.tables["archive"]
        try:
            deepcopy(self.world).refresh("archive")
        except Refused:
            self.counts["refusals"] += 1
            with pytest.raises(DynamicTableError, match="no longer gives the column extra"):
                self.tables.refresh("archive")
            query = Archive(3 - archive.query.least)
            self.tables.deploy(*self.definition("archive", replace(archive, query=query)))
            self.world.carry_over("archive", query)

    # Refreshes and deploys, any of which may be killed.

    def refresh(self, full=False, can_die=True):
        def expect(world):
            for name in world.tables:
                world.refresh(name)

        tables = self.world.tables
        merging = {n for n, t in tables.items() if not t.may_rebuild and t.columns == t.query.columns(self.world)}
        merging -= set() if "daily" in merging else {"rollup"}
        if (results := self.call(expect, "refresh", full=full, can_die=can_die)) is not None:
            rebuilt = {result.table[5:]: result.reason for result in results if result.action == "full"}
            assert rebuilt.keys() == tables.keys() if full else merging.isdisjoint(rebuilt), rebuilt
            self.counts["merges"] += sum(result.action == "incremental" for result in results)
            for table in self.world.tables.values():
                table.may_rebuild = False

    def full_refresh(self):
        self.refresh(full=True)

    def edit_sql(self):
        least = self.random.choice([0, 3])
        daily = Daily(self.random.randint(1, 3), least, self.random.random() < 0.5)
        name, query = self.random.choice([("daily", daily), ("archive", Archive(least))])
        table = self.world.tables[name]
        if query != table.query:
            self.deploy(name, lambda world: world.carry_over(name, query), query=query)

    def reformat(self):
        name = self.random.choice(["daily", "archive"])
        _, sql, config = self.definition(name, self.world.tables[name])
        for word in ("select", "from", "where", "group by", "sum", "as "):
            sql = sql.replace(word, f"\n  {word.upper()}") if self.random.random() < 0.5 else sql
        results = self.call(lambda world: world.refresh(name), "deploy", name, f"-- a comment\n{sql}", config)
        assert not results or "SQL changed" not in results[-1].reason

    def move_cold_limit(self):
        self.configure(cold_days=self.random.choice(COLD_DAYS))

    def switch_state_ttl(self):
        self.configure(state_ttl=self.random.random() < 0.5)

    def move_active_limit(self):
        name, days = self.random.choice(["daily", "archive"]), self.random.choice(ACTIVE_DAYS)
        self.deploy(name, lambda world: world.set_active_days(name, days), active_days=days)

    def configure(self, **changes):
        name = self.random.choice(list(self.world.tables))

        def expect(world):
            vars(world.tables[name]).update(changes)
            for each in ["daily"] * (name == "rollup") + [name]:
                world.refresh(each)

        self.deploy(name, expect, **changes)

    def backfill(self):
        name, ages = self.random.choice(["daily", *self.world.tables]), self.random.sample(AGES, 2)
        where = f"day in ({', '.join(map(self.day, ages))})"
        self.call(lambda world: world.backfill(name, ages), "backfill", name, where)

    def deploy(self, name, expect, **changes):
        self.world.note_rebuild(name)
        self.call(expect, "deploy", *self.definition(name, replace(self.world.tables[name], **changes)))

    def call(self, expect, method, *arguments, can_die=True, **keywords):
        """The results, unless it was refused or killed. It has then changed all that it should, or nothing."""
        after, is_refused = deepcopy(self.world), False
        try:
            expect(after)
        except Refused:
            after, is_refused = self.world, True
        if can_die and self.random.random() < 0.08:
            self.world = after if self.kill(method, arguments, keywords) == AFTER_COMMIT else self.world
            return None
        self.world = after
        if not is_refused:
            return getattr(self.tables, method)(*arguments, **keywords)
        self.counts["refusals"] += 1
        with pytest.raises(DynamicTableError, match="would no longer be frozen"):
            getattr(self.tables, method)(*arguments, **keywords)
        return None

    def kill(self, *call):
        self.db.close()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["dynamic_tables", "pytest"])
        child = context.Process(target=call_and_die, args=(self.path, self.random.randrange(10, 200), *call))
        child.start()
        child.join()
        assert child.exitcode in (BEFORE_COMMIT, AFTER_COMMIT)
        self.counts["kills"] += 1
        self.open(self.path)
        return child.exitcode

    # What people do by hand.

    def alter_by_hand(self):
        name, measure = self.random.choice([("daily", "total"), ("archive", "v")])
        table = self.world.tables[name]
        changes = [
            f"alter table {name} add column remark text default 'x'",
            f"alter table {name} rename column {measure} to amount",
            f"alter table {name} alter g type bigint",
            f"alter table {name} drop column {measure}",
        ]
        on_view = [f"drop view {name}", f"create or replace view {name} as select 1 as one"]
        change = self.random.choice(on_view if table.cold_days else changes)
        self.db.execute(change)
        if "drop column" in change:
            table.columns.remove(measure)
            table.rows = only(table.rows, table.columns)
        self.call(lambda world: world.carry_over(name, table.query), "refresh", name, can_die=False)

    def lose_cold_file(self):
        name = self.random.choice(["daily", "archive"])
        table, files = self.world.tables[name], self.cold_files(name)
        if self.copies or not files:
            return
        path = self.random.choice(files)
        lost = [age for (age,) in rows(self.db, f"select distinct date '{self.today}' - day from '{path}'")]
        if sum(row["age"] in lost for row in table.rows) != rows(self.db, f"select count(*) from '{path}'")[0][0]:
            return
        os.remove(path)
        with pytest.raises(DynamicTableError, match="is missing"):
            self.tables.refresh(name)
        table.rows, table.kept = ([row for row in held if row["age"] not in lost] for held in (table.rows, table.kept))
        months, present = {self.day(age)[:13] for age in lost}, {row["age"] for row in table.rows}
        self.world.refresh(name, lambda row: self.day(row["age"])[:13] in months and row["age"] not in present)
        self.world.note_rebuild(name)
        self.tables.refresh(name, full=True)
        self.counts["files lost"] += 1

    def copy(self):
        self.db.execute("checkpoint")
        self.db.close()
        self.copies[shutil.copy(self.path, self.new_path())] = deepcopy(self.world)
        self.open(self.path)

    def rename(self):
        self.db.close()
        self.open(self.path.rename(self.new_path()))

    def restore(self):
        """An earlier copy takes the path of the present database, which becomes an archive."""
        if self.copies:
            self.db.close()
            copy = self.random.choice(list(self.copies))
            self.copies[self.path.rename(self.new_path())], self.world = self.world, self.copies.pop(copy)
            self.open(Path(copy).rename(self.path))

    def prune(self):
        self.counts["files pruned"] += len(self.tables.prune(copies=self.copies, delete=True))

    # Helpers.

    def definition(self, name, table):
        keys = {"refresh_mode": "incremental", "partition_by": "day", "partition_active_time": f"{table.active_days}d"}
        if table.cold_days:
            keys |= {"cold_after": f"{table.cold_days} days", "cold_location": str(self.folder / "cold")}
        keys |= {"state_ttl": "5 seconds"} if table.state_ttl else {}
        return name, table.query.sql(f'"{self.path.stem}"."main"."events"'), parse_config(name, keys)

    def cold_files(self, name):
        return [
            file.path for file in self.tables.records()[self.tables.qualify(name)].progress.storage.cold_files or ()
        ]

    def day(self, age):
        return f"date '{self.today - timedelta(age)}'"

    def new_path(self):
        self.files += 1
        return self.folder / f"shop_{self.files}.duckdb"

    def open(self, path):
        self.path, self.db = path, connect(path)
        self.tables = DynamicTables(self.db)


def run(seed, operations):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        each = Run(seed, folder, patch)
        try:
            for _ in range(operations):
                each.step()
            each.finish()
        except Exception as error:
            error.add_note(f"Seed {seed}, operation {len(each.log)}, after: {', '.join(each.log[-8:])}")
            raise
        return each.counts


@pytest.mark.parametrize("seed", [1, 2])
def test_random_operations(seed):
    counts = run(seed, 100)
    assert counts["merges"] and counts["edit_sql"] and counts["backfill"] and counts["purge"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--operations", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=100)
    options, total = parser.parse_args(), Counter()
    logging.disable(logging.WARNING)
    for seed in range(options.seed, options.seed + options.operations // OPERATIONS_A_SEED):
        total += run(seed, OPERATIONS_A_SEED)
        print(f"Seed {seed}: {dict(total)}", flush=True)
