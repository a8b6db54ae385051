"""How a server's end is reported, with ZooKeeper's exit statuses."""

EXIT_FAILED = 1
EXIT_BAD_CONFIG = 2
EXIT_BAD_DATA_DIR = 3
EXIT_ADMIN_PORT = 4
EXIT_PEER_PORT = 14


class StartError(Exception):
    """The server cannot run here. The message is all that the operator needs."""

    def __init__(self, message: str, status: int = EXIT_FAILED) -> None:
        super().__init__(message)
        self.status = status
