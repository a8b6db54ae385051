"""The `zkpy` command."""
