"""Models that are loaded by their first request, and leave when their memory is needed."""

import gzip
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import onnx
import pytest

from e2e import zoo
from e2e.helpers import (
    ADMIN,
    FOR_EVER,
    admin_settings,
    assert_refused,
    read_reply,
    reload,
    send_tensors,
    waiting,
)
from e2e.supervisor import frozen
from support import Server, assert_outputs_close, json_request, random_inputs, reference, save_model

MIB = 1 << 20
ROW = random_inputs(x=[1, 4])
WIDE_ROW = random_inputs(x=[1, 512])
THREE_AND_A_BIT = 9 * MIB  # of zoo.heavy(2), with room to pack one


@pytest.fixture
def folder(tmp_path):
    return save_model(zoo.dense(), tmp_path / "models" / "dense.onnx").parent


@pytest.fixture
def serve(folder, tmp_path):
    return lambda **settings: Server(folder, *admin_settings(tmp_path, **{"load": "on_demand", **settings}))


def index(server):
    return {row["name"]: row for row in server.post("/v2/repository/index", {}).json()}


def in_memory(server):
    return {name for name, row in index(server).items() if row.get("loaded")}


def add_heavy(folder, names):
    """Gives each one's answer to WIDE_ROW."""
    models = {name: zoo.heavy(2, seed) for seed, name in enumerate(names)}
    for name, model in models.items():
        save_model(model, folder / f"{name}.onnx")
    return {name: reference(model, WIDE_ROW) for name, model in models.items()}


@contextmanager
def loads_held(server):
    with frozen(server, "hs-demand"):
        yield


def test_it_is_ready_at_once_and_loaded_by_its_first_request(serve):
    with serve() as server:
        for route in (
            "/v2/health/ready",
            "/v2/models/dense/ready",
            "/v1/models/dense",
            "/v2/models/dense/stats",
        ):
            assert server.get(route).status == 200
        assert server.get("/v2/models").json() == {"models": ["dense"]}
        assert_refused(server.get("/ui/models/dense"), 503, "not in memory")
        assert index(server)["dense"] == {"name": "dense", "version": "1", "state": "READY", "loaded": False}
        assert server.get("/ui/status").json()["models"][0]["state"] == "standby"

        before = time.time()
        assert_outputs_close(server.infer("dense", ROW), reference(zoo.dense(), ROW))
        row = index(server)["dense"]
        assert row["loaded"] and before - 0.01 < row["last_used_ms"] / 1000 < time.time()
        assert server.metric("hotshape_model_memory_bytes") == row["memory_bytes"] > 0
        assert server.metric("hotshape_model_last_used_seconds") == pytest.approx(
            row["last_used_ms"] / 1000, abs=1
        )


@pytest.mark.parametrize(
    "route", ["/v2/models/dense", "/v2/models/dense/config", "/v2/models/dense/variants"]
)
def test_a_request_for_its_description_loads_it(serve, route):
    with serve() as server:
        assert b'"logits"' in server.get(route).body
        assert in_memory(server) == {"dense"}


def test_a_models_own_setting_wins(serve, folder):
    save_model(zoo.dense(), folder / "eager.onnx", {"load": "startup"})
    save_model(zoo.dense(), folder / "lazy.onnx", {"load": "on_demand"})
    for load, loaded in {"startup": 2, "on_demand": 1}.items():
        with serve(load=load) as server:
            assert server.metric("hotshape_model_loaded") == loaded
            assert server.metric("hotshape_model_loaded", model="eager") == 1
            assert server.metric("hotshape_model_loaded", model="lazy") == 0


def test_requests_that_race_share_the_load_up_to_the_queues_limit(serve):
    with serve(max_queue=4, workers=1) as server, ExitStack() as stack:
        with loads_held(server):
            clients = [stack.enter_context(send_tensors(server, "dense", ROW)) for _ in range(5)]
            server.wait_until(lambda: waiting(server, "dense") == 5)
            assert_refused(server.post_tensors("dense", ROW), 503, "max_queue")
        assert [read_reply(each).status for each in clients].count(200) == 5
        assert server.metric("hotshape_loads_total") == 1


