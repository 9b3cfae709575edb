"""Readers for the kinds of config value. Each raises ValueError with the rest of a sentence.

Stored config passes through them too, so none may come to refuse what it once accepted.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from cronsim import CronSim, CronSimError

from dynamic_tables.durations import IMMEDIATE, Duration, parse_duration
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import split_name

Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class Index:
    columns: tuple[str, ...]
    unique: bool = False


def one_of(*choices: str, **synonyms: Any) -> Reader:
    meanings = {choice: choice for choice in choices} | synonyms

    def read(value: Any) -> Any:
        word = str(getattr(value, "value", value)).strip().lower()
        if word not in meanings:
            raise ValueError(f"is not allowed. Use one of: {', '.join(meanings)}")
        return meanings[word]

    return read


def lag(value: Any) -> Duration | str:
    if isinstance(value, str) and value.strip().lower() in ("downstream", "upstream"):
        return value.strip().lower()
    if isinstance(value, str) and value.strip().lower() == IMMEDIATE.text:
        return IMMEDIATE
    try:
        return parse_duration(value)
    except ValueError as error:
        raise ValueError(f"{error}, or use 'downstream'") from None


def cron(value: Any) -> str:
    expression = " ".join(str(value).split())
    try:
        CronSim(expression, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"is not a cron expression ({error}). Write it like '0 6 * * MON-FRI'") from None
    return expression


def text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("is not text. Give a string that is not empty")
    return value.strip()


def table_name(value: Any) -> str:
    try:
        split_name(value)
    except ConfigError:
        raise ValueError("is not a table name. Write it like 'orders_old' or 'archive.orders'") from None
    return value.strip()


def timestamp(value: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else value.strip())
    except (ValueError, AttributeError):
        raise ValueError("is not a timestamp. Write it like '2030-01-31 06:00:00+00:00'") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def columns(value: Any) -> tuple[str, ...]:
    names = re.findall(r'\s*"(?:[^"]|"")*"\s*|[^,]+', value) if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(n, str) and n.strip() for n in names):
        raise ValueError("is not a list of columns. Write it like ['region', 'day']")
    return tuple(_unquoted(name.strip().removesuffix(":asc")) for name in names)


def column(value: Any) -> str:
    names = columns(value) if isinstance(value, str | list | tuple) else ()
    if len(names) != 1:
        raise ValueError("is not one column. Name a single column of the model")
    return names[0]


def indexes(value: Any) -> tuple[Index, ...]:
    def is_index(entry: Any) -> bool:
        return (
            isinstance(entry, Mapping)
            and bool(entry.get("columns"))
            and set(entry) <= {"columns", "unique"}
            and isinstance(entry.get("unique", False), bool)
        )

    if not isinstance(value, list | tuple) or not all(map(is_index, value)):
        raise ValueError("is not a list of indexes. Write it like [{'columns': ['id'], 'unique': true}]")
    return tuple(Index(columns(entry["columns"]), entry.get("unique", False)) for entry in value)


def settings(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or not all(
        re.fullmatch(r"[A-Za-z_][\w.]*", str(name)) and isinstance(setting, str | int | float)
        for name, setting in value.items()
    ):
        raise ValueError("is not a map of settings. Write it like {'threads': 2, 'memory_limit': '2GB'}")
    return dict(value)


def time_format(value: Any) -> str:
    spelling = text(value).upper()
    if not re.fullmatch(r"YYYY([-/_]?MM([-/_]?DD([-/_ T]?HH(24)?)?)?)?", spelling):
        raise ValueError("is not a time format. Write it like 'YYYYMMDD', 'YYYY-MM' or 'YYYY-MM-DD-HH24'")
    return spelling


def plain(value: Any) -> Any:
    """The JSON form of a value, which its reader accepts again."""
    match value:
        case Duration() | datetime():
            return str(value)
        case Index():
            return {"columns": plain(value.columns), "unique": value.unique}
        case tuple():
            return [plain(item) for item in value]
    return value


def _unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if len(name) > 2 and name[0] == name[-1] == '"' else name
