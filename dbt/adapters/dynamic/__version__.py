from importlib import metadata

version = metadata.version("dbt-dynamic-tables")
