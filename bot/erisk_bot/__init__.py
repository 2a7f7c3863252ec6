"""The outside world: command line, corpora, server and journal. From Python, use `api`."""
