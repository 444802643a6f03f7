"""Batching. A request that never ends holds the only worker, so that what waits behind it is known."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_refused, config, occupied, read_reply, send_tensors, waiting
from e2e.zoo import tokens
from support import (
    Server,
    assert_close,
    assert_outputs_close,
    parse_model,
    random_inputs,
    reference,
    save_model,
)

BATCHING = {"batching": {"dim": "batch", "max_size": 8}}
TEXT = BATCHING | {"dims": {"batch": [1, 4, 8], "sequence": [4, 8]}, "pad": {"dims": ["sequence"]}}
SCALED = parse_model(
    "g (float[batch, 2] x, float gain) => (float[] y, float[] same) { y = Mul(x, gain) same = Neg(gain) }"
)
SHUFFLED = parse_model(
    """g (float[3, batch] x) => (float[] moved, float[] merged) <int64[1] flat = {-1}> {
        moved = Transpose(x) merged = Reshape(moved, flat) }"""
)
DIVIDING = parse_model("g (int64[batch] x) => (int64[] y) <int64 n = {12}> { y = Div(n, x) }")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batching")
    save_model(zoo.endless(), folder / "endless.onnx")
    save_model(zoo.attention(), folder / "text.onnx", TEXT)
    save_model(zoo.dense(), folder / "dense.onnx", BATCHING)
    save_model(SCALED, folder / "scaled.onnx", BATCHING)
    save_model(SHUFFLED, folder / "shuffled.onnx", BATCHING)
    save_model(DIVIDING, folder / "dividing.onnx", BATCHING | {"dims": {"batch": [4]}})
    with Server(folder, "--workers", 1, "--threads", 1) as running:
        yield running


def together(server, model, requests, fields=None):
    """The replies to requests that all waited at once, in this order."""
    connections = []
    with occupied(server):
        for i, inputs in enumerate(requests):
            connections.append(send_tensors(server, model, inputs, **(fields[i] if fields else {})))
            server.wait_until(lambda: waiting(server, model) == len(connections))
            # The compiler takes its tasks in turn, so the request has been matched once this is answered.
            server.get(f"/v2/models/{model}/variants")
    replies = [read_reply(each) for each in connections]
    for each in connections:
        each.close()
    return replies


def variants(replies):
    return [reply.json()["parameters"]["variant"].split(",")[0] for reply in replies]


def assert_all_right(model, requests, replies):
    for inputs, reply in zip(requests, replies, strict=True):
        assert_outputs_close(dict(reply.outputs), reference(model, inputs))


def test_each_caller_gets_its_own_rows_id_and_outputs(server):
    requests = [tokens(1, 3, seed=1), tokens(2, 4, seed=2), tokens(1, 1, seed=3), tokens(1, 2, seed=4)]
    wanted = [["pooled"], ["mixed", "pooled"], ["pooled", "mixed"], ["mixed"]]
    fields = [
        {"id": f"r{i}", "outputs": [{"name": name} for name in names]} for i, names in enumerate(wanted)
    ]
    runs = server.metric("hotshape_batch_size_count", model="text")
    replies = together(server, "text", requests, fields)
    assert variants(replies) == ["ids=8x4"] * 4
    assert server.metric("hotshape_batch_size_count", model="text") == runs + 1
    for i, reply in enumerate(replies):
        expected = reference(zoo.attention(), requests[i])
        assert reply.json()["id"] == f"r{i}"
        assert_outputs_close(dict(reply.outputs), {name: expected[name] for name in wanted[i]})


def test_only_those_that_agree_after_padding_are_joined(server):
    requests = [tokens(1, 3, seed=1), tokens(1, 7, seed=2), tokens(1, 4, seed=3), tokens(1, 5, seed=4)]
    replies = together(server, "text", requests)
    assert variants(replies) == ["ids=4x4", "ids=4x8"] * 2
    assert_all_right(zoo.attention(), requests, replies)


def test_a_batch_stops_at_its_size_and_compiles_what_is_not_listed(server):
    requests = [random_inputs(i, x=[rows, 4]) for i, rows in enumerate([3, 4, 2, 1, 20, 0, 3])]
    replies = together(server, "dense", requests)
    assert variants(replies) == ["x=8x4", "x=8x4", "x=5x4", "x=8x4", "x=20x4", "x=0x4", "x=5x4"]
    assert_all_right(zoo.dense(), requests, replies)


def test_one_bad_request_fails_alone(server):
    requests = [
        tokens(1, 3, seed=1),
        tokens(1, 3, seed=2) | {"ids": np.array([[1, 99, 1]])},
        tokens(2, 4, seed=3),
    ]
    first, bad, last = together(server, "text", requests)
    assert_refused(bad, 400, "99")
    assert_all_right(zoo.attention(), requests[::2], [first, last])


def test_an_input_with_no_batch_axis_must_be_the_same(server):
    requests = [
        random_inputs(i, x=[1, 2]) | {"gain": np.array(gain, np.float32)} for i, gain in enumerate([2, 3, 2])
    ]
    replies = together(server, "scaled", requests)
    assert variants(replies) == ["x=2x2", "x=1x2", "x=2x2"]
    assert_all_right(SCALED, requests, replies)


def test_the_batch_may_be_on_any_axis(server):
    requests = [random_inputs(i, x=[3, rows]) for i, rows in enumerate([2, 1, 3])]
    replies = together(server, "shuffled", requests)
    assert variants(replies) == ["x=3x6"] * 3
    assert_all_right(SHUFFLED, requests, replies)
    assert server.get("/v2/models/shuffled/config").json()["max_batch_size"] == 0


def test_filler_rows_repeat_a_real_one(server):
    """Zeros would be divided by."""
    assert server.infer("dividing", {"x": np.array([3])})["y"].tolist() == [4]


def test_a_client_that_leaves_is_taken_out_of_its_batch(server):
    requests = [random_inputs(i, x=[1, 4]) for i in range(3)]
    server.infer("dense", requests[0])
    with occupied(server):
        leaver, *others = (send_tensors(server, "dense", inputs) for inputs in requests)
        server.wait_until(lambda: waiting(server, "dense") == 3)
        leaver.close()
        server.wait_until(lambda: waiting(server, "dense") == 2)
    replies = [read_reply(each) for each in others]
    assert variants(replies) == ["x=2x4"] * 2
    assert_all_right(zoo.dense(), requests[1:], replies)
    for each in others:
        each.close()


def test_many_clients_at_once(server):
    requests = [tokens(1 + i % 3, 1 + i % 8, seed=i) for i in range(24)]
    expected = [reference(zoo.attention(), inputs) for inputs in requests]
    with ThreadPoolExecutor(12) as pool:
        for i, answer in enumerate(pool.map(lambda i: server.infer("text", requests[i % 24]), range(240))):
            assert_outputs_close(answer, expected[i % 24])


def test_a_delay_holds_a_batch_until_it_is_full_or_due(tmp_path):
    save_model(
        zoo.dense(),
        tmp_path / "long.onnx",
        {"batching": {"dim": "batch", "max_size": 3, "max_delay_us": 60_000_000}},
    )
    save_model(zoo.dense(), tmp_path / "short.onnx", {"batching": {"dim": "batch", "max_delay_us": 300}})
    requests = [random_inputs(i, x=[1, 4]) for i in range(3)]
    with (
        Server(tmp_path, *config(tmp_path, request_timeout_seconds=50)) as server,
        ThreadPoolExecutor(3) as pool,
    ):
        assert_refused(server.post_tensors("long", requests[0], parameters={"timeout": 20_000}), 504)
        replies = list(pool.map(server.post_tensors, ["long"] * 3, requests))
        assert variants(replies) == ["x=3x4"] * 3
        assert_all_right(zoo.dense(), requests, replies)
        assert_close(
            server.infer("short", requests[0])["logits"], reference(zoo.dense(), requests[0])["logits"]
        )
