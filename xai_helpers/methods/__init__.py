"""What says how a result is made: a method with its settings, a user's own code, and the protocol."""
