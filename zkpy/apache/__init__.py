"""Apache ZooKeeper's files, in and out."""
