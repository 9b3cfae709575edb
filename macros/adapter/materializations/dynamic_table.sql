{#- Under `type: dynamic` the adapter's type is still duckdb. The choices are made in Python. -#}
{% materialization dynamic_table, adapter='duckdb' %}

  {% set dynamic_table = adapter.read_dynamic_table(config, graph, render) %}

  {#- A query that --empty or --sample has cut down has nothing to maintain, and must not scan its sources. -#}
  {% if adapter.builds_only_some_rows() %}
    {% if adapter.spare_frozen_rows(dynamic_table) %}
      {% do store_raw_result('main', message='left as it is, since it holds history', code='no_change', rows_affected=0) %}
      {{ return({'relations': []}) }}
    {% endif %}
    {{ return(materialization_table_duckdb()) }}
  {% endif %}

  {% set existing_relation = load_cached_relation(this) %}

  {{ run_hooks(pre_hooks, inside_transaction=False) }}
  {{ run_hooks(pre_hooks, inside_transaction=True) }}

  {% if config.get('sql_header') %}
    {% call statement('sql_header') %}{{ config.get('sql_header') }}{% endcall %}
  {% endif %}

  {% set query, columns_ddl = sql, none %}
  {% if config.get('contract').enforced %}
    {% do get_assert_columns_equivalent(sql) %}
    {% set query, columns_ddl = get_select_subquery(sql), adapter.dynamic_table_columns(model) %}
  {% endif %}

  {% set deployment = adapter.deploy_dynamic_table(dynamic_table, query, columns_ddl, should_full_refresh()) %}
  {% do store_result('main', deployment.response) %}
  {% do write(deployment.script) %}
  {% set target_relation = this.incorporate(type=deployment.relation_type) %}
  {% if existing_relation is not none and existing_relation.type != target_relation.type %}
    {% do adapter.cache_dropped(existing_relation) %}
  {% endif %}

  {{ run_hooks(post_hooks, inside_transaction=True) }}
  {% do apply_grants(target_relation, config.get('grants'), should_revoke(existing_relation, false)) %}
  {% do persist_docs(target_relation, model) %}
  {% do adapter.commit_if_open() %}
  {{ run_hooks(post_hooks, inside_transaction=False) }}

  {{ return({'relations': [target_relation]}) }}

{% endmaterialization %}
