"""Running, caching and fine-tuning sentence-transformers. Importing this imports no torch."""
