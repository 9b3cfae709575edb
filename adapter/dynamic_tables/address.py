"""Where the dashboard or the server listens."""

from __future__ import annotations

from typing import NamedTuple


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address:
    """Without a host, it is loopback. Raises ValueError with the words that follow the value in an error message."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > 5 or int(port) > 65535:
        raise ValueError("is not an address. Write it like 127.0.0.1:8080, or 8080")
    return Address(host.strip("[]") or "127.0.0.1", int(port))
