"""How results reach a reader: as files for a paper, as notebook output, and as a website."""
