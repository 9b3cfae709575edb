"""`dbt-dynamic run`. The runner has a thread of its own; this one takes signals, and calls dbt."""

from __future__ import annotations

import json
import logging
import shlex
import signal
import sys
import time
from collections.abc import Callable
from functools import partial

from dynamic_tables.api import DynamicTables
from dynamic_tables.cli.context import Context
from dynamic_tables.cli.output import FAILED, OK, printable
from dynamic_tables.engines.database import Busy
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.formatting import duration
from dynamic_tables.project import Target
from dynamic_tables.project.lineage import relations_of
from dynamic_tables.project.orphans import find_orphans, last_manifest, manifest_path
from dynamic_tables.project.recompile import recompile
from dynamic_tables.results import RefreshResult
from dynamic_tables.runner.status_publisher import StatusPublisher
from dynamic_tables.server.limits import Limits
from dynamic_tables.service import Service
from dynamic_tables.serving import ServeOptions

_log = logging.getLogger("dynamic_tables")
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(context: Context) -> int:
    options = context.options
    if options.recompile_every:
        context.require_project("--recompile-every")
    elif options.recompile_select:
        raise ConfigError("--recompile-select needs --recompile-every. Add it, like --recompile-every 1h.")
    serve = _serve_options(context)
    selects = bool(context.selectors or options.exclude)
    _check_database(context, selects)
    _start_logging(options.debug)
    service = Service(
        context.database,
        context.location,
        context.select if selects else None,
        options.listen,
        _print_result if options.json else _log_result,
        serve,
    )
    service.publisher.command_line = context.command_line
    asked_to_stop = False

    def on_signal(*_: object) -> None:
        nonlocal asked_to_stop
        if not asked_to_stop:
            asked_to_stop = True
            service.ask_to_stop()

    def take_signals(handler: Callable[..., object]) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, handler)

    # A server may first wait long for the file. Until it has started, there is nothing to let finish.
    take_signals((lambda *_: sys.exit(OK)) if serve else on_signal)
    with service:
        take_signals(on_signal)
        _announce_server(service, options.json)
        dashboard = f" The dashboard is at {service.url}" if service.url else ""
        _log.info(f"Keeping the dynamic tables of {context.database.label} fresh.{dashboard}")
        chores = _ProjectChores(context, context.target, service.publisher) if context.target else None
        while service.is_running and not asked_to_stop and not _must_reopen(service):
            time.sleep(0.25)
            if chores and not asked_to_stop:
                chores.do()
    _log.info("Stopped.")
    return OK if asked_to_stop else FAILED


def _serve_options(context: Context) -> ServeOptions | None:
    options = context.options
    limits = {
        "connections": options.max_connections,
        "statement_seconds": options.statement_timeout and options.statement_timeout.seconds,
        "idle_transaction_seconds": options.idle_transaction_timeout and options.idle_transaction_timeout.seconds,
    }
    if not options.serve:
        if options.tls_cert or options.tls_key or options.insecure or any(limits.values()):
            raise ConfigError("The flags for TLS and for limits need --serve. Add it, like --serve 5433.")
        return None
    return ServeOptions(
        options.serve,
        DynamicTables,
        options.tls_cert,
        options.tls_key,
        options.insecure,
        Limits(**{name: value for name, value in limits.items() if value}),
        options.wait,
        partial(_log.info, f"Another process holds {context.database.label}. Waiting for it to let go."),
    )


def _announce_server(service: Service, as_json: bool) -> None:
    if not service.serving or not service.address:
        return
    host, port = service.address
    _log.info(f"Serving. Connect with: psql -h {host} -p {port} -U admin {shlex.quote(service.serving.name)}")
    if service.password:
        # Apart from the log, which goes to standard error, unless standard output is for JSON.
        notice = f"The password of admin is {service.password}. It is not shown again."
        print(notice, file=sys.stderr if as_json else sys.stdout, flush=True)


def _must_reopen(service: Service) -> bool:
    """After a fatal error, as on a full disk, DuckDB takes no statement until the file is opened again."""
    if is_dead := bool(service.serving) and "has been invalidated" in (service.publisher.status.problem or ""):
        _log.error("DuckDB has closed the database after a fatal error. Start the server again.")
    return is_dead


def _check_database(context: Context, selects: bool) -> None:
    """A wrong path or name is reported now. Once it has started, the runner outlasts any error."""
    try:
        context.read(context.selected, wait=None if selects else 0)
    except Busy:
        if selects:
            raise


class _ProjectChores:
    def __init__(self, context: Context, target: Target, publisher: StatusPublisher) -> None:
        self._options, self._target, self._publisher = context.options, target, publisher
        self._compiled_at = time.monotonic()
        self._compared: object = None

    def do(self) -> None:
        self._follow_manifest()
        period = self._options.recompile_every
        if period and time.monotonic() - self._compiled_at >= period.seconds:
            try:
                recompile(self._target, self._publisher.status.tables, self._options.recompile_select)
                _log.info("dbt has compiled the models again.")
            except DynamicTableError as error:
                _log.error(f"Tables that dbt could not build keep their definitions. {error}")
            self._compiled_at = time.monotonic()

    def _follow_manifest(self) -> None:
        path, tables = manifest_path(self._target), self._publisher.status.tables
        try:
            state = path.stat().st_mtime_ns, len(tables)
        except OSError:
            return
        if state != self._compared:
            self._compared = state
            manifest = last_manifest(self._target)
            self._publisher.project = relations_of(manifest)
            orphans = find_orphans(tables, self._target, manifest)
            for name in orphans.keys() - self._publisher.orphans.keys():
                _log.warning(f"{name} is an orphan: {orphans[name]}. `dbt-dynamic drop --orphans` drops it.")
            self._publisher.orphans = orphans


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def _start_logging(debug: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    _log.addHandler(handler)
    _log.setLevel(logging.DEBUG if debug else logging.INFO)
    _log.propagate = False


def _log_result(result: RefreshResult) -> None:
    if result.action in ("incremental", "full"):
        change = f"+{result.rows_inserted:,} -{result.rows_deleted:,} in {duration(result.seconds)}"
        _log.info(f"{result.table}: {result.action} {change}" + f" ({result.reason})" * (result.action == "full"))


def _print_result(result: RefreshResult) -> None:
    if result.action != "no_change":
        print(json.dumps(vars(result)), flush=True)
