"""Deadlines, clients that leave or dawdle, and fairness. A request that never ends holds the only worker."""

import gzip
import json
import re
import resource
import socket
from contextlib import ExitStack, closing, suppress

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import (
    FOR_EVER,
    assert_refused,
    begin_post,
    config,
    occupied,
    open_socket,
    paused,
    read_reply,
    send_tensors,
    waiting,
    worker_ticks,
)
from support import (
    BINARY,
    Reply,
    Server,
    assert_outputs_close,
    json_request,
    parse_model,
    random_inputs,
    raw_request,
    reference,
    save_model,
)
from support.process import has_asan
from support.tls import issue

MODEL = zoo.for_workers(zoo.dense())
DENSE = "/v2/models/dense/infer"
SMALL = random_inputs(x=[1, 4])


@pytest.fixture
def serve(tmp_path):
    save_model(zoo.endless(), tmp_path / "models" / "endless.onnx")
    for name in ("dense", "other"):
        save_model(
            MODEL, tmp_path / "models" / f"{name}.onnx", {"dims": {"batch": [1]}, "unlisted": "compile"}
        )
    return lambda **settings: Server(tmp_path / "models", *config(tmp_path, workers=1, threads=2, **settings))


# Deadlines


def test_a_requests_own_timeout_ends_its_run(serve):
    with serve() as server:
        reply = server.post_tensors("endless", FOR_EVER, parameters={"timeout": 50_000})
        assert_refused(reply, 504, "0.05 s", '"timeout" parameter')
        assert server.metric("hotshape_request_seconds_sum", model="endless") >= 0.05
        assert server.post_tensors("dense", SMALL, parameters={"timeout": 0}).status == 200


@pytest.mark.parametrize("rows", [1, 20000])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_timeout_fires_while_a_request_waits(serve, rows, compressed):
    body = json.dumps(json_request(random_inputs(x=[rows, 4]), parameters={"timeout": 50_000})).encode()
    with serve(request_timeout_seconds=3600) as server, occupied(server):
        reply = server.post(
            DENSE, *((gzip.compress(body, 1), {"Content-Encoding": "gzip"}) if compressed else (body,))
        )
        assert_refused(reply, 504, '"timeout" parameter')
        assert waiting(server, "dense") == 0


def test_a_timeout_cannot_pass_the_servers(serve):
    with serve(request_timeout_seconds=0.05) as server:
        reply = server.post_tensors("endless", FOR_EVER, parameters={"timeout": 2**63 - 1})
        assert_refused(reply, 504, "request_timeout_seconds")


# Clients that leave


def test_work_for_a_client_that_has_left_is_dropped(serve):
    with serve(request_timeout_seconds=3600) as server:
        with occupied(server):
            with send_tensors(server, "dense", SMALL):
                server.wait_until(lambda: waiting(server, "dense") == 1)
            server.wait_until(lambda: waiting(server, "dense") == 0)
        assert server.post_tensors("other", SMALL).status == 200
        assert server.metric("hotshape_compute_seconds_count", model="dense") == 0
        assert server.metric("hotshape_requests_total", code="499") == 2


@pytest.mark.parametrize("has_tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize(
    ("version", "interim"), [(b"1.1", b"HTTP/1.1 100 Continue\r\n\r\n"), (b"1.0", b"")], ids=["1.1", "1.0"]
)
def test_a_client_that_only_stops_sending_is_answered(serve, tmp_path, has_tls, version, interim):
    """With SO_OOBINLINE any urgent byte would be in its stream. HTTP/1.0 has no interim responses."""

    def send(model, inputs, version=b"1.1"):
        connection = open_socket(server)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)
        if context:
            connection = context.wrap_socket(connection, server_hostname="127.0.0.1")
        connection.sendall(raw_request(model, inputs).replace(b"1.1", version, 1))
        server.wait_until(lambda: waiting(monitor, model) == 1)
        return connection

    context = issue(tmp_path) if has_tls else None
    tls = {"tls_certificate": "cert.pem", "tls_key": "key.pem"} if has_tls else {}
    with serve(monitor_listen="127.0.0.1:0", **tls) as server:
        monitor = server.at(server.wait_for_log(r"listening on (\S+) for health")[1])
        idle_ticks = worker_ticks(server)
        with send("endless", FOR_EVER):
            server.wait_until(lambda: worker_ticks(server) > idle_ticks + 2)
            connection = send("dense", SMALL, version)
            socket.socket.shutdown(connection, socket.SHUT_WR)
            # The server has looked at it by the time that it has seen a later client leave.
            send("other", SMALL).close()
            server.wait_until(lambda: waiting(monitor, "other") == 0)
        with connection:
            assert connection.recv(len(interim)) == interim
            reply = read_reply(connection)
        assert_outputs_close(dict(reply.outputs), reference(MODEL, SMALL))