def test_each_waits_within_its_own_deadline_and_the_load_goes_on(serve):
    hurried = json.dumps(json_request(ROW, parameters={"timeout": 20_000})).encode()
    route = "/v2/models/dense/infer"
    with serve(request_timeout_seconds=1) as server:
        with loads_held(server):
            assert_refused(server.post(route, hurried), 504, '"timeout"', "to load")
            assert_refused(
                server.post(route, gzip.compress(hurried), {"Content-Encoding": "gzip"}), 504, '"timeout"'
            )
            assert_refused(server.get("/v2/models/dense"), 504, "request_timeout_seconds")
            with send_tensors(server, "dense", ROW):
                server.wait_until(lambda: waiting(server, "dense") == 1)
            server.wait_until(lambda: server.metric("hotshape_requests_total", code="499") == 1)
            assert server.metric("hotshape_requests_total", model="dense", code="504") == 2
        server.wait_until(lambda: in_memory(server) == {"dense"})


def test_one_load_does_not_wait_for_another(serve, folder):
    save_model(zoo.dense(), folder / "other.onnx")
    with serve() as server, loads_held(server), send_tensors(server, "other", ROW):
        server.wait_until(lambda: server.metric("hotshape_model_state", model="other", state="loading"))
        server.infer("dense", ROW)
        assert in_memory(server) == {"dense"}


def test_the_least_recently_used_goes(serve, folder):
    expected = add_heavy(folder, "abcd")
    with serve(max_memory_bytes=THREE_AND_A_BIT + MIB) as server:
        for name in "abcad":
            assert_outputs_close(server.infer(name, WIDE_ROW), expected[name])
        assert "b" not in in_memory(server) and {"a", "d"} <= in_memory(server)
        assert server.metric("hotshape_evictions_total", model="b") == 1
        assert server.metric("hotshape_loads_total", model="a") == 1


@pytest.mark.parametrize("is_size_known", [True, False])
def test_no_request_fails_when_many_share_a_small_budget(serve, folder, is_size_known):
    expected = add_heavy(folder, [f"m{number}" for number in range(12)])
    for name in [] if is_size_known else expected:
        path = folder / f"{name}.onnx"
        onnx.save(onnx.load(path), path, save_as_external_data=True, location=f"{name}.weights")

    def ask(name):
        assert_outputs_close(server.infer(name, WIDE_ROW), expected[name])

    with serve(max_memory_bytes=16 * MIB) as server, ThreadPoolExecutor(10) as clients:
        list(clients.map(ask, random.Random(0).choices(list(expected), k=300)))
        assert server.metric("hotshape_evictions_total") > 20
        assert server.metric("hotshape_loads_total", outcome="failed") == 0


