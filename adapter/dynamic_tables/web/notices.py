"""What the dashboard says about one table: what is amiss, why, and what to do."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dynamic_tables.catalog.graph import reachable, reversed_edges
from dynamic_tables.formatting import counted, duration
from dynamic_tables.names import TableName
from dynamic_tables.reports.remedies import rebuild_remedy, remedies
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.runner.timelines import Timelines
from dynamic_tables.web.lineage import Lineage

Part = str | dict[str, str]
"""Text, or the `id` and `label` of a link to a table."""


@dataclass(frozen=True)
class Notice:
    tone: str
    parts: list[Part]
    command: str = ""


class Notices:
    def __init__(self, publisher: StatusPublisher, timelines: Timelines, lineage: Lineage, name: TableName) -> None:
        self._publisher, self._timelines, self._lineage, self._name = publisher, timelines, lineage, name
        self._table = lineage.tables[name]
        self._status = self._table.status
        inputs = {key: [each for each in t.inputs if each in lineage.tables] for key, t in lineage.tables.items()}
        above, below = reachable([name], inputs) - {name}, reachable([name], reversed_edges(inputs)) - {name}
        self._ancestors = [table for table in lineage.tables.values() if table.name in above]
        self._descendants = [table for table in lineage.tables.values() if table.name in below]

    def __iter__(self) -> Iterator[Notice]:
        """The most urgent first."""
        yield from self._failures()
        if self._status.condition == "late":
            yield self._lateness()
        yield from self._rebuilds()
        yield from self._reminders()

    def _failures(self) -> Iterator[Notice]:
        status = self._status
        if status.last_error:
            yield Notice("failing", [status.last_error])
        if (tests := status.failed_tests) and not self._table.is_held:
            yield Notice("late", [f"Its rows fail {counted(len(tests), 'data test')}: {', '.join(tests)}."])
        if status.state == "suspended":
            first = "It is suspended. Mend the error, and resume it" if status.last_error else "To resume it"
            yield self._with_command("failing" if status.last_error else "suspended", [first], "resume", self._name)
        if status.waiting_for:
            causes = [table.name for table in self._ancestors if table.stored_status.state != "active"]
            yield Notice("waiting", ["It waits for ", *self._links(causes), "."])
        waiting = [table.name for table in self._descendants if table.stored_status.waiting_for]
        if waiting and status.state != "active":
            count = f"{counted(len(waiting), 'table')} {'waits' if len(waiting) == 1 else 'wait'}"
            yield Notice("waiting", [f"{count} for it: ", *self._links(waiting), "."])

    def _lateness(self) -> Notice:
        """A cause in the graph outlasts one in the runner, so it comes first."""
        now, runner, table = time.time(), self._publisher.status, self._table
        if self._publisher.selected is not None and not any(
            each.name in self._publisher.selected for each in (table, *self._descendants)
        ):
            return self._with_command("late", ["This runner's selection leaves it out. To refresh it"], "refresh")
        for parent in self._ancestors:
            is_left_alone = not parent.scheduled or now < parent.starts_at
            if is_left_alone and (parent.data_time or 0) <= (table.data_time or 0):
                why = "auto_refresh_enable is false" if not parent.scheduled else "refresh_start has not come"
                parts = ["It is as old as ", *self._links([parent.name]), f", whose {why}. To refresh that"]
                return self._with_command("late", parts, "refresh", parent.name)
        if stopped := self._stopped_dependents():
            return _late("It is refreshed only for dependents that are not being refreshed: ", *self._links(stopped))
        if runner.problem:
            return _late(f"The runner cannot refresh anything: {runner.problem.rstrip('.')}")
        busy = duration(now - runner.activity_since)
        if runner.activity == "waiting for the database":
            return _late(f"Another process has held {self._publisher.label} for {busy}, and refreshes wait for it")
        return self._slowness() or self._backlog(f"It is due, and the runner has been {runner.activity} for {busy}")

    def _stopped_dependents(self) -> list[TableName]:
        """If it has no schedule of its own: those whose schedules it follows, when none of them is kept."""

        def has_schedule(name: TableName) -> bool:
            status = self._lineage.tables[name].stored_status
            return status.target_lag not in (None, "downstream") or bool(status.refresh_cron)

        drivers = [table for table in self._descendants if has_schedule(table.name)]
        is_stopped = all(
            each.status.condition in ("suspended", "failing", "waiting", "unscheduled") for each in drivers
        )
        return [each.name for each in drivers] if is_stopped and not has_schedule(self._name) else []

    def _slowness(self) -> Notice | None:
        """Rows are one round old when it commits, and two by the end of the next."""
        seconds = {table.name: table.seconds for table in (*self._ancestors, self._table)}
        total, allowed = sum(seconds.values()), self._table.allowed_lag
        if not allowed or 2 * total < allowed:
            return None
        slowest = max(seconds, key=seconds.__getitem__)
        share = [] if slowest == self._name else [", most of all ", *self._links([slowest])]
        took = f"Its last refresh took {duration(total)}{' with its inputs' * bool(self._ancestors)}"
        return _late(took, *share, f". Raise its target lag of {duration(allowed)} to over twice that")

    def _backlog(self, activity: str) -> Notice:
        table, started_at = self._table, self._publisher.status.started_at
        if (table.data_time or 0) < started_at:
            return _late(
                f"It has not been refreshed since the runner started, {duration(time.time() - started_at)} ago"
            )
        slowest = max(self._lineage.tables.values(), key=lambda each: each.seconds)
        queue = ". Rounds run one at a time, and the slowest table is "
        return _late(activity, queue, *self._links([slowest.name]), f", at {duration(slowest.seconds)}")

    def _rebuilds(self) -> Iterator[Notice]:
        if isinstance(plan := self._timelines.of(self._name).advised, str):
            return
        if plan.reasons:
            what = "Every refresh rebuilds it" if plan.mode == "full" else "Every refresh computes a part of it again"
            yield Notice("full", [f"{what}: {plan.reason}. {' '.join(remedies(plan.reasons))}"])
        if cause := plan.last_rebuild:
            yield Notice("full", [f"Its last refresh was a rebuild: {cause}. {rebuild_remedy(cause)}"])

    def _reminders(self) -> Iterator[Notice]:
        status = self._status
        for each in self._table.needs_dbt:
            yield Notice("needs_dbt", [f"Only a dbt run updates {each.name}: {each.reason}."])
        if status.kept_rows:
            yield Notice("unscheduled", [f"An earlier definition made {counted(status.kept_rows, 'frozen row')}."])
        if status.late_rows:
            yield Notice(
                "unscheduled", [f"A backfill would apply {counted(status.late_rows, 'change')} to frozen rows."]
            )
        if why := self._publisher.orphans.get(self._name):
            yield self._with_command("late", [f"It is an orphan: {why}. To drop it"], "drop")

    def _links(self, names: Iterable[TableName]) -> list[Part]:
        links = ({"id": name.sql, "label": self._lineage.label(name)} for name in names)
        return [part for link in links for part in (", ", link)][1:]

    def _with_command(self, tone: str, parts: list[Part], verb: str, name: TableName | None = None) -> Notice:
        """An application keeps its database to itself, so there it is a call of the library."""
        label = self._lineage.label(name or self._name)
        if command_line := self._publisher.command_line:
            return Notice(tone, [*parts, ":"], command_line(verb, label))
        return Notice(tone, [*parts, ", in the application's Python:"], f"tables.{verb}({label!r})")


def _late(*parts: Part) -> Notice:
    return Notice("late", [*parts, "."])
