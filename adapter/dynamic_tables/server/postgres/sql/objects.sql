-- DuckDB's objects, in the shapes that the other files build on. Only the connected database and the session's
-- temporary objects count. `known_types` and `counterparts` come from the protocol's own table of types.

CREATE MACRO parameters() AS getvariable('_postgres_parameters')::MAP(VARCHAR, VARCHAR);
CREATE MACRO owner_role() AS 10::BIGINT;

-- A login may do everything, or only read.
CREATE MACRO permits(privilege) AS
    _postgres.parameters()['is_superuser'] = 'on'
    OR regexp_matches(privilege, '(?i)(^|,)\s*(select|usage|connect)\s*(,|$)');

CREATE MACRO oid_or_error(value, found, noun) AS CASE
    WHEN value IS NULL THEN NULL
    ELSE coalesce(try_cast(value AS BIGINT), found, error(format('{} "{}" does not exist', noun, value)))
END;

CREATE MACRO quoted(name) AS CASE
    WHEN regexp_full_match(name, '[a-z_][a-z0-9_]*')
        AND NOT list_contains((SELECT list(keyword_name) FROM _postgres.reserved_words), name) THEN name
    ELSE '"' || replace(name, '"', '""') || '"'
END;

-- Without the quotes, and in lower case, as DuckDB compares names.
CREATE MACRO name_parts(text) AS list_transform(
    regexp_extract_all(lower(text::VARCHAR), '"(?:[^"]|"")*"|[^".\s]+'),
    lambda part: if(starts_with(part, '"'), replace(part[2:-2], '""', '"'), part)
);

-- `search_rank` is the place on the search path, if the schema is on it.
CREATE VIEW schemas AS
SELECT
    oid AS schema_oid,
    if(database_name = 'temp', 'pg_temp_1', schema_name) AS nspname,
    if(database_name = 'temp', 0, list_position(
        list_transform(system.main.current_schemas(true)[2:], lambda name: lower(name)), lower(schema_name)
    )) AS search_rank,
    comment
FROM duckdb_schemas()
WHERE database_name IN (current_database(), 'temp')
    AND schema_name NOT IN ('_dynamic_tables', '_dynamic_tables_writes', '_dynamic_tables_package');

CREATE VIEW relations AS
SELECT r.*, s.nspname, s.search_rank
FROM (
    SELECT table_oid AS oid, schema_oid, table_name AS name, 'r' AS kind, temporary, comment, sql,
        column_count, estimated_size, index_count, check_constraint_count
    FROM duckdb_tables()
    UNION ALL BY NAME
    SELECT view_oid AS oid, schema_oid, view_name AS name, 'v' AS kind, temporary, comment, sql, column_count
    FROM duckdb_views() WHERE NOT internal
    UNION ALL BY NAME
    SELECT sequence_oid AS oid, schema_oid, sequence_name AS name, 'S' AS kind, temporary, comment
    FROM duckdb_sequences()
) r
JOIN schemas s USING (schema_oid)
WHERE NOT (r.temporary AND starts_with(r.name, '_dynamic_tables'));

CREATE VIEW table_columns AS
WITH parsed AS (
    SELECT c.*, r.nspname, r.kind, regexp_replace(data_type, '(\[\d*\])+$', '') AS element
    FROM duckdb_columns() c JOIN relations r ON r.oid = c.table_oid
)
SELECT
    parsed.*,
    len(data_type[len(element) + 1:]) - len(replace(data_type[len(element) + 1:], '[', '')) AS dimensions,
    if(dimensions > 0, t.array_oid, t.oid) AS type_oid,
    if(dimensions > 0, -1, t.size) AS type_size,
    -- The protocol gives a modifier only for a plain decimal.
    if(dimensions = 0 AND starts_with(element, 'DECIMAL('), (numeric_precision << 16 | numeric_scale) + 4, -1)
        AS modifier
FROM parsed
LEFT JOIN counterparts ON duckdb_name = lower(split_part(element, '(', 1))
JOIN known_types t
    ON t.name = if(element = 'UINTEGER' AND data_type <> element, 'oid', coalesce(postgres_name, 'text'));

