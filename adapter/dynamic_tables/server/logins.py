"""Who may log in. The file holds SCRAM verifiers, and no passwords."""

from __future__ import annotations

import json
import os
import secrets
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from dynamic_tables.errors import ConfigError
from dynamic_tables.server.scram import Verifier

ADMIN, PASSWORD_VARIABLE = "admin", "DYNAMIC_TABLES_PASSWORD"
_LONGEST_NAME = 63


@dataclass(frozen=True)
class Login:
    name: str
    read_only: bool
    verifier: Verifier = field(repr=False)


@dataclass
class _Content:
    users: dict[str, Login] = field(default_factory=dict)
    mock_key: str = field(default_factory=secrets.token_hex)
    has_served: bool = False
    """So that an `admin` who was removed stays removed."""


class Logins:
    def __init__(self, path: Path | None) -> None:
        """Without a path, they last as long as this object."""
        self.path = path
        self._content = _Content()
        self._version: object = None
        self._lock = threading.RLock()

    @classmethod
    def beside(cls, database_file: Path) -> Logins:
        return cls(Path(f"{database_file.resolve()}.users.json"))

    def get(self, name: str) -> Login | None:
        return self._current().users.get(name)

    def all(self) -> list[Login]:
        return [login for _, login in sorted(self._current().users.items())]

    def mock_verifier(self, name: str) -> Verifier:
        return Verifier.mock(self._current().mock_key.encode(), name)

    def add(self, name: str, password: str, read_only: bool = False) -> None:
        """Takes the place of a user of that name."""
        if not name.isprintable() or not 0 < len(name.encode()) <= _LONGEST_NAME:
            raise ConfigError(f"{name!r} cannot be a user's name. Use 1 to {_LONGEST_NAME} printable characters.")
        if not password:
            raise ConfigError(f"The password of {name} is empty. Give one.")
        with self._editing() as content:
            content.users[name] = Login(name, read_only, Verifier.of(password))

    def remove(self, name: str) -> None:
        with self._editing() as content:
            if not content.users.pop(name, None):
                raise ConfigError(f"There is no user {name!r}. `dbt-dynamic user list` shows the users.")

    def ensure_admin(self) -> str | None:
        """Makes `admin`, the first time. Returns the password if it is a random one, which no one else knows."""
        if self._current().has_served:
            return None
        with self._editing() as content:
            is_needed = not content.has_served and ADMIN not in content.users
            content.has_served = True
            if not is_needed:
                return None
            given = os.environ.get(PASSWORD_VARIABLE)
            password = given or secrets.token_hex(16)
            content.users[ADMIN] = Login(ADMIN, False, Verifier.of(password))
            return None if given else password

    def _current(self) -> _Content:
        with self._lock:
            if self.path is None:
                return self._content
            try:
                stat = self.path.stat()
                version = (stat.st_ino, stat.st_ctime_ns, stat.st_size)
                if version != self._version:
                    self._content, self._version = _parse(self.path.read_text()), version
            except FileNotFoundError:
                self._content, self._version = _Content(mock_key=self._content.mock_key), None
            except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is damaged"
                raise ConfigError(f"Cannot read {self.path}: {cause}. Mend it, or delete it.") from None
            return self._content

    @contextmanager
    def _editing(self) -> Iterator[_Content]:
        try:
            with self._lock, FileLock(f"{self.path}.lock", mode=0o600) if self.path else nullcontext():
                self._version = None
                current = self._current()
                yield (content := replace(current, users=dict(current.users)))
                if self.path:
                    _write(self.path, content)
                self._content, self._version = content, None
        except OSError as error:
            raise ConfigError(f"Cannot write {self.path}: {error.strerror}. Run as the database's owner.") from None


def _parse(text: str) -> _Content:
    stored = json.loads(text)
    users = {
        name: Login(name, user["read_only"] is not False, Verifier.parse(user["verifier"]))
        for name, user in stored["users"].items()
    }
    return _Content(users, str(stored["mock_key"]), stored["has_served"])


def _write(path: Path, content: _Content) -> None:
    users = {name: {"read_only": u.read_only, "verifier": u.verifier.format()} for name, u in content.users.items()}
    # A temporary file has mode 0600 from the start.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f"{path.name}.", delete=False) as draft:
        json.dump({"users": users, "mock_key": content.mock_key, "has_served": content.has_served}, draft, indent=2)
        draft.flush()
        os.fsync(draft.fileno())
    os.replace(draft.name, path)
