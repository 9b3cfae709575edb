"""What a lake format must tell about one version of a table."""

from __future__ import annotations

import importlib
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


class LakeVersion(ABC):
    """A version's rows are those of its parts. A part is immutable: the same key always stands for the same rows."""

    id: str
    """Differs between any two versions, also those of a table that was dropped and made again."""

    @classmethod
    @abstractmethod
    def latest(cls, location: str, options: dict[str, str]) -> LakeVersion: ...

    @abstractmethod
    def earlier(self, version_id: str) -> LakeVersion:
        """Raises if that history has expired."""

    @abstractmethod
    def schema_id(self) -> str:
        """Changes whenever the columns do."""

    @abstractmethod
    def parts(self) -> dict[str, Any]: ...

    def appended_since(self, version_id: str) -> dict[str, Any] | None:
        """The new parts, if the format can tell that none went without listing them all."""
        return None

    @abstractmethod
    def read(self, parts: list[Any]) -> pa.RecordBatchReader: ...


def latest_version(format_: str, location: str, options: dict[str, str]) -> LakeVersion:
    return importlib.import_module(f".{format_}", __package__).Version.latest(location, options)
