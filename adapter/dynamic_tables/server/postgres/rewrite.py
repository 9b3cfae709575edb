"""Rewrites what only PostgreSQL would run. A statement in DuckDB's own SQL comes back as it is."""

from __future__ import annotations

import re

from dynamic_tables.server.postgres import catalog_queries, literals, object_identifiers, references, syntax
from dynamic_tables.server.postgres.catalog import FUNCTIONS
from dynamic_tables.server.postgres.date_formats import date_formats
from dynamic_tables.server.postgres.draft import Draft

# In order: where two passes replace the same token, the later counts.
_SPELLINGS = (
    references.qualifiers,
    syntax.operators,
    syntax.default_collation,
    syntax.type_names,
    syntax.oid_arrays,
    syntax.time_precisions,
    syntax.array_literals,
    literals.cast_literals,
    object_identifiers.sequence_names,
    date_formats,
)
_CATALOG = (
    references.relations,
    references.functions,
    references.parameters,
    references.user,
    object_identifiers.casts,
)
_CATALOG_QUERIES = (catalog_queries.vectors, catalog_queries.series)

# Far cheaper than tokens, and true of every statement that a pass would change.
_WORDS = [name for name in sorted(FUNCTIONS) if not name.startswith("pg_") and name != "version"]
_WORDS += ["information_schema", "collate", "jsonb", "bytea", "current_setting", "current_user", "current_role"]
_WORDS += ["session_user", "regclass", "regtype", "regproc", "regnamespace", "to_char", "to_date", "to_timestamp"]
_SUSPECT = re.compile(
    rf"\b(?:pg_|(?:{'|'.join(_WORDS)})\b|version\s*\(|time(?:stamp)?(?:tz)?\s*\(|(?:any|all)\s*\(\s*'|as\s+name\s*[)\[])"
    r"|::\s*name\b|\[\s*\]"
)
_SUSPECT_QUOTED = re.compile(r'"(?:pg_\w+|information_schema)"')
_QUERY_AS_TABLE = re.compile(r"create\s+(?:or\s+replace\s+)?(?:temp\w*\s+)?table\b[^(]*?\bas\b")


def rewrite(sql: str, masked: str) -> str:
    if not (_SUSPECT.search(masked) or ('"' in masked and _SUSPECT_QUOTED.search(sql))):
        return sql
    draft = Draft(sql, masked)
    passes = [*_SPELLINGS]
    # A view, macro or default is stored, and must work in a database that is opened without the server.
    if draft[0] not in ("create", "alter") or _QUERY_AS_TABLE.match(masked):
        passes += _CATALOG + _CATALOG_QUERIES if references.reads_catalog(draft) else _CATALOG
    for each in passes:
        each(draft)
    return draft.render()
