"""What several end-to-end test files need."""

import json
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

from support import Reply, Server
from support.process import PATIENCE_SECONDS


def config(folder: Path, **settings: Any) -> list[object]:
    """Writes the server's settings, and gives the flag that names them."""
    path = folder / "hotshape.json"
    path.write_text(json.dumps(settings))
    return ["--config", path]


def assert_mentions(text: str, *words: str) -> None:
    for word in words:
        assert word in text


def assert_refused(reply: Reply, status: int, *words: str) -> None:
    assert reply.status == status, reply.body[:500]
    assert_mentions(reply.error, *words)


@contextmanager
def paused(server: Server) -> Iterator[None]:
    """Whatever clients do meanwhile, the server finds all at once."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


def open_socket(server: Server) -> socket.socket:
    host, port = server.address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), PATIENCE_SECONDS)


def read_reply(connection: socket.socket) -> Reply:
    with HTTPResponse(connection) as response:
        response.begin()
        return Reply.read(response)


def begin_post(server: Server, model: str, length: int) -> socket.socket:
    """Sends only the headers, and returns once the server has shown that it took them."""
    connection = open_socket(server)
    headers = f"Host: test\r\nContent-Length: {length}\r\nExpect: 100-continue\r\n\r\n"
    connection.sendall(f"POST /v2/models/{model}/infer HTTP/1.1\r\n{headers}".encode())
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return connection
