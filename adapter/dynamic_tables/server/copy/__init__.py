"""COPY from and to the client. A COPY of a file on the server is DuckDB's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dynamic_tables.server.copy.dump import dump
from dynamic_tables.server.copy.load import load
from dynamic_tables.server.copy.request import read_request
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.rows import Result, done
from dynamic_tables.server.session import Session


def run(session: Session, tokens: Tokens, values: Sequence[Any]) -> Result | None:
    if not (request := read_request(tokens)):
        return None
    return load(session, request) if request.is_load else done(f"COPY {dump(session, request, values)}")
