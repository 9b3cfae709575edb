{#- Frozen rows may exist nowhere else, and Jinja cannot tell which. So only the runner rebuilds a table that has any. -#}
{% macro freezes_rows(definition) %}
  {% set given, keys = definition.get('config') or {}, dynamic_tables.config_keys() %}
  {% for key in ('immutable_where', 'partition_active_time') %}
    {% for spelling in [key] + keys[key] if spelling in given or spelling in (given.get('meta') or {}) %}
      {{ return(true) }}
    {% endfor %}
  {% endfor %}
  {{ return(false) }}
{% endmacro %}


{#- A view holds rows only if the runner made it, for a cold tier. -#}
{% macro holds_history(relation, wanted, registered) %}
  {{ return(dynamic_tables.freezes_rows(registered) or (relation.is_table and dynamic_tables.freezes_rows(wanted))) }}
{% endmacro %}


{% macro leave_to_runner(wanted, registered) %}
  {% set is_same = registered.get('revision') == wanted.revision and not should_full_refresh() %}
  {% if not is_same and not dynamic_tables.builds_only_some_rows() %}
    {% set build = invocation_id if should_full_refresh() else registered.get('build', invocation_id) %}
    {% set other_keys = (model.config | list) + ((model.config.get('meta') or {}) | list) %}
    {% set checks = {'other_keys': other_keys, 'protects_rows': config.get('full_refresh') is false} %}
    {% do dynamic_tables.register(this, dict(wanted, build=build, built=true, **checks), registered) %}
    {% do log(model.name ~ ": it has frozen rows, so the runner's next refresh applies this change.", info=true) %}
  {% endif %}
  {% set outcome = 'unchanged' if is_same or dynamic_tables.builds_only_some_rows() else 'reconfigured' %}
  {% do store_raw_result('main', message=outcome, code=outcome, rows_affected=0) %}
{% endmacro %}


{#- Before another materialization replaces a registered table. -#}
{% macro check_replacement(node, registered) %}
  {% if dynamic_tables.freezes_rows(registered) %}
    {% if dynamic_tables.freezes_rows({'config': node.config}) %}
      {% do exceptions.raise_compiler_error(
        node.name ~ ": this would replace a dynamic table whose frozen rows may exist nowhere else. "
        ~ "To give them up, remove partition_active_time and immutable_where from the model, or drop the table."
      ) %}
    {% endif %}
    {% do log(node.name ~ " is no longer a dynamic table. Building it afresh removes the frozen rows that its query does not give.", info=true) %}
  {% endif %}
{% endmacro %}


{#- For a model with `full_refresh: false` whose table another materialization built. -#}
{% macro refuse_to_lose_rows(relation, wanted) %}
  {% set query = dynamic_tables.as_subquery(wanted.sql) %}
  {% set given = get_column_schema_from_query(query) | map(attribute='name') | map('lower') | list %}
  {% set shared = [] %}
  {% for column in adapter.get_columns_in_relation(relation) if column.name | lower in given %}
    {% do shared.append('"' ~ column.name | replace('"', '""') ~ '"') %}
  {% endfor %}
  {% set items = shared | join(', ') or '1' %}
  {% set lost = run_query(
    'select count(*) from (select ' ~ items ~ ' from ' ~ relation ~ ' except all select ' ~ items ~ ' from (' ~ query ~ ') as now) as lost'
  )[0][0] %}
  {% if lost %}
    {% set keep = "To keep them, freeze them with partition_active_time or immutable_where, and set backfill_from: '" ~ relation.identifier ~ "'. " %}
    {% do exceptions.raise_compiler_error(
      model.name ~ ": the table that it would replace holds " ~ lost ~ " rows that its query does not give. "
      ~ (keep if target.type == 'duckdb' else '') ~ "To give them up, drop the table first."
    ) %}
  {% endif %}
{% endmacro %}
