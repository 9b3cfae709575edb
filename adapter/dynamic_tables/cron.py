"""Times of day at which a table is refreshed."""

from __future__ import annotations

import math
from dataclasses import dataclass
from datetime import datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim

from dynamic_tables.errors import ConfigError


@dataclass(frozen=True)
class Cron:
    expression: str
    zone: str

    def __post_init__(self) -> None:
        _zone_named(self.zone)

    def next_after(self, moment: float) -> float:
        """In seconds since 1970."""
        return _next_after(self, math.floor(moment))


@lru_cache(4096)
def _next_after(cron: Cron, moment: int) -> float:
    start = datetime.fromtimestamp(moment, _zone_named(cron.zone))
    # In an hour that occurs twice, the library may start from a time that has passed.
    times = (time.timestamp() for time in CronSim(cron.expression, start))
    return next((time for time in times if time > moment), math.inf)


def _zone_named(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name[:1] in "+-" else ZoneInfo(name)
    except (OSError, ValueError, ZoneInfoNotFoundError):
        raise ConfigError(
            f"refresh_cron cannot follow the time zone {name}. Set one by its full name, such as Europe/Paris."
        ) from None
