{#-
  Call it after registering. The runner starts no more rebuilds of the earlier model then, but one that is under way
  would replace what dbt builds. Its lock announces that statement, as dynamic_tables/engines/trino/lease.py describes.
-#}
{% macro wait_for_runner(relation) %}
  {% set lease_seconds, most_seconds = 60, 3600 %}
  {% set seen = namespace(beat=none, at=none) %}
  {% for _ in range(most_seconds) %}
    {% set beat = dynamic_tables.announced_rebuild(relation) if target.type == 'trino' else none %}
    {% set now = modules.datetime.datetime.now().timestamp() %}
    {% if not beat %}
      {{ return('') }}
    {% elif beat != seen.beat %}
      {% set seen.beat, seen.at = beat, now %}
    {% elif now - seen.at > lease_seconds and not dynamic_tables.is_running(beat.split()[1]) %}
      {{ return('') }}
    {% endif %}
    {% if loop.first %}
      {% do log(relation.identifier ~ ": waiting for the runner, which is rebuilding the table.", info=true) %}
    {% endif %}
    {% do dynamic_tables.pause_until(now + 1) %}
  {% endfor %}
  {% do exceptions.raise_compiler_error(
    relation.identifier ~ ": the runner has been rebuilding the table for over an hour. Run dbt again when it has finished."
  ) %}
{% endmacro %}


{#- The lock's comment, if it names this table: a time, a query id and the name. -#}
{% macro announced_rebuild(relation) %}
  {% set query %}
    select comment from {{ adapter.quote(relation.database) }}.information_schema.columns
    where table_schema = '_dynamic_tables' and table_name = 'lock' and comment is not null
  {% endset %}
  {% for row in run_query(query) if row[0].split(' ', 2)[2:] == [dynamic_tables.key_of(relation) | join('.')] %}
    {{ return(row[0]) }}
  {% endfor %}
  {{ return(none) }}
{% endmacro %}


{#- A statement goes on after its runner has died. -#}
{% macro is_running(query_id) %}
  {{ return(run_query(
    "select 1 from system.runtime.queries where state not in ('FINISHED', 'FAILED') and query_id = "
    ~ dynamic_tables.text_literal(query_id)
  ) | length > 0) }}
{% endmacro %}


{#- Neither Jinja nor Trino can sleep, and this spares the server. -#}
{% macro pause_until(moment) %}
  {% for _ in range(100000) %}
    {% if modules.datetime.datetime.now().timestamp() >= moment %}
      {{ return('') }}
    {% endif %}
    {% do range(100000) | sum %}
  {% endfor %}
{% endmacro %}
