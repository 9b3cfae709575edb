{#-
  The inputs of the current model that stand still between dbt runs, as dbt/adapters/dynamic/needs_dbt.py finds them.
  Jinja cannot read a macro's body, so only the model's own text and well-known macros count.
-#}
{% macro needs_dbt() %}
  {% set found = {} %}
  {% do dynamic_tables.collect_dbt_inputs(model.unique_id, model.unique_id, false, found, []) %}
  {{ return(found | dictsort | map('last') | list) }}
{% endmacro %}


{#- `reader` is the model into which an ephemeral one is compiled. -#}
{% macro collect_dbt_inputs(unique_id, reader, is_behind_table, found, seen) %}
  {% set node = graph.nodes.get(unique_id) %}
  {% set kind = node and node.config.get('materialized') %}
  {% set owner = reader if kind == 'ephemeral' else unique_id %}
  {% set speaks_for_itself = kind == 'dynamic_table' and unique_id != model.unique_id and not is_behind_table %}
  {% set visit = (unique_id, owner, is_behind_table) %}
  {% if not node or node.resource_type not in ('model', 'snapshot') or speaks_for_itself or visit in seen %}
    {{ return(none) }}
  {% endif %}
  {% do seen.append(visit) %}
  {% set is_stored = kind not in ('view', 'ephemeral', 'dynamic_table') %}
  {% set without_config = modules.re.sub('(?s)\\{\\{-?\\s*config\\(.*?\\)\\s*-?\\}\\}', '', node.raw_code) %}
  {% set jinja = modules.re.findall('(?s)\\{[{%](.*?)[}%]\\}', without_config) | join(' ') %}
  {% set queries = '\\b(run_query|statement|date_spine|get_column_values|get_single_value|get_query_results_as_dict)\\(' %}
  {% set reason = 'it is a snapshot' if node.resource_type == 'snapshot'
    else 'it is a Python model' if node.language == 'python'
    else 'it is materialized as ' ~ kind if is_stored
    else 'its Jinja queries data' if modules.re.search(queries, jinja)
    else 'its Jinja reads the time of the run' if modules.re.search('\\brun_started_at\\b|\\.(now|utcnow|today)\\(', jinja) %}
  {% if reason and owner not in found %}
    {% do found.update({owner: {'name': graph.nodes[owner].name, 'reason': reason, 'unique_id': owner}}) %}
  {% endif %}
  {% for parent in node.depends_on.nodes %}
    {% do dynamic_tables.collect_dbt_inputs(parent, owner, is_behind_table or is_stored, found, seen) %}
  {% endfor %}
{% endmacro %}
