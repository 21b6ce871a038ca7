"""Both studies on a user's own table."""
