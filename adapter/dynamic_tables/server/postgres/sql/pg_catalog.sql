-- PostgreSQL's system catalogs. Oid 11 is the schema pg_catalog, 2 and 403 are the access methods heap and btree,
-- and 100 is the default collation.

CREATE VIEW pg_namespace AS
SELECT oid, nspname, owner_role() AS nspowner, NULL::VARCHAR[] AS nspacl
FROM (
    SELECT schema_oid AS oid, nspname FROM schemas
    WHERE nspname <> 'pg_temp_1' OR schema_oid IN (SELECT schema_oid FROM relations)
    UNION ALL VALUES (11, 'pg_catalog'), (13000, 'information_schema')
);

-- psql looks for foreign keys only if a table may have triggers.
CREATE VIEW pg_class AS
SELECT
    oid, name AS relname, schema_oid AS relnamespace, 0::BIGINT AS reltype, 0::BIGINT AS reloftype,
    owner_role() AS relowner, (CASE kind WHEN 'r' THEN 2 WHEN 'i' THEN 403 ELSE 0 END)::BIGINT AS relam,
    0::BIGINT AS relfilenode, 0::BIGINT AS reltablespace, 0 AS relpages,
    coalesce(estimated_size, -1)::FLOAT AS reltuples, 0 AS relallvisible, 0::BIGINT AS reltoastrelid,
    coalesce(index_count > 0, false) AS relhasindex, false AS relisshared,
    if(nspname = 'pg_temp_1', 't', 'p') AS relpersistence, kind AS relkind,
    coalesce(column_count, 0)::SMALLINT AS relnatts,
    coalesce(check_constraint_count, 0)::SMALLINT AS relchecks, false AS relhasrules, kind = 'r' AS relhastriggers,
    false AS relhassubclass, false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
    if(kind = 'r', 'd', 'n') AS relreplident, false AS relispartition, NULL::VARCHAR[] AS relacl,
    NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
FROM (
    FROM relations
    UNION ALL BY NAME
    SELECT oid, name, schema_oid, nspname, 'i' AS kind, len(attnums) AS column_count FROM indexes
);

CREATE VIEW pg_attribute AS
SELECT
    table_oid AS attrelid, column_name AS attname, type_oid::UINTEGER AS atttypid, type_size::SMALLINT AS attlen,
    column_index::SMALLINT AS attnum, modifier::INTEGER AS atttypmod, dimensions::SMALLINT AS attndims,
    type_size IN (1, 2, 4, 8) AS attbyval, 'i' AS attalign, if(type_size < 0, 'x', 'p') AS attstorage,
    '' AS attcompression,
    coalesce(NOT is_nullable, false) AS attnotnull, column_default IS NOT NULL AS atthasdef, false AS atthasmissing,
    '' AS attidentity, if(is_generated, 's', '') AS attgenerated, false AS attisdropped, true AS attislocal,
    0::SMALLINT AS attinhcount, -1::SMALLINT AS attstattarget,
    if(type_oid IN (25, 1009), 100, 0)::BIGINT AS attcollation,
    NULL::VARCHAR[] AS attacl, NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
FROM (
    FROM table_columns
    UNION ALL BY NAME
    SELECT e.oid AS table_oid, coalesce(column_name, 'expr') AS column_name, place AS column_index,
        coalesce(type_oid, 25) AS type_oid, coalesce(type_size, -1) AS type_size, coalesce(modifier, -1) AS modifier,
        coalesce(dimensions, 0) AS dimensions
    FROM index_elements e LEFT JOIN table_columns c ON c.table_oid = e.table_oid AND c.column_index = e.attnum
);

CREATE VIEW pg_attrdef AS
SELECT (table_oid << 20) + (1 << 19) + column_index AS oid, table_oid AS adrelid, column_index::SMALLINT AS adnum,
    column_default AS adbin
FROM duckdb_columns() JOIN schemas USING (schema_oid) WHERE column_default IS NOT NULL AND NOT internal;

-- The protocol sends the two lists of USMALLINT as int2vector.
CREATE VIEW pg_index AS
SELECT
    oid AS indexrelid, table_oid AS indrelid, len(attnums)::SMALLINT AS indnatts, len(attnums)::SMALLINT AS indnkeyatts,
    is_unique AS indisunique, false AS indnullsnotdistinct, is_primary AS indisprimary, false AS indisexclusion,
    true AS indimmediate, false AS indisclustered, true AS indisvalid, false AS indcheckxmin, true AS indisready,
    true AS indislive, false AS indisreplident, attnums::USMALLINT[] AS indkey,
    repeat([0::BIGINT], len(attnums)) AS indcollation, repeat([0::BIGINT], len(attnums)) AS indclass,
    repeat([0::USMALLINT], len(attnums)) AS indoption,
    nullif(array_to_string(list_filter(elements, lambda element, place: attnums[place] = 0), ', '), '') AS indexprs,
    NULL::VARCHAR AS indpred
FROM indexes;