def test_a_load_waits_for_a_busy_model_and_lets_smaller_ones_pass(serve, folder):
    busy = zoo.endless()
    busy.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(MIB * 3 // 2, np.float32), "table"))
    busy.graph.node.append(onnx.helper.make_node("Gather", ["table", "at"], ["entry"]))
    busy.graph.input.append(onnx.helper.make_tensor_value_info("at", onnx.TensorProto.INT64, []))
    busy.graph.output.append(onnx.helper.make_tensor_value_info("entry", onnx.TensorProto.FLOAT, []))
    save_model(busy, folder / "busy.onnx")
    save_model(zoo.heavy(4), folder / "heavy.onnx")
    with serve(max_memory_bytes=10 * MIB) as server, ExitStack() as stack:
        with send_tensors(server, "busy", FOR_EVER | {"at": np.array(0)}):
            server.wait_until(lambda: in_memory(server) == {"busy"})
            client = stack.enter_context(send_tensors(server, "heavy", WIDE_ROW))
            server.wait_until(lambda: waiting(server, "heavy") == 1)
            server.infer("dense", ROW)
            assert in_memory(server) == {"busy", "dense"}
        assert read_reply(client).status == 200
        assert "busy" not in in_memory(server)


def test_idle_models_make_room_for_a_body_and_a_run(serve, folder):
    add_heavy(folder, "abcde")
    save_model(zoo.echo(["FP32"]), folder / "echo.onnx", {"load": "startup"})
    large = {"FP32": np.arange(MIB, dtype=np.float32)}
    with serve(max_memory_bytes=16 * MIB) as server:
        for name in "abcde":
            server.infer(name, WIDE_ROW)
        assert len(in_memory(server)) == 5
        assert np.array_equal(server.infer("echo", large)["out_FP32"], large["FP32"])
        assert 0 < len(in_memory(server)) < 5


def test_one_that_can_never_fit_says_so(serve, folder):
    save_model(zoo.heavy(8), folder / "heavy.onnx")
    with serve(max_memory_bytes=6 * MIB) as server:
        server.infer("dense", ROW)
        assert_refused(server.post_tensors("heavy", WIDE_ROW), 503, "failed to load", "max_memory_bytes")
        server.infer("dense", ROW)


def test_an_idle_one_leaves_after_its_time(serve, folder):
    save_model(zoo.dense(), folder / "stays.onnx", {"idle_unload_seconds": 0})
    with serve(idle_unload_seconds=0.1) as server:
        for rounds in (1, 2):
            server.infer("dense", ROW)
            server.infer("stays", ROW)
            server.wait_until(lambda: in_memory(server) == {"stays"})
            assert server.metric("hotshape_evictions_total") == rounds


def test_a_failed_load_gives_its_reason_and_is_not_tried_for_each_request(serve, folder):
    (folder / "bad.onnx").write_text("not a model")
    with serve() as server:
        for _ in range(5):
            assert_refused(server.post_tensors("bad", ROW), 503, 'model "bad" failed to load', "bad.onnx")
        assert server.metric("hotshape_loads_total", model="bad", outcome="failed") == 1
        assert server.get("/v2/health/ready").status == 200
        save_model(zoo.dense(), folder / "bad.onnx")
        reload(server)
        server.infer("bad", ROW)


def test_a_reload_loads_only_what_is_in_memory_or_replaces_a_version(serve, folder):
    save_model(zoo.dense(), folder / "cold.onnx")
    save_model(zoo.dense(), folder / "versioned" / "1" / "model.onnx")
    with serve() as server:
        server.infer("dense", ROW)
        for name in ("dense", "cold", "new"):
            save_model(zoo.dense(seed=1), folder / f"{name}.onnx")
        (folder / "versioned" / "2").mkdir()
        (folder / "versioned" / "2" / "model.onnx").write_text("not a model")
        reload(server)
        assert in_memory(server) == {"dense"}
        for name, seed in {"dense": 1, "cold": 1, "new": 1, "versioned": 0}.items():
            assert_outputs_close(server.infer(name, ROW), reference(zoo.dense(seed=seed), ROW))


def test_a_waiting_request_goes_to_the_version_that_replaces_its_own(serve, folder):
    save_model(zoo.dense(), folder / "versioned" / "1" / "model.onnx")
    with serve() as server, loads_held(server), send_tensors(server, "versioned", ROW) as client:
        server.wait_until(lambda: waiting(server, "versioned") == 1)
        save_model(zoo.dense(seed=1), folder / "versioned" / "2" / "model.onnx")
        reload(server)
        assert_outputs_close(dict(read_reply(client).outputs), reference(zoo.dense(seed=1), ROW))


def test_an_unload_refuses_those_who_wait_and_a_load_by_name_brings_it_back(serve):
    with serve() as server:
        with loads_held(server), send_tensors(server, "dense", ROW) as client:
            server.wait_until(lambda: waiting(server, "dense") == 1)
            assert server.post("/v2/repository/models/dense/unload", {}, ADMIN).status == 200
            assert_refused(read_reply(client), 404, "unloaded")
        assert server.post("/v2/repository/models/dense/load", {}, ADMIN).status == 200
        assert in_memory(server) == {"dense"}


def test_a_load_by_name_does_not_look_into_other_models(serve, folder):
    with serve() as server:
        (folder / "empty").mkdir()
        assert server.post("/v2/repository/models/dense/load", {}, ADMIN).status == 200
        assert "is skipped" not in server.log
        assert_refused(
            server.post("/v2/repository/models/dnese/load", {}, ADMIN), 404, 'did you mean "dense"'
        )


@pytest.mark.parametrize(("load", "lines"), [("on_demand", 3), ("startup", 4)])
def test_a_model_with_no_request_costs_a_few_lines_of_metrics(serve, folder, load, lines):
    for number in range(20):
        os.link(folder / "dense.onnx", folder / f"m{number}.onnx")
    with serve(load=load) as server:
        server.infer("dense", ROW)
        assert server.get("/metrics").body.count(b'model="m7"') == lines
        assert server.metric("hotshape_request_seconds_count", model="dense") == 1
