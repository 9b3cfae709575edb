"""How dbt and the commands work on a database that a server holds. Only the file's owner gets in this way."""
