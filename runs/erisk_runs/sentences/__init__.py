"""Running sentence-transformers quickly. Importing any of this imports no torch."""
