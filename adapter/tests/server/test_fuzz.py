"""Damaged conversations. Each must end in answers or a refusal, and leave the server well. FUZZ_SEEDS sets how many."""

import os
import random
import socket
import struct
from contextlib import suppress

import duckdb
import pytest

from dynamic_tables.server.errors import SqlError
from dynamic_tables.server.lexer import split
from dynamic_tables.server.values.types import BY_OID
from server.harness import wait_until
from server.raw import FLUSH, SYNC, Raw, bind, execute, message, parse, sqlstate, startup
from server.samples import SAMPLES

each_seed = pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", 2))))
STATEMENTS = """
    select a , b from t where a = any ( $1 ) and a + $2 > 0 limit $3
    select $1 , $2 :: date
    insert into t values ( 1 , 'x' ) returning *
    with d as ( delete from t where a = $1 returning a ) select * from d
    explain analyze select 1
    begin isolation level repeatable read , read only
    begin ; savepoint s
    commit and chain
    rollback
    rollback to savepoint s
    release s
    set local time zone 'Asia/Tokyo'
    set search_path to "$user" , main
    set my.own = E'\\x41'
    reset all
    show transaction isolation level
    declare c binary scroll cursor with hold for from range ( 9 )
    fetch backward 2 from c
    move absolute -1 in p
    close c
    prepare s ( integer ) as select $1
    execute s ( 1 )
    deallocate all
    discard all
    copy t ( a , b ) from stdin with ( format csv , header , force_null ( b ) )
    copy t from stdin binary
    copy t from stdin
    copy ( select 1 ) to stdout delimiter as '|' csv force quote *
""".strip().splitlines()
WORDS = [*" ".join(STATEMENTS).split(), "'", '"', "/*", "--", "$$", "$0", "$70000", "²", "İ", "\\", '""', "''"]
TEXTS = [text.encode() for _, _, texts in SAMPLES for text in texts]
COPIED = [b"1,x\n", b"2\t\\N\n", b"\\.\n", b"PGCOPY\n\xff\r\n\0" + bytes(8) + b"\0\2\0\0\0\4\0\0\0\1\xff\xff\xff\xff"]


def damaged(generator, items, others, chance):
    items = list(items)
    while generator.random() < chance:
        at = generator.randint(0, len(items))
        items[at : at + generator.choice([0, 1, 1, 9])] = generator.choices(others, k=generator.randrange(2))
    return items


def damaged_bytes(generator, data, chance):
    return bytes(damaged(generator, data, [0, 1, 127, 128, 255, generator.randrange(256)], chance))


def step(generator):
    pick = generator.choice
    sql = " ".join(damaged(generator, pick(STATEMENTS).split(), WORDS, 0.35))
    portal, name, oid, is_binary = pick(["", "", "p", "c"]), pick(["", "", "s"]), pick([0, 9, *BY_OID]), pick([0, 1])
    value = generator.randbytes(pick([1, 2, 4, 8, 12, 16])) if is_binary else damaged_bytes(generator, pick(TEXTS), 0.3)
    values, describe = [value] * sql.count("$"), message(b"D", *pick([(b"S", name), (b"P", portal)]))
    return pick(
        [
            [message(b"Q", sql)],
            [message(b"Q", sql)],
            [
                parse(sql, name),
                bind(portal, name, values),
                describe,
                execute(portal, pick([0, 1])),
                pick([SYNC, FLUSH]),
            ],
            [parse("select $1", "", [oid]), bind("", "", [value], is_binary), execute(), SYNC],
            [
                pick([execute(portal, 1), describe, message(b"C", b"P", portal), message(b"F"), message(b"f", "no")]),
                SYNC,
            ],
        ]
    ) + [message(b"d", damaged_bytes(generator, pick(COPIED), 0.5)), message(b"c")] * ("stdin" in sql)


def conversation(generator):
    for _ in range(40):
        for sent in step(generator):
            yield message(sent[:1], damaged_bytes(generator, sent[5:], 0.03))
    yield damaged_bytes(generator, message(b"Q", "select 1"), 0.5)


def assert_answered(raw, sent):
    with raw, suppress(ConnectionError):
        raw.send(sent).socket.shutdown(socket.SHUT_WR)
        errors = [body for kind, body in raw.read(until=None) if kind == b"E"]
        assert [body for body in errors if sqlstate(body) == "XX000"] == []


@each_seed
def test_a_session(served, seed, caplog):
    generator = random.Random(seed)
    served.db.execute("create table t (a integer, b varchar); set enable_external_access = false")
    for user in ["admin", "admin", "reader"] * 8:
        assert_answered(Raw.log_in(served, user), b"".join(conversation(generator)))
    wait_until(lambda: not served.states())
    assert served.connect().execute("checkpoint").statusmessage == "CHECKPOINT"
    assert not caplog.text


@each_seed
def test_a_login(served, seed, caplog):
    generator = random.Random(seed)
    first, proof = b"n,,n=,r=abc", b"c=biws,r=abc,p=" + b"A" * 43 + b"="
    sent = startup(user="admin", database="shop", options="-c a.b=1") + message(
        b"p", "SCRAM-SHA-256", struct.pack("!i", len(first)), first
    )
    sent += message(b"p", proof) + message(b"Q", "create table t (a integer)")
    for _ in range(150):
        assert_answered(Raw.connect(served), damaged_bytes(generator, sent, 0.7))
    assert served.connect().execute("show tables").fetchall() == []
    assert not caplog.text


@each_seed
def test_statements_are_split_where_duckdb_splits_them(db, seed):
    generator, compared = random.Random(seed), 0
    pieces = [
        "'",
        '"',
        "''",
        "$$",
        "$a$",
        "$é$",
        "--",
        "/*",
        "*/",
        "\n",
        "\r",
        "\\",
        "e",
        "E'",
        " ",
        "a",
        "1",
        "; select 1 ",
    ]
    for _ in range(10_000):
        sql = "select " + "".join(generator.choices(pieces, k=generator.randrange(9)))
        with suppress(duckdb.Error, SqlError):
            assert len(db.extract_statements(sql)) == len(list(split(sql))), sql
            compared += 1
    assert compared > 100
