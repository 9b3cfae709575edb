"""A round for the slow tables that another has put off. It works without the database's lock.

It begins under the lock, straight after that round's commit, and so finds the parents and our copies of sources just
as they were captured. It writes only what belongs to the tables that it claims.
"""

from __future__ import annotations

import time
from dataclasses import replace

from dynamic_tables.catalog.graph import reachable
from dynamic_tables.catalog.records import Record
from dynamic_tables.engines.claims import Claim
from dynamic_tables.engines.feed import SideFeed
from dynamic_tables.engines.session import Session
from dynamic_tables.names import TableName
from dynamic_tables.refresh.request import Task
from dynamic_tables.refresh.round import ORDINARY, Job, Round
from dynamic_tables.results import RefreshResult


class SideRound(Round):
    feed: SideFeed

    def __init__(self, job: Job, session: Session, before: Round) -> None:
        self._began_at = time.time()
        super().__init__(job, session, is_beside=True)
        self.snapshot_time = before.snapshot_time
        feed = self.feed = session.side_feed(self.catalog, before.session)
        records = dict(before.put_off)
        if feed.claim(records.values()):
            # The parents are older than the sources by now, and a table must not mix two snapshots.
            ancestors = {name: self.catalog.tables[name] for name in _ancestors(before)}
            feed.claim(ancestors.values())
            records |= ancestors
        self.catalog.restrict_to({record.id for record in records.values()})
        self._own = records.keys()
        self.claim = Claim([self.catalog.as_reader(record, is_current=True) for record in records.values()])

    def refresh(self, record: Record, task: Task = ORDINARY) -> TableName | None:
        return super().refresh(record, task) if record.name in self._own else None

    def _claimed_among(self, names: list[TableName]) -> TableName | None:
        """A claim cannot reach its snapshot, and the round before found none."""
        return None

    def _succeed(self, record: Record, result: RefreshResult) -> None:
        # A parent that has been rebuilt since must come later in the history.
        super()._succeed(record, replace(result, started_at=self._began_at))


def _ancestors(before: Round) -> set[TableName]:
    """Of the tables that the round put off: those that it refreshed."""
    records = before.successes.records | before.put_off
    needs = {name: [each for each in before.needs(record) if each in records] for name, record in records.items()}
    return reachable(before.put_off, needs) - before.put_off.keys()
