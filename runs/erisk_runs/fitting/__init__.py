"""Fitting runs and choosing their settings on held-out users."""
