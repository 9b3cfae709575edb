"""What a statement may do to tables. One that is not understood may do anything."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from dynamic_tables.engines.duckdb.served.tokens import Tokens


class Kind(Enum):
    BEGIN = auto()
    COMMIT = auto()
    ROLLBACK = auto()
    READ = auto()
    ROWS = auto()
    """Changes rows of the one table that it names."""
    DEFINITION = auto()
    """Makes, alters or drops what it names."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Effect:
    kind: Kind
    targets: tuple[range, ...] = ()
    """The tokens of each name."""
    verb: int = 0
    """Its place, after any WITH clause."""


_CONTROL = {"begin": Kind.BEGIN, "start": Kind.BEGIN, "commit": Kind.COMMIT, "end": Kind.COMMIT}
_CONTROL |= {"rollback": Kind.ROLLBACK, "abort": Kind.ROLLBACK}
_READS = {
    *("select", "from", "values", "table", "(", "pivot", "pivot_wider", "unpivot", "pivot_longer"),
    *("describe", "desc", "show", "summarize", "export", "set", "reset", "use", "load", "install"),
    *("checkpoint", "force", "vacuum", "analyze", "prepare", "deallocate"),
}
_WRITES = {"insert", "update", "delete", "merge", "truncate", "copy"}
_HOLDS_NO_TABLE = {"macro", "function", "sequence", "secret"}
_OBJECTS = {"table", "view", "index", "column", "trigger", "schema", "type", "database", *_HOLDS_NO_TABLE}


def effect_of(tokens: Tokens) -> Effect:
    first = tokens.word(0)
    if first in _CONTROL:
        return Effect(_CONTROL[first])
    if _has_nested_write(tokens):
        return Effect(Kind.UNKNOWN)
    if first in _READS:
        return Effect(Kind.READ)
    if first == "explain":
        return Effect(Kind.UNKNOWN if {"analyze", "analyse"} & set(tokens.words) else Kind.READ)
    if first == "with":
        verbs = (at for at in tokens.outermost() if tokens.word(at - 1) == ")" and tokens.word(at) in _WRITES)
        return _of_write(tokens, verb) if (verb := next(verbs, None)) else Effect(Kind.READ)
    if first in _WRITES:
        return _of_write(tokens, 0)
    if first in ("create", "alter", "drop", "comment"):
        return _of_definition(tokens)
    return Effect(Kind.UNKNOWN)


def _has_nested_write(tokens: Tokens) -> bool:
    """As in a CTE. A column or a function may have such a name, too."""
    return not _WRITES.isdisjoint(tokens.words) and any(
        token.depth
        and token.word in _WRITES
        and tokens.word(place - 1) in ("(", ")")
        and tokens.word(place + 1) not in ("(", ")", ",")
        for place, token in enumerate(tokens.all)
    )


def _of_write(tokens: Tokens, verb: int) -> Effect:
    start = verb + 1 + 2 * (tokens.word(verb + 1) == "or")
    start += tokens.word(start) in ("into", "from", "table")
    if tokens.word(verb) == "copy":
        if start > verb + 1:
            return Effect(Kind.UNKNOWN)  # COPY FROM DATABASE
        if tokens.word(tokens.find(start, "from", "to")) == "to":
            return Effect(Kind.READ)
    target = range(start, tokens.end_of_name(start))
    is_plain = target.stop <= len(tokens) and _is_name(tokens.word(target[-1]))
    return Effect(Kind.ROWS, (target,), verb) if is_plain else Effect(Kind.UNKNOWN)


def _of_definition(tokens: Tokens) -> Effect:
    """Every word before the body counts as a name: one too many costs only a scan."""
    place = tokens.find(0, *_OBJECTS)
    what, may_remove = tokens.word(place), tokens.word(0) != "create" or tokens.word(1) == "or"
    if what in _HOLDS_NO_TABLE or (what in ("schema", "type") and not may_remove):
        return Effect(Kind.DEFINITION)
    if what in ("", "schema", "type", "database"):
        return Effect(Kind.UNKNOWN)
    end = tokens.find(place, "(", "as", "is")
    targets: list[range] = []
    while (place := targets[-1].stop if targets else place + 1) < end:
        targets.append(range(place, min(tokens.end_of_name(place), len(tokens))))
    if what == "column":
        targets = [target[:-2] for target in targets if len(target) > 2]
    words = [tokens.word(target[-1]) for target in targets]
    if not all(word == "," or _is_name(word) for word in words):
        return Effect(Kind.UNKNOWN)
    return Effect(Kind.DEFINITION, tuple(target for target, word in zip(targets, words, strict=True) if word != ","))


def _is_name(word: str) -> bool:
    return word[0] in "\"'" or word.replace("$", "_").isidentifier()
