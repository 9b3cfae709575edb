"""Every name that is stored in a user's database. Python's names are on the left, and may change.

The strings and the `absent` values are a released format, and may not. A new key needs an `absent` value.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from dynamic_tables.catalog import progress as p
from dynamic_tables.catalog import tracking as t
from dynamic_tables.catalog.shapes import LIST, TUPLE, Conversion, Key, Shape, list_of, map_of
from dynamic_tables.config import Config, SourceConfig
from dynamic_tables.definition import DataTest, DbtInput, Definition, Origin
from dynamic_tables.names import digest
from dynamic_tables.plan import operators as op
from dynamic_tables.plan.inspector import Dependency
from dynamic_tables.plan.plan import Plan
from dynamic_tables.results import RefreshResult
from dynamic_tables.syntax import expressions as e

# Definitions. Config is stored under the keys that users write.

DBT_INPUT = Shape(DbtInput, name="name", reason="reason", unique_id="unique_id")
_ORIGIN = Shape(
    Origin,
    unique_id="unique_id",
    name="name",
    tags=Key("tags", TUPLE),
    refs=Key("refs", TUPLE),
    project_dir="project_dir",
    needs_dbt=Key("needs_dbt", list_of(DBT_INPUT, tuple), absent=[]),
    target_schema=Key("target_schema", absent=""),
)
DATA_TEST = Shape(
    DataTest,
    name="name",
    sql="sql",
    refs=Key("refs", TUPLE),
    severity="severity",
    fail_calc="fail_calc",
    warn_if="warn_if",
    error_if="error_if",
    limit="limit",
)
DEFINITION = Shape(
    Definition,
    sql="sql",
    config=Key("config", Conversion(Config.as_mapping, Config.from_mapping)),
    settings="settings",
    origin=Key("origin", _ORIGIN),
    columns_ddl="columns_ddl",
    tests=Key("tests", list_of(DATA_TEST, tuple), absent=[]),
)

# Progress. The SQL view `status` and the dbt package read some of these keys too.

_COSTS = Shape(
    p.Costs,
    merges=Key("merges", LIST, absent=[]),
    rebuild=Key("rebuild", TUPLE, absent=None),
    budget_rebuilds=Key("hurried", LIST, absent=[]),
    seconds_avoiding=Key("avoiding", absent=0),
    was_bulk=Key("was_bulk", absent=False),
    reached_rows=Key("reached", absent=0),
    worked_at=Key("worked_at", absent=0.0),
)
_COLD_FILE = Shape(p.ColdFile, path="path", month="month", rows="rows")
_STATE_TABLE = Shape(p.StateTable, columns="columns", is_encoded="encoded", snapshot=Key("snapshot", absent=None))
_PUBLISHED_CHANGE = Shape(
    p.PublishedChange,
    number="number",
    old="old",
    new="new",
    relation="relation",
    columns="columns",
    count="count",
    inserts_only="inserts_only",
)
_STORAGE = Shape(
    p.Storage,
    layout=Key("layout", absent=None),
    user_types=Key("types", LIST, absent=[]),
    shadowing_macros=Key("shadowing_macros", Conversion(dict, dict), absent={}),
    registration=Key("registration", absent=None),
    config_fault=Key("config_fault", absent=None),
    protects_rows=Key("protects_rows", absent=False),
    condition_macros=Key("condition_macros", LIST, absent=[]),
    database_name=Key("database", absent=""),
    built_by=Key("built_by", DEFINITION, absent=None),
    kept_rows=Key("kept_rows", absent=0),
    late_rows=Key("late_rows", absent=0),
    idle_since=Key("idle_since", absent=None),
    cold_files=Key("cold_files", list_of(_COLD_FILE), absent=None),
    cold_location=Key("cold_location", absent=""),
    wanted_cold_location=Key("wanted_cold_location", absent=""),
    deleted_rows=Key("churn", absent=0),
    refreshes_since_compaction=Key("unchecked", absent=0),
    snapshot=Key("snapshot", absent=None),
    state_tables=Key("states", map_of(_STATE_TABLE), absent={}),
    published=Key("handovers", list_of(_PUBLISHED_CHANGE), absent=[]),
    last_published=Key("handed_over", absent=0),
    writes_since_maintenance=Key("writes", absent=0),
)
_SNAPSHOT_CURSOR = Shape(
    p.SnapshotCursor,
    snapshot="snapshot",
    width="width",
    columns_digest="columns",
    last_published=Key("handover", absent=0),
    field_ids=Key("fields", TUPLE, absent=[]),
)
_AHEAD_CURSOR = Shape(p.AheadCursor, version="ahead_of")
_CURSORS: dict[type, Shape[Any]] = {p.SnapshotCursor: _SNAPSHOT_CURSOR, p.AheadCursor: _AHEAD_CURSOR}
_CURSOR = Conversion(
    lambda cursor: _CURSORS[type(cursor)].encode(cursor) if type(cursor) in _CURSORS else cursor,
    lambda stored: (
        (_AHEAD_CURSOR if "ahead_of" in stored else _SNAPSHOT_CURSOR).decode(stored)
        if isinstance(stored, dict)
        else stored
    ),
)
_VERDICT = Shape(p.Verdict, level="level", detail="detail", found_rows="found_rows", is_row_level="row_level")
PROGRESS = Shape(
    p.Progress,
    mode="mode",
    pending="pending",
    filled="filled",
    has_state="has_state",
    rows="rows",
    columns="columns",
    fingerprint="fingerprint",
    cursors=Key("cursors", map_of(_CURSOR)),
    clock="clock",
    seconds="seconds",
    costs=Key("costs", _COSTS),
    storage=Key("storage", _STORAGE),
    suspended="suspended",
    failures="failures",
    failed_at="failed_at",
    last_error="last_error",
    verdicts=Key("verdicts", map_of(_VERDICT), absent={}),
    failed_tests=Key("failed_tests", LIST, absent=[]),
)
INTENT = Shape(
    p.Intent,
    query_id="query",
    onto="onto",
    cursors=Key("cursors", map_of(_CURSOR)),
    rows="rows",
    state_tables=Key("states", map_of(_STATE_TABLE)),
)

# History. On DuckDB these are columns, and `table` is called `label`.

REFRESH = Shape(
    RefreshResult,
    table="table",
    action="action",
    reason="reason",
    rows_inserted="rows_inserted",
    rows_deleted="rows_deleted",
    started_at="started_at",
    seconds="seconds",
    lag_seconds="lag_seconds",
    estimated_seconds="estimated_seconds",
    error="error",
)

# Sources.

CHANGE_LOG, STREAM, BINLOG, APPEND_ONLY = "change log", "stream", "binlog", "append_only"
FILES, MIRROR, SNAPSHOT, SERVED = "files", "lake versions", "snapshot", "served"

_FILE_SUMMARY = Shape(
    t.FileSummary,
    listing_digest="listing",
    count="count",
    sample_digest="sample",
    stand_ins="stand_ins",
    reading_digest="reading",
    described="described",
)
_NO_MEMO = Shape(t.Memo)
_MEMOS: dict[str | None, Shape[Any]] = {
    CHANGE_LOG: Shape(t.DynamicTableMemo, checksum=Key("checksum", absent=None)),
    STREAM: Shape(
        t.StreamMemo,
        last_row_id="last_row_id",
        has_image=Key("has_image", absent=False),
        was_unchanged=Key("is_quiet", absent=False),
    ),
    BINLOG: Shape(
        t.BinlogMemo,
        generation="generation",
        checksum="checksum",
        on_probation="on_probation",
        expired_ttl=Key("expired", absent=None),
    ),
    SERVED: Shape(t.ServedMemo, checksum="checksum", image_rows="image_rows"),
    APPEND_ONLY: Shape(t.AppendOnlyMemo, mark="mark", edges_checksum="edges", checksum=Key("checksum", absent=None)),
    FILES: Shape(t.FilesMemo, next_id="next_id", summary=Key("summary", _FILE_SUMMARY, absent=None)),
}


class _TrackingShape(Shape[t.Tracking]):
    """The method says what the memo holds. The summary of files is stored flat within it."""

    def encode(self, value: t.Tracking) -> dict[str, Any]:
        memo = _MEMOS.get(value.method, _NO_MEMO).encode(value.memo)
        summary = memo.pop("summary", {})
        return super().encode(value) | {"memo": memo | summary}

    def decode(self, stored: dict[str, Any]) -> t.Tracking:
        tracking, memo = super().decode(stored), stored["memo"]
        summary = {"summary": memo} if "listing" in memo else {}
        return replace(tracking, memo=_MEMOS.get(tracking.method, _NO_MEMO).decode(memo | summary))


_REPLICATION = Shape(
    t.Replication,
    location="location",
    slot="slot",
    position="position",
    last_commit=Key("last_commit", absent=""),
    signature="signature",
    oid="oid",
    fault="fault",
    is_read=Key("is_read", absent=False),
    rows="rows",
    fingerprint="fingerprint",
)
TRACKING = _TrackingShape(
    t.Tracking,
    id="id",
    label="label",
    config=Key("config", Conversion(SourceConfig.as_mapping, SourceConfig.from_mapping)),
    method="method",
    columns="columns",
    fingerprint="fingerprint",
    collations="collations",
    rows="rows",
    version="version",
    floor="floor",
    floor_reason="floor_reason",
    floor_is_bulk="floor_is_bulk",
    last_deletion="last_deletion",
    logged_rows="logged_rows",
    replication=Key("replication", _REPLICATION, absent=None),
)
MIRROR_STATE = Shape(
    t.MirrorState,
    rows="rows",
    fingerprint="fingerprint",
    schema_digest="schema",
    columns="columns",
    version="version",
)

# Plans, which plan_json.py writes with these.


def _operator(type_: type[op.Operator], **keys: str | Key) -> Shape[Any]:
    return Shape(type_, inputs=Key("inputs", absent=[]), columns="columns", **keys)


_COMPUTED, _CONDITIONS = Key("computed", absent=[]), Key("conditions", absent=[])
PLAN_PARTS: dict[str, Shape[Any]] = {
    "Plan": Shape(
        Plan,
        root="root",
        outputs="outputs",
        names="names",
        dependencies=Key("dependencies", absent=[]),
        collated=Key("collated", absent=False),
        as_written=Key("as_written", absent=""),
    ),
    "Dependency": Shape(
        Dependency,
        parts="parts",
        fingerprint="fingerprint",
        inside=Key("inside", absent=None),
        arguments=Key("arguments", absent=None),
        external=Key("external", absent=""),
    ),
    "Source": Shape(op.Source, table=Key("table", absent=None), sql=Key("sql", absent="")),
    "Scan": _operator(op.Scan, source="source", names="names", collations=Key("collations", absent="")),
    "Values": _operator(op.Values, produced="produced", rows="rows"),
    "Clock": _operator(op.Clock, computed=_COMPUTED),
    "Project": _operator(op.Project, computed=_COMPUTED),
    "Filter": _operator(op.Filter, conditions="conditions"),
    "Unnest": _operator(op.Unnest, produced="produced", calls="calls"),
    "TableFunction": _operator(
        op.TableFunction,
        produced="produced",
        call="call",
        ordinality=Key("ordinality", absent=False),
        keeps_unmatched=Key("keeps_unmatched", absent=False),
    ),
    "UnionAll": _operator(op.UnionAll, arms="arms"),
    "Join": _operator(op.Join, kind="kind", conditions=_CONDITIONS, mark=Key("mark", absent=None)),
    "Aggregate": _operator(op.Aggregate, computed=_COMPUTED, keys="keys", running=Key("running", absent=False)),
    "Window": _operator(
        op.Window,
        computed=_COMPUTED,
        keys="keys",
        conditions=_CONDITIONS,
        reason=Key("reason", absent=""),
        by_position=Key("by_position", absent=False),
    ),
    "TopK": _operator(op.TopK, order="order", limit="limit"),
    "Opaque": _operator(
        op.Opaque,
        produced="produced",
        sql="sql",
        arms=Key("arms", absent=[]),
        headers=Key("headers", absent=[]),
        reason="reason",
        volatile=Key("volatile", absent=False),
        untracked=Key("untracked", absent=False),
    ),
    "Store": _operator(op.Store),
    "Parameter": Shape(e.Parameter, name="name"),
    "Literal": Shape(e.Literal, text="text", is_string=Key("is_string", absent=False)),
    "Op": Shape(e.Op, symbol="symbol", args="args"),
    "Form": Shape(e.Form, pieces="pieces", args="args"),
    "Row": Shape(e.Row, values="values"),
    "Sort": Shape(e.Sort, value="value", direction=Key("direction", absent="")),
    "Over": Shape(
        e.Over, partition=Key("partition", absent=[]), order=Key("order", absent=[]), frame=Key("frame", absent=None)
    ),
    "Labelled": Shape(e.Labelled, label="label", value="value"),
    "Call": Shape(
        e.Call,
        name="name",
        args=Key("args", absent=[]),
        distinct=Key("distinct", absent=False),
        order=Key("order", absent=[]),
        filter=Key("filter", absent=None),
        over=Key("over", absent=None),
        nulls=Key("nulls", absent=""),
        qualifier=Key("qualifier", absent=[]),
        suffix=Key("suffix", absent=""),
    ),
    "Binding": Shape(e.Binding, column="column", value="value"),
}

# Texts of which a digest is stored. A table is rewritten, or rebuilt, when its digest comes out different.


def layout_digest(config: Config) -> str:
    indexes = tuple(_Spelled("Index", columns=index.columns, unique=index.unique) for index in config.indexes)
    return digest(repr((config.cluster_by, config.partition_by, indexes, config.cold_location)))


def macro_text(overloads: Iterable[tuple[Any, str]]) -> str:
    """Of a macro's overloads and those that they call, each with its declared signature."""

    def spelled(macro: Any) -> _Spelled:
        parameters = {"parameters": macro.parameters, "parameter_types": macro.parameter_types}
        kind = {"type": macro.type, "volatile": macro.volatile, "internal": macro.internal}
        return _Spelled("Overload", **kind, **parameters, body=macro.body)

    return repr([(spelled(macro), signature) for macro, signature in overloads])


class _Spelled:
    def __init__(self, name: str, /, **values: object) -> None:
        self._text = f"{name}({', '.join(f'{key}={value!r}' for key, value in values.items())})"

    def __repr__(self) -> str:
        return self._text
