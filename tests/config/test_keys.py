from tests.config import reference
from zkpy.config.keys import BY_NAME, HONOURED, KEYS, Honoured
from zkpy.config.model import Config


def test_the_reference_in_the_docs_is_current():
    page = reference.PAGE.read_text(encoding="utf-8")
    assert page == reference.current_page(), "run: python -m tests.config.reference"


def test_no_name_has_two_rows():
    assert len(BY_NAME) == sum(1 if isinstance(key, Honoured) else len(key.names.split()) for key in KEYS)


def test_every_field_has_one_key():
    from_members = ["zoo_cfg", "server_id", "standalone", "membership"]
    from_several = ["tls", "quorum_tls", "sasl_super_users", "provided_schemes", "jaas_properties"]
    fields = [key.field for key in HONOURED if key.field and "." not in key.field]
    fields += ["sasl_super_password_place", "admin_tls"]
    assert sorted(fields + from_members + from_several) == sorted(Config.__struct_fields__)
