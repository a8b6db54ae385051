"""Where a server keeps its data, and how much of it."""

from dataclasses import dataclass

KB = 1024
MB = 1024 * KB
SEGMENT_BYTES = 64 * MB


@dataclass(frozen=True)
class StorageSettings:
    data_dir: str
    data_log_dir: str
    force_sync: bool = True
    snap_retain_count: int = 3
    purge: bool = True
    log_retention_ms: int = 24 * 60 * 60 * 1000
    log_budget_bytes: int = 1024 * MB  # Logs that a kept snapshot needs stay even beyond this.
    segment_bytes: int = SEGMENT_BYTES
    fill_bytes: int = 256 * KB  # The most zeros that one append writes ahead of itself.
    reserve_bytes: int = 16 * MB
    snapshot_sync_bytes: int = 2 * MB
