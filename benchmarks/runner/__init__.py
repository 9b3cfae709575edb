"""How well the runner holds a lag, what it costs when idle, and whether it levels off."""
