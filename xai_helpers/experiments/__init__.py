"""The experiments, as units of work that are run once and stored."""
