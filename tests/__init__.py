"""A package, so that no installed library's stray `tests` shadows it."""