@pytest.mark.parametrize("start", ["X-Slow: ", "Content-Length: 99999\r\n\r\n"], ids=["headers", "body"])
def test_a_slow_sender_is_timed_out(serve, start):
    def trickle():
        with suppress(OSError):
            connection.sendall(b" ")
        return server.metric("hotshape_slow_connections_total")

    with (
        serve(transfer_timeout_seconds=0.3, idle_timeout_seconds=3600) as server,
        open_socket(server) as connection,
    ):
        connection.sendall(f"POST {DENSE} HTTP/1.1\r\nHost: localhost\r\n{start}".encode())
        server.wait_until(trickle)
        assert_refused(read_reply(connection), 408, "transfer_timeout_seconds")
        server.wait_until(lambda: server.metric("hotshape_in_flight_bytes") == 0)


def test_a_slow_reader_is_timed_out_and_a_slow_run_is_not(serve):
    large = random_inputs(x=[1 << 20, 4])
    with (
        serve(transfer_timeout_seconds=2, idle_timeout_seconds=3600) as server,
        send_tensors(server, "dense", large),
    ):
        server.wait_until(lambda: server.metric("hotshape_requests_total", code="200"))
        with occupied(server), open_socket(server) as silent:
            assert silent.recv(1) == b""
            server.wait_until(lambda: server.metric("hotshape_in_flight_bytes") < 1000)
            assert waiting(server, "endless") == 1


# Fairness


def test_a_full_queue_is_one_models_own(serve):
    with serve(max_queue=2) as server, ExitStack() as connections:
        with occupied(server):
            for _ in range(2):
                connections.enter_context(send_tensors(server, "endless", FOR_EVER))
            server.wait_until(lambda: waiting(server, "endless") == 3)
            assert_refused(server.post_tensors("endless", FOR_EVER), 503, "queue is full")
            last = connections.enter_context(send_tensors(server, "dense", SMALL))
            server.wait_until(lambda: waiting(server, "dense") == 1)
        # It came last, and would never run if it did not go first.
        assert read_reply(last).status == 200


def test_a_large_body_for_a_full_queue_is_not_held(serve):
    request = raw_request("endless", {"n": np.zeros(1 << 20, np.int64)})
    with serve(max_queue=0) as server, occupied(server), open_socket(server) as connection:
        for _ in range(2):
            connection.sendall(request[:-1])
            assert server.metric("hotshape_in_flight_bytes") < 1 << 16
            connection.sendall(request[-1:])
            assert_refused(read_reply(connection), 503, "queue is full")


@pytest.mark.parametrize("stops", [False, True])
def test_many_large_bodies_at_once_all_arrive(serve, stops):
    """Each has some of its body waiting when the server wakes, which is more than it reads in one turn."""
    inputs = random_inputs(x=[20000, 4])
    request, expected = raw_request("dense", inputs), reference(MODEL, inputs)
    with serve(stop_timeout_seconds=0) as server, ExitStack() as stack:
        with paused(server):
            connections = [stack.enter_context(open_socket(server)) for _ in range(200)]
            for each in connections:
                each.sendall(request[:60000])
            if stops:
                server.process.terminate()
        for each in [] if stops else connections:
            each.sendall(request[60000:])
            each.shutdown(socket.SHUT_WR)
            assert_outputs_close(dict(read_reply(each).outputs), expected)


def test_one_model_cannot_hold_all_the_bytes_in_flight(serve):
    large = random_inputs(x=[2000, 4])
    with serve(max_bytes_in_flight=100_000) as server, occupied(server), send_tensors(server, "dense", large):
        server.wait_until(lambda: waiting(server, "dense") == 1)
        assert_refused(server.post_tensors("dense", large), 503, "half", "max_bytes_in_flight")
        with send_tensors(server, "other", large):
            server.wait_until(lambda: waiting(server, "other") == 1)


