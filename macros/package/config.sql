{#- Each config key and its aliases, as in dynamic_tables/config.py. -#}
{% macro config_keys() %}
  {{ return({
    'target_lag': ['freshness'],
    'refresh_cron': [],
    'refresh_mode': ['auto_refresh_mode'],
    'initialize': [],
    'auto_refresh_enable': ['scheduler'],
    'refresh_start': [],
    'on_configuration_change': [],
    'partition_by': ['partition_key'],
    'partition_active_time': ['auto_refresh_partition_active_time'],
    'partition_time_format': ['partition_key_time_format'],
    'immutable_where': ['frozen_where'],
    'backfill_from': [],
    'cold_after': [],
    'cold_location': [],
    'cluster_by': ['clustering_key'],
    'distribution_key': [],
    'indexes': [],
    'state_ttl': [],
    'computing_resource': [],
    'refresh_settings': [],
    'base_table_cdc_format': [],
    'query_rewrite': [],
    'on_test_failure': [],
  }) }}
{% endmacro %}


{#- The current model's keys as they were written, from its config or its meta. -#}
{% macro given_config() %}
  {% set direct = dict(model.config) %}
  {#- dbt fills in a default for the one, and drops the other unless it is a map. -#}
  {% if 'on_configuration_change' not in model.unrendered_config %}
    {% do direct.pop('on_configuration_change', none) %}
  {% endif %}
  {% set freshness = (model.get('config_call_dict') or {}).get('freshness', model.unrendered_config.get('freshness')) %}
  {% do direct.update({'freshness': render(freshness) if freshness is string else none}) %}

  {% set given = {'meta': {}} %}
  {% for written, kept in [(direct, given), (model.config.get('meta') or {}, given.meta)] %}
    {% for key, aliases in dynamic_tables.config_keys().items() %}
      {% for spelling in [key] + aliases if written.get(spelling) is not none %}
        {% set value = written[spelling] %}
        {% do kept.update({spelling: value if value is iterable or value is number else value | string}) %}
      {% endfor %}
    {% endfor %}
  {% endfor %}
  {{ return(given) }}
{% endmacro %}


{#- The values by their keys' own names. The runner checks the rest, and suspends a table whose config is wrong. -#}
{% macro checked_config(given) %}
  {% set values = {} %}
  {% for key, aliases in dynamic_tables.config_keys().items() %}
    {% for written in (given.meta, given) %}
      {% for spelling in [key] + aliases if spelling in written %}
        {% do values.update({key: written[spelling]}) %}
      {% endfor %}
    {% endfor %}
  {% endfor %}

  {% set duration = '(\\d+(\\.\\d+)?\\s*(s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|weeks?|months?|y|years?)\\s*)+' %}
  {% for key, pattern, advice in [
    ('target_lag', 'downstream|upstream|immediate|' ~ duration, "is not a duration. Write it like '5 minutes', or use 'downstream'"),
    ('refresh_mode', 'auto|incremental|full', 'is not a mode. Use auto, incremental or full'),
    ('initialize', 'on_create|on_schedule', 'is not a choice. Use on_create or on_schedule'),
  ] if key in values and not modules.re.fullmatch(pattern, values[key] | string | trim | lower) %}
    {% do exceptions.raise_compiler_error(model.name ~ ": " ~ key ~ " '" ~ values[key] ~ "' " ~ advice ~ ".") %}
  {% endfor %}

  {% if values.get('on_test_failure', 'ignore') | lower != 'ignore' %}
    {% do exceptions.raise_compiler_error(model.name ~ ": on_test_failure needs dbt with `type: dynamic`, which compiles the tests. Remove it.") %}
  {% endif %}
  {% if target.type == 'trino' %}
    {% for key in ('immutable_where', 'backfill_from', 'partition_active_time', 'cold_after', 'cold_location', 'state_ttl') if key in values %}
      {% do exceptions.raise_compiler_error(model.name ~ ": Trino cannot honour " ~ key ~ ". Remove it.") %}
    {% endfor %}
  {% endif %}
  {% set ignored = {
    'trino': ['indexes', 'partition_time_format', 'base_table_cdc_format', 'computing_resource'],
    'duckdb': ['distribution_key'],
  } %}
  {% for key in ignored[target.type] if key in values %}
    {% do log(model.name ~ ": " ~ key ~ " has no effect on this engine.", info=true) %}
  {% endfor %}
  {% for key in ('properties', 'file_format', 'sql_header') if model.config.get(key) %}
    {% do log(model.name ~ ": " ~ key ~ " has no effect on a dynamic table of the package.", info=true) %}
  {% endfor %}
  {{ return(values) }}
{% endmacro %}
