"""Builds the programs in java/, c/ and go/ against libraries from their registries.

Each build returns the start of a command line, or skips the test if a tool is absent.
"""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.harness import apache
from tests.harness.apache import QUICK_JVM

SOURCES = Path(__file__).parent
ZOOKEEPER = f"org.apache.zookeeper:zookeeper:{apache.VERSION}"
LOGGER = "org.slf4j:slf4j-simple:2.0.13"
CURATOR = (
    ZOOKEEPER,
    LOGGER,
    "org.apache.curator:curator-recipes:5.9.0",
    "org.apache.curator:curator-x-discovery:5.9.0",
)
LOG4J_PROPERTIES = """\
log4j.rootLogger=WARN, stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.SimpleLayout
"""


def java(folder, source, *coordinates):
    """Compile one file of java/. The caller adds the main class and its arguments."""
    _require("java", "javac", "mvn")
    jars = apache.classpath(*coordinates)
    files = [SOURCES / "java" / name for name in (source, "Console.java")]
    _run("javac", *(f"-J{flag}" for flag in QUICK_JVM), "-proc:none", "-cp", jars, "-d", folder, *files)
    (folder / "log4j.properties").write_text(LOG4J_PROPERTIES)
    # Whatever binds or advertises this machine's name gets loopback, and no name server is asked.
    # The last name is what the 3.4.14 client makes of 127.0.0.1 on Java 17.
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()} 127.0.0.1/<unresolved>\n")
    return [
        "java",
        *QUICK_JVM,
        f"-Djdk.net.hosts.file={folder / 'hosts'}",
        f"-Djava.io.tmpdir={folder}",
        "-Dslf4j.provider=org.slf4j.simple.SimpleServiceProvider",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
        f"{folder}:{jars}",
    ]


def c(folder, source):
    _require("cc")
    header = b"#include <zookeeper/zookeeper.h>\n"
    if subprocess.run(["cc", "-E", "-"], input=header, capture_output=True).returncode:
        pytest.skip("needs ZooKeeper's C client (Debian: libzookeeper-mt-dev)")
    binary = folder / Path(source).stem
    _run("cc", "-Wall", "-DTHREADED", "-o", binary, SOURCES / "c" / source, "-lzookeeper_mt")
    return [binary]


def go(folder, source):
    _require("go")
    binary = folder / Path(source).stem
    _run("go", "build", "-o", binary, source, cwd=SOURCES / "go")
    return [binary]


def _require(*tools):
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        pytest.skip(f"needs {' and '.join(missing)} on the PATH")


def _run(*command, cwd=None):
    build = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if build.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{build.stdout}{build.stderr}")
