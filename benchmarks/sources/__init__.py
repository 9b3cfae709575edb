"""What each kind of source costs to follow."""
