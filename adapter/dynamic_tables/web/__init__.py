"""The dashboard, /metrics and /healthz. They show what the runner knows, and never open the database."""
