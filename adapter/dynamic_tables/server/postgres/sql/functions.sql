-- PostgreSQL's functions that describe the server, the session and the catalog. A read-only user may call them all,
-- so none may pass an argument on to a setting, a file or a query.

CREATE MACRO version() AS format(
    'PostgreSQL {} (dbt-dynamic-tables on DuckDB {})', _postgres.parameters()['server_version'], system.main.version()
);
CREATE MACRO pg_session_user() AS _postgres.parameters()['session_authorization'];
CREATE MACRO pg_backend_pid() AS getvariable('_postgres_pid')::INTEGER;
CREATE MACRO pg_is_in_recovery() AS false;
-- A pool calls this on each connection that it takes back. No session can hold such a lock.
CREATE MACRO pg_advisory_unlock_all() AS '';
CREATE MACRO pg_client_encoding() AS _postgres.parameters()['client_encoding'];
CREATE MACRO pg_encoding_to_char(encoding) AS if(encoding = 6, 'UTF8', '');
CREATE MACRO pg_get_userbyid(role) AS if(role = _postgres.owner_role(), 'admin', _postgres.pg_session_user());

CREATE MACRO pg_parameter
    (name) AS coalesce(
        _postgres.parameters()[lower(name)], error(format('unrecognized configuration parameter "{}"', name))
    ),
    (name, missing_ok) AS coalesce(
        _postgres.parameters()[lower(name)],
        if(missing_ok::BOOLEAN, NULL, error(format('unrecognized configuration parameter "{}"', name)))
    );

-- A query cannot reach the session, so this only confirms a value that the parameter already has.
CREATE MACRO set_config(name, value, is_local) AS if(
    _postgres.parameters()[lower(name)] = value, value, error(format('set_config cannot change "{}". Use SET', name))
);

CREATE MACRO to_regclass(wanted) AS (
    SELECT min(_oid) FROM _postgres.class_names
    WHERE lower(_name) = _postgres.name_parts(wanted)[-1] AND CASE len(_postgres.name_parts(wanted))
        WHEN 1 THEN _is_visible
        WHEN 2 THEN lower(_schema) = _postgres.name_parts(wanted)[1]
        ELSE [lower(current_database()), lower(_schema)] = _postgres.name_parts(wanted)[:-2]
    END
);
CREATE MACRO to_regnamespace(wanted) AS (
    SELECT min(_oid) FROM _postgres.pg_namespace _schemas(_oid, _name, _owner, _acl)
    WHERE [lower(_name)] = _postgres.name_parts(wanted)
);
CREATE MACRO to_regtype(wanted) AS (
    SELECT min(_oid) FROM _postgres.type_spellings
    WHERE _spelling = regexp_replace(lower(trim(wanted::VARCHAR)), '^pg_catalog\.|\s*\([\d\s,]*\)|"', '', 'g')
);

-- The casts. Each takes an oid or a name.
CREATE MACRO pg_regclass
    (value BIGINT) AS value,
    (value) AS _postgres.oid_or_error(value, _postgres.to_regclass(value), 'relation');
CREATE MACRO pg_regtype
    (value BIGINT) AS value,
    (value) AS _postgres.oid_or_error(value, _postgres.to_regtype(value), 'type');
CREATE MACRO pg_regnamespace(value) AS _postgres.oid_or_error(value, _postgres.to_regnamespace(value), 'schema');
CREATE MACRO pg_regproc(name) AS _postgres.name_parts(name)[-1];

CREATE MACRO format_type(type, modifier) AS (
    SELECT any_value(_text) || CASE
        WHEN coalesce(modifier, -1) < 4 THEN ''
        WHEN any_value(_text) = 'numeric' THEN format('({},{})', (modifier - 4) >> 16, (modifier - 4) & 65535)
        WHEN any_value(_text) LIKE 'character%' THEN format('({})', modifier - 4)
        ELSE ''
    END || any_value(_brackets)
    FROM _postgres.type_names WHERE _oid = type::BIGINT
);

CREATE MACRO pg_regclass_text(id) AS coalesce((SELECT _text FROM _postgres.class_names WHERE _oid = id), id::VARCHAR);
CREATE MACRO pg_regtype_text(id) AS if(id = 0, '-', _postgres.format_type(id, -1));
CREATE MACRO pg_regnamespace_text(id) AS (
    SELECT _postgres.quoted(_name) FROM _postgres.pg_namespace _schemas(_oid, _name, _owner, _acl) WHERE _oid = id
);
CREATE MACRO pg_regproc_text(name) AS name;

