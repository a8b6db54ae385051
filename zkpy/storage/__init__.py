"""The log, snapshots and promise of one server, over a small Disk interface. See docs/storage.md."""
