"""What happens to a table that fails."""

from __future__ import annotations

import errno
import os

from dynamic_tables.catalog.graph import Graph, reachable
from dynamic_tables.catalog.progress import Progress
from dynamic_tables.errors import OCCUPIED, UNREACHABLE
from dynamic_tables.names import TableName

FAILURES_TO_SUSPEND = 5
FIRST_PAUSE = 1.0
_LONGEST_FIRST_PAUSE = 60.0
_FULL_DISK = tuple(os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))


def retry_time(progress: Progress, allowed_lag: float | None) -> float:
    """Each pause is twice the last, and the four of them fit in about one target lag."""
    if not progress.failures or not progress.failed_at:
        return 0.0
    doublings = FAILURES_TO_SUSPEND - 1
    first = min(max((allowed_lag or 0) / 2**doublings, FIRST_PAUSE), _LONGEST_FIRST_PAUSE)
    return progress.failed_at + first * 2 ** min(progress.failures - 1, doublings)


def to_suspend(graph: Graph) -> list[TableName]:
    """Not a table that its tests hold, nor one that an immediate table needs: those go on once the data is mended."""
    immediate = (name for name, record in graph.records.items() if record.definition.config.is_immediate)
    held = (name for name, record in graph.records.items() if record.is_held)
    spared = reachable(immediate, graph.parents).union(held)
    return [name for name, each in graph.records.items() if has_failed_too_often(each.progress) and name not in spared]


def has_failed_too_often(progress: Progress) -> bool:
    """A full disk, or a source that is down or locked, is no fault of the table, which should catch up by itself."""
    is_outage = any(text in (progress.last_error or "") for text in (*_FULL_DISK, UNREACHABLE, OCCUPIED))
    return progress.failures >= FAILURES_TO_SUSPEND and not progress.suspended and not is_outage
