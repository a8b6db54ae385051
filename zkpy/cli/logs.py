"""The server's log: one line a record on stderr, whatever a client put in a path or a name."""

import logging

from zkpy.text import printable


class OneLineFormatter(logging.Formatter):
    def __init__(self, server_id: int) -> None:
        # The id tells apart the servers of one machine, which share an output file.
        super().__init__(f"%(asctime)s [myid:{server_id}] %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        """A traceback follows its record, indented so that no part of it can pass for another."""
        record.message = record.getMessage()
        record.asctime = self.formatTime(record)
        if record.name == "zkpy.admin.audit":
            # Its tabs part the fields; those in values are escaped already.
            return "\t".join(map(printable, self.formatMessage(record).split("\t")))
        lines = [self.formatMessage(record)]
        if record.exc_info:
            lines += self.formatException(record.exc_info).split("\n")
        return "\n    ".join(map(printable, lines))


def log_to_stderr(server_id: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLineFormatter(server_id))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
