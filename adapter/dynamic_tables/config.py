"""The config keys of models and sources: their aliases, values and checks."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, Self
from urllib.parse import unquote

from dynamic_tables import config_values as read
from dynamic_tables.config_values import Index, Reader, one_of
from dynamic_tables.durations import IMMEDIATE, Duration, parse_duration
from dynamic_tables.errors import ConfigError
from dynamic_tables.names import fold, quote, split_name

FOREIGN_KEYS = frozenset(
    {
        *("snowflake_warehouse", "snowflake_initialization_warehouse", "refresh_warehouse", "transient", "copy_grants"),
        *("orientation", "table_group", "event_time_column", "bitmap_columns", "dictionary_encoding_columns"),
        *("storage_mode", "time_to_live_in_seconds"),
    }
)
_FREEZING_KEYS = ("immutable_where", "partition_active_time")


def _key(reader: Reader, default: Any = None, *aliases: str) -> Any:
    return field(default=default, metadata={"reader": reader, "aliases": aliases})


@dataclass(frozen=True)
class _Keys:
    @classmethod
    def from_mapping(cls, stored: Mapping[str, Any]) -> Self:
        """Reads what `as_mapping` gave. It skips the checks of `parse_config`, which may have grown stricter since."""
        spellings = _spellings(cls)
        return cls(**{key: spellings[key].metadata["reader"](value) for key, value in stored.items()})

    def as_mapping(self) -> dict[str, Any]:
        """The keys that differ from their defaults, as JSON values."""
        values = {key: getattr(self, key) for key in self.differences(type(self)())}
        for key in values.keys() & {"partition_by", "cluster_by", "distribution_key"}:
            values[key] = _as_written(values[key])
        return {key: read.plain(value) for key, value in values.items()}

    def differences(self, other: Self) -> list[str]:
        return [f.name for f in fields(self) if f.compare and getattr(self, f.name) != getattr(other, f.name)]


_switch = one_of(true=True, false=False, enable=True, disable=False)
_resource = one_of("local", "isolated", serverless="isolated")


@dataclass(frozen=True)
class Config(_Keys):
    target_lag: Duration | str | None = _key(read.lag, None, "freshness")
    refresh_cron: str | None = _key(read.cron)
    refresh_mode: str = _key(one_of("auto", "incremental", "full"), "auto", "auto_refresh_mode")
    initialize: str = _key(one_of("on_create", "on_schedule"), "on_create")
    auto_refresh_enable: bool = _key(_switch, True, "scheduler")
    refresh_start: datetime | None = _key(read.timestamp)
    on_configuration_change: str = _key(one_of("apply", "continue", "fail"), "apply")
    partition_by: str | None = _key(read.column, None, "partition_key")
    partition_active_time: Duration | None = _key(parse_duration, None, "auto_refresh_partition_active_time")
    partition_time_format: str | None = _key(read.time_format, None, "partition_key_time_format")
    immutable_where: str | None = _key(read.text, None, "frozen_where")
    backfill_from: str | None = _key(read.table_name)
    cold_after: Duration | None = _key(parse_duration)
    cold_location: str | None = _key(read.text)
    cluster_by: tuple[str, ...] | None = _key(read.columns, None, "clustering_key")
    distribution_key: tuple[str, ...] | None = _key(read.columns)
    indexes: tuple[Index, ...] = _key(read.indexes, ())
    state_ttl: Duration | None = _key(parse_duration)
    computing_resource: str = _key(_resource, "local")
    refresh_settings: dict[str, Any] | None = _key(read.settings)
    base_table_cdc_format: str | None = _key(one_of("stream", "binlog"))
    query_rewrite: bool = _key(one_of(true=True, false=False), False)
    on_test_failure: str = _key(one_of("ignore", "warn", "hold"), "ignore")
    notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_immediate(self) -> bool:
        return self.target_lag == IMMEDIATE

    @property
    def freezes_rows(self) -> bool:
        return bool(self.freezing_keys)

    @property
    def freezing_keys(self) -> list[str]:
        return [key for key in _FREEZING_KEYS if getattr(self, key)]


@dataclass(frozen=True)
class SourceConfig(_Keys):
    change_capture: str | None = _key(one_of("stream", "binlog", "append_only"))
    binlog_ttl: Duration | None = _key(parse_duration)
    format: str | None = _key(one_of("delta", "iceberg", "paimon", "postgres"))
    location: str | None = _key(read.text)
    remote_table: str | None = _key(read.table_name)
    loaded_by: dict[str, Any] | None = _key(dict)
    """Set by the adapter: how a dbt-duckdb plugin loads it."""

    @property
    def is_mirrored(self) -> bool:
        """Whether its rows live elsewhere, and we keep a copy of them under its name."""
        return self.format is not None


def _spellings(keys: type[_Keys]) -> dict[str, Any]:
    return {name: f for f in fields(keys) if f.metadata for name in (f.name, *f.metadata["aliases"])}


MODEL_KEYS = frozenset(_spellings(Config)) | FOREIGN_KEYS
FREEZING_SPELLINGS = frozenset(name for name, key in _spellings(Config).items() if key.name in _FREEZING_KEYS)
SOURCE_KEYS = frozenset(_spellings(SourceConfig))
_NEEDS = [
    ("partition_active_time", "partition_by"),
    ("partition_time_format", "partition_by"),
    ("cold_after", "partition_by"),
    ("cold_after", "cold_location"),
    ("cold_location", "cold_after"),
    ("format", "location"),
    ("location", "format"),
]


# Keys of Hologres whose counterparts are not spelled alike.
_COUNTERPARTS = {
    "state_time_to_live_in_seconds": "state_ttl",
    "refresh_guc_*": "refresh_settings",
    "*auto_refresh_schd_start_time": "refresh_start",
}


def near_miss(key: str, keys: Collection[str] = MODEL_KEYS) -> str | None:
    for pattern, ours in _COUNTERPARTS.items():
        if ours in keys and fnmatchcase(key.lower(), pattern):
            return ours
    matches = difflib.get_close_matches(key.lower(), sorted(keys), n=1, cutoff=0.8)
    return matches[0] if matches and key not in keys else None


def parse_config(model: str, given: Mapping[str, Any]) -> Config:
    entries = _entries(model, given, MODEL_KEYS)
    foreign = sorted({key for key, _ in entries if key in FOREIGN_KEYS})
    notes = [f"{model}: {key} is a setting of another warehouse, and has no effect here." for key in foreign]
    values = _read(model, Config, [entry for entry in entries if entry[0] not in FOREIGN_KEYS])
    config = Config(**values, notes=tuple(notes))
    if config.backfill_from and not config.freezes_rows:
        raise ConfigError(
            f"{model}: backfill_from takes only frozen rows. Set partition_active_time or immutable_where."
        )
    return config


def refuse_keys(model: str, config: Config, refused: Collection[str]) -> None:
    if keys := sorted(config.as_mapping().keys() & refused):
        raise ConfigError(f"{model}: this engine cannot honour {', '.join(keys)}. Remove it.")


def refuse_tests(model: str, config: Config) -> None:
    """Where no test can be compiled. Going on would leave the table unguarded."""
    if config.on_test_failure != "ignore":
        raise ConfigError(
            f"{model}: on_test_failure needs dbt with `type: dynamic`, which compiles the tests. Remove it."
        )


def parse_source_config(source: str, given: Mapping[str, Any]) -> SourceConfig:
    config = SourceConfig(**_read(source, SourceConfig, _entries(source, given, SOURCE_KEYS)))
    if config.format and config.change_capture == "binlog":
        raise ConfigError(
            f"{source}: a {config.format} table has its own versions and takes no triggers. Remove change_capture."
        )
    if config.format == "postgres":
        _check_postgres(source, config)
    elif config.remote_table:
        raise ConfigError(f"{source}: remote_table needs format postgres. Set that, or remove remote_table.")
    return config


def _check_postgres(source: str, config: SourceConfig) -> None:
    """No message repeats the location, which may hold a password."""
    scheme, _, rest = str(config.location).partition("://")
    if ":" in rest.rpartition("@")[0] or re.search(r"(password|secret)\s*=", unquote(scheme + rest), re.I):
        raise ConfigError(
            f"{source}: its location holds a password, and would be stored. Move that to PGPASSWORD or ~/.pgpass."
        )
    if scheme not in ("postgresql", "postgres"):
        raise ConfigError(f"{source}: its location is not a libpq URI. Write it like postgresql://user@host/database.")
    if config.remote_table and len(split_name(config.remote_table)) != 2:
        raise ConfigError(f"{source}: remote_table {config.remote_table!r} is not schema.table. Give both parts.")


def column_named(key: str, name: str, columns: Iterable[str]) -> str:
    """The model's own spelling of a column that the config key names."""
    spellings = {fold(column): column for column in columns}
    if fold(name) in spellings:
        return spellings[fold(name)]
    guesses = difflib.get_close_matches(fold(name), spellings, n=1)
    advice = f"Did you mean {spellings[guesses[0]]}?" if guesses else f"Its columns: {', '.join(spellings.values())}."
    raise ConfigError(f"{key} names {name}, which is not a column of the model. {advice}")