-- DuckDB has no oid for a constraint, or for the index behind it. These take an even number and the next, from a
-- range that is the table's alone.
CREATE VIEW constraints AS
SELECT
    (table_oid << 20) + 2 * row_number() OVER (PARTITION BY table_oid ORDER BY constraint_index) AS oid,
    lower(constraint_type[1]) AS kind,
    list_transform(constraint_column_indexes, lambda place: (place + 1)::SMALLINT) AS attnums,
    c.*,
    s.* EXCLUDE (schema_oid, comment)
FROM duckdb_constraints() c JOIN schemas s USING (schema_oid)
WHERE constraint_type <> 'NOT NULL';

-- A foreign key stays within its schema, and names the columns of one key there.
CREATE VIEW foreign_keys AS
SELECT
    f.oid, k.oid AS key_oid, k.constraint_name AS key_name, k.table_oid AS key_table_oid,
    list_transform(f.referenced_column_names, lambda name: k.attnums[
        list_position(list_transform(k.constraint_column_names, lambda other: lower(other)), lower(name))
    ]) AS key_attnums
FROM constraints f
JOIN constraints k ON k.schema_oid = f.schema_oid AND lower(k.table_name) = lower(f.referenced_table)
WHERE f.kind = 'f' AND k.kind IN ('p', 'u') AND list_sort(key_attnums) = list_sort(k.attnums)
QUALIFY row_number() OVER (PARTITION BY f.oid ORDER BY k.kind, k.oid) = 1;

-- An element is a column's name, or an expression, whose attnum is 0.
CREATE VIEW indexes AS
SELECT
    oid + 1 AS oid, schema_oid, nspname, search_rank, constraint_name AS name, table_oid, table_name,
    true AS is_unique, kind = 'p' AS is_primary, attnums, constraint_column_names AS elements, NULL::VARCHAR AS comment
FROM constraints WHERE kind IN ('p', 'u')
UNION ALL
SELECT
    index_oid, schema_oid, nspname, search_rank, index_name, i.table_oid, table_name, is_unique, false,
    list(coalesce(c.column_index, 0)::SMALLINT ORDER BY place),
    list(coalesce(c.column_name, element) ORDER BY place),
    i.comment
FROM (
    SELECT *, unnest(expressions::VARCHAR[]) AS element, generate_subscripts(expressions::VARCHAR[], 1) AS place
    FROM duckdb_indexes()
) i
JOIN (SELECT * EXCLUDE (comment) FROM schemas) s USING (schema_oid)
LEFT JOIN (SELECT table_oid, column_name, column_index FROM duckdb_columns()) c
    ON c.table_oid = i.table_oid AND NOT starts_with(element, '(') AND lower(c.column_name) = name_parts(element)[-1]
GROUP BY ALL;

-- All that a regclass can name. It is visible if its name alone would find it.
CREATE VIEW classes AS
SELECT *, search_rank IS NOT NULL AND search_rank = min(search_rank) OVER (PARTITION BY lower(name)) AS is_visible
FROM (
    SELECT oid, nspname, name, search_rank FROM relations
    UNION ALL SELECT index_oid, nspname, index_name, search_rank FROM duckdb_indexes() JOIN schemas USING (schema_oid)
    UNION ALL SELECT oid + 1, nspname, constraint_name, search_rank FROM constraints WHERE kind IN ('p', 'u')
    UNION ALL SELECT oid, 'pg_catalog', name, -1 FROM (VALUES
        (1213, 'pg_tablespace'), (1247, 'pg_type'), (1249, 'pg_attribute'), (1255, 'pg_proc'), (1259, 'pg_class'),
        (1260, 'pg_authid'), (1262, 'pg_database'), (2604, 'pg_attrdef'), (2606, 'pg_constraint'), (2610, 'pg_index'),
        (2615, 'pg_namespace'), (2618, 'pg_rewrite'), (2620, 'pg_trigger'), (3079, 'pg_extension')
    ) system_catalogs(oid, name)
);

