"""Running `zkpy cli` as a user does: through pipes, or at a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios

from tests.harness.waiting import wait_for

COMMAND = [sys.executable, "-m", "zkpy", "cli"]
ENVIRON = {name: value for name, value in os.environ.items() if not name.endswith("JVMFLAGS")}
GREETING = re.compile(
    r"(?m)^(Connecting to|Welcome to|JLine support) .*\n|\nWATCHER::\n\nWatched.*type:None.*\n"
)


def cli(hosts, *words, script="", **environ):
    """Returns the output without the greeting and the session's events, the errors, and the status."""
    command = [*COMMAND, "-server", hosts, *map(str, words)]
    typed = script.encode(errors="surrogateescape")
    done = subprocess.run(command, input=typed, capture_output=True, env=ENVIRON | environ, timeout=60)
    return GREETING.sub("", done.stdout.decode()), done.stderr.decode(), done.returncode


class Terminal:
    def __init__(self, hosts, home, *words):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 200, 0, 0))
        environ = ENVIRON | {"XDG_STATE_HOME": str(home), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.process = subprocess.Popen(
            [*COMMAND, "-server", hosts, *words], stdin=slave, stdout=slave, stderr=slave, env=environ
        )
        os.close(slave)
        self.received = b""
        self._matched = 0

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        print(self.received)

    def type(self, keys):
        os.write(self._master, keys.encode(errors="surrogateescape"))

    def expect(self, text):
        """Wait for `text` to come after what was last expected."""

        def found():
            while (at := self.received.find(text.encode(), self._matched)) < 0:
                if not select.select([self._master], [], [], 0)[0]:
                    return False
                self.received += os.read(self._master, 1 << 16)
            self._matched = at + len(text.encode())
            return True

        wait_for(found, repr(text))

    def prompt(self, number):
        self.expect(f"(CONNECTED) {number}]")
