"""Which models of a dbt project are worth converting."""
