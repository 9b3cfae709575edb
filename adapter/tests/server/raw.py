"""A client that sends any bytes, for what a driver never would."""

import os
import socket
import struct


def message(kind, *fields):
    body = b"".join(field.encode() + b"\0" if isinstance(field, str) else field for field in fields)
    return kind + struct.pack("!i", len(body) + 4) + body


def startup(version=3 << 16, **parameters):
    return message(b"", struct.pack("!i", version), *(text for pair in parameters.items() for text in pair), b"\0")


def parse(sql, name="", oids=()):
    return message(b"P", name, sql, struct.pack(f"!h{len(oids)}I", len(oids), *oids))


def bind(portal="", statement="", values=(), binary=False):
    fields = b"".join(struct.pack("!i", len(value)) + value for value in values)
    return message(b"B", portal, statement, struct.pack("!hhh", 1, binary, len(values)), fields, b"\0\0")


def execute(portal="", limit=0):
    return message(b"E", portal, struct.pack("!i", limit))


SYNC, FLUSH = message(b"S"), message(b"H")


class Raw:
    def __init__(self, connection):
        self.socket = connection
        connection.settimeout(30)
        self._file = connection.makefile("rb")

    @classmethod
    def connect(cls, served):
        return cls(socket.create_connection(served.server.address))

    @classmethod
    def log_in(cls, served, user="admin"):
        """libpq logs in, and leaves its socket to us."""
        connection = served.connect(user)
        ours = socket.socket(fileno=socket.dup(connection.pgconn.socket))
        # Its goodbye must not reach the server.
        with socket.socket() as unconnected:
            os.dup2(unconnected.fileno(), connection.pgconn.socket)
        connection.close()
        return cls(ours)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))
        return self

    def read(self, until=b"Z"):
        """The kind and body of each message, up to one of that kind or the end of the connection."""
        messages = []
        while len(head := self._file.read(5)) == 5:
            messages.append((head[:1], self._file.read(int.from_bytes(head[1:]) - 4)))
            if head[:1] == until:
                break
        return messages

    def summary(self, until=b"Z"):
        """A word for each message: its kind, or an error's SQLSTATE."""
        words = (sqlstate(body) if kind == b"E" else kind.decode() for kind, body in self.read(until))
        return " ".join(words)


def sqlstate(body):
    return next(field[1:].decode() for field in body.split(b"\0") if field.startswith(b"C"))
