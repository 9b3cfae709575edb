"""Storage options, which may hold secrets: they come from the environment, and are neither stored nor shown."""

from __future__ import annotations

import json
import os
import re

from dynamic_tables.errors import ConfigError

_SECRET_NAME = re.compile(r"secret|token|passw|key|credential|sas|connection.string|uri$", re.I)
_SECRET_IN_URL = re.compile(
    r"(?<=://)[^/@\s]*:[^/@\s]*(?=@)|(?<=[?&])[\w-]*(?:sig|token|secret|key)[\w-]*=[^&\s]+", re.I
)
_SHORTEST_SECRET = 6


def options_variable(format_: str) -> str:
    return f"DYNAMIC_TABLES_{format_.upper()}_OPTIONS"


def storage_options(format_: str) -> dict[str, str]:
    try:
        options = json.loads(os.environ.get(options_variable(format_)) or "{}")
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise ConfigError(f'{options_variable(format_)} is not a JSON object. Write it like {{"option": "value"}}.')
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in options.items()}


def refuse_secrets(source: str, format_: str, location: str) -> None:
    if "://" in location and _SECRET_IN_URL.search(location):
        raise ConfigError(
            f"{source}: its location holds a credential, and would be stored. Move that to {options_variable(format_)}."
        )


def without_secrets(message: str, options: dict[str, str]) -> str:
    secrets = {value for name, value in (*os.environ.items(), *options.items()) if _SECRET_NAME.search(name)}
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            message = message.replace(secret, "***")
    return _SECRET_IN_URL.sub("***", message)
