"""Runs a table's dbt data tests on its new rows, within the refresh that wrote them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from dynamic_tables.catalog.codec import DATA_TEST
from dynamic_tables.catalog.progress import Verdict
from dynamic_tables.catalog.records import Record
from dynamic_tables.definition import DataTest
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import DynamicTableError, EngineError, Held
from dynamic_tables.formatting import counted
from dynamic_tables.names import TableName, digest, quote, split_name
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.planner import plan_query
from dynamic_tables.refresh.written import Note
from dynamic_tables.rules.changes import SIGN, SourceDelta
from dynamic_tables.rules.script import select
from dynamic_tables.syntax.statements import dotted_names

_NEW_ROWS = quote("new rows")
_ROW_BY_ROW = (op.Project, op.Filter, op.Unnest, op.UnionAll)


class DataTestBroke(DynamicTableError):
    """A data test ended the transaction."""

    def __init__(self, test: DataTest, cause: str) -> None:
        super().__init__(cause)
        self.test = test


class DataTests:
    def __init__(self, session: Session, record: Record, has_changed: bool, is_deploy: bool) -> None:
        self._session, self._record, self._is_deploy = session, record, is_deploy
        definition, self._has_changed = record.definition, has_changed
        self._holds = definition.config.on_test_failure == "hold"
        tests = definition.tests if definition.config.on_test_failure != "ignore" else ()
        self._tests = {digest(DATA_TEST.dumps(test)): test for test in tests}
        self._due = [key for key, test in self._tests.items() if self._is_due(test, record.progress.verdicts.get(key))]

    @property
    def other_tables(self) -> list[TableName]:
        """Those that the tests which will run read too."""
        return [table for key in self._due for table in _refs(self._tests[key])]

    def run(self, merged: SourceDelta | None, broken: Mapping[DataTest, str]) -> list[Note]:
        """`merged` is the change, after a merge. `broken` has the error of each test that ended an earlier try."""
        progress, notes = self._record.progress, []
        verdicts = {key: progress.verdicts[key] for key in self._tests if key not in self._due}
        for key in self._due:
            test = self._tests[key]
            if test in broken:
                verdicts[key] = Verdict(test.severity, f"it could not run: {broken[test].rstrip('.')}")
            elif self._awaits_a_model(test):
                advice = "It reads a table or column that is not built yet."
                notes.append(Note(f"the test {test.name} is left to the next refresh", advice))
            else:
                verdicts[key] = self._verdict(test, progress.verdicts.get(key), merged)
        # Two tests may have one name.
        failed = [(self._tests[key].name, verdict) for key, verdict in verdicts.items() if verdict.level != "pass"]
        names, listed = sorted(name for name, _ in failed), sorted(f"{name} ({each.detail})" for name, each in failed)
        summary = f"{counted(len(failed), 'data test')} failed: {', '.join(listed)}"
        if self._holds and any(verdict.level == "error" for _, verdict in failed):
            raise Held(f"it is held, because {summary}", names)
        if failed and self._due:
            notes.append(Note(summary, "Mend the data, or the test.", is_warning=names != progress.failed_tests))
        progress.verdicts, progress.failed_tests = verdicts, names
        return notes

    def _is_due(self, test: DataTest, earlier: Verdict | None) -> bool:
        if self._has_changed or not earlier:
            return True
        # Another table may have mended it. And dependents must go on waiting.
        return earlier.level != "pass" and (bool(test.refs) or (self._holds and earlier.level == "error"))

    def _awaits_a_model(self, test: DataTest) -> bool:
        """dbt may build the other side of a `relationships` test later in the run."""
        if not self._is_deploy or not test.refs or test.name in self._record.progress.failed_tests:
            return False
        with suppress(EngineError):
            self._session.inspector.describe(test.sql)
            return False
        return True

    def _verdict(self, test: DataTest, earlier: Verdict | None, merged: SourceDelta | None) -> Verdict:
        try:
            if merged and earlier and earlier.is_row_level and not earlier.found_rows and self._passes(test, merged):
                return earlier
            is_row_level = earlier.is_row_level if earlier and merged else self._is_row_level(test)
            return replace(self._judge(test), is_row_level=is_row_level)
        except EngineError as error:
            raise DataTestBroke(test, str(error)) from None

    def _judge(self, test: DataTest) -> Verdict:
        """As dbt does."""
        calc, limit = test.fail_calc, "" if test.limit is None else f"\nLIMIT {test.limit}"
        items = ["count(*)", calc, f"{calc} {test.warn_if}", f"{calc} {test.error_if}"]
        with self._session.trace.purpose(f"Run the test {test.name} on the table."):
            ((rows, failures, warns, fails),) = self._session.fetch(
                select(items, f"(\n{test.sql}{limit}\n) AS failing")
            )
        level = "error" if fails and test.severity == "error" else "warn" if warns else "pass"
        return Verdict(level, f"{failures} found", found_rows=bool(rows) or test.limit == 0)

    def _passes(self, test: DataTest, change: SourceDelta) -> bool:
        """Whether it finds nothing among the rows that came."""
        sql, table = test.sql, self._record.name
        for name in reversed(dotted_names(sql)):
            if len(name.parts) == 3 and TableName(*name.parts) == table:
                sql = sql[: name.start] + _NEW_ROWS + sql[name.end :]
        items = [f"{change.rows.column(name)} AS {quote(name)}" for name, _ in self._record.progress.columns]
        new_rows = select(items, change.rows.relation, f"{SIGN} > 0")
        # It may name the table in a way that the replacement breaks. It then runs as written.
        with suppress(EngineError), self._session.trace.purpose(f"Run the test {test.name} on the rows that came."):
            return not self._session.fetch(f"WITH {_NEW_ROWS} AS (\n{new_rows}\n)\nSELECT 1 FROM (\n{sql}\n) LIMIT 1")
        return False

    def _is_row_level(self, test: DataTest) -> bool:
        """Then it finds nothing in a table if it finds nothing in any part. Grouping without aggregates keeps that."""
        plan = plan_query(self._session.inspector, f"SELECT 1 AS found FROM (\n{test.sql}\n) AS failing")
        # The change lacks a collation that only the contract sets.
        return not (plan.as_written or plan.collated) and all(
            isinstance(node, _ROW_BY_ROW)
            or (isinstance(node, op.Scan) and node.source.table == self._record.name)
            or (isinstance(node, op.Aggregate) and bool(node.keys) and not node.computed)
            for node in plan.operators
        )


def tested_tables(record: Record) -> list[TableName]:
    """All that its tests read, whether or not they are due."""
    tests = record.definition.tests if record.definition.config.on_test_failure != "ignore" else ()
    return [table for test in tests for table in _refs(test)]


def _refs(test: DataTest) -> list[TableName]:
    return [TableName(*split_name(ref)) for ref in test.refs]
