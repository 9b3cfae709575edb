"""What tables with frozen rows must hold after each operation, worked out in plain Python.

A row is a dict, and `age` is its partition: so many days before the test began.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace


class Refused(Exception):
    pass


def bag(rows):
    return Counter(tuple(sorted(row.items())) for row in rows)


def only(rows, columns):
    return [{name: row.get(name) for name in columns} for row in rows]


@dataclass(frozen=True)
class Daily:
    factor: int = 1
    least: int = 0
    counts: bool = False

    def sql(self, source):
        count = ", count(*) as n" * self.counts
        return (
            f"select day, g, sum(v * {self.factor}) as total{count} from {source} where v >= {self.least} group by all"
        )

    def columns(self, world):
        return ["age", "g", "total", *["n"] * self.counts]

    def rows(self, world):
        groups = defaultdict(list)
        for row in world.events:
            if row["v"] >= self.least:
                groups[row["age"], row["g"]].append(row["v"] * self.factor)
        found = [{"age": age, "g": g, "total": sum(vs), "n": len(vs)} for (age, g), vs in groups.items()]
        return only(found, self.columns(world))


@dataclass(frozen=True)
class Archive:
    least: int = 0

    def sql(self, source):
        return f"select * from {source} where v >= {self.least}"

    def columns(self, world):
        return world.event_columns

    def rows(self, world):
        return [dict(row) for row in world.events if row["v"] >= self.least]


@dataclass(frozen=True)
class Rollup:
    def sql(self, source):
        return "select day, sum(total) as total from daily group by day"

    def columns(self, world):
        return ["age", "total"]

    def rows(self, world):
        totals = defaultdict(list)
        for row in world.tables["daily"].rows:
            totals[row["age"]] += [] if row["total"] is None else [row["total"]]
        return [{"age": age, "total": sum(values) if values else None} for age, values in totals.items()]


@dataclass
class Table:
    query: object
    active_days: int = 10
    cold_days: int | None = None
    state_ttl: bool = False
    columns: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    kept: list = field(default_factory=list)
    may_rebuild: bool = False
    """Its parent was rebuilt, and may have handed on no diff."""

    def is_frozen(self, row):
        return row["age"] > self.active_days


@dataclass
class World:
    events: list
    event_columns: list
    tables: dict

    def build(self, name):
        table = self.tables[name]
        table.columns, table.rows = list(table.query.columns(self)), table.query.rows(self)

    def refresh(self, name, thawed=lambda row: False):
        """Only active rows change, and thawed ones. New columns carry the frozen ones over."""
        table = self.tables[name]
        if table.columns != table.query.columns(self):
            self.carry_over(name, table.query)
            return

        def stays(row):
            return table.is_frozen(row) and not thawed(row)

        table.rows = [*filter(stays, table.rows), *(row for row in table.query.rows(self) if not stays(row))]
        table.kept = list(filter(stays, table.kept))

    def carry_over(self, name, query):
        """A frozen partition that the earlier query still gives is computed anew. Any other is kept."""
        table = self.tables[name]
        shared = [column for column in table.columns if column in table.query.columns(self)]
        held, given = only(table.rows, shared), only(table.query.rows(self), shared)
        ages = {
            age
            for age in {row["age"] for row in [*held, *given] if table.is_frozen(row)}
            if bag(row for row in held if row["age"] == age) != bag(row for row in given if row["age"] == age)
        }
        columns, kept = list(query.columns(self)), [row for row in table.rows if row["age"] in ages]
        dropped = set(table.columns) - set(columns) if query == table.query else ()
        if any(row[column] is not None for row in kept for column in dropped):
            raise Refused
        table.query, table.columns, table.kept = query, columns, only(kept, columns)
        table.rows = table.kept + [row for row in query.rows(self) if not kept or row["age"] not in ages]
        self.note_rebuild(name)

    def set_active_days(self, name, days):
        """Rows may thaw only if the query still gives them."""
        table = self.tables[name]
        thawing = [row for row in table.rows if table.is_frozen(row) and row["age"] <= days]
        if bag(thawing) - bag(table.query.rows(self)):
            raise Refused
        self.tables[name] = replace(table, active_days=days)
        self.refresh(name)

    def backfill(self, name, ages):
        """In the rollup, only the days whose totals the backfill itself moved."""
        if name != "daily":
            if name == "rollup":
                self.refresh("daily")
            self.refresh(name, lambda row: row["age"] in ages)
            return
        self.refresh("daily")
        self.refresh("rollup")
        before = bag(Rollup().rows(self))
        self.refresh("daily", lambda row: row["age"] in ages)
        after = bag(Rollup().rows(self))
        reached = {dict(row)["age"] for row in (before - after) + (after - before)}
        self.refresh("rollup", lambda row: row["age"] in reached)

    def note_rebuild(self, name):
        self.tables["rollup"].may_rebuild |= name == "daily"
