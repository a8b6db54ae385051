"""Every key that zkpy knows, and what becomes of it. The reference in the docs is generated from this.

To honour a key, give Config a field and add an `Honoured` row; a key's own row wins over a `prefix.*` row.
"""

from typing import NamedTuple

from zkpy.config import values
from zkpy.config.values import (
    BOOLEAN,
    LOOSE_BOOLEAN,
    PATH,
    SWITCH,
    Kind,
    choice,
    loose_number,
    number,
    yes_no,
)


class Honoured(NamedTuple):
    name: str
    field: str | None  # of Config, with dots if nested; None if only loading needs the value
    kind: Kind
    meaning: str
    default: str = ""  # for the docs, where Config's own default does not say it
    file_only: bool = False  # ZooKeeper takes no -D flag for it
    security: bool = False  # written so that it has no effect, it stops the start


class Unused(NamedTuple):
    """Keys that zkpy does not act on. A name ending in * is a prefix."""

    names: str  # separated by blanks
    reason: str
    harmless: tuple[str, ...] = ()  # values that ask for nothing


class Refused(Unused):
    """The server does not start."""


class Idle(Unused):
    """The server starts, with a warning."""


class Ignored(Unused):
    """Nothing is said."""


Key = Honoured | Unused

# Their -D flags have no "zookeeper." before the name.
UNPREFIXED_FLAGS = ("zkpy.", "jute.", "znode.container.", "readonlymode.", "java.security.")

OFF = ("", "false")
SUPER_PASSWORD = "SASLAuthenticationProvider.superPassword"
SECURE_ONLY = "zkpy.secureClientPortOnly"


# One row a key reads better than the formatter's one argument a line.
# fmt: off
def tls_keys(prefix: str, field: str) -> list[Honoured]:
    """The rows that fill one TlsSettings."""
    rows = []
    for store, part, holds in (("keyStore", "key_store", "the server's key and certificate chain"),
                               ("trustStore", "trust_store", "the certificates to trust")):
        rows += [
            Honoured(f"{store}.location", f"{part}.location", values.FILE, f"The file with {holds}."),
            Honoured(f"{store}.password", f"{part}.password", values.SECRET, "Its password."),
            Honoured(f"{store}.passwordPath", f"{part}.password_path", values.FILE,
                     "A file that holds the password. It wins over the key above."),
            Honoured(f"{store}.type", f"{part}.type", values.STORE_TYPE, "`JKS`, `PKCS12` or `PEM`.",
                     "by content"),
        ]
    rows += [
        Honoured("clientAuth", "client_auth", values.optional(choice("need", "want", "none")),
                 "Whether callers show a certificate: `need`, `want` or `none`.", "`need`"),
        Honoured("protocol", "protocol", values.TEXT, "The one TLS version to accept.", "1.2 and 1.3"),
        Honoured("enabledProtocols", "enabled_protocols", values.NAMES,
                 "TLS versions, with commas. It wins over the key above."),
        Honoured("ciphersuites", "cipher_suites", values.NAMES, "IANA names, with commas.",
                 "ECDHE with AES or ChaCha20"),
    ]
    return [row._replace(name=prefix + row.name, field=f"{field}.{row.field}", security=True) for row in rows]


