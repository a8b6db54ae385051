"""Fuzz targets for the parsers. Each has `seeds()`, and `run(data)`, which raises on a finding."""

TARGETS = ("client_frames", "peer_messages", "log_files", "snapshots")
