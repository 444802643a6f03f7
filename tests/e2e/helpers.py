"""What several end-to-end test files need."""

import json
import os
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

from support import InferError, Reply, Server, Tensors, raw_request
from support.process import PATIENCE_SECONDS
from support.wire import Array

ADMIN = {"Authorization": "Bearer admin-key"}
FOR_EVER = {"n": np.array(2**63 - 1)}  # for zoo.endless


def config(folder: Path, **settings: Any) -> list[object]:
    """Writes the server's settings, and gives the flag that names them."""
    path = folder / "hotshape.json"
    path.write_text(json.dumps(settings))
    return ["--config", path]


def admin_settings(folder: Path, **settings: Any) -> list[object]:
    (folder / "admins").write_text("admin-key\n")
    return config(folder, admin_keys_file="admins", **settings)


def reload(server: Server) -> None:
    before = server.log.count("the reload is complete")
    server.process.send_signal(signal.SIGHUP)
    server.wait_until(lambda: server.log.count("the reload is complete") > before)


def assert_mentions(text: str, *words: str) -> None:
    for word in words:
        assert word in text


def assert_refused(reply: Reply, status: int, *words: str) -> None:
    assert reply.status == status, reply.body[:500]
    assert_mentions(reply.error, *words)


@contextmanager
def refused(status: int | tuple[int, ...], *words: str) -> Iterator[None]:
    with pytest.raises(InferError) as caught:
        yield
    assert caught.value.status in np.atleast_1d(status), caught.value
    assert_mentions(caught.value.message, *words)


def extremes(dtype: np.dtype[Any]) -> Array:
    if dtype == np.bool_:
        return np.array([True, False, True])
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1], dtype)
    info: Any = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    values = [info.min, info.max, info.smallest_subnormal, 0.1, -0.0, np.inf, -np.inf, np.nan, 1 / 3]
    return np.array([float(value) for value in values]).astype(dtype)


@contextmanager
def paused(server: Server) -> Iterator[None]:
    """Whatever clients do meanwhile, the server finds all at once."""
    server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.process.send_signal(signal.SIGCONT)


@contextmanager
def only_cpus(count: int) -> Iterator[None]:
    """For this thread, and the processes that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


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
    headers = f"Host: localhost\r\nContent-Length: {length}\r\nExpect: 100-continue\r\n\r\n"
    connection.sendall(f"POST /v2/models/{model}/infer HTTP/1.1\r\n{headers}".encode())
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return connection


def send_tensors(
    server: Server, model: str, inputs: Tensors, over: socket.socket | None = None, **fields: Any
) -> socket.socket:
    """Sends a whole request, and leaves its answer to be read."""
    connection = over or open_socket(server)
    connection.sendall(raw_request(model, inputs, **fields))
    return connection


def waiting(server: Server, model: str) -> float:
    return server.metric("hotshape_pending_requests", model=model)


def worker_ticks(server: Server) -> int:
    threads = (path.read_text().split() for path in Path(f"/proc/{server.process.pid}/task").glob("*/stat"))
    return sum(int(fields[13]) for fields in threads if fields[1] == "(hs-worker)")


@contextmanager
def occupied(server: Server) -> Iterator[None]:
    """Keeps a worker on the model "endless", until its client leaves at the end of the block."""
    server.wait_until(lambda: waiting(server, "endless") == 0)
    before = worker_ticks(server)
    with send_tensors(server, "endless", FOR_EVER):
        server.wait_until(lambda: waiting(server, "endless") and worker_ticks(server) > before + 2)
        yield
