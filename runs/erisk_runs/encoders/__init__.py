"""Stages that turn writings into vectors. Kind `a-b` is the class `AB` in `a_b.py`."""
