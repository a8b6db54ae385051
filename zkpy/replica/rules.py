"""The part of the config that the state needs."""

from zkpy.config.model import Config
from zkpy.state.rules import Rules


def rules_of(config: Config) -> Rules:
    return Rules(
        skip_acl=config.skip_acl,
        enforce_quota=config.enforce_quota,
        extended_types_enabled=config.extended_types_enabled,
        super_digest=config.super_digest,
        digest_enabled=config.digest_enabled,
        digest_algorithm=config.digest_algorithm,
        container_max_never_used_ms=config.container_max_never_used_ms,
        extra_schemes=config.extra_schemes,
        ensemble_names=config.ensemble_names or (),
    )