CREATE VIEW pg_constraint AS
SELECT
    oid, constraint_name AS conname, schema_oid AS connamespace, kind AS contype, false AS condeferrable,
    false AS condeferred, true AS convalidated, table_oid AS conrelid, 0::BIGINT AS contypid,
    if(kind IN ('p', 'u'), oid + 1, coalesce(key_oid + 1, 0)) AS conindid, 0::BIGINT AS conparentid,
    coalesce(key_table_oid, 0) AS confrelid, if(kind = 'f', 'a', ' ') AS confupdtype,
    if(kind = 'f', 'a', ' ') AS confdeltype, if(kind = 'f', 's', ' ') AS confmatchtype, true AS conislocal,
    0::SMALLINT AS coninhcount, kind <> 'c' AS connoinherit, attnums AS conkey, key_attnums AS confkey,
    NULL::BIGINT[] AS conexclop, expression AS conbin
FROM constraints LEFT JOIN foreign_keys USING (oid);

CREATE VIEW pg_type AS
SELECT
    oid, name AS typname, 11::BIGINT AS typnamespace, owner_role() AS typowner, size::SMALLINT AS typlen,
    size IN (1, 2, 4, 8) AS typbyval, 'b' AS typtype, category AS typcategory, false AS typispreferred,
    true AS typisdefined, ',' AS typdelim, 0::BIGINT AS typrelid, element AS typelem, array_oid AS typarray,
    routine || 'in' AS typinput, routine || 'out' AS typoutput, routine || 'recv' AS typreceive,
    routine || 'send' AS typsend, 'i' AS typalign, if(size < 0, 'x', 'p') AS typstorage, false AS typnotnull,
    0::BIGINT AS typbasetype, -1 AS typtypmod, 0 AS typndims, if(oid IN (25, 1009), 100, 0)::BIGINT AS typcollation,
    NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
FROM (
    SELECT oid, name, size, category, if(name = 'int2vector', 21, 0)::BIGINT AS element, array_oid, name AS routine
    FROM known_types
    UNION ALL SELECT array_oid, '_' || name, -1, 'A', oid, 0, 'array_' FROM known_types
);

CREATE VIEW pg_description AS
SELECT _oid AS objoid, _catalog::BIGINT AS classoid, _attnum AS objsubid, _text AS description FROM comments;

CREATE VIEW pg_sequence AS
SELECT sequence_oid AS seqrelid, 20::BIGINT AS seqtypid, start_value AS seqstart, increment_by AS seqincrement,
    max_value AS seqmax, min_value AS seqmin, 1::BIGINT AS seqcache, cycle AS seqcycle
FROM duckdb_sequences() JOIN schemas USING (schema_oid);

CREATE VIEW pg_proc AS
SELECT
    function_oid AS oid, function_name AS proname, schema_oid AS pronamespace, owner_role() AS proowner,
    14::BIGINT AS prolang, 'f' AS prokind, false AS prosecdef, false AS proisstrict,
    function_type = 'table_macro' AS proretset, 'v' AS provolatile, 'u' AS proparallel,
    len(parameters)::SMALLINT AS pronargs,
    25::BIGINT AS prorettype, repeat([25::BIGINT], len(parameters)) AS proargtypes, NULL::BIGINT[] AS proallargtypes,
    NULL::VARCHAR[] AS proargmodes, parameters AS proargnames, macro_definition AS prosrc, NULL::VARCHAR[] AS proacl
FROM macros;

CREATE VIEW pg_database AS
SELECT
    database_oid AS oid, database_name AS datname, owner_role() AS datdba, 6 AS encoding, 'c' AS datlocprovider,
    false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663::BIGINT AS dattablespace, 'C' AS datcollate,
    'C' AS datctype, NULL::VARCHAR AS daticulocale, NULL::VARCHAR AS daticurules, NULL::VARCHAR[] AS datacl
FROM duckdb_databases() WHERE database_name = current_database();

-- Objects have no owner in DuckDB, so they pass for those of the first login. No other login but one's own is shown.
CREATE VIEW pg_roles AS
SELECT
    if(name = 'admin', owner_role(), 16384) AS oid, name AS rolname,
    name <> parameters()['session_authorization'] OR parameters()['is_superuser'] = 'on' AS rolsuper,
    true AS rolinherit,
    false AS rolcreaterole, false AS rolcreatedb, true AS rolcanlogin, false AS rolreplication, -1 AS rolconnlimit,
    NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls, NULL::VARCHAR[] AS rolconfig
FROM (SELECT 'admin' AS name UNION SELECT parameters()['session_authorization']);

CREATE VIEW pg_user AS
SELECT rolname AS usename, oid AS usesysid, false AS usecreatedb, rolsuper AS usesuper, false AS userepl,
    false AS usebypassrls, rolvaliduntil AS valuntil, rolconfig AS useconfig
FROM pg_roles;

CREATE VIEW pg_settings AS
SELECT key AS name, value AS setting, NULL::VARCHAR AS unit, NULL::VARCHAR AS category, NULL::VARCHAR AS short_desc,
    'user' AS context, 'string' AS vartype, 'session' AS source
FROM (SELECT unnest(map_entries(parameters()), recursive := true));

