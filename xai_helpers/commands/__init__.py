"""The commands of `xai-study`, one module each, and what they share."""
