"""The quick ways of a request: a run on the loop, a CPU of its own, and outputs sent without a copy."""

import gzip
import http.client
import os
import socket
import struct
from contextlib import ExitStack

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import (
    FOR_EVER,
    assert_refused,
    config,
    occupied,
    only_cpus,
    open_socket,
    paused,
    read_reply,
    reload,
    send_tensors,
    waiting,
)
from support import (
    Reply,
    Server,
    assert_outputs_close,
    binary_request,
    build_model,
    json_request,
    node,
    parse_model,
    random_inputs,
    raw_request,
    reference,
    save_model,
)

ROW = {"x": np.array([[1, -2]], np.float32)}
WARM_UPS = 50  # so that one run is surely measured undisturbed


def tiny(op="Neg"):
    return parse_model(f"g (float[batch, 2] x) => (float[] y) {{ y = {op}(x) }}")


def warm(server, model, inputs=ROW):
    for _ in range(WARM_UPS):
        server.infer(model, inputs)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "models"
    save_model(zoo.endless(), folder / "endless.onnx")
    save_model(tiny(), folder / "tiny.onnx")
    return folder


@pytest.fixture
def serve(folder, tmp_path):
    return lambda **settings: Server(folder, *config(tmp_path, workers=1, **settings))


# On the loop. While the only worker is occupied, nothing else can answer.


@pytest.mark.parametrize("threads", [1, 2])
def test_a_short_run_needs_no_worker(serve, threads):
    with serve(threads=threads) as server:
        warm(server, "tiny")
        with occupied(server):
            assert server.infer("tiny", ROW)["y"].tolist() == [[-1, 2]]
            answer = server.post("/v2/models/tiny/infer", json_request(ROW, id="first")).json()
            assert (answer["id"], answer["outputs"][0]["data"]) == ("first", [-1, 2])
            assert server.post("/v1/models/tiny:predict", {"instances": [[3, 4]]}).json() == {
                "predictions": [[-3, -4]]
            }
        count = WARM_UPS + 3
        for name in ("request", "queue", "compute"):
            assert server.metric(f"hotshape_{name}_seconds_count", model="tiny") == count
        assert server.metric("hotshape_variant_requests_total", model="tiny", variant="x=1x2") == count
        assert server.metric("hotshape_queue_seconds_sum", model="tiny") < server.metric(
            "hotshape_request_seconds_sum", model="tiny"
        )
        assert waiting(server, "tiny") == 0


@pytest.mark.parametrize(
    ("model", "settings", "inputs"),
    [
        pytest.param(zoo.slow(steps=500), None, random_inputs(x=[1, 1]), id="long"),
        pytest.param(zoo.for_workers(zoo.dense()), None, random_inputs(x=[1, 4]), id="late"),
        pytest.param(tiny(), {"batching": {"dim": "batch", "max_size": 8}}, ROW, id="batching"),
        pytest.param(tiny(), None, random_inputs(x=[4096, 2]), id="large output"),
    ],
)
def test_other_runs_wait_for_a_worker(serve, folder, model, settings, inputs):
    save_model(model, folder / "m.onnx", settings)
    with serve() as server:
        warm(server, "m", inputs)
        with occupied(server):
            assert_refused(server.post_tensors("m", inputs, parameters={"timeout": 50_000}), 504)


def test_a_deadline_that_has_passed_stops_a_short_run(serve):
    with serve() as server:
        warm(server, "tiny")
        request = json_request(ROW, parameters={"timeout": 1}, slow_to_read=[0] * 5000)
        assert_refused(server.post("/v2/models/tiny/infer", request), 504, '"timeout" parameter')
        assert server.metric("hotshape_compute_seconds_count", model="tiny") == WARM_UPS


def test_a_short_run_may_fail_and_be_padded(serve, folder):
    settings = {"dims": {"batch": [1], "sequence": [4]}, "pad": {"dims": ["sequence"]}}
    save_model(zoo.lookup(), folder / "m.onnx", settings)
    inputs = zoo.tokens(1, 3)
    with serve() as server:
        warm(server, "m", inputs)
        # A padded run that fails is tried again on its exact shape, which needs a worker.
        assert_refused(server.post_tensors("m", inputs | {"ids": np.full((1, 3), 10)}), 400, "10")
        with occupied(server):
            assert_outputs_close(server.infer("m", inputs), reference(zoo.lookup(), inputs))
        assert server.metric("hotshape_requests_total", model="m", code="400") == 1
        with occupied(server):
            unpadded = zoo.tokens(1, 4) | {"ids": np.full((1, 4), 10)}
            assert_refused(server.post_tensors("m", unpadded, parameters={"timeout": 10_000_000}), 400, "10")


