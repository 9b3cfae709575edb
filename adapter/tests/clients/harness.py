import importlib
import os
from pathlib import Path

import pytest

SHOP = (Path(__file__).parent / "shop.sql").read_text("utf-8")


def require(is_present, client):
    if not is_present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {client}")


def require_module(name, client):
    try:
        return importlib.import_module(name)
    except ImportError:
        return require(False, client)
