"""What differs between the databases that can hold dynamic tables."""
