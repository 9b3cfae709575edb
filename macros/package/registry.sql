{#- The table of definitions. It is only appended to: of a model's rows, that with the highest sequence counts. -#}
{% macro registry(database) -%}
  {{ adapter.quote(database) }}._dynamic_tables_package.models
{%- endmacro %}


{% macro key_of(relation) %}
  {{ return((relation.schema | lower, relation.identifier | lower)) }}
{% endmacro %}


{% macro text_literal(text) -%}
  '{{ text | replace("'", "''") }}'
{%- endmacro %}


{% macro table_exists(database, schema, table) %}
  {% set tables = adapter.quote(database) ~ '.information_schema.tables' if target.type == 'trino' else 'information_schema.tables' %}
  {{ return(run_query(
    "select 1 from " ~ tables ~ " where lower(table_catalog) = " ~ dynamic_tables.text_literal(database | lower)
    ~ " and table_schema = '" ~ schema ~ "' and table_name = '" ~ table ~ "'"
  ) | length > 0) }}
{% endmacro %}


{#- The latest registration of each table, or of one, by key_of(). -#}
{% macro registrations(database, relation=none) %}
  {% set query %}
    select schema_name, table_name, max_by(body, sequence), max(sequence) from {{ dynamic_tables.registry(database) }}
    {% if relation is not none %}
      where schema_name = {{ dynamic_tables.text_literal(relation.schema | lower) }}
      and table_name = {{ dynamic_tables.text_literal(relation.identifier | lower) }}
    {% endif %}
    group by 1, 2 order by 1, 2
  {% endset %}
  {% set found = {} %}
  {% for row in run_query(query) %}
    {% do found.update({(row[0], row[1]): dict(fromjson(row[2]), sequence=row[3] | int)}) %}
  {% endfor %}
  {{ return(found) }}
{% endmacro %}


{% macro register(relation, row, earlier) %}
  {% set sequence = earlier.get('sequence', 0) + 1 %}
  {#- dbt-trino splits statements at semicolons, and misjudges where a string with backslashes ends. -#}
  {% set body = tojson(dict(row, database=relation.database)) | replace("'", '\\u0027') | replace(';', '\\u003b') %}
  {% call statement('register') -%}
    insert into {{ dynamic_tables.registry(relation.database) }} values (
      {{ dynamic_tables.text_literal(relation.schema | lower) }},
      {{ dynamic_tables.text_literal(relation.identifier | lower) }},
      {{ sequence }},
      '{{ body }}'
    )
  {%- endcall %}
  {{ return(dict(row, sequence=sequence)) }}
{% endmacro %}


{#-
  Runs before any model, since threads that each created the registry would collide. It also releases the tables
  whose models are no longer dynamic, or the runner would go on writing to them.
-#}
{% macro prepare_registry() %}
  {% if execute and dynamic_tables.is_served() %}
    {% do dynamic_tables.prepare_server() %}
  {% endif %}
  {% set has_adapter = target.get('lock_wait_seconds') is not none %}
  {% if not execute or has_adapter or target.type not in ('trino', 'duckdb') or flags.WHICH not in ('run', 'build', 'retry') %}
    {{ return('') }}
  {% endif %}
  {% set selected = [] %}
  {% for unique_id in selected_resources if unique_id.startswith('model.') %}
    {% do selected.append(graph.nodes[unique_id]) %}
  {% endfor %}

  {% for database, nodes in selected | selectattr('database') | groupby('database') %}
    {% set others = nodes | rejectattr('config.materialized', 'equalto', 'dynamic_table') | list %}
    {% if dynamic_tables.table_exists(database, '_dynamic_tables_package', 'models') %}
      {% set registered = dynamic_tables.registrations(database) if others else {} %}
      {% for node in others %}
        {% set relation = api.Relation.create(database, node.schema, node.alias) %}
        {% set earlier = registered.get(dynamic_tables.key_of(relation)) %}
        {% if earlier and not earlier.get('released') %}
          {% do dynamic_tables.check_replacement(node, earlier) %}
          {% do dynamic_tables.register(relation, {'released': true}, earlier) %}
          {% do dynamic_tables.wait_for_runner(relation) %}
        {% endif %}
      {% endfor %}
    {% elif others | length < nodes | length %}
      {% do run_query('create schema if not exists ' ~ adapter.quote(database) ~ '._dynamic_tables_package') %}
      {% do run_query(
        'create table if not exists ' ~ dynamic_tables.registry(database)
        ~ ' (schema_name varchar, table_name varchar, sequence bigint, body varchar)'
      ) %}
    {% endif %}
  {% endfor %}
  {% do dynamic_tables.commit() %}
  {{ return('') }}
{% endmacro %}
