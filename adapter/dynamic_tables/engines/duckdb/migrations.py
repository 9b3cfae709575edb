"""The DuckDB catalog's format. Migration N takes it from version N - 1 to N, and never changes once released.

Each is plain SQL in which {schema} is the catalog's schema, so none can rot with the code around it.
"""

_VERSION_1 = """
CREATE SCHEMA {schema};
CREATE TABLE {schema}.format (version INTEGER NOT NULL);
INSERT INTO {schema}.format VALUES (0);
CREATE TABLE {schema}.definitions (
    id VARCHAR, schema_name VARCHAR, table_name VARCHAR, label VARCHAR, revision VARCHAR,
    target_lag VARCHAR, definition VARCHAR, plan VARCHAR
);
CREATE TABLE {schema}.progress (id VARCHAR, data_time DOUBLE, progress VARCHAR);
CREATE TABLE {schema}.sources (id VARCHAR, tracking VARCHAR);
CREATE TABLE {schema}.refreshes (
    id VARCHAR, label VARCHAR, action VARCHAR, reason VARCHAR, rows_inserted BIGINT, rows_deleted BIGINT,
    started_at DOUBLE, seconds DOUBLE, lag_seconds DOUBLE, estimated_seconds DOUBLE, error VARCHAR
);

CREATE VIEW {schema}.history AS
SELECT label AS "table", action, reason, rows_inserted, rows_deleted, to_timestamp(started_at) AS started_at,
    seconds, lag_seconds, estimated_seconds, error
FROM refreshes;

CREATE VIEW {schema}.internal_tables AS
WITH home AS (
    SELECT any_value(database_name) AS database_name FROM duckdb_tables()
    WHERE schema_name = '_dynamic_tables' AND table_name = 'format' AND comment = '{token}'
), widths AS (
    SELECT table_name, sum(CASE
        WHEN data_type IN ('BOOLEAN', 'TINYINT', 'SMALLINT', 'INTEGER', 'DATE', 'FLOAT') THEN 4
        WHEN data_type IN ('BIGINT', 'UBIGINT', 'DOUBLE') OR data_type LIKE 'TIME%' OR numeric_precision <= 18 THEN 8
        ELSE 16 END) AS width
    FROM duckdb_columns() JOIN home USING (database_name) WHERE schema_name = '_dynamic_tables' GROUP BY ALL
)
SELECT table_name, regexp_extract(table_name, '^(?:state|source)_(.*_[0-9a-f]{{12}})_', 1) AS owner_id,
    table_name LIKE 'source%' AS is_shared, CAST(estimated_size * width AS BIGINT) AS bytes
FROM duckdb_tables() JOIN home USING (database_name) JOIN widths USING (table_name)
WHERE schema_name = '_dynamic_tables' AND owner_id <> '';
COMMENT ON TABLE {schema}.format IS '{token}';

CREATE VIEW {schema}.status AS
WITH owned AS (
    SELECT id, id AS owner_id, FALSE AS is_shared FROM progress
    UNION ALL
    SELECT id, unnest(json_keys(progress, '$.cursors')), TRUE FROM progress
), sizes AS (
    SELECT id, sum(bytes) AS bytes FROM owned JOIN internal_tables USING (owner_id, is_shared) GROUP BY id
)
SELECT id, label AS "table", progress ->> 'mode' AS mode,
    CASE WHEN CAST(progress ->> 'suspended' AS BOOLEAN) THEN 'suspended'
        WHEN CAST(progress ->> 'failures' AS INTEGER) > 0 THEN 'failing' ELSE 'active' END AS state,
    target_lag, epoch(now()) - data_time AS lag_seconds, CAST(progress ->> 'rows' AS BIGINT) AS "rows",
    CAST(coalesce(bytes, 0) AS BIGINT) AS state_bytes, progress ->> 'last_error' AS last_error,
    to_timestamp(data_time) AS data_time,
    CAST(coalesce(progress ->> '$.storage.late_rows', '0') AS BIGINT) AS late_rows
FROM definitions JOIN progress USING (id) LEFT JOIN sizes USING (id);
"""

_VERSION_2 = """
CREATE OR REPLACE VIEW {schema}.status AS
WITH owned AS (
    SELECT id, id AS owner_id, FALSE AS is_shared FROM progress
    UNION ALL
    SELECT id, unnest(json_keys(progress, '$.cursors')), TRUE FROM progress
), sizes AS (
    SELECT id, sum(bytes) AS bytes FROM owned JOIN internal_tables USING (owner_id, is_shared) GROUP BY id
)
SELECT id, label AS "table", progress ->> 'mode' AS mode,
    CASE WHEN CAST(progress ->> 'suspended' AS BOOLEAN) THEN 'suspended'
        WHEN CAST(progress ->> 'failures' AS INTEGER) > 0 THEN 'failing' ELSE 'active' END AS state,
    target_lag, epoch(now()) - data_time AS lag_seconds, CAST(progress ->> 'rows' AS BIGINT) AS "rows",
    CAST(coalesce(bytes, 0) AS BIGINT) AS state_bytes, progress ->> 'last_error' AS last_error,
    to_timestamp(data_time) AS data_time,
    CAST(coalesce(progress ->> '$.storage.late_rows', '0') AS BIGINT) AS late_rows,
    CAST(coalesce(progress ->> '$.storage.kept_rows', '0') AS BIGINT) AS kept_rows,
    coalesce(progress ->> '$.failed_tests[*]', []) AS failed_tests
FROM definitions JOIN progress USING (id) LEFT JOIN sizes USING (id);
"""

MIGRATIONS = (_VERSION_1, _VERSION_2)
OLDEST_READABLE = 1
"""Since this version only views have changed, so a database that is opened read-only needs no migration."""
