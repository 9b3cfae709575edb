example:
  target: dev
  outputs:
    dev:
      type: dynamic
      path: "{{ env_var('EXAMPLE_DATABASE', 'example.duckdb') }}"
