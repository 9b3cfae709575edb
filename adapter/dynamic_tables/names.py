"""Table names, and the only two ways in which a user's text enters generated SQL."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from dynamic_tables.errors import ConfigError

_PLAIN = re.compile(r"[^\W\d][\w$]*")
_PART = r'"(?:[^"]|"")+"|[^\s".;,()\']+'
_DOTTED = re.compile(rf"\s*({_PART})(?:\s*\.\s*({_PART}))?(?:\s*\.\s*({_PART}))?\s*")
_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def quoted_list(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))


def fold(name: str) -> str:
    """The form in which two identifiers compare: the engines ignore case, in ASCII only."""
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


@lru_cache(4096)
def slug(text: str, longest: int = 24) -> str:
    """A readable fragment for a generated name, which never needs quoting."""
    return re.sub(r"[^a-z0-9]+", "_", text.lower())[:longest].lstrip("_0123456789").rstrip("_") or "value"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def readable(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else quote(name)


def split_name(text: str) -> tuple[str, ...]:
    """The one to three parts of a name that is quoted as in SQL."""
    match = _DOTTED.fullmatch(text) if isinstance(text, str) else None
    if not match:
        raise ConfigError(
            f"{text!r} is not a table name. Write table, schema.table or database.schema.table, "
            "with double quotes around a part that has spaces or punctuation."
        )
    parts = filter(None, match.groups())
    return tuple(part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts)


@dataclass(frozen=True)
class TableName:
    database: str = field(compare=False)
    schema: str = field(compare=False)
    name: str = field(compare=False)
    key: tuple[str, str, str] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", (fold(self.database), fold(self.schema), fold(self.name)))

    def __str__(self) -> str:
        return f"{readable(self.schema)}.{readable(self.name)}"

    @property
    def sql(self) -> str:
        return f"{quote(self.database)}.{quote(self.schema)}.{quote(self.name)}"

    def identifier(self, home: str) -> str:
        """A stable id for internal tables, which survives a rename of the database `home`."""
        return _identifier("" if self.key[0] == fold(home) else self.key[0], *self.key[1:])


@lru_cache(4096)
def _identifier(database: str, schema: str, name: str) -> str:
    return f"{slug(name)}_{digest(repr((database, schema, name)))}"
