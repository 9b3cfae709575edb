-- PostgreSQL's general functions that tools use on the catalog. Elsewhere these names may be a user's own macros.

CREATE MACRO array_lower(items, dimension) AS if(len(items) > 0 AND dimension = 1, 1, NULL);
CREATE MACRO array_upper(items, dimension) AS if(len(items) > 0 AND dimension = 1, len(items)::INTEGER, NULL);
CREATE MACRO array_remove(items, unwanted) AS list_filter(items, lambda item: item IS DISTINCT FROM unwanted);
CREATE MACRO quote_ident(name) AS _postgres.quoted(name);
CREATE MACRO quote_literal(value) AS '''' || replace(value::VARCHAR, '''', '''''') || '''';

-- DuckDB always ends its search in main.
CREATE MACRO current_schemas(with_implicit) AS list_concat(
    if(with_implicit::BOOLEAN, ['pg_catalog'], []),
    system.main.current_schemas(false),
    if(list_contains(system.main.current_schemas(false), 'main'), [], ['main'])
);
