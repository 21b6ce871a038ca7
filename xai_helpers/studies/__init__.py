"""The experiments, their parameters and the claims that they test."""
