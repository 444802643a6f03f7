"""Overload: each limit refuses quickly and clearly, and the server goes on."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from itertools import islice

import numpy as np

from e2e import zoo
from e2e.helpers import assert_refused, begin_post, config, open_socket, paused, read_reply
from support import Reply, Server, json_request, random_inputs, save_model

DENSE = "/v2/models/dense/infer"
SMALL = random_inputs(x=[1, 4])
ENDLESS = random_inputs(x=[4096, 1])
capped_server = partial(Server, is_capped=True)


def test_body_size(dense_file, tmp_path):
    body = json.dumps(json_request(SMALL)).encode().ljust(1000)
    with capped_server(dense_file, *config(tmp_path, max_body_bytes=1000)) as server:
        assert server.post(DENSE, body).status == 200
        assert_refused(server.post(DENSE, body + b" "), 413, "1000", "max_body_bytes")
        # More than the sockets can hold, so the client is still sending when it is refused.
        assert_refused(server.post(DENSE, bytes(20 << 20)), 413)

        with open_socket(server) as connection:
            connection.sendall(
                f"POST {DENSE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**40}\r\n\r\n".encode()
            )
            assert_refused(read_reply(connection), 413)

        chunked = server.connect()
        chunked.request("POST", DENSE, iter([body] * 100))
        assert_refused(Reply.read(chunked.getresponse()), 413)
        chunked.close()
        assert server.metric("hotshape_requests_total", model="dense", code="413") == 4


def test_bytes_in_flight_return_when_a_client_leaves(dense_file, tmp_path):
    body = json.dumps(json_request(SMALL)).encode().ljust(600)
    settings = config(tmp_path, max_bytes_in_flight=1000, idle_timeout_seconds=3600)
    with capped_server(dense_file, *settings) as server:
        with begin_post(server, "dense", 900) as holder:
            assert server.post(DENSE, body).status == 200
            holder.sendall(bytes(800))
            server.wait_until(lambda: server.post(DENSE, body).status != 200)
            assert_refused(server.post(DENSE, body), 503, "max_bytes_in_flight")
            assert server.get("/v2/health/live").status == 200
            holder.sendall(b" ")
        server.wait_until(lambda: server.post(DENSE, body).status == 200)


def test_connections(dense_file, tmp_path):
    with capped_server(dense_file, *config(tmp_path, max_connections=2)) as server:
        with begin_post(server, "dense", 1), begin_post(server, "dense", 1):
            assert_refused(server.get("/v2"), 503, "max_connections")
        server.wait_until(lambda: server.get("/v2").status == 200)


def test_clients_that_leave_in_mid_request_free_their_connections(dense_file, tmp_path):
    def descriptors():
        return len(os.listdir(f"/proc/{server.process.pid}/fd"))

    request = f"POST {DENSE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{{}}".encode()
    with capped_server(dense_file, *config(tmp_path, idle_timeout_seconds=3600)) as server:
        at_rest = descriptors()
        with paused(server):
            for length in range(len(request) + 1):
                with open_socket(server) as connection:
                    connection.sendall(request[:length])
        assert server.get("/v2").status == 200
        server.wait_until(lambda: descriptors() == at_rest)


def test_an_idle_connection_is_closed(dense_file, tmp_path):
    with (
        capped_server(dense_file, *config(tmp_path, idle_timeout_seconds=1)) as server,
        open_socket(server) as idle,
    ):
        assert idle.recv(1) == b""


def test_run_memory(tmp_path):
    path = save_model(zoo.slow(steps=2), tmp_path / "m.onnx")
    with capped_server(path, *config(tmp_path, max_run_bytes=1 << 20)) as server:
        assert_refused(server.post_tensors("m", ENDLESS), 413)
        assert server.post_tensors("m", random_inputs(x=[1, 1])).status == 200


def test_a_full_queue_refuses_at_once(tmp_path):
    """The two requests that fit never end, so the others can only have been refused without waiting."""
    path = save_model(zoo.slow(), tmp_path / "m.onnx")
    settings = config(tmp_path, workers=1, threads=1, max_queue=1, stop_timeout_seconds=0)
    with capped_server(path, *settings) as server, ThreadPoolExecutor(6) as pool:
        replies = as_completed([pool.submit(server.post_tensors, "m", ENDLESS) for _ in range(6)])
        for refused in islice(replies, 4):
            assert_refused(refused.result(), 503, "queue is full")
            assert refused.result().headers["Retry-After"] == "1"
        assert server.get("/v2/health/live").status == 200

        server.process.send_signal(signal.SIGTERM)
        for abandoned in replies:
            assert_refused(abandoned.result(), 503, "stopped")


def test_a_deadline_cancels_running_and_waiting_work(dense_file, tmp_path):
    save_model(zoo.slow(), tmp_path / "slow.onnx")
    settings = config(tmp_path, workers=1, threads=1, request_timeout_seconds=0.3)
    with capped_server(tmp_path, *settings) as server, ThreadPoolExecutor(3) as pool:
        for reply in pool.map(server.post_tensors, ["slow"] * 3, [ENDLESS] * 3):
            assert_refused(reply, 504, "request_timeout_seconds")
        # Too large for the loop to run, so it needs the only worker to be free again.
        large = {"x": np.zeros((2000, 4), np.float32)}
        server.wait_until(lambda: server.post_tensors("dense", large).status == 200)
        assert server.metric("hotshape_requests_total", model="slow") == 3
