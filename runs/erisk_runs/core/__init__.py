"""Writings, stages, and stepping them through rounds: live, replayed or in training."""
