"""Apache ZooKeeper and other Java software, installed by Maven into build/ on first use."""

import fcntl
import hashlib
import shutil
import subprocess
from pathlib import Path

VERSION = "3.9.5"
CACHE = Path(__file__).resolve().parents[2] / "build" / "java"
COPY_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

ZOOKEEPER = (
    f"org.apache.zookeeper:zookeeper:{VERSION}",
    # ZooKeeper's pom leaves these to its distribution: two for the server, one for zkCli, and a logger.
    "io.dropwizard.metrics:metrics-core:4.1.12.1",
    "org.xerial.snappy:snappy-java:1.1.10.5",
    "commons-cli:commons-cli:1.5.0",
    "org.slf4j:slf4j-simple:2.0.13",
)
# A JVM that starts soon and takes little, for tests that time nothing.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")


def unavailable():
    """Why Java software cannot run here, or None if it can."""
    missing = [tool for tool in ("java", "mvn") if not shutil.which(tool)]
    return f"Apache ZooKeeper needs {' and '.join(missing)} on the PATH" if missing else None


def classpath(*coordinates):
    """The class path of `group:artifact:version[:classifier]` artifacts and their runtime dependencies."""
    if reason := unavailable():
        raise RuntimeError(reason)
    folder = CACHE / hashlib.sha256(" ".join(coordinates).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    jars = folder / "lib"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            _download(coordinates, folder).rename(jars)
    return ":".join(map(str, sorted(jars.glob("*.jar"))))


def server_command(zoo_cfg, flags=()):
    main = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
    # The admin server needs Jetty, which is not installed.
    return _java(["-Dzookeeper.admin.enableServer=false", *flags], main, str(zoo_cfg))


def cli_command(hosts):
    """What zkCli.sh runs, with logging off."""
    flags = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=off"]
    return _java(flags, "org.apache.zookeeper.ZooKeeperMain", "-server", hosts)


def _java(flags, *arguments):
    return ["java", *flags, "-cp", classpath(*ZOOKEEPER), *arguments]


def _download(coordinates, folder):
    fields = ("groupId", "artifactId", "version", "classifier")
    dependencies = "".join(
        "<dependency>"
        + "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(fields, each.split(":"), strict=False))
        + "</dependency>"
        for each in coordinates
    )
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion>"
        "<groupId>zkpy</groupId><artifactId>test-jars</artifactId><version>1</version>"
        f"<dependencies>{dependencies}</dependencies></project>\n"
    )
    partial = folder / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    command = ["mvn", "-B", "-q", COPY_GOAL, "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
    maven = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if maven.returncode:
        raise RuntimeError(f"Maven could not install {coordinates}:\n{maven.stdout}{maven.stderr}")
    return partial
