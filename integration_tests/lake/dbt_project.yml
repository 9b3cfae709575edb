name: lake
profile: lake

models:
  lake:
    +materialized: dynamic_table
    +refresh_mode: incremental
    +target_lag: 1 minute

flags:
  send_anonymous_usage_stats: false
