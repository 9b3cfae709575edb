import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

PATIENCE = 180


@pytest.fixture(scope="module")
def superset(tmp_path_factory):
    """The URL of a new Superset, whose user and password are `analyst`."""
    if not (program := os.environ.get("SUPERSET")):
        pytest.skip("run it with `make test-superset`")
    home = tmp_path_factory.mktemp("superset")
    config = Path(__file__).with_name("superset_config.py")
    environment = {**os.environ, "SUPERSET_HOME": str(home), "SUPERSET_CONFIG_PATH": str(config), "PYTHONPATH": ""}
    user = [f"--{key}=analyst" for key in ("username", "password", "firstname", "lastname")]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with open(home / "superset.log", "w") as log:
        options = {"env": environment, "cwd": home, "stdout": log, "stderr": log}
        for command in (["db", "upgrade"], ["fab", "create-admin", *user, "--email=analyst@example.com"], ["init"]):
            assert subprocess.run([program, *command], **options).returncode == 0, f"see {log.name}"
        with subprocess.Popen(
            [program, "run", "--host=127.0.0.1", f"--port={port}", "--with-threads"], **options
        ) as server:
            try:
                deadline = time.monotonic() + PATIENCE
                while not is_listening(port):
                    assert server.poll() is None and time.monotonic() < deadline, f"see {log.name}"
                    time.sleep(0.2)
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()


@pytest.fixture
def page(superset):
    """Logged in. It can reach no other host."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        page = browser.new_page(base_url=superset, viewport={"width": 1400, "height": 850})
        page.set_default_timeout(PATIENCE * 1000)
        assert page.request.post("/login/", form={"username": "analyst", "password": "analyst"}).ok
        yield page


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
