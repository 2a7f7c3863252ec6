"""Stages that turn writings into scores. Kind `a-b` is the class `AB` in `a_b.py`."""
