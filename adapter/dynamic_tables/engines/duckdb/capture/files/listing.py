"""Lists the files behind a reader, each with a stamp that changes when the file does."""

from __future__ import annotations

import os
import time
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from dynamic_tables.engines.duckdb.capture.files.reader import FileReader, path_list, text_list
from dynamic_tables.engines.session import Session

_CLOCK_TICK = 0.01
# An object store's times are in whole seconds, and its clock may be behind ours.
_RECENT_SECONDS = 10
_LARGEST_HASHED_FILE = 64 << 20


class File(NamedTuple):
    path: str
    size: int
    stamp: str


def list_files(session: Session, reader: FileReader, now: float) -> list[File]:
    """In the reader's order. A file that two patterns match is listed twice, as it is read twice."""
    given = session.inspector.value(f"SELECT {reader.patterns}")
    patterns = [
        os.path.join(pattern, "**", f"*.{reader.format}") if os.path.isdir(pattern) else pattern
        for pattern in ([given] if isinstance(given, str) else given)
    ]
    is_remote = any("://" in pattern for pattern in patterns)
    files = _remote_files(session, patterns, now) if is_remote else _local_files(session, patterns)
    copies = Counter(file.path for file in files)
    if len(copies) == len(files):
        return files
    return [file._replace(stamp=f"{file.stamp} x{copies[file.path]}") for file in files]


def _remote_files(session: Session, patterns: list[str], now: float) -> list[File]:
    """A recent file can be rewritten and keep its time, as can one with no time, so their contents are stamped too."""
    facts = "filename, size, system.main.epoch_us(last_modified)"
    found = session.fetch(f"SELECT {facts} FROM read_blob({text_list(patterns)})")
    settled = (now - _RECENT_SECONDS) * 1e6
    recent = {path: size for path, size, modified in found if not 0 < (modified or 0) < settled}
    contents = dict.fromkeys(recent, f" as of {now}")
    if small := [path for path, size in recent.items() if size <= _LARGEST_HASHED_FILE]:
        hashes = f"SELECT filename, ' ' || system.main.md5(content) FROM read_blob({path_list(small)})"
        contents.update(session.fetch(hashes))
    return [File(path, size, f"{size} {modified}{contents.get(path, '')}") for path, size, modified in found]


def _local_files(session: Session, patterns: list[str]) -> list[File]:
    files, newest = [], 0.0
    for (path,) in session.fetch(f"SELECT file FROM glob({text_list(patterns)})"):
        with suppress(FileNotFoundError):
            status = os.stat(os.path.expanduser(path) if path[0] == "~" else path)
            # A copy can keep the size and the time of the file that it replaces, but not its ctime.
            files.append(File(path, status.st_size, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"))
            newest = max(newest, status.st_ctime)
    # A second write within one tick of the file system's clock would leave the stamp as it is, so read after it.
    time.sleep(max(0.0, min(_CLOCK_TICK, newest + _CLOCK_TICK - time.time())))
    return files
