import asyncio
import logging
import stat
import struct

import psycopg
import pytest
import trustme

from dynamic_tables.address import Address
from dynamic_tables.errors import ConfigError, DynamicTableError
from dynamic_tables.server import Logins, Server, tls_context
from server.harness import PASSWORD, fails_with, wait_until
from server.raw import Raw, message, startup

LOOPBACK, ELSEWHERE = Address("127.0.0.1", 5433), Address("db.example", 5433)


@pytest.fixture
def certificates(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    return tmp_path / "cert.pem", tmp_path / "key.pem"


def refusal(served, user="admin", **options):
    async def attempt():
        with pytest.raises(Exception) as caught:  # noqa: B017
            await served.asyncpg(user, **options)
        return caught.value.sqlstate, str(caught.value)

    return asyncio.run(attempt())


def test_a_wrong_password_and_an_unknown_user_look_alike(served):
    assert refusal(served, password="wrong") == ("28P01", 'password authentication failed for user "admin"')
    assert refusal(served, "nobody", dbname="other") == ("28P01", 'password authentication failed for user "nobody"')

    def salt_and_rounds(user):
        with Raw.connect(served) as raw:
            raw.send(startup(user=user)).read(until=b"R")
            raw.send(message(b"p", "SCRAM-SHA-256", struct.pack("!i", 9), b"n,,n=,r=x"))
            return raw.read(until=b"R")[0][1].partition(b",s=")[2]

    assert salt_and_rounds("nobody") == salt_and_rounds("nobody") != salt_and_rounds("somebody")
    assert len(salt_and_rounds("nobody")) == len(salt_and_rounds("admin"))


def test_another_database_is_refused(served):
    assert refusal(served, dbname="postgres")[0] == "3D000"
    assert served.server.activity().logins_refused["database"] == 1


def test_nothing_runs_before_the_login(served):
    with Raw.connect(served) as raw:
        assert raw.send(startup(user="admin"), message(b"Q", "create table t (a int)")).summary() == "R 08P01"
    with Raw.connect(served) as raw:
        assert raw.send(startup(2 << 16, user="admin")).summary() == "0A000"
    with Raw.connect(served) as raw:
        assert raw.send(startup(3 << 16 | 2, user="admin")).summary(until=b"R") == "v R"


@pytest.mark.parametrize("password", ["pässwörd", "Ⅸ\u00adx\u00a0y", "bell\u0007é", "אa", "'\\ ,="])
def test_any_password_works(served, password):
    served.logins.add("Zoë", password)
    assert served.connect("Zoë", password=password).execute("show session authorization").fetchone() == ("Zoë",)


def test_changes_to_the_file_take_effect_at_once(served):
    reader, admin = served.connect("reader"), served.connect()
    elsewhere = Logins(served.logins.path)
    elsewhere.remove("reader")
    wait_until(lambda: len(served.states()) == 1)
    with fails_with("57P01", "changed or removed"):
        reader.execute("select 1")
    assert admin.execute("select 1").fetchone() == (1,)
    elsewhere.add("admin", "new")
    assert refusal(served)[0] == refusal(served, "reader")[0] == "28P01"
    assert served.connect(password="new").execute("select 1").fetchone() == (1,)


def test_a_damaged_file_lets_no_one_in_and_drops_no_one(served, pg):
    served.logins.path.write_text("{")
    assert refusal(served) == ("58030", "the server cannot read its logins")
    assert pg.execute("select 1").fetchone() == (1,)
    with pytest.raises(ConfigError, match="damaged"):
        served.logins.add("ann", "x")


def test_no_password_is_stored_or_logged(served, caplog):
    caplog.set_level(logging.DEBUG, "dynamic_tables")
    served.connect()
    refusal(served, password=f"{PASSWORD}!")
    assert stat.S_IMODE(served.logins.path.stat().st_mode) == 0o600
    assert PASSWORD not in served.logins.path.read_text() + caplog.text + repr(served.logins.all())


def test_admin_is_made_once(serve, tmp_path, monkeypatch):
    monkeypatch.delenv("DYNAMIC_TABLES_PASSWORD", raising=False)
    served = serve()
    served.logins.remove("admin")
    assert served.connect(password=served.logins.ensure_admin()).execute("select 1").fetchone() == (1,)
    served.logins.remove("admin")
    assert Logins(served.logins.path).ensure_admin() is served.logins.get("admin") is None

    served.logins.path.unlink()
    monkeypatch.setenv("DYNAMIC_TABLES_PASSWORD", "given")
    assert served.logins.ensure_admin() is None
    assert served.connect(password="given").execute("select 1").fetchone() == (1,)


def test_logins_in_memory():
    logins = Logins(None)
    logins.add("ann", "x", read_only=True)
    logins.ensure_admin()
    assert [(login.name, login.read_only) for login in logins.all()] == [("admin", False), ("ann", True)]


def test_tls(serve, certificates, tmp_path, monkeypatch):
    served = serve(tls=tls_context(LOOPBACK, *certificates))
    pg = served.connect(sslmode="verify-full", sslrootcert=str(tmp_path / "ca.pem"))
    assert pg.pgconn.ssl_in_use and len(pg.execute("from range(200000)").fetchall()) == 200_000
    assert not served.connect(sslmode="disable").pgconn.ssl_in_use
    monkeypatch.setattr("dynamic_tables.server.server.is_loopback", lambda _: False)
    assert refusal(served, ssl=False)[0] == "28000"
    with Raw.connect(served) as raw:
        assert raw.send(struct.pack("!ii", 8, 80877103), startup(user="admin")).summary() == "08P01"


def test_a_client_that_requires_tls_does_not_go_without(served):
    with pytest.raises(psycopg.OperationalError, match="does not support SSL"):
        served.connect(sslmode="require")


def test_another_host_needs_tls_unless_the_user_insists(certificates):
    cert, key = certificates
    assert tls_context(LOOPBACK) is tls_context(Address("::1", 1)) is tls_context(ELSEWHERE, insecure=True) is None
    assert tls_context(ELSEWHERE, cert, key)
    for files, cause in {
        (): "--insecure",
        (cert,): "both",
        (cert, cert): "belong together",
        (cert, "no"): "No such",
    }.items():
        with pytest.raises(ConfigError, match=cause):
            tls_context(ELSEWHERE, *files)


def test_a_port_that_is_taken(served):
    with pytest.raises(DynamicTableError, match="Cannot listen"):
        Server(served.db.cursor, "shop", served.logins, served.server.address).start()
