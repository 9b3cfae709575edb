"""What a statement may do to tables. One that is not understood may do anything."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import duckdb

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
    """The tokens of each name. Those of an unknown effect are only some of what it may change."""
    verb: int = 0
    """Its place, after any WITH clause."""


RUNS_A_STRING = "json_execute_serialized_sql"
"""The one function that can run a write."""
_CONTROL = {"begin": Kind.BEGIN, "start": Kind.BEGIN, "commit": Kind.COMMIT, "end": Kind.COMMIT}
_CONTROL |= {"rollback": Kind.ROLLBACK, "abort": Kind.ROLLBACK}
_READS = {
    *("select", "from", "values", "table", "(", "pivot", "pivot_wider", "unpivot", "pivot_longer"),
    *("describe", "desc", "show", "summarize", "export", "set", "reset", "use", "load", "install"),
    *("checkpoint", "force", "vacuum", "analyze", "prepare", "deallocate"),
}
_WRITES = {"insert", "update", "delete", "merge", "truncate", "copy"}
_NOT_BEFORE_VERB = {".", "do", "then", "for", "on", "after", "before", "as"}
_HOLDS_NO_TABLE = {"macro", "function", "sequence", "secret"}
_OBJECTS = {"table", "view", "index", "column", "trigger", "schema", "type", "database", *_HOLDS_NO_TABLE}


def effect_of(tokens: Tokens) -> Effect:
    first = tokens.word(0)
    if first in _CONTROL:
        return Effect(_CONTROL[first])
    if _may_hide_write(tokens):
        return Effect(Kind.UNKNOWN, _written_anywhere(tokens))
    if first in _READS:
        return Effect(Kind.READ)
    if first == "explain":
        if not {"analyze", "analyse"} & {token.name for token in tokens.all}:
            return Effect(Kind.READ)
        if tokens.word(tokens.find(1, *_CONTROL, *_READS - {"analyze", "("}, *_WRITES, "with")) in _CONTROL:
            raise duckdb.ParserException("Parser Error: a transaction cannot begin or end within EXPLAIN")
        return Effect(Kind.UNKNOWN, _written_anywhere(tokens))
    if first == "with":
        verbs = (at for at in tokens.outermost() if tokens.word(at - 1) == ")" and tokens.word(at) in _WRITES)
        return _of_write(tokens, verb) if (verb := next(verbs, None)) else Effect(Kind.READ)
    if first in _WRITES:
        return _of_write(tokens, 0)
    if first in ("create", "alter", "drop", "comment"):
        return _of_definition(tokens)
    return Effect(Kind.UNKNOWN)


def is_temporary(tokens: Tokens) -> bool:
    """Whether it creates something that only its own session sees."""
    return tokens.word(0) == "create" and bool({"temp", "temporary"} & set(tokens.words[: tokens.find(0, *_OBJECTS)]))


def _may_hide_write(tokens: Tokens) -> bool:
    """As in a CTE. A column or a function may have such a name, too."""
    if any(token.name == RUNS_A_STRING for token in tokens.all):
        return True
    return not _WRITES.isdisjoint(tokens.words) and any(
        token.depth
        and token.word in _WRITES
        and tokens.word(place - 1) in ("(", ")")
        and tokens.word(place + 1) not in ("(", ")", ",")
        for place, token in enumerate(tokens.all)
    )


def _written_anywhere(tokens: Tokens) -> tuple[range, ...]:
    """The tables that follow a verb which writes. There may be others."""
    verbs = (
        at for at, word in enumerate(tokens.words) if word in _WRITES and tokens.word(at - 1) not in _NOT_BEFORE_VERB
    )
    return tuple(target for verb in verbs for target in _of_write(tokens, verb).targets)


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
    place = tokens.find(0, *_OBJECTS)
    what, may_remove = tokens.word(place), tokens.word(0) != "create" or tokens.word(1) == "or"
    if what in _HOLDS_NO_TABLE or (what in ("schema", "type") and not may_remove):
        return Effect(Kind.DEFINITION)
    starts = [place + 1]
    if tokens.word(place + 1) == "if":
        starts = [tokens.find(place, "exists") + 1]
    if what in ("index", "trigger"):
        starts = [on + 1] if (on := tokens.find(place, "on")) < len(tokens) else []
    elif tokens.word(0) == "drop":
        starts += [at + 1 for at in tokens.outermost(place) if tokens.word(at) == ","]
    elif tokens.word(0) == "alter" and (rename := tokens.find(place, "rename to")) < len(tokens):
        starts.append(rename + 2)
    targets = tuple(range(start, tokens.end_of_name(start) - 2 * (what == "column")) for start in starts)
    if not all(target and target.stop <= len(tokens) and _is_name(tokens.word(target[-1])) for target in targets):
        return Effect(Kind.UNKNOWN)
    if what in ("", "schema", "type", "database"):
        return Effect(Kind.UNKNOWN, targets)
    return Effect(Kind.DEFINITION, targets + _written_anywhere(tokens) if what == "trigger" else targets)


def _is_name(word: str) -> bool:
    return word[0] in "\"'" or word.replace("$", "_").isidentifier()
