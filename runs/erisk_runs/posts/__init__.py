"""Annotators' votes on single posts, and the EXIST lab's measures of agreement with them."""
