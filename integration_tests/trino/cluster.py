"""Trino with an Iceberg catalog, on loopback. The server comes from conda-forge.

TRINO_HOME names a conda environment that already has `trino-server`. Without it, one is made under .cache/.
"""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import trino

VERSION = "434"
HOST = "127.0.0.1"
_CACHE = Path(__file__).parents[2] / ".cache"
_PLUGINS = ("iceberg", "memory", "tpch", "password-authenticators")
_START_SECONDS = 300

_JVM = ("-XX:ReservedCodeCacheSize=512M", "-XX:MetaspaceSize=512M", "-Djdk.attach.allowAttachSelf=true")
# On a few cores, the optimizing compiler takes more time from small statements than it gives back.
SMALL_DATA = ("-Xms1G", "-Xmx2G", "-Xmn512M", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
LARGE_DATA = ("-Xms4G", "-Xmx8G", "-XX:+UseParallelGC")


def installation() -> Path:
    home = Path(os.environ.get("TRINO_HOME") or _CACHE / f"trino-{VERSION}")
    if not (home / "opt/trino-server/lib").is_dir():
        if "TRINO_HOME" in os.environ:
            raise SystemExit(f"TRINO_HOME is {home}, which has no opt/trino-server. Unset it to install Trino.")
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if not conda:
            raise SystemExit("Trino is installed from conda-forge. Put micromamba, mamba or conda on PATH.")
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "-qy", "-p", home, *channel, f"trino-server={VERSION}"], check=True)
    return home


def connect(port: int, schema: str = "default") -> trino.dbapi.Connection:
    return trino.dbapi.connect(host=HOST, port=port, user="dbt", catalog="iceberg", schema=schema, timezone="UTC")


def profile(port: int, schema: str) -> dict[str, object]:
    """An output for profiles.yml."""
    where = {"host": HOST, "port": port, "database": "iceberg", "schema": schema}
    return {"type": "trino", "method": "none", "user": "dbt", "timezone": "UTC", "threads": 2} | where


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def cluster(
    directory: Path, workers: int = 0, jvm: tuple[str, ...] = SMALL_DATA, config: Mapping[str, object] | None = None
) -> Iterator[int]:
    """Starts a coordinator and its workers, and gives its port. Without workers, it does the work itself."""
    port = free_port()
    shared = {"discovery.uri": f"http://{HOST}:{port}", "query.min-expire-age": "30s", "query.max-history": 20}
    shared |= {"sql.path": "memory.default"}
    shared |= {"task.concurrency": 1} if jvm == SMALL_DATA else {}
    coordinator = {"http-server.http.port": port, "node-scheduler.include-coordinator": str(not workers).lower()}
    nodes = {"coordinator": shared | coordinator | dict(config or {})}
    for number in range(1, workers + 1):
        nodes[f"worker-{number}"] = shared | {"http-server.http.port": free_port(), "coordinator": "false"}
    with ExitStack() as stack:
        processes = [stack.enter_context(_node(directory, name, keys, jvm)) for name, keys in nodes.items()]
        _wait_until_ready(directory, port, processes)
        yield port


@contextmanager
def _node(directory: Path, name: str, config: Mapping[str, object], jvm: tuple[str, ...]) -> Iterator[subprocess.Popen]:
    home, root = installation(), directory / name
    server = home / "opt/trino-server"
    (root / "plugin").mkdir(parents=True, exist_ok=True)
    for plugin in _PLUGINS:
        with suppress(FileExistsError):
            (root / "plugin" / plugin).symlink_to(server / "plugin" / plugin)
    node = {"node.environment": "local", "node.id": name, "node.bind-ip": HOST, "node.internal-address": HOST}
    _write(root / "etc/config.properties", node | dict(config))
    _write(root / "etc/catalog/tpch.properties", {"connector.name": "tpch", "tpch.column-naming": "STANDARD"})
    _write(root / "etc/catalog/memory.properties", {"connector.name": "memory"})
    _write(
        root / "etc/catalog/iceberg.properties",
        {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "hive.metastore.catalog.dir": (directory / "warehouse").as_uri(),
            "iceberg.expire_snapshots.min-retention": "0s",
        },
    )
    options = [*jvm, *_JVM, "-Dfile.encoding=UTF-8", "-Dconfig=etc/config.properties"]
    command = [str(home / "bin/java"), *options, "-cp", f"{server}/lib/*", "io.trino.server.TrinoServer"]
    with (root / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=root, stdout=log, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _write(file: Path, keys: Mapping[str, object]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{key}={value}\n" for key, value in keys.items()))


def _wait_until_ready(directory: Path, port: int, processes: list[subprocess.Popen]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline and all(process.poll() is None for process in processes):
        with suppress(trino.exceptions.Error, trino.exceptions.HttpError), connect(port) as connection:
            active = "SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'"
            if connection.cursor().execute(active).fetchall() == [[len(processes)]]:
                return
        time.sleep(1)
    logs = [f"{log}:\n{log.read_text()[-2000:]}" for log in sorted(directory.glob("*/server.log"))]
    raise SystemExit("Trino did not start.\n" + "\n".join(logs))
