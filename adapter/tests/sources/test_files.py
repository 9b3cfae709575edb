import datetime
import gzip
import os
import random
from pathlib import Path

import duckdb
import pytest

from dynamic_tables import DynamicTableError
from dynamic_tables.engines.duckdb.capture.files import file_set, listing
from dynamic_tables.engines.duckdb.capture.files.capture import FileCapture
from dynamic_tables.tracing import recording
from support import assert_equals_query, rows, shadow

CSV = "select * from read_csv('in/*.csv')"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, text):
    path = Path("in", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.fixture
def follow(db, tables):
    """Creates a table, and returns a function that refreshes it and compares it with DuckDB's reader."""

    def create(sql):
        tables.create("copy", sql, refresh_mode="incremental")
        assert_equals_query(db, "copy", sql)

        def refresh(**options):
            (result,) = tables.refresh(**options)
            assert_equals_query(db, "copy", sql)
            return result

        return refresh

    return create


@pytest.mark.parametrize(
    "relation",
    [
        "'in/*.csv'",
        '"in/*.csv"',
        "read_csv_auto('in/*.csv')",
        "read_csv('in')",
        "read_csv(['in/1.csv', 'in/*.csv'])",
        "read_csv('in/' || '*.csv', header = true, delim := ',', columns = {'a': 'int', 'b': 'text'})",
        "read_csv('in/*.csv', filename = true)",
        "read_csv('in/*.csv', filename = 'origin', union_by_name = true)",
        "read_csv('in/*.csv', filename = false) as renamed(x, y)",
        "behind_a_view",
        "from_a_macro('in/*.csv')",
    ],
)
def test_ways_to_name_files(db, tables, follow, relation):
    save("1.csv", "a,b\n1,x\n")
    db.execute("create view behind_a_view as from 'in/*.csv'; create macro from_a_macro(p) as table from read_csv(p)")
    refresh = follow(f"select * from {relation}")
    assert list(tables.explain("copy").sources.values()) == ["files"]
    save("2 it's [new]*.csv", "a,b\n2,y\n")
    save("1.csv", "a,b\n3,z\n")
    assert refresh().action == "incremental"


@pytest.mark.parametrize("format_", ["parquet", "csv", "json"])
def test_only_new_and_changed_files_are_read(db, follow, monkeypatch, format_):
    def write(number, value):
        db.execute(f"copy (select {number} as file, {value} as a from range(400)) to 'in/{number:02}.{format_}'")

    os.mkdir("in")
    for number in range(12):
        write(number, 1)
    refresh = follow(f"select file, sum(a) as a from 'in/*.{format_}' group by file")
    read, original = [], FileCapture._read
    monkeypatch.setattr(
        FileCapture,
        "_read",
        lambda self, files, *more: read.extend(f.path for f in files) or original(self, files, *more),
    )
    write(5, 2)
    write(12, 1)
    os.remove(f"in/07.{format_}")
    result = refresh()
    assert (result.action, result.rows_inserted, result.rows_deleted) == ("incremental", 2, 2)
    assert read == [f"in/05.{format_}", f"in/12.{format_}"]


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n2;y\n",
        "\ufeffa,b\n2,y\n",
        "a,b\r\n2,y\r\n",
        "Orders of March\n\na,b\n2,y\n",
        "b,a\ny,2\n",
        "a,b\n2,y",
    ],
)
@pytest.mark.parametrize("earlier_files", [1, 11])
def test_files_as_people_save_them(db, follow, text, earlier_files):
    for number in range(earlier_files):
        save(f"{number:02}.csv", "a,b\n1,x\n")
    refresh = follow("select a, b from 'in/*.csv'")
    save("20.csv", "")
    save("21.csv", text)
    # Among the files that it sniffs, DuckDB merges types by position, which makes both columns text.
    changes_types = text.startswith("b,a") and earlier_files == 1
    assert refresh().action == ("full" if changes_types else "incremental")
    assert rows(db, "select a::int, b from copy where b <> 'x'") == [(2, "y")]


def test_many_new_files_are_not_each_compared_with_all_others(db, follow, monkeypatch):
    monkeypatch.setattr(file_set, "_MOST_LISTED_PATHS", 2)

    def add(parts):
        for part in parts:
            db.execute(f"copy (select {part} as n) to '{save(f'part={part:02}/data.parquet', '')}'")

    add(range(0, 40, 4))
    refresh = follow("select * from read_parquet('in/*/*.parquet')")
    add(part for part in range(10, 30) if part % 4)
    with recording() as trace:
        result = refresh()
    assert (result.action, result.rows_inserted) == ("incremental", 15)
    (read,) = (each.sql for each in trace.statements if "new_files AS" in each.sql)
    assert read.partition("WHERE")[2].count("data.parquet") == 4


def test_a_new_file_changes_the_types(db, follow):
    save("1.csv", "a\n1\n")
    refresh = follow(CSV)
    save("2.csv", "a\n1.5\n")
    assert refresh().action == "full"
    assert sorted(rows(db, "from copy")) == [(1.0,), (1.5,)]
    save("3.csv", "a\n2\n")
    assert refresh().action == "incremental"


