"""The commands that change something."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from dynamic_tables.api import DynamicTables
from dynamic_tables.cli.context import Context
from dynamic_tables.cli.output import FAILED, OK, print_json, print_table, result_cells, tell, with_databases
from dynamic_tables.formatting import duration
from dynamic_tables.names import TableName
from dynamic_tables.project.orphans import find_orphans, parse_project
from dynamic_tables.refresh.request import Request
from dynamic_tables.results import Outcome, RefreshFailed
from dynamic_tables.runner.confirmed_times import read_statuses, store_confirmed_times
from dynamic_tables.runner.progress_reporter import ProgressReporter


def refresh(context: Context) -> int:
    with context.open() as tables:
        outcome = refresh_selected(context, tables, context.options.full)
    return _report(context, outcome)


def refresh_selected(context: Context, tables: DynamicTables, full: bool = False) -> Outcome:
    names = context.selected(tables)
    if not names:
        return Outcome()
    tables.apply(store_confirmed_times, context.database.home)

    def report(table: TableName, place: int, since: float) -> None:
        tell(f"Refreshing {table} for {duration(time.time() - since)}; {place - 1} done before it.")

    with ProgressReporter(report, interval=2 if sys.stderr.isatty() else 10) as progress:
        return tables.run(Request(names, full), progress.on_start)


def backfill(context: Context) -> int:
    context.require_selection()
    outcome = Outcome()
    with context.open() as tables:
        try:
            for name in context.selected(tables):
                outcome.results += tables.backfill(name, where=context.options.where)
        except RefreshFailed as error:
            outcome.add(error.outcome)
    return _report(context, outcome)


def suspend(context: Context) -> int:
    return _change(context, "suspend", "suspended")


def resume(context: Context) -> int:
    return _change(context, "resume", "resumed")


def drop(context: Context) -> int:
    if not context.options.orphans:
        return _change(context, "drop", "dropped")
    target = context.require_project("--orphans")
    manifest = parse_project(target)
    with context.open() as tables:
        found = tables.apply(read_statuses)
        orphans = find_orphans(found, target, manifest)
        names = [name for name in context.select(found) if name in orphans]
        if names:
            tables.drop(*names)
    return _confirm(context, names, "dropped")


def prune(context: Context) -> int:
    options = context.options
    with context.open() as tables:
        names = context.selected(tables)
        paths = tables.prune(*names, copies=options.copies, delete=options.delete) if names else []
    rows = [{"file": str(path), "action": "deleted" if options.delete else "unused"} for path in paths]
    if options.json:
        print_json(rows)
    elif not rows:
        tell("There are no unused cold files.")
    else:
        print_table(rows)
        if not options.delete:
            tell("\n--delete deletes them. A copy or a backup may still read some: name those with --copies.")
    return OK


def _change(context: Context, method: str, done: str) -> int:
    context.require_selection()
    with context.open() as tables:
        if names := context.selected(tables):
            getattr(tables, method)(*names)
    return _confirm(context, names, done)


def _confirm(context: Context, names: Sequence[TableName], done: str) -> int:
    rows = [{"table": str(name), "action": done} for name in names]
    if context.options.json:
        print_json(rows)
    elif rows:
        print_table(with_databases(rows, [name.database for name in names]))
    else:
        tell(f"Nothing was {done}.")
    return OK


def _report(context: Context, outcome: Outcome) -> int:
    failed = outcome.failed
    if context.options.json:
        print_json([*outcome.results, *failed])
    elif outcome.results or failed:
        rows = [result_cells(result) for result in outcome.results]
        rows += [result_cells(result) | {"reason": ""} for result in failed]
        print_table(with_databases(rows, [result.database for result in [*outcome.results, *failed]]))
    else:
        tell("There are no dynamic tables to refresh.")
    if failed:
        tell(f"Error: {RefreshFailed(outcome)}")
    return FAILED if failed else OK
