-- The views of the information schema that name types or list objects. DuckDB's own cover every attached database,
-- and spell types its way.

CREATE SCHEMA standard;

CREATE VIEW standard.schemata AS
SELECT current_database() AS catalog_name, nspname AS schema_name, 'admin' AS schema_owner,
    NULL::VARCHAR AS default_character_set_catalog, NULL::VARCHAR AS default_character_set_schema,
    NULL::VARCHAR AS default_character_set_name, NULL::VARCHAR AS sql_path
FROM _postgres.main.pg_namespace;

CREATE VIEW standard.tables AS
SELECT
    current_database() AS table_catalog, nspname AS table_schema, name AS table_name,
    CASE WHEN kind = 'v' THEN 'VIEW' WHEN temporary THEN 'LOCAL TEMPORARY' ELSE 'BASE TABLE' END AS table_type,
    NULL::VARCHAR AS self_referencing_column_name, NULL::VARCHAR AS reference_generation,
    NULL::VARCHAR AS user_defined_type_catalog, NULL::VARCHAR AS user_defined_type_schema,
    NULL::VARCHAR AS user_defined_type_name, if(kind = 'r', 'YES', 'NO') AS is_insertable_into, 'NO' AS is_typed,
    NULL::VARCHAR AS commit_action
FROM _postgres.main.relations WHERE kind IN ('r', 'v');

CREATE VIEW standard.views AS
SELECT
    current_database() AS table_catalog, schemaname AS table_schema, viewname AS table_name,
    definition AS view_definition, 'NONE' AS check_option, 'NO' AS is_updatable, 'NO' AS is_insertable_into,
    'NO' AS is_trigger_updatable, 'NO' AS is_trigger_deletable, 'NO' AS is_trigger_insertable_into
FROM _postgres.main.pg_views;

CREATE VIEW standard.columns AS
SELECT
    current_database() AS table_catalog, nspname AS table_schema, table_name, column_name,
    column_index::INTEGER AS ordinal_position, if(is_generated, NULL, column_default) AS column_default,
    if(c.is_nullable, 'YES', 'NO') AS is_nullable, if(dimensions > 0, 'ARRAY', _text) AS data_type,
    NULL::INTEGER AS character_maximum_length, if(_name = 'text', 1 << 30, NULL) AS character_octet_length,
    if(modifier >= 0, c.numeric_precision, MAP {'int2': 16, 'int4': 32, 'int8': 64, 'float4': 24, 'float8': 53}[_name])
        AS numeric_precision,
    CASE WHEN _name = 'numeric' THEN 10 WHEN _name ~ '^(int|float)\d' THEN 2 END AS numeric_precision_radix,
    CASE WHEN modifier >= 0 THEN c.numeric_scale WHEN _name ~ '^int\d' THEN 0 END AS numeric_scale,
    CASE WHEN _name = 'date' THEN 0 WHEN _name ~ '^(time|interval)' THEN 6 END AS datetime_precision,
    NULL::VARCHAR AS interval_type, NULL::INTEGER AS interval_precision, NULL::VARCHAR AS character_set_catalog,
    NULL::VARCHAR AS character_set_schema, NULL::VARCHAR AS character_set_name, NULL::VARCHAR AS collation_catalog,
    NULL::VARCHAR AS collation_schema, NULL::VARCHAR AS collation_name, NULL::VARCHAR AS domain_catalog,
    NULL::VARCHAR AS domain_schema, NULL::VARCHAR AS domain_name, current_database() AS udt_catalog,
    'pg_catalog' AS udt_schema, _name AS udt_name, column_index::VARCHAR AS dtd_identifier,
    'NO' AS is_self_referencing, 'NO' AS is_identity, NULL::VARCHAR AS identity_generation,
    if(c.is_generated, 'ALWAYS', 'NEVER') AS is_generated, generation_expression,
    if(kind = 'r', 'YES', 'NO') AS is_updatable
FROM _postgres.main.table_columns c JOIN _postgres.main.type_names ON _oid = type_oid;

CREATE VIEW standard.table_constraints AS
SELECT
    current_database() AS constraint_catalog, nspname AS constraint_schema, constraint_name,
    current_database() AS table_catalog, nspname AS table_schema, table_name, constraint_type, 'NO' AS is_deferrable,
    'NO' AS initially_deferred, 'YES' AS enforced, if(kind = 'u', 'YES', NULL) AS nulls_distinct
FROM _postgres.main.constraints;

CREATE VIEW standard.key_column_usage AS
SELECT
    current_database() AS constraint_catalog, c.nspname AS constraint_schema, c.constraint_name,
    current_database() AS table_catalog, c.nspname AS table_schema, c.table_name,
    c.constraint_column_names[place] AS column_name, place::INTEGER AS ordinal_position,
    list_position(k.attnums, key_attnums[place]) AS position_in_unique_constraint
FROM (SELECT *, generate_subscripts(attnums, 1) AS place FROM _postgres.main.constraints WHERE kind <> 'c') c
LEFT JOIN _postgres.main.foreign_keys f ON f.oid = c.oid
LEFT JOIN _postgres.main.constraints k ON k.oid = key_oid;

-- For a foreign key, these are the columns that it refers to.
CREATE VIEW standard.constraint_column_usage AS
SELECT
    current_database() AS table_catalog, nspname AS table_schema, coalesce(referenced_table, table_name) AS table_name,
    unnest(if(kind = 'f', referenced_column_names, list_distinct(constraint_column_names))) AS column_name,
    current_database() AS constraint_catalog, nspname AS constraint_schema, constraint_name
FROM _postgres.main.constraints;

CREATE VIEW standard.referential_constraints AS
SELECT
    current_database() AS constraint_catalog, nspname AS constraint_schema, constraint_name,
    current_database() AS unique_constraint_catalog, nspname AS unique_constraint_schema,
    key_name AS unique_constraint_name, 'NONE' AS match_option, 'NO ACTION' AS update_rule, 'NO ACTION' AS delete_rule
FROM _postgres.main.constraints JOIN _postgres.main.foreign_keys USING (oid);

CREATE VIEW standard.check_constraints AS
SELECT current_database() AS constraint_catalog, nspname AS constraint_schema, constraint_name,
    expression AS check_clause
FROM _postgres.main.constraints WHERE kind = 'c';

CREATE VIEW standard.sequences AS
SELECT
    current_database() AS sequence_catalog, schemaname AS sequence_schema, sequencename AS sequence_name, data_type,
    64 AS numeric_precision, 2 AS numeric_precision_radix, 0 AS numeric_scale, start_value::VARCHAR AS start_value,
    min_value::VARCHAR AS minimum_value, max_value::VARCHAR AS maximum_value, increment_by::VARCHAR AS increment,
    if(cycle, 'YES', 'NO') AS cycle_option
FROM _postgres.main.pg_sequences;
