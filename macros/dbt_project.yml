# The package form, for stock adapters. `type: dynamic` loads the project in adapter/ instead.
name: dynamic_tables
version: 0.1.0
config-version: 2

macro-paths: [package]
