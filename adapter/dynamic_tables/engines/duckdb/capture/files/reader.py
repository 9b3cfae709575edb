"""A call of one of DuckDB's file readers, taken apart so that it can be made for other files."""

from __future__ import annotations

import re
from dataclasses import dataclass

from dynamic_tables.errors import Unsupported
from dynamic_tables.names import fold, literal, quote
from dynamic_tables.plan.inspector import Inspector
from dynamic_tables.syntax.expressions import Call, Labelled, Literal, Op, listed
from dynamic_tables.syntax.queries import FunctionRef, Name, Select

_FORMATS = {
    "parquet": re.compile(r"read_parquet|parquet_scan"),
    "csv": re.compile(r"read_csv(_auto)?"),
    "json": re.compile(r"read_(nd)?json(_objects)?(_auto)?"),
}
_BARE_PATH = re.compile(r"'.*\.(?:(parquet)|(csv|tsv)|(json|jsonl|ndjson))(?:\.gz|\.zst)?'", re.I | re.S)
_parsed: dict[str, FileReader | None] = {}


@dataclass(frozen=True)
class FileReader:
    format: str
    function: str
    patterns: str
    """The SQL for a path, a glob, or a list of them."""
    options: dict[str, str]
    """The SQL for each option."""

    def call(self, files: str, **options: str) -> str:
        arguments = (f"{quote(name)} := {value}" for name, value in (self.options | options).items())
        return f"{self.function}({listed([files, *arguments])})"


def file_reader(inspector: Inspector, relation: str) -> FileReader | None:
    """None if the FROM item is anything else."""
    if relation not in _parsed:
        try:
            _parsed[relation] = _from_path(relation) or _from_call(inspector, relation)
        except Unsupported:
            _parsed[relation] = None
    return _parsed[relation]


def path_list(paths: list[str]) -> str:
    """SQL for exactly these files. One string is parsed much faster than a list of a thousand."""
    # A reader takes every path for a glob.
    exact = [path if "://" in path else re.sub(r"[*?[]", r"[\g<0>]", path) for path in paths]
    return text_list(exact)


def text_list(texts: list[str]) -> str:
    if any("\n" in text for text in texts) or not texts:
        return f"[{listed(map(literal, texts))}]"
    return "system.main.string_split(" + literal("\n".join(texts)) + ", system.main.chr(10))"


def _from_path(relation: str) -> FileReader | None:
    match = _BARE_PATH.fullmatch(relation)
    if not match or not match.lastindex:
        return None
    format_ = list(_FORMATS)[match.lastindex - 1]
    return FileReader(format_, f"read_{format_}", relation, {})


def _from_call(inspector: Inspector, relation: str) -> FileReader | None:
    body = inspector.parse(f"SELECT * FROM {relation}").body
    if not isinstance(body, Select) or not isinstance(body.source, FunctionRef) or body.source.ordinality:
        return None
    call: Call = body.source.call
    format_ = next((name for name, functions in _FORMATS.items() if functions.fullmatch(call.name)), None)
    if not format_ or not call.args or isinstance(call.args[0], Labelled | Name):
        return None
    options = {}
    for argument in call.args[1:]:
        match argument:
            case Labelled(label=name, value=value) | Op(symbol="=", args=(Name(parts=(name,)), value)):
                options[fold(name)] = str(Literal(value.parts[0], is_string=True) if isinstance(value, Name) else value)
            case _:
                return None
    return FileReader(format_, call.name, str(call.args[0]), options)
