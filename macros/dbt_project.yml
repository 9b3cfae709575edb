# The package form, for stock adapters. `type: dynamic` loads the project in adapter/ instead.
name: dynamic_tables
version: 0.1.0
config-version: 2
require-dbt-version: [">=1.11.0", "<2.0.0"]

macro-paths: [package]

on-run-start: "{{ dynamic_tables.prepare_registry() }}"
