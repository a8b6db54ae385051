"""Whether a certificate names a host. OpenSSL can check only one name, and only for the side that dials."""

from collections.abc import Iterable
from ipaddress import ip_address

from cryptography import x509

_UNREADABLE = (ValueError, x509.InvalidVersion, x509.DuplicateExtension, x509.UnsupportedGeneralNameType)


def names_any(certificate: bytes, hosts: Iterable[str]) -> bool:
    """Takes DER. As in ZooKeeper, the common name counts if there is no alternative name of a host."""
    try:
        parsed = x509.load_der_x509_certificate(certificate)
        alternatives = [
            name
            for extension in parsed.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for name in extension.value
        ]
        common = [str(each.value) for each in parsed.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    except _UNREADABLE:
        return False
    names = [name.value for name in alternatives if isinstance(name, x509.DNSName)]
    addresses = [str(name.value) for name in alternatives if isinstance(name, x509.IPAddress)]
    if not names and not addresses:
        names = addresses = common[-1:]
    return any(_is_named(host, names, addresses) for host in hosts)


def _is_named(host: str, names: list[str], addresses: list[str]) -> bool:
    try:
        return str(ip_address(host.partition("%")[0])) in addresses
    except ValueError:
        host = host.lower().rstrip(".")
    parent = host.partition(".")[2]
    # A wildcard stands for one whole label, and never for all of a top-level domain.
    fitting = {host, f"*.{parent}"} if "." in parent else {host}
    return any(name.lower().rstrip(".") in fitting for name in names)
