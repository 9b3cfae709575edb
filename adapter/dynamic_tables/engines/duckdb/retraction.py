"""Deletes from a table one copy of each row that a change retracts."""

from __future__ import annotations

from collections.abc import Mapping

from dynamic_tables.engines.duckdb.hashing import distinguishing, identity
from dynamic_tables.engines.duckdb.pruning import prunes
from dynamic_tables.names import fold, quote, quoted_list
from dynamic_tables.rules.changes import SIGN, Delta, is_large_change
from dynamic_tables.rules.script import Script, TableHints, select, subquery
from dynamic_tables.syntax.expressions import NULL_SAFE, Column

_SMALL_TABLE_ROWS = 100_000
_MOST_PRUNING_COLUMNS = 3
_WENT = "Delete the rows that went."


class Retraction:
    def __init__(
        self, script: Script, table: str, columns: Mapping[str, Column], change: Delta, collated: bool
    ) -> None:
        self._script, self._table, self._columns, self._collated = script, table, columns, collated
        self._facts = script.hints.get(table, TableHints())
        self._is_large = is_large_change(change.rows or 0)
        self._deletes = script.view("deleted rows", select(columns.values(), change.relation, f"{SIGN} < 0"))

    def run(self) -> int:
        """Returns the number of rows deleted."""
        if self._facts.distinct and not self._pruning():
            using = f"USING {self._deletes} AS deleted\nWHERE {self._identical()}"
            statement = self._script.complete(f"DELETE FROM {self._table} AS stored {using}")
            return self._script.write(statement, 0, _WENT)
        if any(fold(name) == "rowid" for name in self._columns):
            return self._delete_without_row_ids(self._counted())
        candidates = self._candidates()
        matching = f"{candidates} AS stored SEMI JOIN {self._deletes} AS deleted\n  ON {self._identical()}"
        if self._facts.distinct:
            return self._delete(select(["stored.rowid"], matching), _WENT)
        if self._is_large:
            # Numbering the copies of each row takes three times as long, and most tables have one of each.
            every_copy = select(["unnest(list(stored.rowid))"], matching)
            none_stays = f"count(*) = ({select(['count(*)'], self._deletes)})"
            if deleted := self._delete(f"{every_copy}\nHAVING {none_stays}", f"{_WENT} This needs all copies to go."):
                return deleted
        copies = self._copies(["stored.rowid"], candidates, self._counted(), "<=")
        return self._delete(copies, "Delete one stored copy of each row that went.")

    def _counted(self) -> str:
        values = tuple(self._columns.values())
        numbered = [*values, "count(*) AS _copies", "row_number() OVER () AS _id"]
        query = select(numbered, self._deletes, group_by=identity(values, self._collated))
        return self._script.view("deleted copies", query)

    def _delete(self, ids: str, purpose: str) -> int:
        statement = f"DELETE FROM {self._table} WHERE rowid IN {subquery(self._script.complete(ids))}"
        return self._script.write(statement, 0, purpose)

    def _delete_every_copy(self) -> int:
        tests = [*self._pruning(), f"EXISTS (SELECT 1 FROM {self._deletes} AS deleted WHERE {self._identical()})"]
        where = "\n  AND ".join(tests)
        statement = self._script.complete(f"DELETE FROM {self._table} AS stored\nWHERE {where}")
        return self._script.write(statement, 0, "Delete every stored copy of each row that went.")

    def _delete_without_row_ids(self, counted: str) -> int:
        """A column named rowid hides the real one: delete every copy, and put back those that stay."""
        items = [f"stored.{quote(name)}" for name in self._columns]
        staying = self._script.table(
            "copies that stay",
            self._copies(items, self._table, counted, ">"),
            "Keep the copies of the deleted rows that stay.",
        )
        deleted = self._delete_every_copy()
        put_back = f"INSERT INTO {self._table} ({quoted_list(self._columns)}) SELECT * FROM {staying.name}"
        return deleted - self._script.write(put_back, 0, "Put back the copies that stay.")

    def _copies(self, items: list[str], stored: str, counted: str, comparison: str) -> str:
        matching = select(items, f"{stored} AS stored JOIN {counted} AS deleted\n  ON {self._identical()}")
        return f"{matching}\nQUALIFY row_number() OVER (PARTITION BY deleted._id) {comparison} deleted._copies"

    def _candidates(self) -> str:
        pruning = " AND ".join(self._pruning())
        query = select([*map(quote, self._columns), "rowid"], f"{self._table} AS stored", pruning)
        return self._script.view("rows before", self._script.executor.dialect.fenced(query) if pruning else query)

    def _pruning(self) -> list[str]:
        if self._facts.rows is not None and self._facts.rows <= _SMALL_TABLE_ROWS:
            return []
        likely = [name for name in self._facts.keys or self._columns if prunes(self._columns[name].type)]
        names = dict.fromkeys([*self._facts.order[:1], *likely])
        return [
            f"EXISTS (SELECT 1 FROM {self._deletes} AS deleted WHERE {self._equal(name)})"
            for name in list(names)[:_MOST_PRUNING_COLUMNS]
        ]

    def _equal(self, name: str) -> str:
        return f"stored.{quote(name)} {NULL_SAFE} deleted.{self._columns[name]}"

    def _identical(self) -> str:
        tests = []
        for name, column in self._columns.items():
            sides = (
                distinguishing(s, column.type, self._collated) for s in (f"stored.{quote(name)}", f"deleted.{column}")
            )
            tests += [self._equal(name), *(f"{a} {NULL_SAFE} {b}" for a, b in zip(*sides, strict=True))]
        return "\n    AND ".join(tests) or "TRUE"
