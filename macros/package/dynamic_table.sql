{#- Builds the table and registers its definition. The runner, `dbt-dynamic run`, keeps it fresh from then on. -#}
{% materialization dynamic_table, default %}

  {% do dynamic_tables.require_engine(model.name) %}
  {% set existing_relation = load_cached_relation(this) %}
  {% set target_relation = this.incorporate(type='table') %}

  {{ run_hooks(pre_hooks, inside_transaction=False) }}
  {{ run_hooks(pre_hooks, inside_transaction=True) }}

  {% if config.get('contract').enforced %}
    {% do get_assert_columns_equivalent(sql) %}
  {% endif %}
  {% set wanted = dynamic_tables.definition(sql) %}
  {% set registered = dynamic_tables.registrations(this.database, this).get(dynamic_tables.key_of(this), {}) %}
  {% set new_inputs = wanted.get('needs_dbt', []) | reject('in', registered.get('needs_dbt', [])) | map(attribute='name') | list %}
  {% if new_inputs %}
    {% do log(model.name ~ " is only as fresh as the last dbt run of " ~ new_inputs | join(', ') ~ ". `dbt-dynamic status` says why.", info=true) %}
  {% endif %}
  {% set is_table = existing_relation is not none and existing_relation.is_table %}
  {% set is_built = existing_relation is not none and (is_table or dynamic_tables.freezes_rows(registered)) and registered.get('built') and not should_full_refresh() and not dynamic_tables.builds_only_some_rows() %}

  {% if is_built and registered.query == wanted.query and registered.config != wanted.config %}
    {% set wanted = dynamic_tables.after_config_change(wanted, registered) %}
  {% endif %}

  {% if existing_relation is not none and dynamic_tables.holds_history(existing_relation, wanted, registered) %}
    {% set target_relation = existing_relation %}
    {% do dynamic_tables.leave_to_runner(wanted, registered) %}
  {% elif is_built and registered.query == wanted.query and registered.layout == wanted.layout %}
    {% set is_changed = registered.revision != wanted.revision %}
    {% if is_changed %}
      {% do dynamic_tables.register(this, dict(wanted, build=registered.build, built=true), registered) %}
    {% endif %}
    {% set outcome = 'reconfigured' if is_changed else 'unchanged' %}
    {% do store_raw_result('main', message=outcome, code=outcome, rows_affected=0) %}
  {% else %}
    {% if is_table and config.get('full_refresh') is false and not registered.get('built') %}
      {% do dynamic_tables.refuse_to_lose_rows(existing_relation, wanted) %}
    {% endif %}
    {% if existing_relation is not none and not is_table %}
      {% do adapter.drop_relation(existing_relation) %}
    {% endif %}
    {% do dynamic_tables.build(target_relation, wanted, registered, 'main', empty=wanted.starts_empty) %}
  {% endif %}

  {{ run_hooks(dynamic_tables.repeatable(post_hooks), inside_transaction=True) }}
  {% do apply_grants(target_relation, config.get('grants'), should_revoke(existing_relation, false)) %}
  {% do persist_docs(target_relation, model) %}
  {% do dynamic_tables.commit() %}
  {{ run_hooks(dynamic_tables.repeatable(post_hooks), inside_transaction=False) }}

  {{ return({'relations': [target_relation]}) }}

{% endmaterialization %}


{#- The table outlives a run, and so does an index that a hook made on it. -#}
{% macro repeatable(hooks) %}
  {% set adapted = [] %}
  {% for hook in hooks %}
    {% set sql = modules.re.sub('(?i)((?:^|;)\\s*create\\s+(?:unique\\s+)?index)\\s+(?!\\s|if\\s+not\\s+exists\\b)', '\\1 if not exists ', hook.sql) %}
    {% do adapted.append(dict(hook, sql=sql)) %}
  {% endfor %}
  {{ return(adapted) }}
{% endmacro %}


{% macro after_config_change(wanted, registered) %}
  {% set policy = wanted.on_configuration_change %}
  {% set change = model.name ~ ": its config changed, and on_configuration_change is '" ~ policy ~ "'" %}
  {% set advice = "Set it to 'apply', or run with --full-refresh." %}
  {% if policy == 'fail' %}
    {% do exceptions.raise_compiler_error(change ~ ". " ~ advice) %}
  {% elif policy == 'continue' %}
    {% do exceptions.warn(change ~ ", so the table keeps its old config. " ~ advice) %}
    {{ return(registered) }}
  {% endif %}
  {{ return(wanted) }}
{% endmacro %}