def test_short_runs_follow_a_reload(serve, folder):
    with serve() as server:
        warm(server, "tiny")
        save_model(tiny("Relu"), folder / "tiny.onnx")
        reload(server)
        warm(server, "tiny")
        with occupied(server):
            assert server.infer("tiny", ROW)["y"].tolist() == [[1, 0]]


def test_pipelined_requests_are_answered_in_order(serve):
    """Some are answered at once and some by a worker, and the client has stopped sending."""
    batches = [random_inputs(seed, x=[4096 if seed % 7 == 3 else 1, 2]) for seed in range(15)]
    with serve() as server, open_socket(server) as connection, connection.makefile("rb") as stream:
        warm(server, "tiny")
        connection.sendall(b"".join(raw_request("tiny", each) for each in batches))
        connection.shutdown(socket.SHUT_WR)
        for inputs in batches:
            assert stream.readline() == b"HTTP/1.1 200 OK\r\n"
            headers = http.client.parse_headers(stream)
            reply = Reply(200, headers, stream.read(int(headers["Content-Length"])))
            np.testing.assert_array_equal(reply.outputs[0][1], -inputs["x"])


def test_a_reset_just_after_a_request_drops_it(serve):
    with serve() as server:
        connections = [open_socket(server) for _ in range(20)]
        with occupied(server), paused(server):
            for each in connections:
                send_tensors(server, "endless", FOR_EVER, over=each)
                each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                each.close()
        server.wait_until(lambda: waiting(server, "endless") == 0)
        assert server.infer("tiny", ROW)["y"].tolist() == [[-1, 2]]


# A CPU for each


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")
def test_by_default_waiting_requests_get_a_cpu_each(folder):
    """The first of them would run for minutes, and the second does not wait for it."""
    model, short = zoo.slow(), random_inputs(x=[2, 1])
    save_model(model, folder / "slow.onnx")
    with only_cpus(2), Server(folder) as server, ExitStack() as stack:
        if "workers 1, threads per worker 2" not in server.log:
            pytest.skip("the CPU quota is under two")
        with occupied(server):
            for count, inputs in enumerate([random_inputs(x=[4096, 1]), short], 1):
                last = stack.enter_context(send_tensors(server, "slow", inputs))
                server.wait_until(lambda n=count: server.metric("hotshape_compiles_total", model="slow") == n)
            # The compiler makes this report, so it has handed both requests on.
            assert server.get("/v2/models/slow/variants").status == 200
        assert_outputs_close(dict(read_reply(last).outputs), reference(model, short))
        assert waiting(server, "slow") == 1


# Outputs without a copy


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_large_binary_outputs_keep_their_order(serve, folder, count, coding):
    """Among them are an empty one, and one in JSON."""
    sizes = [0, 3, *range(50_001, 49_999 + count)]
    inputs = random_inputs(**{f"x{i}": [size] for i, size in enumerate(sizes)})
    model = build_model(
        [node("Neg", name, f"-{name}") for name in inputs],
        {name: (zoo.F32, [None]) for name in inputs},
        {f"-{name}": (zoo.F32, [None]) for name in inputs},
    )
    save_model(model, folder / "m.onnx")
    order = [*list(inputs)[2:], "x0", "x1"][::-1]
    outputs = [{"name": f"-{name}", "parameters": {"binary_data": name != "x1"}} for name in order]
    body, headers = binary_request(inputs, outputs=outputs)
    with serve() as server:
        reply = server.post("/v2/models/m/infer", body, headers | {"Accept-Encoding": coding})
        if coding == "gzip":
            reply.body = gzip.decompress(reply.body)
        for name, (given, values) in zip(order, reply.outputs, strict=True):
            assert given == f"-{name}"
            np.testing.assert_array_equal(values, -inputs[name])


def test_an_unread_output_is_counted_and_outlives_its_model(serve, folder):
    inputs = random_inputs(x=[1 << 22, 2])
    with serve() as server:
        with send_tensors(server, "tiny", inputs) as reader, send_tensors(server, "tiny", inputs):
            server.wait_until(lambda: server.metric("hotshape_requests_total", code="200") == 2)
            assert server.metric("hotshape_in_flight_bytes") >= 2 * inputs["x"].nbytes
            (folder / "tiny.onnx").unlink()
            reload(server)
            np.testing.assert_array_equal(read_reply(reader).outputs[0][1], -inputs["x"])
        server.wait_until(lambda: server.metric("hotshape_in_flight_bytes") < 1000)
        server.wait_until(lambda: server.metric("hotshape_memory_used_bytes") < 1 << 20)
