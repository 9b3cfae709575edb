{#- With dbt-postgres pointed at `dbt-dynamic run --serve`. The server deploys: see dynamic_tables/server/dbt_package.py. -#}
{% materialization dynamic_table, adapter='postgres' %}

  {% if not dynamic_tables.is_served() %}
    {% do exceptions.raise_compiler_error(
      model.name ~ ": this target is PostgreSQL itself, which has no dynamic tables. Point it at `dbt-dynamic run --serve`."
    ) %}
  {% endif %}
  {% set existing_relation = load_cached_relation(this) %}

  {#- A query that --empty or --sample has cut down is not one to maintain. -#}
  {% if dynamic_tables.builds_only_some_rows() and existing_relation is not none %}
    {% do store_raw_result('main', message='left as it is', code='no_change', rows_affected=0) %}
    {{ return({'relations': []}) }}
  {% elif dynamic_tables.builds_only_some_rows() %}
    {{ return(materialization_table_default()) }}
  {% endif %}

  {{ run_hooks(pre_hooks, inside_transaction=False) }}
  {{ run_hooks(pre_hooks, inside_transaction=True) }}
  {% if config.get('sql_header') %}
    {% call statement('sql_header') %}{{ config.get('sql_header') }}{% endcall %}
  {% endif %}
  {% if config.get('contract').enforced %}
    {% do get_assert_columns_equivalent(sql) %}
  {% endif %}

  {% set column_comments = {} %}
  {% for name, column in model.columns.items() if config.persist_column_docs() %}
    {% do column_comments.update({name: column.description}) %}
  {% endfor %}
  {% set deployed = dynamic_tables.call_server('deploy', dict(
    dynamic_tables.named(model),
    unique_id=model.unique_id,
    tags=model.tags,
    target=target.schema,
    sql=sql,
    config=dynamic_tables.given_config(),
    refs=dynamic_tables.relations_behind(model.depends_on.nodes) | unique | list,
    sources=dynamic_tables.sources_behind(model.depends_on.nodes),
    needs_dbt=dynamic_tables.needs_dbt(),
    full_refresh=should_full_refresh(),
    is_protected=config.get('full_refresh') is false,
    comment=model.description if config.persist_relation_docs() else none,
    column_comments=column_comments
  )) %}
  {% do store_raw_result('main', message=deployed.message, code=deployed.action, rows_affected=deployed.rows) %}
  {% for note in deployed.notes %}
    {% do log(note, info=true) %}
  {% endfor %}
  {% if existing_relation is not none and existing_relation.type != deployed.type %}
    {% do adapter.cache_dropped(existing_relation) %}
  {% endif %}

  {{ run_hooks(post_hooks, inside_transaction=True) }}
  {% do dynamic_tables.commit() %}
  {{ run_hooks(post_hooks, inside_transaction=False) }}

  {{ return({'relations': [this.incorporate(type=deployed.type)]}) }}

{% endmaterialization %}


{% macro is_served() %}
  {{ return(target.type == 'postgres' and 'dbt-dynamic-tables' in run_query('select version()')[0][0]) }}
{% endmacro %}


{#- The server works in a transaction of its own, and must see what came before. -#}
{% macro call_server(procedure, request) %}
  {% do dynamic_tables.commit() %}
  {% call statement('call', fetch_result=true) -%}
    call dynamic_tables.{{ procedure }}({{ dynamic_tables.text_literal(tojson(request)) }})
  {%- endcall %}
  {% set answer = fromjson(load_result('call').table[0][0]) %}
  {% for warning in answer.warnings %}
    {% do exceptions.warn(warning) %}
  {% endfor %}
  {{ return(answer) }}
{% endmacro %}


{% macro prepare_server() %}
  {% set others, sources = [], [] %}
  {% for node in graph.nodes.values() if node.unique_id in selected_resources %}
    {% do sources.extend(dynamic_tables.sources_behind(node.depends_on.nodes) | reject('in', sources)) %}
    {% set is_built = node.resource_type in ('model', 'seed', 'snapshot') and flags.WHICH in ('run', 'build', 'seed', 'snapshot', 'retry') %}
    {% if is_built and node.config.materialized not in ('dynamic_table', 'ephemeral') %}
      {% do others.append(dynamic_tables.named(node)) %}
    {% endif %}
  {% endfor %}
  {% do dynamic_tables.call_server('prepare', {'models': others, 'sources': sources}) %}
  {% do dynamic_tables.commit() %}
{% endmacro %}


{% macro named(node) %}
  {{ return({
    'name': node.name,
    'table': [node.database, node.schema, node.alias],
    'keys': (node.config | list) + ((node.config.get('meta') or {}) | list),
  }) }}
{% endmacro %}


{% macro sources_behind(unique_ids) %}
  {% set sources = [] %}
  {% for node in dynamic_tables.nodes_behind(unique_ids) if node.resource_type == 'source' %}
    {#- JSON has no dates, which YAML makes of a team's own keys. -#}
    {% set meta = {} %}
    {% for key, value in node.meta.items() if value is not none %}
      {% do meta.update({key: value | string}) %}
    {% endfor %}
    {% do sources.append({
      'name': node.source_name ~ '.' ~ node.name, 'table': [node.database, node.schema, node.identifier], 'meta': meta
    }) %}
  {% endfor %}
  {{ return(sources) }}
{% endmacro %}


{% macro served_status() %}
  {% set rows = [] %}
  {% if run_query("select 1 from duckdb_views() where schema_name = '_dynamic_tables' and view_name = 'status'") | length %}
    {% set rows = run_query('select "table", mode, state, "rows", lag_seconds, last_error from _dynamic_tables.status order by 1') %}
  {% endif %}
  {{ return(rows) }}
{% endmacro %}
