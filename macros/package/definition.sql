{#- What is registered for the current model. dynamic_tables/refresh/adoption.py reads it. -#}
{% macro definition(sql) %}
  {% set given = dynamic_tables.given_config() %}
  {% set values = dynamic_tables.checked_config(given) %}
  {% set layout = {} %}
  {% for key in ('partition_by', 'distribution_key', 'cluster_by') if key in values %}
    {% set names = values[key].split(',') if values[key] is string else values[key] %}
    {% do layout.update({key: names | map('trim') | map('trim', '"') | map('lower') | list}) %}
  {% endfor %}
  {% set query = modules.re.sub('[;\\s]+$', '', sql) | trim %}
  {% set settings = dynamic_tables.pinned_settings() %}
  {% set definition = {
    'unique_id': model.unique_id,
    'name': model.name,
    'tags': model.tags,
    'refs': dynamic_tables.relations_behind(model.depends_on.nodes) | unique | list,
    'sql': query,
    'settings': settings,
    'config': given,
    'layout': layout,
    'query': local_md5(query ~ tojson(settings)),
    'starts_empty': values.get('initialize', '') | lower == 'on_schedule',
    'on_configuration_change': values.get('on_configuration_change', 'apply') | lower,
  } %}
  {% set needs_dbt = dynamic_tables.needs_dbt() %}
  {% do definition.update({'needs_dbt': needs_dbt} if needs_dbt else {}) %}
  {{ return(dict(definition, revision=local_md5(tojson(definition, sort_keys=true)))) }}
{% endmacro %}


{#- The settings that change a query's result, which the runner then uses too. -#}
{% macro pinned_settings() %}
  {% if target.type == 'trino' %}
    {{ return({'time_zone': run_query('select current_timezone()')[0][0], 'schema': target.schema}) }}
  {% endif %}
  {% set defaults, session = dynamic_tables.duckdb_defaults(), {} %}
  {% for name, value in run_query('select name, value from duckdb_settings() order by 1') %}
    {% do session.update({name: value} if name == 'TimeZone' or defaults.get(name, value) != value else {}) %}
  {% endfor %}
  {{ return({'session': session}) }}
{% endmacro %}


{#- The settings of dynamic_tables/engines/duckdb/settings.py. Only one that the profile has changed is registered. -#}
{% macro duckdb_defaults() %}
  {{ return({
    'Calendar': 'gregorian', 'default_collation': '', 'default_order': 'ASCENDING', 'default_null_order': 'NULLS_LAST',
    'integer_division': 'false', 'ieee_floating_point_ops': 'true', 'scalar_subquery_error_on_multiple_rows': 'true',
    'dialect_compatibility_mode': 'NONE', 'preserve_identifier_case': 'preserve_case',
    'order_by_non_integer_literal': 'false', 'show_behavior': 'AUTO', 'disable_timestamptz_casts': 'false',
    'pivot_limit': '100000', 'max_expression_depth': '1000', 'json_geometry_format': 'wkt', 'ignore_unknown_crs': 'false',
    'binary_as_string': 'false', 'enable_geoparquet_conversion': 'true', 'parquet_can_have_nan': 'false',
    'file_search_path': '',
  }) }}
{% endmacro %}


{% macro relations_behind(unique_ids) %}
  {% set relations = [] %}
  {% for node in dynamic_tables.nodes_behind(unique_ids) %}
    {% set parts = [node.database, node.schema, node.get('identifier') or node.alias] %}
    {% do relations.append('"' ~ parts | map('replace', '"', '""') | join('"."') ~ '"') %}
  {% endfor %}
  {{ return(relations) }}
{% endmacro %}


{#- The nodes that hold the rows, found by looking through views and ephemeral models. -#}
{% macro nodes_behind(unique_ids, seen=none) %}
  {% set nodes, seen = [], [] if seen is none else seen %}
  {% for unique_id in unique_ids if unique_id not in seen %}
    {% do seen.append(unique_id) %}
    {% set node = graph.nodes.get(unique_id) or graph.sources.get(unique_id) %}
    {% if node and node.config.get('materialized') in ('view', 'ephemeral') %}
      {% do nodes.extend(dynamic_tables.nodes_behind(node.depends_on.nodes, seen)) %}
    {% elif node %}
      {% do nodes.append(node) %}
    {% endif %}
  {% endfor %}
  {{ return(nodes) }}
{% endmacro %}
