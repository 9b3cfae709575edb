{#-
  The definition is registered before the table is replaced, so that a runner never puts the old query's rows back.
  It is registered again afterwards, so that a build which failed is not taken for an unchanged model.
-#}
{% macro build(relation, definition, registered, statement_name, empty=false) %}
  {% set columns = get_column_schema_from_query(dynamic_tables.as_subquery(definition.sql)) %}
  {% set properties = dynamic_tables.table_properties(definition, columns) %}
  {#- A query that --empty or --sample has cut down is not one to maintain. -#}
  {% set row = {'released': true} if dynamic_tables.builds_only_some_rows() else dict(definition, build=invocation_id) %}

  {% if target.type == 'trino' %}
    {% set registered = dynamic_tables.register(relation, dict(row, built=false), registered) %}
    {% do dynamic_tables.wait_for_runner(relation) %}
  {% endif %}
  {% call statement(statement_name) -%}
    create or replace table {{ relation }} {{ properties }} as
    {{ dynamic_tables.as_subquery(definition.sql) }} {{ 'limit 0' if empty }}
  {%- endcall %}
  {% do dynamic_tables.register(relation, dict(row, built=true), registered) %}
{% endmacro %}


{% macro builds_only_some_rows() %}
  {{ return(flags.EMPTY or invocation_args_dict.get('sample') is not none) }}
{% endmacro %}


{% macro as_subquery(sql) -%}
  select * from (
{{ sql }}
  ) as model
{%- endmacro %}


{#- The same as dynamic_tables/engines/trino/table_store.py makes when the runner rebuilds the table. -#}
{% macro table_properties(definition, columns) %}
  {% set types = {} %}
  {% for column in columns %}
    {% do types.update({column.name | lower: column.dtype | lower}) %}
  {% endfor %}
  {% set partitions, order, clauses = [], [], [] %}
  {% for key, names in definition.layout.items() %}
    {% for name in names %}
      {% if name not in types %}
        {% do exceptions.raise_compiler_error(
          definition.name ~ ": " ~ key ~ " names " ~ name ~ ", which is not a column of the model. Choose from: " ~ types | join(', ')
        ) %}
      {% endif %}
      {% set quoted = '"' ~ name | replace('"', '""') ~ '"' %}
      {% if key == 'cluster_by' %}
        {% do order.append(quoted) %}
      {% elif key == 'distribution_key' %}
        {% do partitions.append('bucket(' ~ quoted ~ ', 16)') %}
      {% else %}
        {% do partitions.append('day(' ~ quoted ~ ')' if types[name].startswith('timestamp') else quoted) %}
      {% endif %}
    {% endfor %}
  {% endfor %}
  {% for property, values in [('partitioning', partitions), ('sorted_by', order)] if values %}
    {% do clauses.append(property ~ " = array['" ~ values | map('replace', "'", "''") | join("', '") ~ "']") %}
  {% endfor %}
  {{ return('with (' ~ clauses | join(', ') ~ ')' if clauses and target.type == 'trino' else '') }}
{% endmacro %}


{% macro commit() %}
  {% if target.type != 'trino' %}
    {#- dbt refuses to commit unless a statement has begun a transaction. -#}
    {% call statement('begin') %}select 1{% endcall %}
    {% do adapter.commit() %}
  {% endif %}
{% endmacro %}


{% macro require_engine(name) %}
  {% if target.type not in ('trino', 'duckdb') %}
    {% do exceptions.raise_compiler_error(
      name ~ ": the dynamic_tables package works on Trino, on DuckDB and with `dbt-dynamic run --serve`, and this target is " ~ target.type ~ ". Use another materialization."
    ) %}
  {% endif %}
{% endmacro %}
