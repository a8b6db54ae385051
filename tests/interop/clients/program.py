"""A process that takes commands on its standard input and says what it sees on its standard output."""

import signal
import subprocess
import tempfile
import threading

from tests.harness.waiting import wait_for

ANSWER_LIMIT_S = 60
LOG_TAIL_LINES = 40


class Program:
    """As a context manager it is killed at the end, and prints its output for pytest to show on a failure."""

    def __init__(self, *command):
        self.command = [str(word) for word in command]
        self.lines = []
        self._heard = 0
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, text=True
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        print(self.report())
        self.process.stdin.close()
        self.process.stdout.close()
        self._log.close()

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)

    def expect(self, *lines):
        """Wait for all these lines, in any order, after those that were last waited for."""
        self._wait(lambda: set(lines) <= set(self.lines[self._heard :]), lines)
        self._heard = 1 + max(self.lines.index(line, self._heard) for line in lines)

    def ask(self, command):
        """Give a command to a program that says nothing unasked, and return its one line of answer."""
        count = len(self.lines)
        self.tell(command)
        self._wait(lambda: len(self.lines) > count, f"an answer to {command!r}")
        return self.lines[count]

    def finish(self, exit_code=0):
        """End its input, wait for it to exit, and return all that it said."""
        self.process.stdin.close()
        assert self.process.wait(ANSWER_LIMIT_S) == exit_code, self.report()
        self._reader.join()
        return self.lines

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()

    def report(self):
        self._log.seek(0)
        log = self._log.read().splitlines()[-LOG_TAIL_LINES:]
        return "\n".join([f"--- {' '.join(self.command)[-120:]}", *self.lines[-LOG_TAIL_LINES:], *log])

    def _read(self):
        for line in self.process.stdout:
            self.lines.append(line.rstrip())

    def _wait(self, condition, what):
        wait_for(lambda: condition() or not self._reader.is_alive(), what, ANSWER_LIMIT_S)
        assert condition(), f"exited while we waited for {what}\n{self.report()}"
