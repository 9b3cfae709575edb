"""Answers the planner's questions from DuckDB's catalog."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dynamic_tables.catalog.codec import macro_text
from dynamic_tables.engines.duckdb.built_ins import built_in_kind
from dynamic_tables.engines.duckdb.functions import (
    CLOCK_KEYWORDS,
    PURE_TABLE_FUNCTIONS,
    SESSION_KEYWORDS,
    Functions,
)
from dynamic_tables.engines.duckdb.macro_lookup import SYSTEM, differing_in_view, means_built_in
from dynamic_tables.engines.duckdb.mentions import mentions, with_definitions
from dynamic_tables.engines.duckdb.parse_tree import ParseTrees
from dynamic_tables.engines.duckdb.pruning import ROW_GROUP_ROWS
from dynamic_tables.engines.duckdb.reader import QueryReader
from dynamic_tables.engines.session import INTERNAL_SCHEMA
from dynamic_tables.errors import Unsupported
from dynamic_tables.names import TableName, digest, fold, literal, split_name
from dynamic_tables.plan.inspector import Described, Found, FunctionKind, Macro
from dynamic_tables.syntax.expressions import Call, Expr, Literal
from dynamic_tables.syntax.queries import Parts, Query, Select

if TYPE_CHECKING:
    from dynamic_tables.engines.duckdb.session import DuckDBSession

HOT_PREFIX = "hot_"
"""Of the table that holds the rows which are not in a cold tier."""
_TABLES = f"""SELECT database_name, schema_name, table_name, sql, FALSE FROM duckdb_tables()
WHERE NOT temporary AND (schema_name <> '{INTERNAL_SCHEMA}' OR system.main.starts_with(table_name, '{HOT_PREFIX}')
    OR estimated_size > {ROW_GROUP_ROWS})"""
_VIEWS = """SELECT database_name, schema_name, view_name, sql, TRUE FROM duckdb_views()
WHERE NOT temporary AND NOT internal"""
_VIEW_HEAD = re.compile(r'CREATE (?:"[^"]*"|[^"])*? AS ')


def is_about(name: TableName) -> str:
    """A condition on one of DuckDB's listings."""
    parts = zip(("database_name", "schema_name", "table_name"), name.key, strict=True)
    return " AND ".join(f"system.main.lower({column}) = system.main.lower({literal(part)})" for column, part in parts)


