"""A database that only the server writes to, which therefore knows what each commit changed."""
