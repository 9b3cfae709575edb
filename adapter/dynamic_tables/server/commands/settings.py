"""SET, RESET and SHOW."""

from __future__ import annotations

from dynamic_tables.names import readable
from dynamic_tables.server.commands.transactions import read_modes
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.rows import Result, Rows, done, text_columns
from dynamic_tables.server.session import Session
from dynamic_tables.server.session_parameters import PARAMETERS
from dynamic_tables.server.settings import is_parameter

_PHRASES = {
    "time zone": "timezone",
    "transaction isolation level": "transaction_isolation",
    "session authorization": "session_authorization",
    "names": "client_encoding",
    "schema": "search_path",
}


def set_(session: Session, tokens: Tokens) -> Result | None:
    tokens.expect("set")
    if scope := tokens.choice("transaction", "session characteristics as transaction"):
        if (read_only := read_modes(tokens)) is not None:
            name = "transaction_read_only" if scope == "transaction" else "default_transaction_read_only"
            _assign(session, name, "on" if read_only else "off")
        return done("SET")
    scope = tokens.choice("session", "local", "global")
    name = _name(tokens)
    if scope == "global" or not is_parameter(name):
        return None
    tokens.choice("to", "=")
    values = [] if tokens.choice("default", "local") else [tokens.value()]
    while values and tokens.accept(","):
        values.append(tokens.value())
    tokens.end()
    if name == "search_path":
        # One string with commas or dots is a whole path, as in DuckDB.
        values = [value if not value or "," in value or "." in value else readable(value) for value in values]
    if scope == "local" and session.is_alone and not session.transaction.in_block:
        session.warn("25P01", "SET LOCAL can only be used in transaction blocks")
    _assign(session, name, ", ".join(values) if values else None, is_local=scope == "local")
    return done("SET")


def reset(session: Session, tokens: Tokens) -> Result | None:
    tokens.expect("reset")
    scope = tokens.choice("session authorization", "session", "local", "global")
    name = "" if scope == "session authorization" else _name(tokens)
    if name and name != "all" and (scope == "global" or not is_parameter(name)):
        return None
    tokens.end()
    if name == "all":
        session.settings.reset_all()
    elif name:
        _assign(session, name, None)
    return done("RESET")


def show(session: Session, tokens: Tokens) -> Result | None:
    tokens.expect("show")
    name = "" if tokens.peek()[:1] in "('" else _name(tokens)
    values = {**session.settings.values.current}
    values["transaction_read_only"] = "on" if session.transaction.is_read_only else "off"
    if tokens.peek() or not (name == "all" or name in values):
        return None
    if name != "all":
        return done("SHOW", Rows(text_columns(_spelling(name)), [[[values[name]]]]))
    rows = [[_spelling(name), value, ""] for name, value in sorted(values.items())]
    return done("SHOW", Rows(text_columns("name", "setting", "description"), [rows]))


def _name(tokens: Tokens) -> str:
    phrase = tokens.choice(*_PHRASES)
    name = _PHRASES[phrase] if phrase else ".".join(tokens.path()).lower()
    if name.startswith("arrow_"):
        raise SqlError("55P02", f'parameter "{name}" cannot be changed: the server reads results through Arrow')
    return name


def _spelling(name: str) -> str:
    return PARAMETERS[name].name if name in PARAMETERS else name


def _assign(session: Session, name: str, value: str | None, is_local: bool = False) -> None:
    session.settings.set(name, value, is_local)
    if name == "transaction_read_only":
        session.transaction.set_read_only(session.settings[name] == "on")
