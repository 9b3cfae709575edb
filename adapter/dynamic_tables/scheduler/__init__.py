"""What is due, and when. Nothing here does I/O or reads the clock."""
