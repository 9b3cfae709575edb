{#- dbt run-operation dynamic_tables.status -#}
{% macro status(database=none) %}
  {% set database = database or target.database %}
  {% set line = '{:<40} {:<12} {:<20} {:>12} {:>10}  {}' %}
  {% do print(line.format('table', 'mode', 'state', 'rows', 'lag', 'last error')) %}
  {% if dynamic_tables.is_served() %}
    {% for table, mode, state, rows, lag, error in dynamic_tables.served_status() %}
      {% do print(line.format(table, mode, state, rows, '' if lag is none else '%.0f s' % lag, error or '')) %}
    {% endfor %}
    {{ return('') }}
  {% endif %}
  {% set progress = dynamic_tables.runner_progress(database) %}
  {% for schema, table in dynamic_tables.registered_tables(database) %}
    {% set seen = progress.get((schema, table), {}) %}
    {% set state = 'suspended' if seen.get('suspended') else 'failing' if seen.get('failures') else
      'active' if seen.get('filled') else 'awaiting the runner' %}
    {% set lag = '%.0f s' % (modules.datetime.datetime.now().timestamp() - seen.data_time) if seen.get('data_time') else '' %}
    {% do print(line.format(schema ~ '.' ~ table, seen.get('mode', ''), state, seen.get('rows', ''), lag, seen.get('last_error') or '')) %}
  {% endfor %}
{% endmacro %}


{#- dbt run-operation dynamic_tables.full_refresh --args '{model: revenue}' -#}
{% macro full_refresh(model) %}
  {% if dynamic_tables.is_served() %}
    {% do exceptions.raise_compiler_error("With the server, use `dbt run --full-refresh --select " ~ model ~ "`.") %}
  {% endif %}
  {% set node = graph.nodes.values() | selectattr('resource_type', 'equalto', 'model') | selectattr('name', 'equalto', model) | first | default(none) %}
  {% set relation = node and api.Relation.create(node.database, node.schema, node.alias) %}
  {% set registered = node and dynamic_tables.registered_tables(node.database).get(dynamic_tables.key_of(relation)) %}
  {% if not registered %}
    {% do exceptions.raise_compiler_error(model ~ " is not a dynamic table of this target. Check the name, or build it with `dbt run`.") %}
  {% endif %}
  {% if dynamic_tables.freezes_rows(registered) %}
    {% do dynamic_tables.register(relation, dict(registered, build=invocation_id), registered) %}
    {% do print('The runner will rebuild ' ~ node.schema ~ '.' ~ node.alias ~ ', and keep its frozen rows.') %}
  {% else %}
    {% do dynamic_tables.build(relation, registered, registered, 'rebuild') %}
    {% do print('Rebuilt ' ~ node.schema ~ '.' ~ node.alias ~ '.') %}
  {% endif %}
  {% do dynamic_tables.commit() %}
{% endmacro %}


{% macro registered_tables(database) %}
  {% do dynamic_tables.require_engine('run-operation') %}
  {% if target.get('lock_wait_seconds') is not none %}
    {% do exceptions.raise_compiler_error("Under `type: dynamic`, use `dbt-dynamic status` and `dbt-dynamic refresh --full`.") %}
  {% endif %}
  {% set found = {} %}
  {% if dynamic_tables.table_exists(database, '_dynamic_tables_package', 'models') %}
    {% for key, row in dynamic_tables.registrations(database).items() if not row.get('released') %}
      {% do found.update({key: row}) %}
    {% endfor %}
  {% endif %}
  {{ return(found) }}
{% endmacro %}


{#- What the runner's catalog says about each table. -#}
{% macro runner_progress(database) %}
  {% set schema = adapter.quote(database) ~ '._dynamic_tables' %}
  {% set query %}
    {% if target.type == 'trino' %}
      with latest as (select kind, id, max_by(body, sequence) as body from {{ schema }}.journal group by 1, 2)
      select json_extract_scalar(entry.body, '$.schema'), json_extract_scalar(entry.body, '$.table'), progress.body
      from latest as entry join latest as progress using (id)
      where entry.kind = 'entry' and progress.kind = 'progress' and entry.body <> 'null'
    {% else %}
      select schema_name, table_name, cast(json_object('data_time', data_time, 'progress', json(progress)) as varchar)
      from {{ schema }}.definitions join {{ schema }}.progress using (id)
    {% endif %}
  {% endset %}
  {% set found = {} %}
  {% if dynamic_tables.table_exists(database, '_dynamic_tables', 'journal' if target.type == 'trino' else 'progress') %}
    {% for row in run_query(query) %}
      {% set body = fromjson(row[2]) %}
      {% do found.update({(row[0] | lower, row[1] | lower): dict(body.progress, data_time=body.data_time)}) %}
    {% endfor %}
  {% endif %}
  {{ return(found) }}
{% endmacro %}