class DuckDBInspector:
    def __init__(self, session: DuckDBSession) -> None:
        self._session = session
        self._functions = Functions(session.fetch, session.registrations)
        self._trees = ParseTrees(self.value)
        self._external: dict[str, Described] = {}
        self.has_seen_ddl = False
        self._found: dict[tuple[Any, ...], Found] = {}

    def forget(self) -> None:
        """After DDL."""
        vars(self).pop("_relations", None)
        self.has_seen_ddl = True
        self._found.clear()

    def note_table(self, name: TableName) -> None:
        """After DDL on that table alone. Listing the others again would cost more than a small table's build."""
        self.has_seen_ddl = True
        self._found.clear()
        self._relations.pop(name.key, None)
        self._relations.update(self._listed(f"{_TABLES} AND {is_about(name)}"))

    def forget_settings(self) -> None:
        vars(self).pop("_default_collation", None)

    def parse(self, sql: str) -> Query:
        return QueryReader(self._trees).query(self._trees.parse(sql))

    def describe(self, sql: str) -> Described:
        return [(name, type_) for name, type_, *_ in self._session.fetch(f"DESCRIBE {sql}")]

    def describe_external(self, relation: str) -> Described:
        if relation not in self._external:
            self._external[relation] = self.describe(f"SELECT * FROM {relation}")
        return self._external[relation]

    def remember_external(self, relation: str, described: Described) -> None:
        """For a capture that knows the columns of its files without reading them."""
        self._external.setdefault(relation, described)

    def value(self, sql: str) -> Any:
        return self._session.fetch(sql)[0][0]

    @cached_property
    def _relations(self) -> dict[tuple[str, ...], tuple[Any, ...]]:
        return self._listed(f"{_TABLES}\nUNION ALL\n{_VIEWS}")

    def _listed(self, query: str) -> dict[tuple[str, ...], tuple[Any, ...]]:
        return {(fold(row[0]), fold(row[1]), fold(row[2])): row for row in self._session.fetch(query)}

    def find(self, parts: Parts, inside: TableName | None = None) -> Found | None:
        path = self._session.search_path
        if inside:
            path = [(inside.database, inside.schema), (inside.database, "main"), *path]
        candidates = [parts]
        if len(parts) == 1:
            candidates = [(*place, *parts) for place in path]
        elif len(parts) == 2:
            candidates = [(database, *parts) for database, _ in path]
            candidates += [
                (parts[0], schema, parts[1]) for database, schema in path if fold(database) == fold(parts[0])
            ]
            candidates.append((parts[0], "main", parts[1]))
        row = next(filter(None, (self._relations.get(tuple(map(fold, name))) for name in candidates)), None)
        if not row:
            return None
        if row not in self._found:
            self._found[row] = self._relation(row)
        return self._found[row]

    def _relation(self, row: tuple[Any, ...]) -> Found:
        name = TableName(*row[:3])
        # A table with a cold tier is a view, but to its readers it is the table that it stands for.
        row = self._hot_table(name) or row
        ddl = row[3] or ""
        fingerprint = digest(name.identifier(self._session.database) + ddl)
        if row[4] and (head := _VIEW_HEAD.match(ddl)):
            return Found(name, fingerprint, view_sql=ddl[head.end() :].rstrip("; \n"))
        return Found(name, fingerprint, collations=" ".join(re.findall(r"[^\s(]+ \S+ COLLATE [\w.\"]+", ddl)))

    @cached_property
    def relation_names(self) -> set[str]:
        """Folded, of every schema, as they were when this was first asked."""
        return {name for _, _, name in self._relations}

    def with_definitions(self, sql: str) -> str:
        """Followed by the text of every view and macro that it may reach."""
        views = [(row[2], row[3]) for row in self._relations.values() if row[4]]
        return with_definitions(sql, [*views, *self._functions.users_bodies().items()])

    def reached_functions(self, sql: str) -> set[str]:
        """The names that the text may call, also through views and macros."""
        return self._functions.reached(self.with_definitions(sql))

    def is_view(self, name: TableName) -> bool:
        """As DuckDB has it, so also for a table with a cold tier."""
        return name.key in self._relations and self._relations[name.key][4]

    @cached_property
    def catalog_token(self) -> str:
        """Drawn when the catalog was made. Only copies of a database share it."""
        format_table = is_about(TableName(self._session.database, INTERNAL_SCHEMA, "format"))
        return self.value(f"SELECT comment FROM duckdb_tables() WHERE {format_table}")

    def has_many_row_groups(self, internal_table: str) -> bool:
        """As it was when the tables were listed. Only then can a scan of it skip anything."""
        return tuple(map(fold, split_name(internal_table))) in self._relations

    def is_tiered(self, name: TableName) -> bool:
        return self._hot_table(name) is not None

    def changes_unwritten(self, name: TableName) -> bool:
        """Whether a table has a generated column that reads the clock, or the like."""
        row = self._relations.get(name.key)
        if not row or " GENERATED ALWAYS AS" not in (row[3] or ""):
            return False
        generated = self._session.fetch(f"SELECT generation_expression FROM duckdb_columns() WHERE {is_about(name)}")
        functions = self._functions
        return any(not functions.is_plain(sql) or functions.calls_foreign(sql) for (sql,) in generated if sql)

    def may_hide_row_ids(self, name: TableName) -> bool:
        """Whether a table may have a column called rowid."""
        return bool((row := self._relations.get(name.key)) and re.search(r"\browid\b", row[3] or "", re.I))

    def is_annotated(self, name: TableName) -> bool:
        """Whether it had a comment or an index when this was first asked of any table."""
        return name in self._annotated

    @cached_property
    def _annotated(self) -> set[TableName]:
        """Asking about one table takes as long as asking about all."""
        lists = ("duckdb_indexes()", *(f"duckdb_{what}() WHERE comment IS NOT NULL" for what in ("tables", "columns")))
        query = " UNION ".join(f"SELECT database_name, schema_name, table_name FROM {listing}" for listing in lists)
        views = "SELECT database_name, schema_name, view_name FROM duckdb_views() WHERE comment IS NOT NULL"
        return {TableName(*parts) for parts in self._session.fetch(f"{query} UNION {views}")}

    def user_types(self, text: str) -> list[str]:
        named = (t for t in self._user_types if mentions(text, t.name))
        return sorted(f"{t} {self.describe(f'SELECT CAST(NULL AS {t.sql})')[0][1]}" for t in named)

    @cached_property
    def _user_types(self) -> list[TableName]:
        query = "SELECT database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal"
        return [TableName(*parts) for parts in self._session.fetch(query)]

    def _hot_table(self, name: TableName) -> tuple[Any, ...] | None:
        row = self._relations.get(name.key)
        if not row or not row[4]:
            return None
        hot = HOT_PREFIX + name.identifier(name.database)
        return self._relations.get((name.key[0], INTERNAL_SCHEMA, hot)) if hot in row[3] else None

    def built_in_kind(self, parts: Parts, arguments: int) -> FunctionKind | None:
        return built_in_kind(self._session.fetch, parts, arguments)

    def built_in(self, function: str) -> str:
        return ".".join((*self._built_in_qualifier(function), function))

    def _built_in_qualifier(self, function: str) -> Parts:
        """Only where it is needed, since a plan that reads otherwise than the stored one costs a rebuild."""
        return SYSTEM if self._functions.users_macros(function) else ()

    def function_kind(self, call: Call) -> FunctionKind:
        return self._functions.kind(call.name, len(call.args))

    def required_arguments(self, call: Call) -> tuple[Expr, ...]:
        return () if call.name in ("first", "arbitrary") else call.args

    def keyword_value(self, name: str) -> Expr | None:
        return Literal(name.upper()) if name in CLOCK_KEYWORDS | SESSION_KEYWORDS else None

    def macro(self, call: Call, table: bool = False) -> Macro | None:
        overloads = [m for m in self._functions.macros(call.name) if (m.type == "table_macro") == table]
        if table and overloads and not overloads[0].internal and self._means_built_in(call):
            return None
        overloads = [m for m in overloads if len(m.parameters) == len(call.args)] or overloads
        if len(overloads) != 1:
            return None
        (macro,) = overloads
        parameters = tuple(zip(macro.parameters, macro.parameter_types, strict=True))
        defaults = tuple((name, self._expression(sql)) for name, sql in self._functions.defaults(macro).items())
        return Macro(parameters, (self.parse if table else self._expression)(macro.body or ""), defaults)

    def _means_built_in(self, call: Call) -> bool:
        return means_built_in(self._functions, call, self._session.search_path)

    def _expression(self, sql: str) -> Expr:
        body = self.parse(f"SELECT {sql}").body
        if not isinstance(body, Select):
            raise Unsupported("a macro holds an expression that cannot be planned")
        return body.items[0].value

    def macro_fingerprint(self, name: str, arguments: int) -> str | None:
        macros, stamps = self._functions.users_macros(name), self._functions.foreign_stamps(name)
        if not macros and not stamps:
            return None
        text = macro_text((macro, self._functions.signatures(macro)) for macro in macros) + "".join(stamps)
        return digest(text) + " collate" * ("collate" in text.lower())

    def local_macros(self, view: Found) -> list[str]:
        return differing_in_view(self._functions, view, self._session.search_path)

    def calls_python(self, name: str) -> bool:
        return self._functions.calls_python(name)

    def is_pure_table_function(self, name: str) -> bool:
        return name in PURE_TABLE_FUNCTIONS

    def has_default_collation(self) -> bool:
        return bool(self._default_collation)

    @cached_property
    def _default_collation(self) -> str:
        return self.value("SELECT current_setting('default_collation')")

    def allows_many_scalar_rows(self) -> bool:
        return not self.value("SELECT current_setting('scalar_subquery_error_on_multiple_rows')")

    def takes_cheaper_plans(self) -> bool:
        return True

    def failure(self, message: str) -> Expr:
        return Call("error", (Literal(message, is_string=True),))

    def series(self, length: Expr) -> Expr:
        return Call("range", (length,), qualifier=self._built_in_qualifier("range"))
