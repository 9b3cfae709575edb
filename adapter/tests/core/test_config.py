import json

import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.config import parse_config, parse_source_config

EVERY_KEY = {
    "freshness": "1h 30 min",
    "auto_refresh_mode": "INCREMENTAL",
    "initialize": "on_schedule",
    "scheduler": "disable",
    "refresh_start": "2030-01-01 06:00",
    "on_configuration_change": "fail",
    "partition_key": '"a, b"',
    "auto_refresh_partition_active_time": "2 days",
    "partition_key_time_format": "yyyymmdd",
    "immutable_where": "x < 1",
    "cold_after": "1 year",
    "cold_location": "cold",
    "clustering_key": "a, b",
    "indexes": [{"columns": ["a"], "unique": True}],
    "state_ttl": "30s",
    "computing_resource": "serverless",
    "refresh_settings": {"threads": 1},
    "base_table_cdc_format": "binlog",
}


def test_aliases_and_meta_mean_the_same_and_survive_storage():
    config = parse_config("m", EVERY_KEY)
    assert (config.target_lag.seconds, config.refresh_mode, config.auto_refresh_enable) == (5400, "incremental", False)
    assert (config.partition_by, config.cluster_by, config.computing_resource) == ("a, b", ("a", "b"), "isolated")
    assert parse_config("m", {"meta": EVERY_KEY | {"owner": "finance"}}) == config
    assert parse_config("m", json.loads(json.dumps(config.as_mapping()))) == config


def test_two_spellings_may_agree():
    assert parse_config("m", {"target_lag": "60 seconds", "freshness": "1 minute"}).target_lag.seconds == 60


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            {"target_lag": "5 minuts"},
            "target_lag '5 minuts' is not a duration. Write it like '5 minutes', or use 'down",
        ),
        ({"target_lag": "0 seconds"}, "out of range"),
        ({"target_lag": 5}, "not a duration"),
        ({"target_lag": "1m", "meta": {"freshness": "2m"}}, "disagree"),
        ({"target_lags": "1m"}, "Did you mean target_lag"),
        ({"meta": {"refresh_mod": "full"}}, "Did you mean refresh_mode"),
        ({"refresh_mode": "fast"}, "one of: auto, incremental, full"),
        ({"refresh_start": "soon"}, "not a timestamp"),
        ({"partition_by": ["a", "b"]}, "not one column"),
        ({"partition_active_time": "1 day"}, "needs partition_by"),
        ({"partition_by": "a", "cold_after": "1 day"}, "needs cold_location"),
        ({"indexes": ["a"]}, "not a list of indexes"),
        ({"refresh_settings": {"threads = 1; --": 1}}, "not a map of settings"),
    ],
)
def test_a_bad_value_names_the_model_the_cause_and_the_fix(given, message):
    with pytest.raises(DynamicTableError, match=f"^orders: .*{message}"):
        parse_config("orders", given)


def test_source_keys_are_checked():
    with pytest.raises(DynamicTableError, match="raw: format needs location"):
        parse_source_config("raw", {"format": "delta"})
    with pytest.raises(DynamicTableError, match="Did you mean change_capture"):
        parse_source_config("raw", {"change_captur": "binlog"})


def test_keys_of_other_warehouses_get_a_note(tables, caplog):
    tables.create("one", "select 1 as k", snowflake_warehouse="wh", distribution_key="k")
    assert ["snowflake_warehouse" in caplog.messages[0], "distribution_key" in caplog.messages[1]] == [True, True]