KEYS: tuple[Key, ...] = (
    Honoured("dataDir", "data_dir", PATH, "Folder for snapshots, `myid` and the pid file.",
             "required", file_only=True),
    Honoured("dataLogDir", "data_log_dir", PATH, "Folder for the transaction log.",
             "`dataDir`", file_only=True),
    Honoured("zkpy.baseDir", None, PATH, "Where relative paths start, itself relative to the file's folder.",
             "working folder", file_only=True),
    Honoured("datadir.autocreate", None, LOOSE_BOOLEAN,
             "`false` refuses data folders that hold neither `zkpy` nor `version-2`.", "`true`"),
    Honoured("db.autocreate", "db_autocreate", LOOSE_BOOLEAN,
             "`false`: a member starts a new ensemble only if it has the `initialize` marker."),

    Honoured("clientPort", "client_port", values.PORT_OR_UNSET,
             "Port for clients and four-letter words; 0 is unset.", "from the own `server.N` line",
             file_only=True),
    Honoured("clientPortAddress", "client_address", values.BIND_ADDRESS, "Address to listen on for clients.",
             "all interfaces", file_only=True, security=True),
    Honoured("clientPortListenBacklog", "listen_backlog", values.BACKLOG,
             "Connections that may wait to be accepted.", file_only=True),
    Honoured("maxClientCnxns", "max_client_cnxns", values.LIMIT,
             "Connections from one address; 0 is unlimited.", file_only=True),
    Honoured("maxCnxns", "max_cnxns", loose_number(), "Connections in all; 0 is unlimited."),
    Honoured("clientTcpKeepAlive", "client_tcp_keep_alive", LOOSE_BOOLEAN, "TCP keepalive towards clients."),
    Honoured("jute.maxbuffer", "max_frame_bytes", loose_number(1), "Largest request, in bytes."),
    Honoured("globalOutstandingLimit", "global_outstanding_limit", loose_number(1),
             "Waiting requests at which the server stops reading from clients."),
    Honoured("4lw.commands.whitelist", "four_letter_words", values.WORDS,
             "Four-letter words to answer besides `srvr`, with commas, or `*`.",
             "`ruok`, `srvr`, `isro`, `mntr`, a short `envi`", security=True),

    Honoured("admin.enableServer", "admin_enabled", LOOSE_BOOLEAN, "Runs the [AdminServer](monitoring.md).",
             security=True),
    Honoured("admin.serverAddress", "admin_address", values.optional(values.BIND_ADDRESS), "Its address.",
             "`clientPortAddress`", security=True),
    Honoured("admin.serverPort", "admin_port", values.optional(values.PORT_OR_ANY),
             "Its port; 0 is any. If this one is taken, the server does not start.", "8080, if free"),
    Honoured("admin.commandURL", "admin_command_url", values.optional(values.URL_PATH),
             "The path that its commands are under."),
    Honoured("admin.idleTimeout", "admin_idle_timeout_ms", loose_number(1),
             "A caller that stalls for this many ms is dropped."),
    Honoured("admin.forceHttps", "admin_force_https", SWITCH,
             "It takes TLS only, with the `ssl.quorum` stores.", security=True),
    Honoured("admin.portUnification", "admin_port_unification", SWITCH,
             "It takes TLS as well as plain connections.", security=True),
    Honoured("admin.needClientAuth", "admin_need_client_auth", SWITCH,
             "Callers over TLS must show a certificate.", security=True),
    Honoured("admin.snapshot.enabled", "admin_snapshot_enabled", SWITCH, "Allows the `snapshot` command.",
             security=True),
    Honoured("admin.restore.enabled", "admin_restore_enabled", SWITCH, "Allows the `restore` command.",
             security=True),
    Honoured("admin.rateLimiterIntervalInMS", "admin_rate_limit_ms", loose_number(),
             "Least time between two snapshots, or two restores."),
    Honoured("metricsProvider.className", "metrics_enabled", values.optional(values.METRICS_PROVIDER),
             f"`{values.PROMETHEUS_PROVIDER}` opens a port for `/metrics`.", "no such port", file_only=True),
    Honoured("metricsProvider.httpHost", "metrics_address", values.optional(values.BIND_ADDRESS),
             "Its address.", "all interfaces", file_only=True, security=True),
    Honoured("metricsProvider.httpPort", "metrics_port", values.optional(values.PORT_OR_ANY),
             "Its port; 0 is any. If this one is taken, the server does not start.", "7000, if free",
             file_only=True),

    Honoured("tickTime", "tick_time_ms", number(1), "The unit of other limits, in ms.", file_only=True),
    Honoured("minSessionTimeout", "min_session_timeout_ms", number(unset=-1),
             "Shortest session timeout granted, in ms.", "2 ticks", file_only=True),
    Honoured("maxSessionTimeout", "max_session_timeout_ms", number(1, unset=-1),
             "Longest session timeout granted, in ms.", "20 ticks", file_only=True),

    Honoured("forceSync", "force_sync", yes_no(otherwise=True),
             "`no` skips fsync, so a power cut can lose acknowledged writes."),
    Honoured("fsync.warningthresholdms", "fsync_warning_ms", loose_number(), "A slower fsync is logged."),
    Honoured("zkpy.diskStallLimitMs", "disk_stall_limit_ms", number(1), "A longer fsync counts as stuck."),
    Honoured("snapCount", "snap_count", loose_number(1), "Transactions between snapshots.", "by log volume"),
    Honoured("snapSizeLimitInKb", "snap_size_limit_bytes", values.KIBIBYTES,
             "KiB of log between snapshots.", "by the tree's size"),
    Honoured("txnLogSizeLimitInKb", "log_size_limit_bytes", values.KIBIBYTES,
             "KiB after which a new log file starts, up to 256 KiB late. It can only be lowered.", "`65536`"),
    Honoured("snapshot.compression.method", "export_compression", values.COMPRESSION,
             "`gz` or `snappy`, for the snapshot that `zkpy export` writes."),
    Honoured("autopurge.snapRetainCount", "snap_retain_count", values.RETAIN_COUNT,
             "Snapshots to keep; at least 3.", file_only=True),
    Honoured("autopurge.purgeInterval", "purge", values.PURGE_INTERVAL,
             "0 turns purging off. Any higher number leaves it on, and sets no schedule.", file_only=True),
    Honoured("snapshot.trust.empty", "trust_empty_snapshot", LOOSE_BOOLEAN,
             "Imports ZooKeeper's logs though they have no snapshot."),
    Honoured("zkpy.apacheSessionPasswords", "apache_session_passwords", SWITCH,
             "New sessions get ZooKeeper's guessable passwords, and so survive the way back to it."),

    Honoured("extendedTypesEnabled", "extended_types_enabled", LOOSE_BOOLEAN,
             "Allows TTL znodes. The server id must then be at most 254."),
    Honoured("enforceQuota", "enforce_quota", LOOSE_BOOLEAN, "Hard quotas refuse writes."),
    Honoured("znode.container.checkIntervalMs", "container_check_interval_ms", loose_number(1),
             "Time between sweeps for empty containers and expired TTL znodes."),
    Honoured("znode.container.maxPerMinute", "container_max_per_minute", loose_number(1),
             "Znodes that sweeps may delete in a minute."),
    Honoured("znode.container.maxNeverUsedIntervalMs", "container_max_never_used_ms",
             loose_number(0, values.LONG_MAX), "Age at which a never-used container goes; 0 is never."),

    Honoured("skipACL", "skip_acl", yes_no(otherwise=False), "`yes` turns off every ACL check.",
             security=True),
    Honoured("DigestAuthenticationProvider.superDigest", "super_digest", values.SUPER_DIGEST,
             "`user:base64(hash of user:password)`. That login passes every ACL.", security=True),
    Honoured("DigestAuthenticationProvider.enabled", "digest_enabled", LOOSE_BOOLEAN,
             "Whether the `digest` scheme exists.", security=True),
    Honoured("DigestAuthenticationProvider.digestAlg", "digest_algorithm", values.DIGEST_ALGORITHM,
             "Its hash. Stored ACLs stop matching if it changes.", security=True),

    Honoured("secureClientPort", "secure_client_port", values.optional(values.PORT_OR_UNSET),
             "Port for clients that takes TLS only.", file_only=True, security=True),
    Honoured("secureClientPortAddress", "secure_client_address", values.optional(values.BIND_ADDRESS),
             "Its address.", "all interfaces", file_only=True, security=True),
    Honoured(SECURE_ONLY, None, SWITCH, "The own `server.N` line opens no plain port.", "`false`",
             file_only=True, security=True),
    Honoured("client.portUnification", "client_port_unification", SWITCH,
             "`clientPort` takes TLS as well as plain connections.", security=True),
    Honoured("client.certReload", "client_cert_reload", SWITCH,
             "Reads the stores again when their files change.", security=True),
    *tls_keys("ssl.", "tls"),
    Honoured("X509AuthenticationProvider.superUser", "x509_super_user", values.TEXT,
             "The certificate subject that passes every ACL.", security=True),

    Honoured("java.security.auth.login.config", "jaas_file", values.JAAS_FILE,
             "The JAAS file, which turns SASL on.", security=True),
    Honoured("sasl.serverconfig", "jaas_section", values.TEXT, "The server's section in it.", "`Server`",
             security=True),
    Honoured("sessionRequireClientSASLAuth", "require_sasl", SWITCH, "Clients must log in by SASL.",
             security=True),
    Honoured("enforce.auth.enabled", "enforce_auth", SWITCH,
             "Clients must log in by one of `enforce.auth.schemes`.", security=True),
    Honoured("enforce.auth.schemes", "enforce_auth_schemes", values.NAMES, "Those schemes, with commas.",
             security=True),
    Honoured("allowSaslFailedClients", "allow_sasl_failed_clients", SWITCH,
             "A client whose SASL login fails stays connected, with no new identity.", security=True),
    Honoured("superUser", None, values.TEXT, "A SASL name that passes every ACL.", security=True),
    Honoured("superUser.*", None, values.TEXT, "More such names.", security=True),
    Honoured(SUPER_PASSWORD, "sasl_super_password", values.SECRET,
             "Replaces the password of the JAAS account `super`.", security=True),
    Honoured("java.security.krb5.conf", "krb5_conf", values.FILE, "Kerberos's config file.",
             "`KRB5_CONFIG`, or the system's", security=True),
    Honoured("security.auth_to_local", "auth_to_local", values.TEXT,
             "Rules that map a principal's first part to a short name.", security=True),
    Honoured("kerberos.removeHostFromPrincipal", "remove_host_from_principal", SWITCH,
             "Drops `/host` from a SASL name.", security=True),
    Honoured("kerberos.removeRealmFromPrincipal", "remove_realm_from_principal", SWITCH,
             "Drops `@REALM` from a SASL name.", security=True),
    Honoured("authProvider.*", None, values.PROVIDER,
             "One of ZooKeeper's own provider classes. Its scheme then exists.", security=True),
    Honoured("ensembleAuthName", "ensemble_names", values.NAMES,
             "Names that the `ensemble` scheme accepts, with commas.", security=True),
    Honoured("audit.enable", "audit_enabled", SWITCH, "Logs who made each write.", security=True),

    Honoured("zkpy.serverId", None, values.SERVER_ID,
             "Stands in for the `myid` file. If both exist they must agree.", "from `myid`"),
    Honoured("initLimit", "init_limit", number(1, unset=0), "Ticks that a member may take to catch up.",
             "required in an ensemble", file_only=True),
    Honoured("syncLimit", "sync_limit", number(1, unset=0), "Most ticks of silence allowed between peers.",
             "required in an ensemble", file_only=True),
    Honoured("zkpy.silenceLimitMs", "silence_limit_ms", number(1),
             "Silence that starts an election. It doubles after each failed term, up to `syncLimit`."),
    Honoured("tcpKeepAlive", "tcp_keep_alive", LOOSE_BOOLEAN, "TCP keepalive between members."),
    Honoured("leaderServes", "leader_serves", yes_no(otherwise=True), "`no` keeps clients off the leader."),
    Honoured("quorumListenOnAllIPs", "quorum_listen_on_all_ips", BOOLEAN,
             "Peer ports bind all interfaces, whatever the own line says.", file_only=True, security=True),
    Honoured("standaloneEnabled", "standalone_enabled", BOOLEAN,
             "`false` runs a single voter as an ensemble.", file_only=True),
    Honoured("reconfigEnabled", "reconfig_enabled", BOOLEAN,
             "Allows `reconfig`. The server then rewrites its own config files.",
             file_only=True, security=True),
    Honoured("dynamicConfigFile", None, PATH, "A file that holds the `server`, `group` and `weight` lines.",
             file_only=True),
    Honoured("multiAddress.enabled", "multi_address_enabled", BOOLEAN,
             "Allows several addresses on a `server.N` line."),
    Honoured("peerType", None, choice("participant", "observer"),
             "Compared with the own `server.N` line, which decides.", file_only=True),
    Honoured("electionAlg", None, choice("3"), "Must be 3.", "`3`", file_only=True),
    Honoured("readonlymode.enabled", "read_only_mode_enabled", LOOSE_BOOLEAN,
             "A member with no quorum serves the clients that accept a read-only server."),
    Honoured("localSessionsEnabled", "local_sessions_enabled", BOOLEAN,
             "In an ensemble, a new session is known to its own server alone.", file_only=True),
    Honoured("localSessionsUpgradingEnabled", "local_sessions_upgrading_enabled", BOOLEAN,
             "Creating an ephemeral makes a local session global, instead of failing.", file_only=True),

    Honoured("zkpy.peerSecret", "peer_secret", values.PEER_SECRET,
             "A secret that peers prove to each other, of 16 characters or more.", security=True),
    Honoured("zkpy.peerSecretFile", "peer_secret_file", PATH, "A file that holds it instead.",
             security=True),
    Honoured("zkpy.secondPeerSecret", "second_peer_secret", values.PEER_SECRET,
             "Another that is as good, while the secret is being changed.", security=True),
    Honoured("zkpy.secondPeerSecretFile", "second_peer_secret_file", PATH,
             "A file that holds it instead.", security=True),
    Honoured("zkpy.peerSecretRequired", "peer_secret_required", SWITCH,
             "`false` lets in members that have no secret yet.", security=True),
    Honoured("sslQuorum", "ssl_quorum", SWITCH, "Peers speak TLS on both ports.", file_only=True,
             security=True),
    Honoured("portUnification", "quorum_port_unification", SWITCH,
             "The peer ports take both TLS and plain connections.", file_only=True, security=True),
    Honoured("sslQuorumReloadCertFiles", "quorum_cert_reload", SWITCH,
             "Reads the peers' stores again when their files change.", file_only=True, security=True),
    *tls_keys("ssl.quorum.", "quorum_tls"),
    Honoured("ssl.quorum.hostnameVerification", "quorum_verify_hosts", SWITCH,
             "A peer's certificate must name its host.", security=True),
    Honoured("ssl.quorum.clientHostnameVerification", "quorum_verify_callers", SWITCH,
             "`false` leaves that check to the side that dials.", security=True),
    Honoured("ssl.quorum.allowReverseDnsLookup", "quorum_reverse_dns", SWITCH,
             "A caller's certificate may hold the reverse name of its address.", security=True),
    Honoured("quorum.auth.enableSasl", "quorum_sasl", SWITCH, "Logs in by SASL to peers that require it.",
             file_only=True, security=True),
    Honoured("quorum.auth.learnerRequireSasl", "quorum_learner_require_sasl", SWITCH,
             "Every link needs a SASL login each way.", file_only=True, security=True),
    Honoured("quorum.auth.serverRequireSasl", "quorum_server_require_sasl", SWITCH,
             "The same. It needs the key above.", file_only=True, security=True),
    Honoured("quorum.auth.learner.saslLoginContext", "quorum_learner_section", values.TEXT,
             "The JAAS section with this server's own login.", file_only=True, security=True),
    Honoured("quorum.auth.server.saslLoginContext", "quorum_server_section", values.TEXT,
             "The JAAS section that peers' logins are checked with.", file_only=True, security=True),
    Honoured("quorum.auth.kerberos.servicePrincipal", "quorum_service_principal", values.TEXT,
             "The peers' principal. `_HOST` is the host in a peer's line.", file_only=True, security=True),

    Refused("quorum.auth.*", "a login option for peers", OFF),
    Refused("ssl.crl ssl.ocsp ssl.quorum.crl ssl.quorum.ocsp", "revocation checks", OFF),
    Refused("ssl.clientHostnameVerification", "a check of clients' host names", OFF),
    Refused("ssl.authProvider", "a Java class that judges certificates", ("", "x509")),
    Refused("audit.impl.class", "a Java class as the audit log",
            ("", "org.apache.zookeeper.audit.slf4jauditlogger")),
    Refused("ssl.* X509AuthenticationProvider.*", "a TLS option", OFF),
    Refused("sasl.* kerberos.* SASLAuthenticationProvider.* letAnySaslUserDoX enforce.auth.* "
            "IPAuthenticationProvider.*", "a login option", OFF),
    Refused("metricsProvider.ssl.* metricsProvider.httpsPort", "TLS on the metrics port", OFF),
    Refused("admin.*", "an AdminServer option", ("",)),
    Refused("oraclePath", "an oracle quorum", ("",)),

    Idle("requireClientAuthScheme", "it keeps nobody out, and ZooKeeper never reads it either", ("",)),
    Idle("ssl.handshakeDetectionTimeoutMillis", "every connection has 10 s to get a session", ("",)),
    Idle("ssl.quorum.handshakeDetectionTimeoutMillis", "every peer has 2 s to prove itself", ("",)),
    Idle("fips-mode", "the system's OpenSSL decides which algorithms exist", OFF),
    Idle("syncEnabled", "observers always write to disk, and no quorum waits for an observer's disk",
         ("true",)),
    Idle("connection_throttle_* request_throttle_* request_stale_* largeRequest* throttled_op_wait_time",
         "zkpy sheds no load; it stops reading at globalOutstandingLimit", (*OFF, "0", "-1")),

    Ignored("preAllocSize commitLogCount snapshotSizeFactor flushDelay maxBatchSize maxWriteQueuePollTime "
            "maxResponseCacheSize maxGetChildrenResponseCacheSize serverCnxnFactory nio.* netty.* "
            "commitProcessor.* learner.* leader.* fastleader.* observer.* observerMasterPort cnxTimeout "
            "electionPortBindRetry quorum.cnxn.threads.size connectToLearnerMasterLimit "
            "multiAddress.reachability* watchManagerName watcherClean* pathStats.* digest.enabled "
            "closeSessionTxn.enabled serializeLastProcessedZxid.enabled jute.maxbuffer.extrasize "
            "jaasLoginRenew ssl.sslProvider ssl.quorum.sslProvider admin.httpVersion follower.* "
            "maxTimeToWaitForEpoch forceSnapshotSync intBufferStartingSizeBytes", "tunes the Java server"),
    Ignored("metricsProvider.exportJvmInfo metricsProvider.numWorkerThreads metricsProvider.maxQueueSize "
            "metricsProvider.workerShutdownTimeoutMs", "tunes the Java metrics provider"),
    Ignored("jvm.pause.* jmx.* log.* root.logger console.threshold", "concerns the JVM or its logging"),
    Ignored("clientCnxnSocket client.secure sasl.client sasl.clientconfig sasl.client.* "
            "ssl.hostnameVerification ssl.allowReverseDnsLookup",
            "concerns Java clients"),
)
# fmt: on

