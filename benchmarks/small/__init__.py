"""What small projects and small changes cost."""
