"""How a table is kept: frozen rows, idle state, the cold tier, and physical layout."""