CREATE VIEW macros AS
SELECT function_oid, function_name, function_type, parameters, macro_definition, f.comment, schema_oid, search_rank
FROM duckdb_functions() f JOIN schemas ON nspname = schema_name
WHERE database_name = current_database() AND NOT internal;

-- A function of an oid looks it up in one of these. No caller's column is likely to share a name with theirs.
CREATE VIEW class_names AS
SELECT oid AS _oid, nspname AS _schema, name AS _name, is_visible AS _is_visible,
    if(is_visible, '', quoted(nspname) || '.') || quoted(name) AS _text
FROM classes;

CREATE VIEW type_names AS
SELECT oid AS _oid, name AS _name, spelling AS _text, '' AS _brackets FROM known_types
UNION ALL SELECT array_oid, '_' || name, spelling, '[]' FROM known_types;

CREATE VIEW type_spellings AS
SELECT _oid, _name AS _spelling FROM type_names
UNION ALL SELECT _oid, _text || _brackets FROM type_names
UNION ALL SELECT array_oid, name || '[]' FROM known_types
UNION ALL VALUES (23, 'int'), (1007, 'int[]'), (1700, 'decimal'), (1231, 'decimal[]');

CREATE VIEW index_elements AS
SELECT *, if(attnum = 0, element, quoted(element)) AS text
FROM (
    SELECT *, unnest(elements) AS element, unnest(attnums) AS attnum, generate_subscripts(attnums, 1) AS place
    FROM indexes
);

CREATE VIEW index_definitions AS
SELECT oid AS _oid, list(text ORDER BY place) AS _elements,
    format('CREATE {}INDEX {} ON {}.{} USING btree ({})',
        if(any_value(is_unique), 'UNIQUE ', ''), any_value(quoted(name)), any_value(quoted(nspname)),
        any_value(quoted(table_name)), string_agg(text, ', ' ORDER BY place)) AS _text
FROM index_elements GROUP BY oid;

CREATE VIEW constraint_definitions AS
WITH lists AS (
    SELECT oid, string_agg(quoted(own), ', ' ORDER BY place) AS own,
        string_agg(quoted(referenced), ', ' ORDER BY place) AS referenced
    FROM (
        SELECT oid, unnest(constraint_column_names) AS own, unnest(referenced_column_names) AS referenced,
            generate_subscripts(attnums, 1) AS place
        FROM constraints
    )
    GROUP BY oid
)
SELECT oid AS _oid, CASE kind
    WHEN 'c' THEN 'CHECK ' || if(expression LIKE '(%)', expression, '(' || expression || ')')
    WHEN 'f' THEN format('FOREIGN KEY ({}) REFERENCES {}({})', own, _text, referenced)
    ELSE format('{} ({})', constraint_type, own)
END AS _text
FROM constraints
LEFT JOIN lists USING (oid)
LEFT JOIN class_names ON _schema = nspname AND lower(_name) = lower(referenced_table);

CREATE VIEW view_definitions AS
SELECT oid AS _oid, regexp_replace(sql, '^CREATE (?:"[^"]*"|[^"])*? AS ', '') AS _text FROM relations WHERE kind = 'v';

CREATE VIEW macro_definitions AS
SELECT function_oid AS _oid, any_value(array_to_string(parameters, ', ')) AS _arguments,
    any_value(if(function_type = 'table_macro', 'SETOF record', 'any')) AS _result,
    any_value(search_rank IS NOT NULL) AS _is_visible
FROM macros GROUP BY function_oid;

CREATE VIEW comments AS
SELECT * FROM (
    SELECT oid AS _oid, 1259 AS _catalog, 0 AS _attnum, comment AS _text FROM relations
    UNION ALL SELECT index_oid, 1259, 0, i.comment FROM duckdb_indexes() i JOIN schemas USING (schema_oid)
    UNION ALL SELECT table_oid, 1259, column_index, c.comment FROM duckdb_columns() c JOIN schemas USING (schema_oid)
    UNION ALL SELECT schema_oid, 2615, 0, comment FROM schemas
)
WHERE _text IS NOT NULL;
