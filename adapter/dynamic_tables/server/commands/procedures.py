"""CALL dynamic_tables.NAME('JSON'), by which the dbt package deploys. The answer is one row of JSON."""

from __future__ import annotations

import json

from dynamic_tables.errors import DynamicTableError, Interrupted
from dynamic_tables.logs import warnings_to
from dynamic_tables.server.dbt_package import PROCEDURES
from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.lexer import Tokens
from dynamic_tables.server.rows import Result, Rows, done, text_columns
from dynamic_tables.server.session import Session


def call(session: Session, tokens: Tokens) -> Result | None:
    if not (session.served and tokens.accept("call dynamic_tables .")):
        return None
    name = tokens.expect(*PROCEDURES)
    tokens.expect("(")
    request = tokens.value()
    tokens.expect(")")
    tokens.end()
    if session.transaction.is_read_only:
        raise SqlError("25006", "a deploy needs a user who may write, and a transaction that is not read-only")
    if session.transaction.is_open:
        raise SqlError("25001", "a deploy commits by itself, so it must come first in its transaction")
    database, warnings = session.served.database, list[str]()
    try:
        with warnings_to(lambda record: warnings.append(record.getMessage())):
            answer = session.backend.with_engine(database.engine, lambda on: PROCEDURES[name](on, json.loads(request)))
    except Interrupted:
        raise SqlError("57014", "the deploy was cancelled, and nothing was changed") from None
    except DynamicTableError as error:
        raise SqlError("P0001", str(error)) from None
    except (json.JSONDecodeError, KeyError):
        raise SqlError(
            "22023", "this request is not one of the dbt package's. Use the server's version of it"
        ) from None
    finally:
        database.write_detector.note_write()
    return done("CALL", Rows(text_columns("answer"), [[[json.dumps({**answer, "warnings": warnings})]]]))
