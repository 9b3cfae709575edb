lake:
  target: dev
  outputs:
    dev:
      type: dynamic
      path: "{{ env_var('LAKE_DIRECTORY') }}/warehouse.duckdb"
