"""How well the runner holds a lag, what it times when idle, and whether it levels off."""
