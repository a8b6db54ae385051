"""The variables of the official container image."""

import stat
from pathlib import Path

import pytest

from zkpy.config.entry import ConfigError
from zkpy.config.image import Image
from zkpy.config.load import load_config, load_folders
from zkpy.config.show import field_value

THREE = "server.1=a:2888:3888;2181\n  server.2=0.0.0.0:2888:3888;2181 server.3=[::2]:2888:3888;2181"


@pytest.fixture
def environ(tmp_path):
    return {"ZOO_CONF_DIR": str(tmp_path), "ZOO_DATA_DIR": f"{tmp_path}/dä ta\\1"}


def save(environ):
    config, warnings = load_config(None, environ)
    return Image(environ).save(config, warnings), config, warnings


def test_the_defaults_are_the_images_but_purging_is_on(tmp_path):
    environ = {"ZOO_CONF_DIR": str(tmp_path), "ZOO_TICK_TIME": ""}
    assert load_folders(None, environ) == ("/data", "/datalog")
    config, warnings = load_config(None, environ | {"ZOO_DATA_DIR": str(tmp_path)})
    assert (config.tick_time_ms, config.init_limit, config.sync_limit) == (2000, 5, 2)
    assert (config.client_address, config.client_port, config.max_client_cnxns) == ("", 2181, 60)
    assert (config.standalone, config.server_id, config.purge, warnings) == (True, 1, True, [])
    assert config.data_log_dir == str(tmp_path)


def test_the_scripts_variables_do_not_open_the_server_to_the_network():
    assert load_config(None, {"ZOO_LOG_DIR": "/l", "ZOO_MY_ID": " "}).config.client_address == "127.0.0.1"


@pytest.mark.parametrize(
    ("name", "text", "field", "value"),
    [
        ("DATA_LOG_DIR", "/l", "data_log_dir", "/l"),
        ("TICK_TIME", "500\r", "tick_time_ms", 500),
        ("INIT_LIMIT", "7", "init_limit", 7),
        ("SYNC_LIMIT", "7", "sync_limit", 7),
        ("MAX_CLIENT_CNXNS", "0", "max_client_cnxns", 0),
        ("AUTOPURGE_PURGEINTERVAL", "0", "purge", False),
        ("AUTOPURGE_SNAPRETAINCOUNT", "9", "snap_retain_count", 9),
        ("STANDALONE_ENABLED", "false", "standalone", False),
        ("ADMINSERVER_ENABLED", "false", "admin_enabled", False),
        ("4LW_COMMANDS_WHITELIST", "ruok, conf", "four_letter_words", {"ruok", "conf"}),
        ("CFG_EXTRA", "maxCnxns=3 tickTime=100", "tick_time_ms", 100),
    ],
)
def test_each_variable(environ, name, text, field, value):
    config, warnings = load_config(None, environ | {f"ZOO_{name}": text})
    assert (field_value(config, field), warnings) == (value, [])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ZOO_TICK_TIME": "soon"}, "ZOO_TICK_TIME: tickTime: 'soon' is not a whole number"),
        ({"ZOO_MY_ID": "zk-0"}, "ZOO_MY_ID: must hold this server's id"),
        ({"ZOO_MY_ID": "4", "ZOO_SERVERS": THREE}, "ZOO_MY_ID: id 4 has no server line"),
        ({"ZOO_SERVERS": "a:2888:3888,b:2888:3888"}, "ZOO_SERVERS: must hold lines such as server.1="),
        ({"ZOO_SERVERS": "server.1=a:2888:3888"}, "does not end in ;port"),
        ({"ZOO_CFG_EXTRA": '"sessionRequireClientSASLAuth=true"'}, "ZOO_CFG_EXTRA: remove the quotes"),
        ({"ZOO_CFG_EXTRA": "ssl.crl=true"}, "ZOO_CFG_EXTRA: ssl.crl: asks for revocation checks"),
    ],
)
def test_a_refusal_names_the_variable(environ, given, message):
    with pytest.raises(ConfigError, match=message):
        load_config(None, environ | given)


def test_another_images_variable_gets_a_warning_and_a_service_link_none(environ):
    links = {"ZOO_PORT": "tcp://a:1", "ZOO_HS_SERVICE_HOST": "a", "ZOO_1_PORT_2181_TCP_ADDR": "a"}
    (warning,) = load_config(None, environ | links | {"ZOO_ENABLE_AUTH": "yes"}).warnings
    assert warning.startswith("ZOO_ENABLE_AUTH: ")


def test_the_saved_files_give_the_same_settings_without_the_variables(environ, tmp_path):
    given = environ | {
        "ZOO_MY_ID": "2",
        "ZOO_SERVERS": THREE,
        "ZOO_CFG_EXTRA": "zkpy.peerSecret=" + "é#:" * 6,
    }
    saved, config, warnings = save(given)
    assert (saved, config.server_id, warnings) == (True, 2, [])
    assert load_config(None, given) == load_config(tmp_path / "zoo.cfg", {}) == (config, [])
    assert "\nserver.1=a:2888:3888;2181\n" in (tmp_path / "zoo.cfg").read_text()
    assert stat.S_IMODE((tmp_path / "zoo.cfg").stat().st_mode) == 0o600


def test_files_that_exist_win_but_not_in_silence(environ):
    _, config, _ = save(environ)
    later = environ | {"ZOO_MY_ID": "2", "ZOO_TICK_TIME": "5"}
    _, again, warnings = save(later)
    assert again == config
    assert [warning.split(":")[0] for warning in warnings] == ["ZOO_TICK_TIME", "ZOO_MY_ID"]
    assert Path(config.data_dir, "myid").read_text() == "1\n"
    with pytest.raises(ConfigError, match="a security setting that would have no effect"):
        load_config(None, environ | {"ZOO_CFG_EXTRA": "clientPortAddress=127.0.0.1"})


def test_a_folder_that_cannot_be_written_is_a_warning(environ, tmp_path):
    (tmp_path / "zoo.cfg.tmp").mkdir()
    saved, _, (warning,) = save(environ)
    assert not saved
    assert "in force, but not saved" in warning


def test_another_zoo_cfg_owes_nothing_to_the_variables(environ, tmp_path):
    (tmp_path / "other.cfg").write_text(f"dataDir={tmp_path}\nclientPort=1\n")
    assert load_config(tmp_path / "other.cfg", environ) == load_config(tmp_path / "other.cfg", {})
