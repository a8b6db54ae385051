"""Servers inside the caller's own process."""