def test_new_shapes_leave_room_in_the_queue_for_known_ones(serve):
    with serve(max_queue=4) as server, ExitStack() as connections:
        with occupied(server):
            for rows in (2, 3, 4):
                connections.enter_context(send_tensors(server, "dense", random_inputs(x=[rows, 4])))
            server.wait_until(lambda: waiting(server, "dense") == 3)
            assert_refused(server.post_tensors("dense", random_inputs(x=[5, 4])), 503, "need compiling")
            known = connections.enter_context(send_tensors(server, "dense", SMALL))
            server.wait_until(lambda: waiting(server, "dense") == 4)
        assert read_reply(known).status == 200


def test_new_shapes_do_not_evict_those_in_regular_use(serve):
    with serve(max_cached_variants=4) as server:
        for rows in (2, 2, *range(3, 30), 2):
            server.infer("dense", random_inputs(x=[rows, 4]))
        assert server.metric("hotshape_compiles_total", model="dense") == 28


# Limits


def test_inflated_size(serve):
    body = json.dumps(json_request(SMALL)).encode().ljust(1000)
    zipped = {"Content-Encoding": "gzip"}
    with serve(max_inflated_bytes=1000) as server:
        assert server.post(DENSE, gzip.compress(body), zipped).status == 200
        assert_refused(
            server.post(DENSE, gzip.compress(body + b" "), zipped), 413, "1000", "max_inflated_bytes"
        )
        assert_refused(server.post(DENSE, gzip.compress(bytes(1 << 20)) * 2000, zipped), 413)


def test_rank_and_nesting(serve):
    with serve(max_rank=1, max_json_depth=5) as server:
        assert_refused(server.post_tensors("dense", SMALL), 400, "rank 2", "max_rank")
        one = {"n": np.array(1)}
        assert server.post_tensors("endless", one, extra=[[[[0]]]]).status == 200
        assert_refused(server.post_tensors("endless", one, extra=[[[[[0]]]]]), 400, "max_json_depth")


def test_the_memory_budget_covers_bodies_and_runs(serve):
    with serve(max_memory_bytes=8 << 20, max_run_bytes=1 << 30) as server:
        for rows in (1 << 20, 1 << 18):
            assert_refused(server.post_tensors("dense", random_inputs(x=[rows, 4])), 503, "max_memory_bytes")
        assert server.post_tensors("dense", random_inputs(x=[1 << 14, 4])).status == 200
        server.wait_until(lambda: server.metric("hotshape_memory_used_bytes") < 1 << 20)


