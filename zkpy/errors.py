"""Failures that stop a server."""


class InvariantError(Exception):
    """A state that the design rules out. Carrying on could spread it."""
