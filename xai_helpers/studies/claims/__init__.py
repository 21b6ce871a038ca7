"""The papers' empirical claims, each with a rule that turns results into a verdict."""