@pytest.mark.parametrize("misfit", ["a\n1.5\n", "A\n1\n"])
def test_a_file_past_the_sample_that_does_not_fit_is_refused(db, tables, follow, misfit):
    for number in range(10):
        save(f"{number}.csv", "a\n1\n")
    follow(CSV)
    save("late.csv", misfit)
    with pytest.raises(DynamicTableError, match="Schema mismatch.*in/late.csv"):
        tables.refresh()


def test_columns_with_the_names_that_we_use(follow):
    save("1.csv", "filename,path,id\nx,y,1\n")
    refresh = follow(CSV)
    save("2.csv", "filename,path,id\nx,y,2\n")
    save("3.csv", "filename,path,id\nx,y,3\n")
    assert refresh().action == "incremental"
    os.remove("in/2.csv")
    assert refresh().action == "incremental"


def test_a_new_first_file_changes_how_dates_are_read(db, follow):
    save("2.csv", "day\n01/02/2024\n")
    refresh = follow("select month(day) as month from 'in/*.csv'")
    assert rows(db, "from copy") == [(2,)]
    save("1.csv", "day\n01/13/2024\n")
    assert refresh().action == "incremental"
    assert rows(db, "from copy") == [(1,), (1,)]


def test_hive_types_follow_all_the_folders(db, follow):
    for day in range(12):
        save(f"day={day}/data.csv", "a\n1\n")
    refresh = follow("select * from 'in/*/*.csv'")
    save("day=99/data.csv", "a\n2\n")
    assert refresh().action == "incremental"
    save("day=unknown/data.csv", "a\n3\n")
    assert refresh().action == "full"
    save("day=99/more.csv", "a\n4\n")
    assert refresh().action == "incremental"
    assert rows(db, "select day from copy where a = 4") == [("99",)]


@pytest.mark.parametrize("name", ["1a", "9"])
def test_union_by_name_follows_every_file(db, follow, name):
    def write(name, columns):
        db.execute(f"copy (select {columns}) to 'in/{name}.parquet'")

    os.mkdir("in")
    for number in range(4):
        write(number, "1 as a")
    refresh = follow("select * from read_parquet('in/*.parquet', union_by_name = true)")
    write(5, "2 as a")
    assert refresh().action == "incremental"
    write(name, "'new' as b, 2.5 as a")
    assert refresh().action == "full"
    write(99, "3 as a")
    assert refresh().action == "incremental"
    os.remove(f"in/{name}.parquet")
    assert refresh().action == "full"


def test_a_file_that_is_still_being_written(db, tables, follow):
    save("1.json", '{"a": 1}\n')
    refresh = follow("select * from 'in/*.json'")
    save("2.json", '{"a": 2}\n{"a"')
    with pytest.raises(DynamicTableError, match=r"main.copy: .*in/2.json.* keeps its last good rows"):
        tables.refresh()
    assert rows(db, "from copy") == [(1,)]
    for text in ('{"a": 2}\n{"a": 3}\n', '{"a": 2}\n{"a": 3}\n{"a": 4}\n'):
        save("2.json", text)
        result = refresh()
        assert (result.action, result.rows_deleted) == ("incremental", 0)


def test_a_broken_parquet_file_and_an_empty_folder_fail_the_refresh(db, tables, follow):
    os.mkdir("in")
    db.execute("copy (select 1 as a) to 'in/1.parquet'")
    refresh = follow("select * from 'in/*.parquet'")
    save("2.parquet", "PAR1, and no more")
    with pytest.raises(DynamicTableError, match="in/2.parquet"):
        tables.refresh()
    for name in os.listdir("in"):
        os.remove(f"in/{name}")
    with pytest.raises(DynamicTableError, match="No files found"):
        tables.refresh()
    db.execute("copy (select 2 as a) to 'in/3.parquet'")
    assert refresh().action == "incremental"


