"""Versions, and reloads by signal, by request and by polling."""

import itertools
import json
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from e2e import zoo
from e2e.helpers import (
    ADMIN,
    admin_settings,
    assert_mentions,
    assert_refused,
    config,
    occupied,
    read_reply,
    reload,
    send_tensors,
    waiting,
)
from support import ROOT, Server, hotshape, parse_model, save_model

ONE = {"x": np.ones(1, np.float32)}


def constant(value, width=1):
    """Answers with `value`, which it keeps in weights of `width` floats."""
    model = parse_model("g (float[1] x) => (float[] y) { p = Mul(x, w) y = ReduceMax(p) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(width, value, np.float32), "w"))
    return model


def answer(server, name):
    reply = server.post_tensors(name, ONE)
    return reply.outputs[0][1].item() if reply.status == 200 else reply.status


def index(server):
    rows = server.post("/v2/repository/index", b"").json()
    return {(row["name"], row["version"]): (row["state"], row.get("reason")) for row in rows}


def control(server, name, action):
    return server.post(f"/v2/repository/models/{name}/{action}", b"", ADMIN)


@pytest.fixture
def repository(tmp_path):
    return save_model(constant(1), tmp_path / "models" / "m" / "1" / "model.onnx").parents[2]


# Versions


@pytest.mark.parametrize(
    ("policy", "served"),
    [("latest", [10]), ("all", [1, 2, 10]), ({"latest": 2}, [2, 10]), ([2, 1, 2], [1, 2])],
)
def test_the_version_policy(repository, policy, served):
    for version in (2, 10):
        save_model(constant(version), repository / "m" / str(version) / "model.onnx")
    (repository / "m" / "model.json").write_text(json.dumps({"version_policy": policy}))
    with Server(repository) as server:
        assert server.get("/v2/models").json() == {"models": ["m"]}
        assert server.get("/v2/models/m").json()["versions"] == [str(each) for each in served]
        assert len(server.get("/v1/models/m").json()["model_version_status"]) == len(served)
        assert answer(server, "m") == served[-1]
        for version in (1, 2, 10):
            reply = server.post(f"/v1/models/m/versions/{version}:predict", {"inputs": [1]})
            assert reply.json().get("outputs", reply.status) == ([version] if version in served else 404)
    assert json.loads(hotshape("inspect", repository / "m", "--json").stdout)["version"] == str(served[-1])


def test_a_version_that_is_asked_for_must_exist(repository):
    (repository / "m" / "model.json").write_text(json.dumps({"version_policy": [1, 3]}))
    result = hotshape("check", repository, status=1)
    assert_mentions(result.stdout + result.stderr, "m version 1: ok", "no folder for version 3")


# SIGHUP


def test_a_hangup_adds_reloads_and_removes(repository):
    for name in ("changed", "removed", "untouched"):
        save_model(constant(1), repository / f"{name}.onnx")
    with Server(repository) as server:
        save_model(constant(2), repository / "changed.onnx")
        save_model(constant(3), repository / "added.onnx")
        save_model(constant(4), repository / "m" / "4" / "model.onnx")
        (repository / "removed.onnx").unlink()
        reload(server)
        names = ("untouched", "changed", "added", "m", "removed")
        assert [answer(server, name) for name in names] == [1, 2, 3, 4, 404]
        assert [server.metric("hotshape_loads_total", model=name) for name in names] == [1, 2, 1, 1, 0]
        assert server.get("/v2/models/m/versions/1").status == 404
        shutil.rmtree(repository / "m" / "4")
        reload(server)
        assert answer(server, "m") == 1


def test_changed_settings_are_a_change(repository, tmp_path):
    def output():
        return server.get("/v2/models/m").json()["outputs"][0]["name"]

    with Server(*config(tmp_path, paths=["models"])) as server:
        (repository / "m" / "model.json").write_text('{"outputs": ["own"]}')
        reload(server)
        assert output() == "own"
        save_model(constant(5), tmp_path / "other.onnx")
        config(tmp_path, paths=["models", "other.onnx"], models={"m": {"outputs": ["set"]}}, max_queue=5)
        reload(server)
        assert (output(), answer(server, "other")) == ("set", 5)
        assert '"max_queue" has changed, but that takes a restart' in server.log
        (tmp_path / "hotshape.json").write_text("{")
        reload(server)
        assert (output(), answer(server, "other")) == ("set", 5)
        assert "hotshape.json: line 1" in server.log


def test_changed_external_data_is_a_change(tmp_path):
    path = tmp_path / "m.onnx"
    onnx.save(constant(1), path, save_as_external_data=True, location="weights", size_threshold=0)
    with Server(path) as server:
        (tmp_path / "weights").write_bytes(np.float32(7).tobytes())
        reload(server)
        assert answer(server, "m") == 7


@pytest.mark.parametrize("damage", ["half", "empty", "settings", "new version"])
def test_a_broken_change_leaves_the_old_model_serving(repository, damage):
    whole = constant(2, 1000).SerializeToString()
    file, content = {
        "half": ("1/model.onnx", whole[: len(whole) // 2]),
        "empty": ("1/model.onnx", b""),
        "settings": ("model.json", b'{"dim": {}}'),
        "new version": ("2/model.onnx", whole[:-3]),
    }[damage]
    path = repository / "m" / file
    with Server(repository) as server:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        reload(server)
        assert (answer(server, "m"), server.get("/v2/health/ready").status) == (1, 200)
        (reason,) = (reason for _, reason in index(server).values() if reason)
        assert path.name in reason
        assert_mentions(server.log, reason.split("failed: ")[-1], "version 1 goes on serving")
        assert index(server)["m", "1"][0] == "READY"

        path.write_bytes(b"{}" if damage == "settings" else whole)
        reload(server)
        assert answer(server, "m") == (1 if damage == "settings" else 2)
        assert list(index(server).values()) == [("READY", None)]


def test_a_repository_that_cannot_be_read_removes_nothing(repository, dense_file):
    with Server(repository, dense_file) as server:
        repository.rename(repository.with_name("away"))
        dense_file.unlink()
        reload(server)
        assert server.get("/v2/models").json() == {"models": ["m", "dense"]}
        assert "stay as they are" in server.log


def test_only_the_start_up_counts_towards_readiness(repository):
    (repository / "broken.onnx").write_bytes(b"\xff")
    with Server(repository) as server:
        assert server.get("/v2/health/ready").status == 503
        save_model(constant(2), repository / "broken.onnx")
        (repository / "later.onnx").write_bytes(b"\xff")
        reload(server)
        assert server.get("/v2/health/ready").status == 200
        save_model(zoo.slow(batch=4096), repository / "slow.onnx")
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: index(server)["slow", "1"][0] == "LOADING")
        assert server.get("/v2/health/ready").status == 200
        assert_refused(server.get("/v2/models/slow/ready"), 503, "still loading")


def test_the_old_model_serves_until_the_new_is_warm(repository):
    with Server(repository, "--workers", 2, "--threads", 1) as server:
        save_model(zoo.slow(batch=4096), repository / "m" / "2" / "model.onnx")
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: index(server)["m", "2"][0] == "LOADING")
        assert (answer(server, "m"), server.get("/v2/models/m/ready").status) == (1, 200)


def test_a_waiting_request_outlives_its_model(repository, tmp_path):
    save_model(zoo.endless(), repository / "endless.onnx")
    save_model(zoo.for_workers(constant(1)), repository / "m" / "1" / "model.onnx")
    with Server(repository, *admin_settings(tmp_path, workers=1)) as server:
        with occupied(server):
            connection = send_tensors(server, "m", ONE)
            server.wait_until(lambda: waiting(server, "m") == 1)
            assert control(server, "m", "unload").status == 200
            assert answer(server, "m") == 404
        with connection:
            assert read_reply(connection).outputs[0][1] == 1


# The API


def test_load_and_unload(repository, tmp_path):
    with Server(repository, *admin_settings(tmp_path)) as server:
        save_model(constant(2), repository / "new.onnx")
        save_model(constant(3), repository / "other.onnx")
        assert index(server)["new", "1"] == ("UNAVAILABLE", "not loaded")
        assert control(server, "new", "load").status == 200
        assert (answer(server, "new"), answer(server, "other")) == (2, 404)

        for _ in range(2):
            assert control(server, "m", "unload").status == 200
        reload(server)
        assert_refused(server.post_tensors("m", ONE), 404, "unloaded")
        assert index(server)["m", "1"] == ("UNAVAILABLE", "unloaded")
        assert [row["name"] for row in server.post("/v2/repository/index", {"ready": True}).json()] == [
            "new",
            "other",
        ]
        assert server.get("/v2/health/ready").status == 200
        assert (control(server, "m", "load").status, answer(server, "m")) == (200, 1)

        (repository / "new.onnx").write_bytes(b"\xff")
        assert_refused(control(server, "new", "load"), 400, "failed to load", "new.onnx")
        assert answer(server, "new") == 2


def test_a_name_is_never_a_path_and_a_request_never_a_model(repository, tmp_path):
    save_model(constant(9), tmp_path / "outside.onnx")
    with Server(repository, *admin_settings(tmp_path)) as server:
        for name in ("..%2Foutside", "..", str(tmp_path / "outside").replace("/", "%2F"), "m%2F1"):
            for action in ("load", "unload"):
                assert_refused(control(server, name, action), 404, "unknown model")
        for key in ("config", "file:1/model.onnx"):
            reply = server.post("/v2/repository/models/m/load", {"parameters": {key: "{}"}}, ADMIN)
            assert_refused(reply, 400, key, "not supported")


@pytest.mark.parametrize("settings", [admin_settings, lambda folder: config(folder, require_models=False)])
def test_a_server_that_can_load_later_may_start_empty(tmp_path, settings):
    (tmp_path / "models").mkdir()
    with Server(tmp_path / "models", *settings(tmp_path)) as server:
        assert (server.get("/v2/health/ready").status, index(server)) == (200, {})


def test_a_load_that_would_not_fit_is_refused_and_unloading_makes_room(repository, tmp_path):
    def large(value):
        table = onnx.numpy_helper.from_array(np.full(5 << 20, value, np.float32), "w")
        model = parse_model("g (float[1] x) => (float[] y) { i = Cast<to = 7>(x) y = Gather(w, i) }")
        model.graph.initializer.append(table)
        return model

    save_model(large(1), repository / "large.onnx")
    with Server(repository, *admin_settings(tmp_path, max_memory_bytes=32 << 20)) as server:
        assert server.metric("hotshape_memory_used_bytes") > 20 << 20
        save_model(large(2), repository / "large.onnx")
        assert_refused(control(server, "large", "load"), 503, "max_memory_bytes")
        assert answer(server, "large") == 1
        assert control(server, "large", "unload").status == 200
        assert server.metric("hotshape_memory_used_bytes") < 1 << 20
        assert (control(server, "large", "load").status, answer(server, "large")) == (200, 2)


def test_a_program_is_reloaded_with_its_data_file(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "fixtures" / "pte" / "external", tmp_path / "m")
    (data,) = folder.glob("*.ptd")
    whole = data.read_bytes()
    with Server(folder, *config(tmp_path, poll_seconds=0.01)) as server:
        data.write_bytes(whole[:100])
        server.wait_until(lambda: index(server)["m", "1"][1])
        data.write_bytes(whole)
        server.wait_until(lambda: index(server)["m", "1"] == ("READY", None))


# Polling


def test_polling_sees_a_kubernetes_swap(tmp_path):
    def publish(value):
        save_model(constant(value), mount / f"..{value}" / "m.onnx")
        (mount / "..next").symlink_to(f"..{value}")
        (mount / "..next").rename(mount / "..data")

    mount = tmp_path / "mount"
    publish(1)
    (mount / "m.onnx").symlink_to("..data/m.onnx")
    with Server(mount, *config(tmp_path, poll_seconds=0.01)) as server:
        publish(2)
        server.wait_until(lambda: answer(server, "m") == 2)


def test_polling_adds_retries_and_removes(repository, tmp_path):
    whole = constant(2, 1000).SerializeToString()
    with Server(repository, *config(tmp_path, poll_seconds=0.01)) as server:
        (repository / "new.onnx").write_bytes(whole[:500])
        server.wait_for_log("new.onnx.*failed to load")
        (repository / "new.onnx").write_bytes(whole)
        server.wait_until(lambda: answer(server, "new") == 2)
        (repository / "new.onnx").unlink()
        server.wait_until(lambda: answer(server, "new") == 404)
        assert server.metric("hotshape_loads_total", model="m") == 1


# Under load


def test_200_reloads_under_load(repository, tmp_path):
    def use():
        return [server.metric(f"process_{name}") for name in ("threads", "open_fds")] + [
            server.metric("hotshape_memory_used_bytes")
        ]

    def client():
        connection, seen = server.connect(), []
        while not done.is_set():
            connection.request("POST", "/v1/models/m:predict", b'{"inputs": [1]}')
            response = connection.getresponse()
            assert response.status == 200
            seen += json.load(response)["outputs"]
        connection.close()
        return seen

    def reload_100(first):
        done.clear()
        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(client) for _ in range(4)]
            try:
                for value in range(first, first + 100):
                    save_model(
                        constant(value, 1 << 16), repository / "m" / str(1 + value // 10) / "model.onnx"
                    )
                    if value % 2:
                        reload(server)
                    else:
                        assert control(server, "m", "load").status == 200
                    assert answer(server, "m") == value
            finally:
                done.set()
        for each in clients:
            assert each.result()
            assert all(a <= b for a, b in itertools.pairwise(each.result()))

    done = threading.Event()
    with Server(repository, *admin_settings(tmp_path, workers=2, threads=1)) as server:
        reload_100(2)
        server.wait_until(lambda: server.metric("hotshape_connections") == 1)
        # A reading may count the connection of the one before it, or a load's thread, which is still ending.
        readings = [use() for _ in range(10)]
        threads, descriptors = (min(each[column] for each in readings) for column in (0, 1))
        memory = readings[-1][2]
        reload_100(102)
        # A worker that had not run yet may have grown its arena since.
        server.wait_until(lambda: use()[0] == threads)
        server.wait_until(lambda: use()[1] == descriptors)
        server.wait_until(lambda: use()[2] < memory + (1 << 19))
        assert len(index(server)) == 1


def test_500_models(tmp_path):
    for number in range(500):
        save_model(constant(number), tmp_path / f"m{number}" / "1" / "model.onnx")
    with Server(tmp_path) as server:
        assert [answer(server, f"m{number}") for number in range(500)] == list(range(500))
        reload(server)
        assert server.metric("hotshape_model_ready") == server.metric("hotshape_loads_total") == 500
        assert len(index(server)) == len(server.get("/v2/models/stats").json()["model_stats"]) == 500
