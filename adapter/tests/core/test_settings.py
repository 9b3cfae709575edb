"""A table's rows must not depend on who refreshes it, or under which settings."""

import re
from pathlib import Path

import duckdb
import pytest

from dynamic_tables import DynamicTableError, DynamicTables
from dynamic_tables.engines.duckdb import settings
from support import actions, assert_equals_query, rows

NOT_PINNED = {
    "pinned under another name": "null_order schema search_path",
    "speed and resources": """
        allocator_background_threads allocator_bulk_deallocation_flush_threshold allocator_flush_threshold
        approximate_join_order_threshold asof_loop_join_threshold async_threads block_allocator_memory
        disable_parquet_prefetching disabled_optimizers dynamic_or_filter_threshold enable_fsst_vectors enable_optimizer
        external_threads index_scan_max_count index_scan_percentage late_materialization_max_rows max_execution_time
        max_memory max_streaming_buffer_size max_temp_directory_size memory_limit merge_join_threshold
        nested_loop_join_threshold operator_memory_limit ordered_aggregate_threshold parquet_prefetch_column_gap
        parquet_use_page_index perfect_ht_threshold pin_threads pivot_filter_threshold prefer_range_joins
        prefetch_all_parquet_files read_ahead_depth scheduler_process_partial standard_vector_size
        storage_block_prefetch streaming_buffer_size temp_directory threads worker_threads""",
    "only the order of rows, which no table promises": "preserve_insertion_order",
    "caches": """
        cache_local_files enable_external_file_cache enable_http_metadata_cache external_file_cache_local_max_block_size
        external_file_cache_remote_max_block_size external_file_cache_remote_min_block_size
        external_file_cache_request_sizing external_file_cache_spill parquet_metadata_cache
        validate_external_file_cache""",
    "storage and transactions": """
        auto_checkpoint_skip_wal_threshold checkpoint_on_detach checkpoint_threshold
        current_transaction_invalidation_policy debug_checkpoint_scan_sleep_ms default_block_size
        default_transaction_invalidation_policy disable_database_invalidation disabled_compression_methods
        enable_macro_dependencies enable_optimistic_write enable_view_dependencies force_compression fsync_mode
        geometry_minimum_shredding_size immediate_transaction_mode initial_column_segment_size max_vacuum_tasks
        partitioned_write_flush_threshold partitioned_write_max_open_files storage_compatibility_version
        temp_file_encryption variant_minimum_shredding_size wal_autocheckpoint wal_autocheckpoint_entries
        write_buffer_row_group_count write_buffer_row_group_memory_limit zstd_min_string_length""",
    "what the process may reach, which a table must not override": """
        access_mode allow_community_extensions allow_extension_repositories allow_extensions_metadata_mismatch
        allow_persistent_secrets allow_unredacted_secrets allow_unsigned_extensions allowed_configs allowed_directories
        allowed_paths autoinstall_extension_repository autoinstall_known_extensions autoload_known_extensions
        custom_extension_repository custom_user_agent default_secret_storage disabled_filesystems duckdb_api
        enable_external_access extension_directories extension_repository_directory home_directory
        http_client_pool_capacity http_proxy http_proxy_password http_proxy_username http_retry_quota_throttled
        http_retry_throttled_wait_ms lock_configuration password secret_directory user username""",
    "an extension's grammar, in which our own statements are not written": """
        active_grammar_extensions allow_parser_override_extension current_dialect""",
    "how results and errors reach a client": """
        arrow_large_buffer_size arrow_lossless_conversion arrow_output_list_view arrow_output_version
        catalog_error_max_schemas disabled_log_types enable_logging enable_profiling enable_progress_bar
        enable_progress_bar_print enabled_log_types errors_as_json explain_output log_query_path logging_level
        logging_mode logging_sink profile_output profiling_coverage profiling_output profiling_renderer_settings
        progress_bar_time redact_http_logs tracked_metrics warnings_as_errors""",
    "Python's variables, which a refresh never reads": """
        pandas_analyze_sample python_enable_replacements python_scan_all_frames""",
}


def test_every_setting_is_classified(db):
    classified = [*settings.PINNED, *" ".join(NOT_PINNED.values()).split()]
    assert sorted(classified) == sorted(name for (name,) in rows(db, "select name from duckdb_settings()"))


@pytest.mark.parametrize(
    ("setting", "value", "sql"),
    [
        ("json_geometry_format", "geojson", "select k, to_json('POINT(1 2)'::geometry)::text as j from t"),
        ("binary_as_string", "true", "select k, b from t, '{folder}/*.parquet'"),
        ("file_search_path", "{folder}", "select k, b from t, 'one.parquet'"),
        ("order_by_non_integer_literal", "true", "select k from t order by 'x'"),
        ("preserve_identifier_case", "lowercase", "select k as Upper from t"),
    ],
)
@pytest.mark.parametrize("scope", ["session", "global"])
def test_a_table_keeps_its_setting(db, tables, tmp_path, scope, setting, value, sql):
    db.execute(f"create table t as select 1 as k; copy (select 'a'::blob as b) to '{tmp_path}/one.parquet'")
    sql, assignment = sql.format(folder=tmp_path), f"set {scope} {setting} = '{value.format(folder=tmp_path)}'"
    db.execute(assignment)
    tables.create("pinned", sql, refresh_mode="incremental")
    db.execute(f"reset {scope} {setting}; insert into t values (2)")
    assert actions(tables.refresh()) == {"pinned": "incremental"}
    db.execute(assignment)
    assert_equals_query(db, "pinned", sql)


def test_a_locked_configuration():
    with duckdb.connect(config={"lock_configuration": True}) as db:
        db.execute("create table t as select 1 as k; create macro twice(x) as x * 2")
        tables, sql = DynamicTables(db), "select twice(k) as k, count(*) as n from t group by all"
        tables.create("counts", sql)
        db.execute("insert into t values (1)")
        assert actions(tables.refresh()) == {"counts": "incremental"}
        assert_equals_query(db, "counts", sql)
        with pytest.raises(DynamicTableError, match="main.counts: a setting that it pins .* allowed_configs"):
            tables.create("counts", sql, refresh_settings={"TimeZone": "Asia/Tokyo"})


def test_the_dbt_package_knows_the_same_settings_and_their_defaults(db):
    macro = (
        (Path(__file__).parents[3] / "macros/package/definition.sql")
        .read_text()
        .partition("macro duckdb_defaults() %}")[2]
    )
    listed = dict(re.findall(r"'(\w+)': '(\w*)'", macro.partition("endmacro")[0]))
    defaults = dict(rows(db, "select name, value from duckdb_settings()"))
    assert listed == {name: defaults[name] for name in settings.PINNED if name != "TimeZone"}
