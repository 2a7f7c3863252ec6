"""A sentence-transformer as an encoder, and the scorer of `strong`."""
