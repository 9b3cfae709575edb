"""The means by which codec.py says how a record is stored as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

T = TypeVar("T")
REQUIRED: Any = object()


class Codec(Protocol):
    def encode(self, value: Any) -> Any: ...

    def decode(self, stored: Any) -> Any: ...


@dataclass(frozen=True)
class Conversion:
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


TUPLE, LIST = Conversion(list, tuple), Conversion(list, list)


def list_of(item: Codec, container: Callable[[Any], Any] = list) -> Conversion:
    return Conversion(lambda values: list(map(item.encode, values)), lambda stored: container(map(item.decode, stored)))


def map_of(item: Codec) -> Conversion:
    def each(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda values: {key: convert(value) for key, value in values.items()}

    return Conversion(each(item.encode), each(item.decode))


@dataclass(frozen=True)
class Key:
    name: str
    codec: Any = None
    """None for a value that is JSON as it is."""
    absent: Any = REQUIRED
    """The JSON value that a missing key stands for, and that is therefore left out."""


class Shape(Generic[T]):
    """A class, and the JSON key of each of its fields. A key that is not listed is ignored."""

    def __init__(self, type_: type[T], /, **keys: str | Key) -> None:
        self.type = type_
        self.keys = {field: Key(key) if isinstance(key, str) else key for field, key in keys.items()}

    def encode(self, value: T) -> dict[str, Any]:
        stored = {}
        for field, key in self.keys.items():
            item = getattr(value, field)
            if key.codec and item is not None:
                item = key.codec.encode(item)
            if item != key.absent:
                stored[key.name] = item
        return stored

    def decode(self, stored: dict[str, Any]) -> T:
        values = {}
        for field, key in self.keys.items():
            item = stored[key.name] if key.absent is REQUIRED else stored.get(key.name, key.absent)
            values[field] = key.codec.decode(item) if key.codec and item is not None else item
        return self.type(**values)

    def dumps(self, value: T) -> str:
        return json.dumps(self.encode(value))

    def loads(self, text: str) -> T:
        return self.decode(json.loads(text))
