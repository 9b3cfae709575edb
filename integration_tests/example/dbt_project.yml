name: example
profile: example

# To compare with plain tables:  --vars '{materialized: table}'
# To capture with triggers:      --vars '{change_capture: binlog}'
models:
  example:
    +materialized: "{{ var('materialized', 'dynamic_table') }}"
    +refresh_mode: incremental
    +target_lag: downstream
    ods:
      +tags: ods
    dwd:
      +tags: dwd
    dws:
      +tags: dws
    ads:
      +tags: ads
      +target_lag: "{{ var('target_lag', '1 minute') }}"

flags:
  send_anonymous_usage_stats: false
