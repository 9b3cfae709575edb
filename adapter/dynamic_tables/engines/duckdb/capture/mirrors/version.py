"""What a lake format must tell about one version of a table."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


class Unreadable(Exception):
    """The table is there, but cannot be read correctly. The message has the cause and the next step."""


class LakeVersion(ABC):
    """A version's rows are those of its parts. A key always stands for the same rows, so a file's name is no key."""

    id: str
    """Differs between any two versions, also those of a table that was made again or restored from a backup."""

    @classmethod
    @abstractmethod
    def latest(cls, location: str, options: dict[str, str]) -> LakeVersion: ...

    @abstractmethod
    def earlier(self, version_id: str) -> LakeVersion:
        """Raises if that history has expired."""

    def shares_keys_with(self, version_id: str) -> bool:
        """False if the same key may have stood for other rows in that version."""
        return True

    @abstractmethod
    def schema_id(self) -> str:
        """Changes whenever the columns do."""

    @abstractmethod
    def parts(self) -> dict[str, Any]: ...

    def appended_since(self, version_id: str) -> dict[str, Any] | None:
        """The new parts, if the format can tell that none went without listing them all."""
        return None

    def is_overwritten(self, parts: list[Any]) -> bool:
        """Whether one of their files is newer than this version. Never, if writers give each file a random name."""
        return False

    @abstractmethod
    def read(self, parts: list[Any]) -> pa.RecordBatchReader:
        """Raises Unreadable if these parts can be read only along with all others."""

    def read_all(self) -> pa.RecordBatchReader:
        return self.read(list(self.parts().values()))


def latest_version(format_: str, location: str, options: dict[str, str]) -> LakeVersion:
    return importlib.import_module(f".{format_}", __package__).Version.latest(location, options)
