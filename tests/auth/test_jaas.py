import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from zkpy.auth.jaas import read_jaas
from zkpy.auth.sasl import accounts_of
from zkpy.config.entry import ConfigError

SAMPLE = r"""// Accounts
Server { /* two
   modules */ a.B required user_app="o\"n;e\\ //" user_a-b=plain;
   c.D OPTIONAL "user_x@y"="${word}\101\t";
};
Client { };
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "jaas.conf").write_bytes(text.encode())
        return read_jaas(str(tmp_path / "jaas.conf"), {"word": "two"})

    return read


@pytest.mark.parametrize("text", [SAMPLE, "\ufeff" + SAMPLE.replace("\n", " \r\n")])
def test_accounts_as_users_save_them(read, text):
    sections = read(text)
    assert accounts_of(sections["Server"]) == {"app": 'o"n;e\\ //', "a-b": "plain", "x@y": "twoA\t"}
    assert sections["Client"] == []
    assert "plain" not in repr(sections)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('S {\nm required user_a="s3cret"\n};', ":3: expected an option, or ;"),
        ('S {\nm required user_a="s3cret;\n};', ":2: a quote or comment is not closed"),
        ('S {\nm user_a="s3cret";\n};', ":2: the class must be followed"),
        ("S { m required user_a=s3cret s3cret; };", ":1: expected ="),
        ('S { m required user_a="${s3cret}"; };', ":1: no -D flag"),
        ("S { m required; }", "expected ; after the section"),
        ("S { };\nS { };", ":2: a second section"),
    ],
)
def test_a_mistake_is_named_by_line_and_never_quoted(read, text, cause):
    with pytest.raises(ConfigError, match=cause) as error:
        read(text)
    assert "s3cret" not in str(error.value).partition("jaas.conf")[2]


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0, len(SAMPLE)), st.text('{};="\\/*$\n a', max_size=4))
def test_any_edit_is_read_or_refused(read, offset, text):
    try:
        assert all(
            module.class_name
            for module in read(SAMPLE[:offset] + text + SAMPLE[offset + 1 :]).get("Server", [])
        )
    except ConfigError as error:
        assert "jaas.conf:" in str(error)
