"""The release, and the text that clients and monitoring tools parse."""

__version__ = "0.1.0"

ZOOKEEPER_VERSION = f"3.9.5-zkpy-{__version__}"
BUILT_ON = "2027-01-02 00:00 UTC"
FULL_VERSION = f"{ZOOKEEPER_VERSION}, built on {BUILT_ON}"
VERSION_TEXT = f"zkpy {__version__} (ZooKeeper {FULL_VERSION})"
