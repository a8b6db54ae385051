"""Every setting of one server, frozen. `zkpy.config.keys` says which zoo.cfg key sets which field."""

from msgspec import Struct
from msgspec.structs import force_setattr

from zkpy.config.membership import Membership, is_wildcard

DEFAULT_ADMIN_PORT = 8080
DEFAULT_METRICS_PORT = 7000


class Secret(str):
    """Text that a printed Config does not show."""

    def __repr__(self) -> str:
        return "(hidden)"


class Store(Struct, frozen=True, kw_only=True):
    """A key store or a trust store."""

    location: str | None = None
    password: Secret | None = None
    password_path: str | None = None  # wins over password
    type: str | None = None


class TlsSettings(Struct, frozen=True, kw_only=True):
    """The keys under one prefix, such as `ssl.`."""

    key_store: Store = Store()
    trust_store: Store = Store()
    client_auth: str = "need"
    protocol: str | None = None
    enabled_protocols: tuple[str, ...] | None = None
    cipher_suites: tuple[str, ...] | None = None


class Config(Struct, frozen=True, kw_only=True):
    """Only `data_dir` is required; the rest gives a standalone server on loopback.

    Defaults that depend on another field are filled in on construction, so readers never see them.
    """

    data_dir: str
    data_log_dir: str = ""  # "" becomes data_dir
    zoo_cfg: str = ""  # the file for a reconfig to rewrite

    client_address: str = "127.0.0.1"  # "" is all interfaces
    client_port: int | None = 2181  # None: there is only the secure one
    secure_client_address: str | None = None  # None is client_address
    secure_client_port: int | None = None
    client_port_unification: bool = False
    client_cert_reload: bool = False
    tls: TlsSettings | None = None  # set exactly if a client port takes TLS
    client_tcp_keep_alive: bool = False
    max_client_cnxns: int = 60  # per client address; 0 is unlimited
    max_cnxns: int = 0  # in all; 0 is unlimited
    listen_backlog: int = 4096  # the kernel caps it at somaxconn
    max_frame_bytes: int = 0xFFFFF
    global_outstanding_limit: int = 1000
    four_letter_words: frozenset[str] | None = None  # None: no whitelist was given. May hold "*".

    admin_enabled: bool = True
    admin_address: str | None = None  # None is where clients connect
    admin_port: int | None = None  # None is DEFAULT_ADMIN_PORT, if that is free; 0 is any
    admin_command_url: str = "/commands"
    admin_idle_timeout_ms: int = 30_000
    admin_force_https: bool = False
    admin_port_unification: bool = False
    admin_need_client_auth: bool = False
    admin_tls: TlsSettings | None = None  # set exactly if the admin port takes TLS
    admin_snapshot_enabled: bool = True
    admin_restore_enabled: bool = True
    admin_rate_limit_ms: int = 300_000
    metrics_enabled: bool = False
    metrics_address: str = ""
    metrics_port: int | None = None  # None is DEFAULT_METRICS_PORT, if that is free

    tick_time_ms: int = 3000
    min_session_timeout_ms: int = -1  # -1 becomes 2 ticks
    max_session_timeout_ms: int = -1  # -1 becomes 20 ticks

    force_sync: bool = True
    fsync_warning_ms: int = 1000
    disk_stall_limit_ms: int = 10_000
    snap_count: int | None = None
    snap_size_limit_bytes: int | None = None
    log_size_limit_bytes: int | None = None
    export_compression: str | None = None
    db_autocreate: bool = True
    snap_retain_count: int = 3
    purge: bool = True
    trust_empty_snapshot: bool = False
    apache_session_passwords: bool = False

    extended_types_enabled: bool = False
    enforce_quota: bool = False
    container_check_interval_ms: int = 60_000
    container_max_per_minute: int = 10_000
    container_max_never_used_ms: int = 0  # 0 is never

    skip_acl: bool = False
    super_digest: str | None = None
    digest_enabled: bool = True
    digest_algorithm: str = "sha1"  # a name for hashlib.new
    x509_super_user: str | None = None
    sasl_super_users: frozenset[str] = frozenset()
    sasl_super_password: Secret | None = None
    sasl_super_password_place: str = ""  # for a warning once the JAAS file is read
    provided_schemes: frozenset[str] = frozenset()  # by authProvider lines
    ensemble_names: tuple[str, ...] | None = None
    require_sasl: bool = False
    enforce_auth: bool = False
    enforce_auth_schemes: tuple[str, ...] | None = None
    allow_sasl_failed_clients: bool = False
    jaas_file: str | None = None
    jaas_section: str | None = None  # None is "Server", which the file may lack
    jaas_properties: tuple[tuple[str, Secret], ...] = ()  # the -D flags, for ${name} in the file
    krb5_conf: str | None = None
    auth_to_local: str = "DEFAULT"
    remove_host_from_principal: bool = False
    remove_realm_from_principal: bool = False
    audit_enabled: bool = False

    server_id: int = 0
    standalone: bool = True
    membership: Membership = Membership(())  # no members becomes this server alone
    init_limit: int = 10  # ticks
    sync_limit: int = 5  # ticks
    silence_limit_ms: int = 1000
    tcp_keep_alive: bool = False
    leader_serves: bool = True
    quorum_listen_on_all_ips: bool = False
    standalone_enabled: bool = True
    multi_address_enabled: bool = False
    reconfig_enabled: bool = False

    peer_secret: Secret | None = None
    peer_secret_file: str | None = None
    second_peer_secret: Secret | None = None
    second_peer_secret_file: str | None = None
    peer_secret_required: bool = True
    ssl_quorum: bool = False
    quorum_port_unification: bool = False
    quorum_cert_reload: bool = False
    quorum_tls: TlsSettings | None = None  # set exactly if the peer ports take TLS
    quorum_verify_hosts: bool = True
    quorum_verify_callers: bool = True
    quorum_reverse_dns: bool = True
    quorum_sasl: bool = False
    quorum_learner_require_sasl: bool = False
    quorum_server_require_sasl: bool = False
    quorum_learner_section: str = "QuorumLearner"
    quorum_server_section: str = "QuorumServer"
    quorum_service_principal: str = "zkquorum/localhost"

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

    @property
    def required_schemes(self) -> frozenset[str]:
        """A client must log in by one of these, if there are any."""
        if self.require_sasl:
            return frozenset({"sasl"})
        return frozenset(self.enforce_auth_schemes or () if self.enforce_auth else ())

    @property
    def extra_schemes(self) -> frozenset[str]:
        """Those of sasl, x509 and ensemble that exist. Setting one up implies its authProvider line."""
        set_up = {"sasl": self.jaas_file, "x509": self.tls, "ensemble": self.ensemble_names}
        return self.provided_schemes.union(scheme for scheme, setting in set_up.items() if setting)

    @property
    def admin_host(self) -> str:
        """Empty for all interfaces."""
        if self.admin_address is not None:
            return "" if is_wildcard(self.admin_address) else self.admin_address
        return self.client_address or (self.secure_client_host if self.client_port is None else "")

    @property
    def secure_client_host(self) -> str:
        return self.client_address if self.secure_client_address is None else self.secure_client_address
