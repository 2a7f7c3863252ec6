"""Runs files and the models folder: from TOML to a graph of shared stages, and back."""

from erisk_runs.runs_file.reading import build_runs, read_runs

__all__ = ["build_runs", "read_runs"]
