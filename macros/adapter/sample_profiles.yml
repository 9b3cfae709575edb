default:
  target: dev
  outputs:
    dev:
      type: dynamic
      path: dev.duckdb
      threads: 4