def test_a_rewrite_that_keeps_the_size_and_the_time(follow):
    path = save("1.csv", "a\n1\n")
    before = path.stat()
    refresh = follow(CSV)
    os.utime(save("1.csv", "a\n2\n"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert refresh().action == "incremental"
    path.touch()
    assert refresh().action == "no_change"


def test_compressed_files_and_a_count_of_no_column(follow):
    save("1.jsonl.gz", gzip.compress(b'{"a": 1}\n'))
    refresh = follow("select count(*) as events from 'in/*.jsonl.gz'")
    save("2.jsonl.gz", gzip.compress(b'{"a": 1}\n{"a": 1}\n'))
    os.remove("in/1.jsonl.gz")
    assert refresh().action == "incremental"


def test_a_second_model_reads_more_columns(db, tables):
    save("1.csv", "a,b\n1,x\n")
    tables.create("first", "select a from 'in/*.csv'", refresh_mode="incremental")
    save("2.csv", "a,b\n2,y\n")
    tables.create("second", "select b from 'in/*.csv'", refresh_mode="incremental")
    os.remove("in/1.csv")
    assert [result.action for result in tables.refresh()] == ["incremental"] * 2
    assert rows(db, "from first, second") == [(2, "y")]


def test_each_model_reads_the_path_in_its_own_variable(db, tables):
    for name in ("first", "second"):
        save(f"{name}/1.csv", f"a\n{name}\n")
        db.execute(f"set variable files = 'in/{name}/*.csv'")
        tables.create(name, "from read_csv(getvariable('files'))")
    assert [result.action for result in tables.refresh()] == ["no_change"] * 2
    assert rows(db, "from first, second") == [("first", "second")]


def test_files_of_another_file_system(db, follow):
    store = pytest.importorskip("fsspec").filesystem("memory")
    db.register_filesystem(store)
    store.pipe("/bucket/1.csv", b"a\n1\n")
    refresh = follow("select * from read_csv('memory:///bucket/*.csv')")
    assert refresh().action == "no_change"
    store.pipe({"/bucket/1.csv": b"a\n2\n", "/bucket/2.csv": b"a\n3\n"})
    assert refresh().action == "incremental"


@pytest.mark.parametrize("is_large", [False, True])
def test_a_remote_file_that_is_rewritten_with_its_size_and_time(db, follow, monkeypatch, is_large):
    store = pytest.importorskip("fsspec").filesystem("memory")
    written_at = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours=1)
    monkeypatch.setattr(type(store), "modified", lambda self, path: written_at)
    monkeypatch.setattr(listing, "_LARGEST_HASHED_FILE", 0 if is_large else 100)
    db.register_filesystem(store)
    store.pipe("/rewritten/1.csv", b"a\n1\n")
    refresh = follow("select * from read_csv('memory:///rewritten/*.csv')")
    store.pipe("/rewritten/1.csv", b"a\n2\n")
    assert [refresh().action for _ in range(2)] == ["incremental", "no_change"]


def test_macros_with_the_names_of_functions_that_capture_calls(db, follow):
    shadow(db, "md5", "epoch_us", "list_contains", "string_split", "chr", "starts_with", "from_json")
    store = pytest.importorskip("fsspec").filesystem("memory")
    db.register_filesystem(store)
    store.pipe({"/shadowed/1.csv": b"a\n1\n", "/shadowed/2.csv": b"a\n2\n"})
    refresh = follow("select * from read_csv('memory:///shadowed/*.csv')")
    store.pipe("/shadowed/1.csv", b"a\n3\n")
    assert [refresh().action for _ in range(2)] == ["incremental", "no_change"]


def test_a_full_refresh_does_not_trust_the_image(db, follow):
    save("1.csv", "a\n1\n")
    refresh = follow(CSV)
    ((image,),) = rows(db, "select table_name from duckdb_tables() where table_name like '%capture_image'")
    db.execute(f"update _dynamic_tables.{image} set c0 = 5")
    assert refresh(full=True).action == "full"


AMBIGUOUS = {
    "csv": [
        *(f"a,b,d\n1,x,{day}\n" for day in ("01/02/2024", "13/02/2024", "01/13/2024", "2024-01-02", "")),
        *('b;a;d\r\n"x;y";2;03/04/2024\r\n', "a,b,d\n3,'q',03/04/2024\n", "a,b,d\n3,'q,r',03/04/2024\n"),
        *("title\n\na,b,d\n4,007,05/06/2024\n", "", "a,b,d\n", "a,b,d\n1.5,1.50,01/02/2024\n"),
    ],
    "json": [
        *(f'{{"a": 1, "d": "{day}"}}\n' for day in ("01-02-2024", "13-02-2024", "01-13-2024", "x")),
        *('[{"d": "2024-01-02", "a": 2.5}]', "", '{"a": null, "d": null}', '{"a": 1, "more": [1]}'),
    ],
}


@pytest.mark.parametrize("format_", AMBIGUOUS)
@pytest.mark.parametrize("options", ["", ", union_by_name = true", ", {sampled} = 2"])
def test_random_changes_equal_the_whole_glob(db, tables, format_, options):
    sampled = "files_to_sniff" if format_ == "csv" else "maximum_sample_files"
    sql = f"select * from read_{format_}('in/*'{options.format(sampled=sampled)})"
    chance, taken = random.Random(os.environ.get("SEED", "1") + options), set()
    for number in range(2):
        save(f"{number + 2}.{format_}", AMBIGUOUS[format_][0])
    tables.create("copy", sql, refresh_mode="incremental")
    for _ in range(int(os.environ.get("STEPS", "12"))):
        path = save(f"{chance.randrange(6)}.{format_}", chance.choice(AMBIGUOUS[format_]))
        if chance.random() < 0.2:
            path.unlink()
        try:
            rows(db, sql)
        except duckdb.Error:
            with pytest.raises(DynamicTableError):
                tables.refresh()
            path.unlink(missing_ok=True)
        else:
            taken.add(tables.refresh()[0].action)
            assert_equals_query(db, "copy", sql)
    assert "incremental" in taken
