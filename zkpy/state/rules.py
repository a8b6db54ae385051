"""The settings that decide how a request is judged."""

import msgspec


class Rules(msgspec.Struct, frozen=True, kw_only=True):
    """None of these affects how a transaction is applied, so replicas stay equal even if theirs differ."""

    skip_acl: bool = False
    enforce_quota: bool = False
    extended_types_enabled: bool = False
    super_digest: str | None = None
    digest_enabled: bool = True
    # A name that hashlib knows.
    digest_algorithm: str = "sha1"
    # 0 keeps a container that never had a child for ever.
    container_max_never_used_ms: int = 0
    # "sasl", "x509" and "ensemble", when they are configured.
    extra_schemes: frozenset[str] = frozenset()
    # With none, the `ensemble` scheme accepts any name.
    ensemble_names: tuple[str, ...] = ()
