"""Units of work, their keys, the stores and the workers. It knows no study."""
