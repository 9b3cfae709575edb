import pytest

from server.harness import fails_with


@pytest.fixture
def pg(shared):
    return shared.connect(application_name="report", options="-c statement_timeout=120s")


def show(pg, name):
    return pg.execute(f"show {name}").fetchone()[0]


@pytest.mark.parametrize(
    ("sql", "name", "value"),
    [
        ("set application_name to 'it''s'", "application_name", "it's"),
        ("set time zone 'asia/tokyo'", "TimeZone", "Asia/Tokyo"),
        ("set time zone -7", "TimeZone", "Etc/GMT+7"),
        ("set session datestyle = iso, dmy", "DateStyle", "ISO, DMY"),
        ("set names 'sql_ascii'; set client_encoding = 'utf-8'", "client_encoding", "UTF8"),
        ('set search_path = "$user", Public', "search_path", '"$user", public'),
    ],
)
def test_a_change_is_shown_and_reported(pg, sql, name, value):
    pg.execute(sql)
    assert show(pg, name) == pg.info.parameter_status(name) == value


def test_reset_goes_back_to_what_the_session_began_with(pg):
    pg.execute("set application_name = x; set statement_timeout = 1500; set extra_float_digits = -3; set my.own = 1")
    assert [show(pg, name) for name in ("statement_timeout", "extra_float_digits", "my.own")] == ["1500ms", "-3", "1"]
    pg.execute("reset application_name")
    assert show(pg, "application_name") == "report"
    pg.execute("reset all")
    assert ("statement_timeout", "2min", "") in pg.execute("show all").fetchall()


def test_a_setting_belongs_to_its_transaction(pg):
    def hour():
        return pg.execute("select hour('2024-01-01 00:00:00+00'::timestamptz)").fetchone()[0]

    pg.execute("begin; set timezone = 'Asia/Tokyo'; set local timezone = 'Europe/Paris'")
    assert hour() == 1
    pg.execute("commit")
    assert hour() == 9
    with fails_with("22P02"):
        pg.execute("set timezone = 'UTC'; select 'a'::integer")
    assert (hour(), pg.info.parameter_status("TimeZone")) == (9, "Asia/Tokyo")


def test_a_setting_belongs_to_its_session(shared, pg):
    pg.execute("set timezone = 'Asia/Tokyo'")
    assert shared.connect().execute("select current_setting('TimeZone')").fetchone() == ("UTC",)


def test_the_search_path_may_name_a_schema_ahead_of_time(shared, pg):
    pg.execute('set search_path to "Later on", public')
    pg.execute('create schema "Later on"; create table t (a integer)')
    assert shared.rows("select schema_name from duckdb_tables() where table_name = 't'") == [("Later on",)]
    pg.execute('drop schema "Later on" cascade')
    assert pg.execute("select current_schema()").fetchone() == ("main",)


def test_the_search_path_finds_a_schema_that_another_session_makes(shared, pg):
    pg.execute("set search_path = theirs")
    shared.db.execute("create schema theirs")
    assert pg.execute("select current_schema()").fetchone() == ("theirs",)


def test_a_rolled_back_schema_leaves_the_search_path(pg):
    pg.execute("set search_path = undone")
    pg.execute("begin; create schema undone; rollback")
    assert pg.execute("select current_schema()").fetchone() == ("main",)


def test_other_names_are_duckdbs(pg):
    pg.execute("set session integer_division = true; set variable n = 7")
    assert pg.execute("select getvariable('n') / 2").fetchone() == (3,)
    assert pg.execute("show databases").fetchall() == [("shop",)]


@pytest.mark.parametrize(
    ("sql", "sqlstate"),
    [
        ("set nonsense = 1", "42704"),
        ("set timezone = 'Mars/Olympus'", "22023"),
        ("set datestyle = 'German'", "22023"),
        ("set client_encoding = 'LATIN1'", "22023"),
        ("set standard_conforming_strings = off", "22023"),
        ("set statement_timeout = 'soon'", "22023"),
        ("set server_version = '1'", "55P02"),
        ("set arrow_lossless_conversion = false", "55P02"),
        ("begin; discard all", "25001"),
    ],
)
def test_what_cannot_be_honoured_is_refused(pg, sql, sqlstate):
    with fails_with(sqlstate):
        pg.execute(sql)


def test_discard_all(pg):
    pg.execute("create temp table t (a integer); prepare p as select 1; set application_name = x")
    pg.execute("declare c cursor with hold for select 1")
    pg.execute("discard all")
    assert pg.info.parameter_status("application_name") == "report"
    for sql, sqlstate in {"from t": "42P01", "execute p": "26000", "fetch c": "34000"}.items():
        with fails_with(sqlstate):
            pg.execute(sql)
