"""The server's side of SCRAM-SHA-256 (RFC 5802 and 7677)."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
import stringprep
import unicodedata
from base64 import b64decode, b64encode
from dataclasses import dataclass

from dynamic_tables.server.errors import Fatal

MECHANISM = "SCRAM-SHA-256"
_ITERATIONS, _SALT_BYTES = 4096, 16
_CLIENT_FIRST = re.compile(rb"([ny],,)(n=[^,]*,r=([\x21-\x2b\x2d-\x7e]+)(?:,.*)?)")
_CLIENT_FINAL = re.compile(rb"(c=([^,]*),r=([^,]*)(?:,.*)?),p=([A-Za-z0-9+/]{43}=)")
_PROHIBITED = [
    getattr(stringprep, f"in_table_{table}") for table in ("a1", "c21_c22", *(f"c{n}" for n in range(3, 10)))
]


@dataclass(frozen=True, repr=False)
class Verifier:
    """Checks a password, and does not reveal it."""

    iterations: int
    salt: bytes
    stored_key: bytes
    server_key: bytes

    @classmethod
    def of(cls, password: str) -> Verifier:
        salt = secrets.token_bytes(_SALT_BYTES)
        salted = hashlib.pbkdf2_hmac("sha256", _saslprep(password).encode(errors="surrogateescape"), salt, _ITERATIONS)
        stored_key = hashlib.sha256(_sign(salted, b"Client Key")).digest()
        return cls(_ITERATIONS, salt, stored_key, _sign(salted, b"Server Key"))

    @classmethod
    def mock(cls, key: bytes, user: str) -> Verifier:
        """For a user who does not exist. No password fits it, and its salt is as steady as a real one."""
        return cls(_ITERATIONS, _sign(key, user.encode())[:_SALT_BYTES], bytes(32), bytes(32))

    @classmethod
    def parse(cls, text: str) -> Verifier:
        _, iterations, salt, stored_key, server_key = re.split("[$:]", text)
        return cls(int(iterations), b64decode(salt), b64decode(stored_key), b64decode(server_key))

    def format(self) -> str:
        """As PostgreSQL stores it."""
        salt, stored_key, server_key = (b64encode(b).decode() for b in (self.salt, self.stored_key, self.server_key))
        return f"{MECHANISM}${self.iterations}:{salt}${stored_key}:{server_key}"


class Exchange:
    def __init__(self, verifier: Verifier, client_first: bytes) -> None:
        if not (parts := _CLIENT_FIRST.fullmatch(client_first)):
            raise Fatal("08P01", "malformed SCRAM message")
        self._verifier, self._header, self._client_first = verifier, parts[1], parts[2]
        self._nonce = parts[3] + b64encode(secrets.token_bytes(18))
        self.challenge = b"r=%s,s=%s,i=%d" % (self._nonce, b64encode(verifier.salt), verifier.iterations)

    def finish(self, client_final: bytes) -> bytes | None:
        """The server's own proof, if the client's is right."""
        parts = _CLIENT_FINAL.fullmatch(client_final)
        if not parts or parts[2] != b64encode(self._header) or parts[3] != self._nonce:
            raise Fatal("08P01", "malformed SCRAM message")
        transcript = b",".join([self._client_first, self.challenge, parts[1]])
        signature = _sign(self._verifier.stored_key, transcript)
        client_key = bytes(a ^ b for a, b in zip(b64decode(parts[4]), signature, strict=True))
        if not hmac.compare_digest(hashlib.sha256(client_key).digest(), self._verifier.stored_key):
            return None
        return b"v=" + b64encode(_sign(self._verifier.server_key, transcript))


def _sign(key: bytes, data: bytes) -> bytes:
    return hmac.digest(key, data, "sha256")


def _saslprep(password: str) -> str:
    """RFC 4013. As in PostgreSQL's clients, a password that it rejects is used as it is."""
    mapped = (" " if stringprep.in_table_c12(c) else "" if stringprep.in_table_b1(c) else c for c in password)
    prepared = unicodedata.normalize("NFKC", "".join(mapped))
    if not prepared or any(is_in(c) for c in prepared for is_in in _PROHIBITED):
        return password
    right_to_left = list(map(stringprep.in_table_d1, prepared))
    is_mixed = not (right_to_left[0] and right_to_left[-1]) or any(map(stringprep.in_table_d2, prepared))
    return password if any(right_to_left) and is_mixed else prepared