@pytest.mark.parametrize("form", ["json", "predict", "gzip"])
def test_the_memory_budget_covers_answers_that_wait(serve, tmp_path, form):
    """Each request is tiny, so all are let in before the first answer is made."""
    noise = """g (float[1] x) => (float[] y) <int64 first = {0}, int64 end = {1000000}, int64 step = {1}> {
        i = Range(first, end, step) f = Cast<to = 1>(i) moved = Add(f, x) y = Sin(moved) }"""
    save_model(parse_model(noise), tmp_path / "models" / "noise.onnx")
    path, body = "/v2/models/noise/infer", json.dumps(json_request(random_inputs(x=[1])))
    if form == "predict":
        path, body = "/v1/models/noise:predict", '{"inputs": [0.5]}'
    headers = {"Accept-Encoding": "gzip" if form == "gzip" else "identity"}
    budget = 64 << 20
    with serve(max_memory_bytes=budget, compress_answers=True) as server, ExitStack() as stack:
        clients = [stack.enter_context(closing(server.connect())) for _ in range(16)]
        with occupied(server):
            for each in clients:
                each.request("POST", path, body, headers)
            server.wait_until(lambda: waiting(server, "noise") == len(clients))
        server.wait_until(lambda: waiting(server, "noise") == 0)
        assert (
            server.metric("hotshape_in_flight_bytes") < server.metric("hotshape_memory_used_bytes") < budget
        )
        replies = [Reply.read(each.getresponse()) for each in clients]
        replies.sort(key=lambda reply: reply.status)
        assert replies[0].status == 200
        assert_refused(replies[-1], 503, "max_memory_bytes")
        assert server.post(path, body.encode(), headers).status == 200
        server.wait_until(lambda: server.metric("hotshape_memory_used_bytes") < budget // 3)


def test_the_memory_budget_covers_the_ranking_of_classes(serve, tmp_path):
    save_model(zoo.echo(["UINT8"]), tmp_path / "models" / "echo.onnx")
    scores = {"UINT8": np.zeros(1 << 20, np.uint8)}

    def best(count):
        return [{"name": "out_UINT8", "parameters": {"classification": count}}]

    with serve(max_memory_bytes=8 << 20) as server:
        assert_refused(server.post_tensors("echo", scores, outputs=best(1 << 20)), 503, "max_memory_bytes")
        assert server.post_tensors("echo", scores, outputs=best(5)).status == 200


def test_the_memory_budget_covers_ids(serve):
    with serve() as server, occupied(server):
        before = server.metric("hotshape_memory_used_bytes")
        with closing(server.connect()) as client:
            client.request("POST", DENSE, json.dumps(json_request(SMALL, id="i" * 1_000_000)))
            server.wait_until(lambda: waiting(server, "dense") == 1)
            server.wait_until(lambda: server.metric("hotshape_in_flight_bytes") < 1000)
            assert server.metric("hotshape_memory_used_bytes") > before + 1_000_000
        server.wait_until(lambda: server.metric("hotshape_memory_used_bytes") < before + 500_000)


def test_a_full_budget_refuses_a_long_report_but_not_to_a_monitor(serve):
    budget = 2 << 20

    def get(connection, path):
        connection.request("GET", path)
        return Reply.read(connection.getresponse())

    def room():
        report = get(monitor, "/metrics").body
        assert len(report) > 16 << 10
        return budget - float(re.search(rb"\nhotshape_memory_used_bytes (\S+)", report)[1])

    with (
        serve(max_memory_bytes=budget, monitor_listen="127.0.0.1:0") as server,
        closing(server.at(server.wait_for_log(r"listening on (\S+) for health")[1]).connect()) as monitor,
        closing(server.connect()) as client,
        begin_post(server, "dense", budget) as sender,
    ):
        assert get(client, "/metrics").status == 200
        sender.sendall(bytes(int(room()) - 1000))
        server.wait_until(lambda: room() == 1000)
        assert_refused(get(client, "/metrics"), 503, "max_memory_bytes")
        assert get(client, "/v2/health/live").status == 200


@pytest.mark.skipif(has_asan(BINARY), reason="ASan keeps freed memory on purpose")
def test_bodies_that_come_one_by_one_do_not_stay_resident_together(serve):
    budget = 32 << 20
    body = json.dumps(json_request(SMALL)).encode().replace(b'"data": [', b'"data": ['.ljust(budget // 8))
    with serve(max_memory_bytes=budget) as server, ExitStack() as stack:
        # From now on glibc keeps blocks of this size on its heap.
        assert server.post(DENSE, body).status == 200
        most = server.metric("process_resident_memory_bytes") + budget
        for client in [stack.enter_context(begin_post(server, "dense", len(body))) for _ in range(40)]:
            client.sendall(body)
            assert read_reply(client).status == 200
            server.wait_until(lambda: server.metric("process_resident_memory_bytes") < most)


def test_a_full_server_can_still_be_watched(serve):
    with serve(max_connections=1, monitor_listen="127.0.0.1:0") as server, begin_post(server, "dense", 1):
        assert_refused(server.get("/v2"), 503, "max_connections")
        assert (
            server.at(server.wait_for_log(r"listening on (\S+) for health")[1]).metric(
                "hotshape_refused_connections_total"
            )
            == 1
        )


def test_connections_that_come_at_once_past_the_limit_are_told_why(serve):
    with serve(max_connections=70) as server, ExitStack() as stack:
        with paused(server):
            connections = [stack.enter_context(send_tensors(server, "dense", SMALL)) for _ in range(100)]
        replies = [read_reply(each) for each in connections]
    assert [reply.status for reply in replies[:70]] == [200] * 70
    for reply in replies[70:]:
        assert_refused(reply, 503, "max_connections")


def test_10000_open_connections(serve):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with serve() as server, ExitStack() as stack:
        connections = [stack.enter_context(open_socket(server)) for _ in range(10_000)]
        for first in range(0, len(connections), 500):
            for each in connections[first : first + 500]:
                send_tensors(server, "dense", SMALL, over=each)
            assert all(read_reply(each).status == 200 for each in connections[first : first + 500])
        assert server.metric("hotshape_connections") > 10_000
