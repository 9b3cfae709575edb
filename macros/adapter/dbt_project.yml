# Loaded by `type: dynamic`. It has a name of its own so that a project can also install the package form.
name: dbt_dynamic
version: 0.1.0
config-version: 2

macro-paths: [materializations]
