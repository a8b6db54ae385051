class RescueError(Exception):
    """The message names the cause and what to do."""
