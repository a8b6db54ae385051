"""A real MIT Kerberos KDC on loopback, with all its files in one folder."""

import importlib.util
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

from tests.harness.ports import Ports
from tests.harness.waiting import wait_for

REALM = "ZKPY.TEST"
PRINCIPALS = {"server": "zookeeper/127.0.0.1", "alice": "alice/desk", "other": "other/127.0.0.1"}
_PATH = f"{os.environ['PATH']}:/usr/sbin"


def unavailable():
    """Why Kerberos cannot be tested here, or None if it can."""
    missing = [
        tool for tool in ("krb5kdc", "kdb5_util", "kadmin.local") if not shutil.which(tool, path=_PATH)
    ]
    missing += [] if importlib.util.find_spec("gssapi") else ["the kerberos extra"]
    return f"Kerberos needs {', '.join(missing)}" if missing else None


class Kdc:
    def __init__(self, folder):
        self.folder = folder
        self.krb5_conf = folder / "krb5.conf"

    def keytab(self, who):
        return self.folder / f"{who}.keytab"

    def jaas(self, section, who):
        return f"""{section} {{
            com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true
            keyTab="{self.keytab(who)}" useTicketCache=false principal="{PRINCIPALS[who]}@{REALM}";
        }};"""


@contextmanager
def running_kdc(folder):
    kdc, ports = Kdc(folder), Ports()
    port = ports.take()
    kdc.krb5_conf.write_text(f"""
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
rdns = false
udp_preference_limit = 1
[realms]
{REALM} = {{
    kdc = 127.0.0.1:{port}
    database_name = {folder}/principals
    key_stash_file = {folder}/stash
    kdc_listen = ""
    kdc_tcp_listen = 127.0.0.1:{port}
}}
[logging]
default = FILE:{folder}/kdc.log
""")
    environ = {"PATH": _PATH, "KRB5_CONFIG": str(kdc.krb5_conf), "KRB5_KDC_PROFILE": str(kdc.krb5_conf)}
    subprocess.run(["kdb5_util", "create", "-s", "-P", "master"], env=environ, check=True)
    script = "".join(
        f"addprinc -randkey {name}\nktadd -k {kdc.keytab(who)} {name}\n" for who, name in PRINCIPALS.items()
    )
    subprocess.run(["kadmin.local", "-p", "admin"], input=script, text=True, env=environ, check=True)

    def listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(["krb5kdc", "-n"], env=environ) as process:
        try:
            wait_for(listening, "the KDC to listen")
            yield kdc
        finally:
            process.kill()
            ports.release()
