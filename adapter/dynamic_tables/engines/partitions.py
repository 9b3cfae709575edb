"""The time that a partition key stands for."""

from __future__ import annotations

import re
from datetime import UTC, datetime

from dynamic_tables.config import Config
from dynamic_tables.durations import Duration
from dynamic_tables.engines.session import Session
from dynamic_tables.errors import ConfigError
from dynamic_tables.plan.types import is_integer, is_text
from dynamic_tables.syntax.expressions import Call, Expr, Literal, Op, all_of, cast

_FIELDS = {"YYYY": "{0.year:04}", "MM": "{0.month:02}", "DD": "{0.day:02}", "HH24": "{0.hour:02}", "HH": "{0.hour:02}"}
_PATTERNS = {"YY": "[0-9]{4}", "MM": "(0[1-9]|1[0-2])", "DD": "(0[1-9]|[12][0-9]|3[01])", "HH": "([01][0-9]|2[0-3])"}


def is_older(session: Session, config: Config, key: Expr, type_: str, age: Duration) -> Expr:
    """True for a partition that ended at least `age` ago. The key is compared with a constant, so scans can skip."""
    check_key(config, type_)
    has_zone = "ZONE" in type_.upper() or type_.upper().startswith("TIMESTAMPTZ")
    now = datetime.fromtimestamp(session.now, UTC) if has_zone else session.local_time()
    moment = now - min(age.delta, now - datetime(1, 1, 2, tzinfo=now.tzinfo))
    if is_text(type_) or is_integer(type_):
        template = re.sub("|".join(_FIELDS), lambda field: _FIELDS[field[0]], config.partition_time_format or "")
        is_before = Op("<", (key, Literal(template.format(moment), is_string=is_text(type_))))
        return all_of(filter(None, [is_before, is_well_formed(config, key, type_)]))
    text = str(moment.date()) if type_.upper() == "DATE" else str(moment)
    return Op("<", (key, cast(Literal(text, is_string=True), type_)))


def is_well_formed(config: Config, key: Expr, type_: str) -> Expr | None:
    """Whether a key is spelled as partition_time_format says. None for a type that needs no spelling."""
    if not is_text(type_) and not is_integer(type_):
        return None
    pattern = re.sub("|".join(_FIELDS), lambda field: _PATTERNS[field[0][:2]], config.partition_time_format or "")
    return Call("regexp_full_match", (cast(key, "VARCHAR"), Literal(pattern, is_string=True)))


def month_of(key: str) -> str:
    return f"left(regexp_replace(CAST({key} AS VARCHAR), '[^0-9]', '', 'g'), 6)"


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
