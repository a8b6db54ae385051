"""Every setting of one server, frozen. `zkpy.config.keys` says which zoo.cfg key sets which field."""

from msgspec import Struct
from msgspec.structs import force_setattr

from zkpy.config.membership import Membership


class Config(Struct, frozen=True, kw_only=True):
    """Only `data_dir` is required; the rest gives a standalone server on loopback.

    Defaults that depend on another field are filled in on construction, so readers never see them.
    """

    data_dir: str
    data_log_dir: str = ""  # "" becomes data_dir
    zoo_cfg: str = ""  # the file for a reconfig to rewrite

    client_address: str = "127.0.0.1"  # "" is all interfaces
    client_port: int = 2181
    client_tcp_keep_alive: bool = False
    max_client_cnxns: int = 60  # per client address; 0 is unlimited
    max_cnxns: int = 0  # in all; 0 is unlimited
    listen_backlog: int = 4096  # the kernel caps it at somaxconn
    max_frame_bytes: int = 0xFFFFF
    global_outstanding_limit: int = 1000
    four_letter_words: frozenset[str] | None = None  # None: no whitelist was given. May hold "*".

    tick_time_ms: int = 3000
    min_session_timeout_ms: int = -1  # -1 becomes 2 ticks
    max_session_timeout_ms: int = -1  # -1 becomes 20 ticks

    force_sync: bool = True
    fsync_warning_ms: int = 1000
    disk_stall_limit_ms: int = 10_000
    snap_count: int | None = None
    snap_size_limit_bytes: int | None = None
    snap_retain_count: int = 3
    purge: bool = True

    extended_types_enabled: bool = False
    enforce_quota: bool = False
    container_check_interval_ms: int = 60_000
    container_max_per_minute: int = 10_000
    container_max_never_used_ms: int = 0  # 0 is never

    skip_acl: bool = False
    super_digest: str | None = None
    digest_enabled: bool = True
    digest_algorithm: str = "sha1"  # a name for hashlib.new

    server_id: int = 0
    standalone: bool = True
    membership: Membership = Membership(())  # no members becomes this server alone
    init_limit: int = 10  # ticks
    sync_limit: int = 5  # ticks
    silence_limit_ms: int = 1000
    leader_serves: bool = True
    quorum_listen_on_all_ips: bool = False
    standalone_enabled: bool = True
    multi_address_enabled: bool = False
    reconfig_enabled: bool = False

    read_only_mode_enabled: bool = False
    local_sessions_enabled: bool = False
    local_sessions_upgrading_enabled: bool = False

    def __post_init__(self) -> None:
        if not self.data_log_dir:
            force_setattr(self, "data_log_dir", self.data_dir)
        if self.min_session_timeout_ms == -1:
            force_setattr(self, "min_session_timeout_ms", 2 * self.tick_time_ms)
        if self.max_session_timeout_ms == -1:
            force_setattr(self, "max_session_timeout_ms", 20 * self.tick_time_ms)
        if not self.membership.members:
            force_setattr(self, "membership", Membership.alone(self.server_id))
