"""ZooKeeper's client protocol as bytes: jute, frames, opcodes, error codes and paths."""