CREATE MACRO pg_table_is_visible(id) AS id::BIGINT IN (SELECT oid FROM _postgres.classes WHERE is_visible);
CREATE MACRO pg_function_is_visible(id) AS
    id::BIGINT IN (SELECT _oid FROM _postgres.macro_definitions WHERE _is_visible);

-- DuckDB has one way to print an expression, so `pretty` changes nothing.
CREATE MACRO pg_get_expr(expression, relation, pretty := false) AS expression::VARCHAR;
CREATE MACRO pg_get_constraintdef(id, pretty := false) AS (
    SELECT _text FROM _postgres.constraint_definitions WHERE _oid = id::BIGINT
);
CREATE MACRO pg_get_indexdef(id, ordinal := 0, pretty := false) AS (
    SELECT if(ordinal::INTEGER = 0, _text, _elements[ordinal::INTEGER])
    FROM _postgres.index_definitions WHERE _oid = id::BIGINT
);
CREATE MACRO pg_get_viewdef(id, pretty := false) AS (
    SELECT _text FROM _postgres.view_definitions WHERE _oid = _postgres.pg_regclass(id)
);
CREATE MACRO pg_get_function_result(id) AS (SELECT _result FROM _postgres.macro_definitions WHERE _oid = id);
CREATE MACRO pg_get_function_arguments(id) AS (SELECT _arguments FROM _postgres.macro_definitions WHERE _oid = id);
CREATE MACRO pg_get_function_identity_arguments(id) AS _postgres.pg_get_function_arguments(id);

CREATE MACRO col_description(id, ordinal) AS (
    SELECT _text FROM _postgres.comments WHERE _oid = id::BIGINT AND _attnum = ordinal::INTEGER
);
CREATE MACRO obj_description(id, catalog := NULL) AS _postgres.col_description(id, 0);

CREATE MACRO has_database_privilege
    (name, privilege) AS _postgres.permits(privilege),
    (login, name, privilege) AS _postgres.permits(privilege);
CREATE MACRO has_schema_privilege
    (name, privilege) AS _postgres.permits(privilege),
    (login, name, privilege) AS _postgres.permits(privilege);
CREATE MACRO has_table_privilege
    (name, privilege) AS _postgres.permits(privilege),
    (login, name, privilege) AS _postgres.permits(privilege);
CREATE MACRO has_any_column_privilege
    (name, privilege) AS _postgres.permits(privilege),
    (login, name, privilege) AS _postgres.permits(privilege);

CREATE MACRO _pg_expandarray(items) AS unnest(list_transform(items, lambda item, place: {x: item, n: place::INTEGER}));
CREATE MACRO _pg_expandarray(items) AS TABLE SELECT unnest(items) AS x, generate_subscripts(items, 1)::INTEGER AS n;

-- DuckDB does not know the size of a table.
CREATE MACRO pg_database_size(name) AS NULL::BIGINT;
CREATE MACRO pg_relation_size(id) AS NULL::BIGINT;
CREATE MACRO pg_table_size(id) AS NULL::BIGINT;
CREATE MACRO pg_indexes_size(id) AS NULL::BIGINT;
CREATE MACRO pg_total_relation_size(id) AS NULL::BIGINT;

-- What PostgreSQL answers for an object that does not use the feature.
CREATE MACRO shobj_description(id, catalog) AS NULL::VARCHAR;
CREATE MACRO pg_get_partkeydef(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_ruledef(id, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_get_serial_sequence(relation, name) AS NULL::VARCHAR;
CREATE MACRO pg_get_statisticsobjdef_columns(id) AS NULL::VARCHAR;
CREATE MACRO pg_get_triggerdef(id, pretty := false) AS NULL::VARCHAR;
CREATE MACRO pg_relation_is_publishable(id) AS false;
CREATE MACRO pg_partition_ancestors(id) AS unnest([]::BIGINT[]);
-- DuckDB ignores WITH ORDINALITY after a macro, so the column is always there.
CREATE MACRO pg_partition_ancestors(id) AS TABLE SELECT 0::BIGINT AS relid, 0::BIGINT AS ordinality WHERE false;
