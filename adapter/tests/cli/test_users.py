import io

import duckdb
import pytest

from dynamic_tables.server import Logins
from server.harness import Served


@pytest.fixture
def user(command, monkeypatch, tmp_path):
    duckdb.connect(tmp_path / "shop.duckdb").close()

    def run(*words, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        return command("user", *words, "--database", tmp_path / "shop.duckdb")

    return run


def test_add_list_and_remove(user):
    assert "no users" in user("list").err
    assert user("add", "ann", stdin="one\n").err == "Added the user ann, who can read and write.\n"
    assert user("add", "--read-only", "status", stdin="two").status == 0
    assert user("list").out == "USER    ACCESS\nann     read and write\nstatus  read-only\n"
    assert user("add", "ann", "--read-only", stdin="three").err == "Replaced the user ann, who can only read.\n"
    assert user("remove", "status").status == 0
    assert user("list", "--json").json == [{"name": "ann", "read_only": True}]


def test_a_new_user_can_log_in_to_a_running_server(user, tmp_path):
    with Served(tmp_path) as served:
        user("add", "ann", stdin="open sesame \n")
        assert served.connect("ann", password="open sesame ").execute("select 1").fetchone() == (1,)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["add", "ann"], "empty"),
        (["add", "a\nb"], "cannot be a user's name"),
        (["remove", "nobody"], "no user 'nobody'"),
        (["add"], "take a NAME"),
        (["list", "ann"], "takes none"),
        (["remove", "ann", "--read-only"], "goes with add"),
    ],
)
def test_wrong_usage(user, tmp_path, words, cause):
    reply = user(*words)
    assert reply.status == 2 and cause in reply.err
    assert Logins.beside(tmp_path / "shop.duckdb").all() == []


def test_a_mistyped_database_gets_no_login_file(command, tmp_path):
    assert "no database file" in command("user", "list", "--database", tmp_path / "none.duckdb").err
    assert not list(tmp_path.iterdir())
