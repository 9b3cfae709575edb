"""What a read-only user may use, besides the tables, views, macros and types that a writer has made."""

TABLE_FUNCTIONS = frozenset(
    """
    generate_series range repeat repeat_row unnest json_each json_tree
    duckdb_columns duckdb_constraints duckdb_dependencies duckdb_functions duckdb_indexes duckdb_keywords
    duckdb_schemas duckdb_sequences duckdb_tables duckdb_triggers duckdb_types duckdb_views
    icu_calendar_names pg_timezone_names pragma_collations pragma_table_info pragma_version
    """.split()  # noqa: SIM905
)

VIEWS = frozenset(
    """
    character_sets check_constraints columns constraint_column_usage constraint_table_usage key_column_usage
    referential_constraints schemata table_constraints tables views
    pg_am pg_attrdef pg_attribute pg_class pg_collation pg_constraint pg_database pg_depend pg_description pg_enum
    pg_index pg_indexes pg_namespace pg_prepared_statements pg_proc pg_sequence pg_sequences pg_tables pg_tablespace
    pg_type pg_views
    duckdb_columns duckdb_constraints duckdb_indexes duckdb_schemas duckdb_tables duckdb_types duckdb_views
    sqlite_master sqlite_schema
    """.split()  # noqa: SIM905
)
"""Of DuckDB's own views. The others are refused by name, in any schema."""

FUNCTIONS = frozenset(
    """
    + - age century date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc day dayname dayofmonth
    dayofweek dayofyear decade era generate_series hour isodow isoyear julian last_day make_timestamptz microsecond
    millennium millisecond minute month monthname quarter range second strftime time_bucket timezone timezone_hour
    timezone_minute week weekday weekofyear year yearweek
    current_date current_localtime current_localtimestamp get_current_time get_current_timestamp now today
    transaction_timestamp
    current_database current_query current_schema current_schemas in_search_path txid_current
    error gen_random_uuid random setseed sleep_ms uuid uuidv4 uuidv7
    coalesce grouping unlist unnest
    """.split()  # noqa: SIM905
)
"""Besides those built in that DuckDB calls consistent, which means that only their arguments decide their result."""

REFUSED_FUNCTIONS = frozenset({"json_serialize_plan", "getenv", "get_block_size", "cast_to_type"})
"""They pass for consistent, and reach further."""

REFUSED_TYPES = frozenset({"variant"})
"""A cast of deeply nested JSON to it overflows DuckDB's stack."""

NAMES_A_FUNCTION = frozenset({"aggregate", "array_aggr", "array_aggregate", "list_aggr", "list_aggregate"})
NAMES_TYPES = frozenset({"from_json", "from_json_strict", "json_transform", "json_transform_strict"})
"""In their second argument. DuckDB would download the extension that has such a name."""

LISTINGS = frozenset({'"tables"', '"databases"', '"schemas"', "__show_tables_expanded"})
"""What may follow SHOW, as the parse tree spells it."""