CREATE VIEW pg_am AS FROM (VALUES (2::BIGINT, 'heap', 't'), (403, 'btree', 'i')) methods(oid, amname, amtype);
CREATE VIEW pg_language AS SELECT 14::BIGINT AS oid, 'sql' AS lanname;

CREATE VIEW pg_collation AS
SELECT 100::BIGINT AS oid, 'default' AS collname, 11::BIGINT AS collnamespace, owner_role() AS collowner,
    'd' AS collprovider, true AS collisdeterministic, -1 AS collencoding, 'C' AS collcollate, 'C' AS collctype;

CREATE VIEW pg_tablespace AS
SELECT 1663::BIGINT AS oid, 'pg_default' AS spcname, owner_role() AS spcowner, NULL::VARCHAR[] AS spcacl,
    NULL::VARCHAR[] AS spcoptions;

CREATE VIEW pg_tables AS
SELECT nspname AS schemaname, name AS tablename, 'admin' AS tableowner, NULL::VARCHAR AS tablespace,
    index_count > 0 AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
FROM relations WHERE kind = 'r';

CREATE VIEW pg_views AS
SELECT nspname AS schemaname, name AS viewname, 'admin' AS viewowner, _text AS definition
FROM relations JOIN view_definitions ON _oid = oid;

CREATE VIEW pg_indexes AS
SELECT nspname AS schemaname, table_name AS tablename, name AS indexname, NULL::VARCHAR AS tablespace, _text AS indexdef
FROM indexes JOIN index_definitions ON _oid = oid;

CREATE VIEW pg_sequences AS
SELECT nspname AS schemaname, sequence_name AS sequencename, 'admin' AS sequenceowner, 'bigint' AS data_type,
    start_value, min_value, max_value, increment_by, cycle, 1::BIGINT AS cache_size, last_value
FROM duckdb_sequences() JOIN schemas USING (schema_oid);

-- DuckDB counts no activity, but tools take the number of rows from here.
CREATE VIEW pg_stat_user_tables AS
SELECT oid AS relid, nspname AS schemaname, name AS relname, estimated_size AS n_live_tup
FROM relations WHERE kind = 'r';

CREATE MACRO pg_get_keywords() AS TABLE
SELECT keyword_name AS word, upper(keyword_category[1]) AS catcode, keyword_category AS catdesc FROM duckdb_keywords();

-- Tools ask these about features that DuckDB lacks. They stay empty.
CREATE TABLE pg_auth_members (
    oid OID, roleid OID, member OID, grantor OID, admin_option BOOL, inherit_option BOOL, set_option BOOL
);
CREATE TABLE pg_depend (
    classid OID, objid OID, objsubid INT, refclassid OID, refobjid OID, refobjsubid INT, deptype TEXT
);
CREATE TABLE pg_enum (oid OID, enumtypid OID, enumsortorder FLOAT, enumlabel TEXT);
CREATE TABLE pg_extension (oid OID, extname TEXT, extowner OID, extnamespace OID, extrelocatable BOOL, extversion TEXT);
CREATE TABLE pg_foreign_server (oid OID, srvname TEXT, srvowner OID, srvfdw OID, srvoptions TEXT[]);
CREATE TABLE pg_foreign_table (ftrelid OID, ftserver OID, ftoptions TEXT[]);
CREATE TABLE pg_inherits (inhrelid OID, inhparent OID, inhseqno INT, inhdetachpending BOOL);
CREATE TABLE pg_matviews (schemaname TEXT, matviewname TEXT, matviewowner TEXT, ispopulated BOOL, definition TEXT);
CREATE TABLE pg_opclass (oid OID, opcmethod OID, opcname TEXT, opcnamespace OID, opcintype OID, opcdefault BOOL);
CREATE TABLE pg_partitioned_table (partrelid OID, partstrat TEXT, partnatts SMALLINT, partattrs SMALLINT[]);
CREATE TABLE pg_policy (
    oid OID, polname TEXT, polrelid OID, polcmd TEXT, polpermissive BOOL, polroles OID[], polqual TEXT,
    polwithcheck TEXT
);
CREATE TABLE pg_publication (oid OID, pubname TEXT, pubowner OID, puballtables BOOL);
CREATE TABLE pg_publication_namespace (oid OID, pnpubid OID, pnnspid OID);
CREATE TABLE pg_publication_rel (oid OID, prpubid OID, prrelid OID, prqual TEXT, prattrs SMALLINT[]);
CREATE TABLE pg_range (rngtypid OID, rngsubtype OID, rngmultitypid OID, rngcollation OID);
CREATE TABLE pg_rewrite (oid OID, rulename TEXT, ev_class OID, ev_type TEXT, ev_enabled TEXT, is_instead BOOL);
CREATE TABLE pg_shdescription (objoid OID, classoid OID, description TEXT);
CREATE TABLE pg_statistic_ext (
    oid OID, stxrelid OID, stxname TEXT, stxnamespace OID, stxstattarget INT, stxkeys SMALLINT[], stxkind TEXT[]
);
CREATE TABLE pg_trigger (
    oid OID, tgrelid OID, tgparentid OID, tgname TEXT, tgfoid OID, tgtype SMALLINT, tgenabled TEXT, tgisinternal BOOL,
    tgconstraint OID
);
