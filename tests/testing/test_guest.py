"""What zkpy costs and leaves in somebody else's process, and the manual's examples."""

import os
import re
from pathlib import Path

from tests.testing.tools import run_python, write_script
from zkpy.testing.settings import THROWAWAY_DEFAULTS

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "testing.md").read_text()


def test_the_package_and_the_plugin_import_nothing_else(tmp_path):
    script = """
        import sys

        def added_by(name):
            before = set(sys.modules)
            __import__(name)
            return sorted(set(sys.modules) - before)

        assert added_by("zkpy") == ["zkpy"]
        import pytest
        assert added_by("zkpy.testing.plugin") == ["zkpy.testing", "zkpy.testing.plugin"]
    """
    run_python(tmp_path, write_script(tmp_path, script))


def test_pytest_may_start_after_the_import(tmp_path):
    write_script(tmp_path, "def test_it(zookeeper): assert zookeeper.running", "test_it.py")
    run_python(tmp_path, "-c", "import zkpy, pytest; exit(pytest.main(['-Werror', '-pno:hypothesispytest']))")


def test_servers_start_and_expire_sessions_under_a_frozen_clock(tmp_path):
    script = """
        import time
        import pytest, zkpy
        from tests.harness.client import Client, Closed

        time.monotonic = time.time = lambda: 1577836800.0  # As freezegun does.
        with zkpy.Ensemble(settings={"tickTime": 100}) as ensemble:
            with Client(ensemble.leader.address, timeout_ms=200) as silent:
                with pytest.raises(Closed):
                    silent.receive()
    """
    run_python(tmp_path, write_script(tmp_path, script), env=os.environ | {"PYTHONPATH": str(ROOT)})


def test_nothing_is_left_behind_or_printed(tmp_path):
    script = """
        import asyncio, gc, logging, os, resource, signal, socket, sys, tempfile
        import zkpy

        def traces():
            loggers = [logging.getLogger(name) for name in ("", "zkpy", "asyncio")]
            return (
                [os.listdir(path) for path in ("/proc/self/task", "/proc/self/fd", tempfile.gettempdir())],
                [signal.getsignal(number) for number in signal.valid_signals()],
                [(list(logger.handlers), logger.level, logger.propagate) for logger in loggers],
                (gc.get_threshold(), gc.get_freeze_count(), gc.isenabled(), sys.getswitchinterval()),
                (asyncio.get_event_loop_policy(), resource.getrlimit(resource.RLIMIT_NOFILE)),
            )

        def use(servers, address):
            with socket.create_connection(address) as rude:
                rude.sendall(b"none")  # Earns a warning in the log.
                assert rude.recv(1) == b""
            with socket.create_connection(address):
                servers.stop()
            servers.start()

        gc.disable()  # What only a collection would close counts as left behind.
        before = traces()
        for _ in range(5):
            with zkpy.Server() as server, zkpy.Ensemble(3) as ensemble:
                assert traces() != before
                use(server, server.address)
                ensemble.partition(ensemble.leader)
                use(ensemble, ensemble.leader.address)
        while len(os.listdir("/proc/self/task")) > 1:  # A joined thread takes a moment to leave the kernel.
            pass
        assert traces() == before, (traces(), before)
        zkpy.Server().start()  # Never closed, so it must neither hold up the exit nor keep its folder.
    """
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {"TMPDIR": str(temporary)}
    done = run_python(
        tmp_path, "-W", "error::ResourceWarning", write_script(tmp_path, script), env=environment
    )
    assert done.stdout + done.stderr == ""
    assert not any(temporary.iterdir())


def test_the_manuals_examples_pass_under_xdist_with_no_conftest(tmp_path):
    source = "\n\n".join(re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL))
    write_script(tmp_path, source, "test_manual.py")
    done = run_python(tmp_path, "-m", "pytest", "-n2", "-W", "error", "-p", "no:hypothesispytest")
    assert f"{source.count('def test_')} passed" in done.stdout


def test_the_manual_lists_the_defaults_for_tests():
    listed = dict(re.findall(r"^\| `(\S+)` \| `(\S+)` \|", MANUAL, re.MULTILINE))
    assert listed == {key: str(value) for key, value in THROWAWAY_DEFAULTS.items()}
