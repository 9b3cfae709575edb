"""Reads the messages of pgoutput's protocol version 1, which has only committed transactions, in their order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from struct import Struct
from typing import Any, Protocol

UNCHANGED: Any = ...
"""In place of a TOAST value that an update left alone, and that is therefore not sent."""
Row = list[Any]
"""Each value's text, None or UNCHANGED."""

_INSERT, _UPDATE, _DELETE, _RELATION, _TRUNCATE = b"IUDRT"
_TEXT, _NULL, _NEW = b"tnN"
_int16, _int32 = Struct("!H").unpack_from, Struct("!I").unpack_from
_TYPE_BYTES = 8


class Receiver(Protocol):
    def describe(self, relation: int, columns: list[str], identity: set[str]) -> None:
        """Before the first change to a relation, and again after DDL."""

    def change(self, relation: int, old: Row | None, new: Row | None) -> None:
        """`old` has at least the identity's columns. An update that keeps the key has `new` in its place."""

    def truncate(self) -> None: ...


def decode(messages: Iterable[bytes], receivers: Mapping[int, Sequence[Receiver]]) -> None:
    for message in messages:
        kind = message[0]
        if kind in (_INSERT, _UPDATE, _DELETE):
            (relation,) = _int32(message, 1)
            for receiver in receivers.get(relation, ()):
                row, end = _row(message, 6)
                if kind == _INSERT:
                    receiver.change(relation, None, row)
                elif kind == _DELETE:
                    receiver.change(relation, row, None)
                elif message[5] == _NEW:
                    receiver.change(relation, row, row)
                else:
                    receiver.change(relation, row, _new_row(message, row, end))
        elif kind == _RELATION:
            (relation,) = _int32(message, 1)
            for receiver in receivers.get(relation, ()):
                receiver.describe(relation, *_columns(message))
        elif kind == _TRUNCATE:
            for (relation,) in Struct("!I").iter_unpack(message[6:]):
                for receiver in receivers.get(relation, ()):
                    receiver.truncate()


def _row(message: bytes, start: int) -> tuple[Row, int]:
    """Also gives where it ends."""
    row: Row = []
    at = start + 2
    for _ in range(_int16(message, start)[0]):
        if message[at] == _TEXT:
            start = at + 5
            at = start + _int32(message, at + 1)[0]
            row.append(message[start:at])
        else:
            row.append(None if message[at] == _NULL else UNCHANGED)
            at += 1
    return row, at


def _new_row(message: bytes, old: Row, at: int) -> Row:
    """What did not change is taken from the old row, as far as that was sent."""
    new, _ = _row(message, at + 1)
    if UNCHANGED not in new:
        return new
    return [before if now is UNCHANGED and before is not None else now for before, now in zip(old, new, strict=True)]


def _columns(message: bytes) -> tuple[list[str], set[str]]:
    after_names = message.index(0, message.index(0, 5) + 1) + 1
    names, identity, at = [], set(), after_names + 3
    for _ in range(_int16(message, after_names + 1)[0]):
        end = message.index(0, at + 1)
        names.append(message[at + 1 : end].decode())
        if message[at] & 1:
            identity.add(names[-1])
        at = end + 1 + _TYPE_BYTES
    return names, identity
