"""The sources of a catalog, as one round sees them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, MutableMapping

from dynamic_tables.catalog.records import copy_of
from dynamic_tables.catalog.tracking import Tracking


class Sources(MutableMapping[str, Tracking]):
    """By id. Other sessions share the stored ones, so each is copied when it is first looked up."""

    def __init__(self, stored: Iterable[Tracking]) -> None:
        self._stored = {source.id: source for source in stored}
        self._current = dict(self._stored)

    def __getitem__(self, id_: str) -> Tracking:
        if self._current[id_] is self._stored.get(id_):
            self._current[id_] = copy_of(self._stored[id_])
        return self._current[id_]

    def __setitem__(self, id_: str, source: Tracking) -> None:
        self._current[id_] = source

    def __delitem__(self, id_: str) -> None:
        del self._current[id_]

    def __iter__(self) -> Iterator[str]:
        return iter(self._current)

    def __len__(self) -> int:
        return len(self._current)

    def to_read(self) -> list[Tracking]:
        """For a walk over all sources, which would otherwise copy each."""
        return list(self._current.values())

    def changed(self) -> list[Tracking]:
        pairs = ((source, self._stored.get(id_)) for id_, source in self._current.items())
        return [source for source, stored in pairs if source is not stored and source != stored]

    def removed(self) -> list[str]:
        return [id_ for id_ in self._stored if id_ not in self._current]
