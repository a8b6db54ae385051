"""A ZooKeeper server in Python."""
