"""Graphs of dynamic tables, without a database."""

from dynamic_tables.catalog.graph import Graph
from dynamic_tables.catalog.progress import Progress
from dynamic_tables.catalog.records import Entry, Record
from dynamic_tables.config import parse_config
from dynamic_tables.definition import Definition, Origin
from dynamic_tables.names import TableName, split_name

START = 1e6


def table(text):
    return TableName("shop", *("main", *split_name(text))[-2:])


def sketch(tables):
    return Graph(_record(name, **keys) for name, keys in tables.items())


def _record(name, reads=(), tags=(), model=None, seconds=0.01, data_time=START, progress=None, **config):
    refs = tuple(table(parent).sql for parent in reads)
    origin = Origin(f"model.shop.{name}", model or table(name).name, tags, refs)
    entry = Entry(table(name), Definition("select 1", parse_config(name, config), origin=origin))
    return Record(name, entry, Progress(filled=bool(data_time), seconds=seconds, **progress or {}), data_time)
