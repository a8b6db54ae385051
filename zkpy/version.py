"""The release, and the text that clients and monitoring tools parse."""

from zkpy.wire import jute

__version__ = "0.1.0"

ZOOKEEPER_VERSION = f"3.9.5-zkpy-{__version__}"
BUILT_ON = "2027-01-02 00:00 UTC"
FULL_VERSION = f"{ZOOKEEPER_VERSION}, built on {BUILT_ON}"
BUILD = "" if jute.__file__.endswith(".py") else ", compiled with mypyc"
VERSION_TEXT = f"zkpy {__version__} (ZooKeeper {FULL_VERSION}){BUILD}"
