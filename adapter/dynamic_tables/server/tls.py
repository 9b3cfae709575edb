"""Whether connections are encrypted, and with which certificate."""

from __future__ import annotations

import ipaddress
import ssl
from pathlib import Path

from dynamic_tables.address import Address
from dynamic_tables.errors import ConfigError


def tls_context(
    address: Address, cert: Path | str | None = None, key: Path | str | None = None, insecure: bool = False
) -> ssl.SSLContext | None:
    """Refuses to serve other machines in the clear, unless `insecure`."""
    if cert is None and key is None:
        if insecure or is_loopback(address.host):
            return None
        raise ConfigError(
            f"Other machines can reach {address}, and queries and rows would travel in the clear. "
            "Give --tls-cert and --tls-key, or --insecure."
        )
    if cert is None or key is None:
        raise ConfigError("TLS needs a certificate and its key. Give both --tls-cert and --tls-key.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_alpn_protocols(["postgresql"])
    try:
        # Without a password, OpenSSL would prompt for that of an encrypted key.
        context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise ConfigError(
            f"Cannot use the certificate {cert} with the key {key}: {error.strerror}. "
            "Give two PEM files that belong together, the key without a passphrase."
        ) from None
    return context


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
