"""What a worker computes. Each function is one kind of unit, and returns its tables."""
