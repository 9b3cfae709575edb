"""The time that a partition key stands for."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from dynamic_tables.config import Config
from dynamic_tables.durations import Duration
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.plan.types import is_integer, is_text
from dynamic_tables.syntax.expressions import Expr, Literal, Op, cast

_FIELDS = {"YYYY": "{0.year:04}", "MM": "{0.month:02}", "DD": "{0.day:02}", "HH24": "{0.hour:02}", "HH": "{0.hour:02}"}


def is_older(session: Session, config: Config, key: Expr, type_: str, age: Duration) -> Expr:
    """True for a partition that ended at least `age` ago. The key is compared with a constant, so scans can skip."""
    check_key(config, type_)
    has_zone = "ZONE" in type_.upper() or type_.upper().startswith("TIMESTAMPTZ")
    now = datetime.fromtimestamp(session.now, UTC) if has_zone else session.local_time()
    moment = now - min(age.delta, now - datetime(1, 1, 2, tzinfo=now.tzinfo))
    if is_text(type_) or is_integer(type_):
        template = re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], config.partition_time_format or "")
        return Op("<", (key, Literal(template.format(moment), is_string=is_text(type_))))
    text = str(moment.date()) if type_.upper() == "DATE" else str(moment)
    return Op("<", (key, cast(Literal(text, is_string=True), type_)))


def check_key(config: Config, type_: str) -> None:
    spelling, key = config.partition_time_format, config.partition_by
    if type_.upper().startswith(("DATE", "TIMESTAMP")):
        return
    if not is_text(type_) and not is_integer(type_):
        raise ConfigError(f"partition_by {key} is a {type_}, which has no age. Use a date, timestamp, text or integer.")
    if not spelling:
        raise ConfigError(f"partition_by {key} is a {type_}. Set partition_time_format, such as 'YYYYMMDD'.")
    if is_integer(type_) and not spelling.isalnum():
        raise ConfigError(f"partition_time_format {spelling} cannot spell the integer {key}. Remove its separators.")