def _entries(owner: str, given: Mapping[str, Any], known: frozenset[str]) -> list[tuple[str, Any]]:
    meta = given.get("meta") or {}
    if not isinstance(meta, Mapping):
        raise ConfigError(f"{owner}: meta {meta!r} is not a map. Write it like {{'target_lag': '1 minute'}}.")
    entries = [(key, value) for key, value in given.items() if key != "meta"]
    # meta is also where teams keep their own keys, so only near misses are faults there.
    entries += [(key, value) for key, value in meta.items() if key in known or near_miss(str(key), known)]
    for key, _ in entries:
        if key not in known:
            guess = near_miss(key, known)
            advice = f"Did you mean {guess}?" if guess else f"The keys are: {', '.join(sorted(known))}."
            raise ConfigError(f"{owner}: {key} is not a config key. {advice}")
    return [(key, value) for key, value in entries if value is not None]


def _read(owner: str, keys: type[_Keys], entries: list[tuple[str, Any]]) -> dict[str, Any]:
    spellings = _spellings(keys)
    values: dict[str, Any] = {}
    written: dict[str, str] = {}
    for spelling, raw in entries:
        key = spellings[spelling]
        try:
            value = key.metadata["reader"](raw)
        except ValueError as error:
            raise ConfigError(f"{owner}: {spelling} {raw!r} {error}.") from None
        if values.setdefault(key.name, value) != value:
            raise ConfigError(f"{owner}: {written[key.name]} and {spelling} {raw!r} disagree. Keep only one.")
        written[key.name] = f"{spelling} {raw!r}"
    for name, needed in _NEEDS:
        if name in values and needed not in values:
            raise ConfigError(f"{owner}: {name} needs {needed}. Set {needed}, or remove {name}.")
    return values


def _as_written(columns: str | tuple[str, ...]) -> str | tuple[str, ...]:
    if isinstance(columns, tuple):
        return tuple(str(_as_written(column)) for column in columns)
    return quote(columns) if "," in columns or '"' in columns else columns
