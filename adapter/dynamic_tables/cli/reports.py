"""The commands that only look."""

from __future__ import annotations

import time
from datetime import datetime

from dynamic_tables.api import DynamicTables
from dynamic_tables.cli.context import Context
from dynamic_tables.cli.operations import refresh_selected
from dynamic_tables.cli.output import FAILED, OK, print_json, print_table, printable, result_cells, tell, with_databases
from dynamic_tables.engines.database import Busy
from dynamic_tables.errors import DynamicTableError
from dynamic_tables.formatting import counted, duration, size, some
from dynamic_tables.names import TableName
from dynamic_tables.project.orphans import find_orphans, last_manifest, parse_project
from dynamic_tables.refresh.access import read_held_wal
from dynamic_tables.reports.status import TableStatus
from dynamic_tables.results import AnalysisFailed, Explanation, RefreshResult, Status, Verification
from dynamic_tables.runner.confirmed_times import read_statuses, store_confirmed_times
from dynamic_tables.runner.status_file import RunnerStatus

_PATIENCE_SECONDS = 2.0


def status(context: Context) -> int:
    found = _statuses(context)
    wanted = set(context.select(found))
    target = context.target
    orphaned = find_orphans(found, target, last_manifest(target)) if target else {}
    shown = [(each.status, each.name in orphaned) for each in found if each.name in wanted]
    if context.options.json:
        print_json(vars(status) | {"orphan": orphan} for status, orphan in shown)
        return OK
    print_table(with_databases([_status_cells(*row) for row in shown], [status.database for status, _ in shown]))
    for error in filter(None, (status.last_error for status, _ in shown)):
        print(f"\n{printable(error)}")
    slots = {slot["name"]: slot["wal_bytes"] for status, _ in shown for slot in status.replication_slots}
    if not found:
        slots = context.read(lambda tables: tables.apply(read_held_wal))
    for name, held in slots.items():
        print(
            f"\nThe slot {name} "
            + ("is lost, or its server is down." if held is None else f"holds {size(held)} of WAL.")
        )
    if not found:
        tell(f"There are no dynamic tables in {context.database.label}.")
    if orphaned:
        tell(f"\nFound {counted(len(orphaned), 'orphan')}. `dbt-dynamic drop --orphans` drops them.")
    if runner := _live_runner(context):
        tell(f"\nRunner: {runner}; {runner.activity} for {duration(time.time() - runner.activity_since)}.")
        if runner.problem:
            tell(runner.problem)
    return OK


def _statuses(context: Context) -> list[TableStatus]:
    """A runner's status file stands in for a database that it, or an application around it, keeps to itself."""

    def look(tables: DynamicTables) -> list[TableStatus]:
        return tables.apply(read_statuses, context.database.home, True)

    try:
        return context.read(look, min(_PATIENCE_SECONDS, context.options.wait) if _live_runner(context) else None)
    except Busy:
        runner = _live_runner(context)
        if runner and runner.tables:
            tell(f"{context.database.label} is in use, so this is what its runner last saw.")
            return runner.tables
        if not runner:
            raise
        return context.read(look)


def _live_runner(context: Context) -> RunnerStatus | None:
    runner = context.runner_status()
    return runner if runner and context.status_file and context.status_file.is_claimed() else None


def _status_cells(status: Status, is_orphan: bool) -> dict[str, str]:
    notes = {
        f"waits for {status.waiting_for}": status.waiting_for,
        "late": status.condition == "late",
        f"needs dbt for {some([each['name'] for each in status.needs_dbt])}": status.needs_dbt,
        f"fails {some(status.failed_tests)}": status.failed_tests,
        "not filled yet": status.lag_seconds is None,
        f"{counted(status.late_rows, 'change')} to frozen rows": status.late_rows,
        f"{counted(status.kept_rows, 'kept row')}": status.kept_rows,
        "orphan": is_orphan,
    }
    return {
        "table": status.table,
        "mode": status.mode,
        "state": status.state,
        "target lag": ", ".join(filter(None, [status.target_lag, status.refresh_cron])) or "-",
        "lag": duration(status.lag_seconds),
        "rows": f"{status.rows:,}",
        "state size": size(status.state_bytes),
        "note": ", ".join(note for note, applies in notes.items() if applies),
    }


def history(context: Context) -> int:
    def look(tables: DynamicTables) -> list[RefreshResult]:
        names = context.selected(tables)
        return tables.history(*names, limit=context.options.limit) if names else []

    results = context.read(look)
    if context.options.json:
        print_json(results)
    elif results:
        started = (datetime.fromtimestamp(result.started_at).strftime("%Y-%m-%d %H:%M:%S") for result in results)
        rows = [{"started": at} | result_cells(result) for at, result in zip(started, results, strict=True)]
        print_table(with_databases(rows, [result.database for result in results]))
    else:
        tell("There are no refreshes yet.")
    return OK


def explain(context: Context) -> int:
    errors: list[str] = []
    if context.options.analyze:
        explanations, errors = _analyzed(context)
    else:
        explanations = context.read(lambda tables: [tables.explain(name) for name in context.selected(tables)])
    if context.options.json:
        print_json(vars(each) | {"reason": each.reason} for each in explanations)
    elif explanations:
        print(printable("\n\n\n".join(map(str, explanations))))
    else:
        tell("There are no dynamic tables to explain.")
    for error in errors:
        tell(f"Error: {error}")
    return FAILED if errors else OK


def _analyzed(context: Context) -> tuple[list[Explanation], list[str]]:
    """Each table gets a refresh of its own. One that fails still shows what ran."""
    explanations, errors = [], []
    with context.open() as tables:
        names = context.selected(tables)
        tables.apply(store_confirmed_times, context.database.home)
        for name in names:
            try:
                explanations.append(tables.explain(name, analyze=True))
            except AnalysisFailed as error:
                explanations.append(error.explanation)
                errors.append(str(error))
    return explanations, errors


def verify(context: Context) -> int:
    def look(tables: DynamicTables) -> list[Verification]:
        return [_verified(tables, name) for name in context.selected(tables)]

    if context.options.refresh:
        with context.open() as tables:
            refresh_selected(context, tables).checked()
            checks = look(tables)
    else:
        checks = context.read(look)
    if context.options.json:
        print_json(checks)
    else:
        rows = [{"table": c.table, "result": "ok" if c.ok else "differs", "detail": c.detail} for c in checks]
        print_table(with_databases(rows, [check.database for check in checks]))
        if not checks:
            tell("There are no dynamic tables to verify.")
        elif not all(checks) and not context.options.refresh:
            tell("\nA table also differs if its sources changed after its last refresh. --refresh rules that out.")
    return OK if all(checks) else FAILED


def _verified(tables: DynamicTables, name: TableName) -> Verification:
    """One query or source that cannot be read does not keep the others from being checked."""
    try:
        return tables.verify(name)
    except DynamicTableError as error:
        return Verification(str(name), False, detail=str(error), database=name.database)


def orphans(context: Context) -> int:
    target = context.require_project("Finding orphans")
    found = _statuses(context)
    reasons = find_orphans(found, target, parse_project(target))
    rows = [{"table": str(name), "reason": reasons[name]} for name in context.select(found) if name in reasons]
    if context.options.json:
        print_json(rows)
    else:
        print_table(rows)
        tell("\n`dbt-dynamic drop --orphans` drops them." if rows else "There are no orphans.")
    return OK