BY_NAME: dict[str, Key] = {
    name: key for key in KEYS for name in ([key.name] if isinstance(key, Honoured) else key.names.split())
}
HONOURED = tuple(key for key in KEYS if isinstance(key, Honoured))


def find_key(name: str) -> Key | None:
    """The row with this very name, or else the one with the longest matching prefix."""
    if name in BY_NAME:
        return BY_NAME[name]
    prefixes = [pattern for pattern in BY_NAME if pattern.endswith("*") and name.startswith(pattern[:-1])]
    return BY_NAME[max(prefixes, key=len)] if prefixes else None


def likely_spelling(name: str) -> str | None:
    """For a name that has no row of its own."""
    from difflib import get_close_matches  # only a faulty file pays for this import

    # A prefix is compared as if it ended like the name: "authprovider.1" finds "authProvider.1".
    head, _, tail = name[:100].partition(".")
    heads = [pattern[:-2] for pattern in BY_NAME if pattern.endswith(".*") and not find_key(name)]
    heads += ["server", "group", "weight"] if tail.isdigit() else []
    known = [pattern for pattern in BY_NAME if "*" not in pattern]
    known += [f"{each}.{tail or 1}" for each in heads if get_close_matches(head.lower(), [each.lower()])]
    by_lower = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name[:100].lower(), by_lower, n=1, cutoff=0.75)
    return by_lower[matches[0]] if matches else None
