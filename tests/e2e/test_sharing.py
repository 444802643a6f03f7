"""No model holds up another. The slow work here all but never ends, so an answer shows it was passed."""

import json
import signal
from contextlib import ExitStack
from itertools import product

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import (
    ADMIN,
    FOR_EVER,
    admin_settings,
    assert_mentions,
    assert_refused,
    config,
    occupied,
    only_cpus,
    open_socket,
    read_reply,
    send_tensors,
    waiting,
    worker_ticks,
)
from e2e.supervisor import frozen
from support import (
    Server,
    assert_outputs_close,
    hotshape,
    json_request,
    parse_model,
    random_inputs,
    reference,
    save_model,
)

QUICK = zoo.for_workers(zoo.dense())
ROW = random_inputs(x=[1, 4])


@pytest.fixture
def folder(tmp_path):
    save_model(zoo.endless(), tmp_path / "models" / "endless.onnx")
    save_model(QUICK, tmp_path / "models" / "quick.onnx")
    return tmp_path / "models"


def assert_quick_answers(server):
    assert_outputs_close(server.infer("quick", ROW), reference(QUICK, ROW))


def begin_warm_up(server, folder, never_ready):
    before = worker_ticks(server)
    never_ready.rename(folder / "slow.onnx")
    server.process.send_signal(signal.SIGHUP)
    server.wait_until(lambda: worker_ticks(server) > before + 2)


@pytest.mark.parametrize("cpus", [1, 2])
def test_a_request_overtakes_the_runs_of_several_models(folder, cpus):
    names = [f"endless{number}" for number in range(4)]
    for name in names:
        save_model(zoo.endless(), folder / f"{name}.onnx")
    with only_cpus(cpus), Server(folder) as server, ExitStack() as clients:
        for name in 2 * names:
            clients.enter_context(send_tensors(server, name, FOR_EVER))
        server.wait_until(lambda: server.metric("hotshape_pending_requests") == 8)
        assert_quick_answers(server)
        assert server.metric("hotshape_pending_requests") == 8


def test_a_short_request_overtakes_a_long_one_of_its_own_model(tmp_path):
    with only_cpus(1), Server(save_model(zoo.slow(), tmp_path / "slow.onnx")) as server:
        small = {"x": np.ones((1, 1), np.float32)}
        expected = server.infer("slow", small)
        before = worker_ticks(server)
        with send_tensors(server, "slow", {"x": np.ones((4096, 1), np.float32)}):
            server.wait_until(lambda: worker_ticks(server) > before + 2)
            assert server.infer("slow", small) == expected
            assert waiting(server, "slow") == 1


def test_none_overtakes_if_the_workers_are_given(folder):
    with Server(folder, "--workers", 1) as server, occupied(server):
        assert_refused(server.post_tensors("quick", ROW, parameters={"timeout": 200_000}), 504)


@pytest.mark.parametrize("options", [[], ["--workers", 1]])
def test_a_request_overtakes_a_warm_up(folder, never_ready, options):
    with Server(folder, *options) as server:
        begin_warm_up(server, folder, never_ready)
        assert_quick_answers(server)
        assert server.get("/v2/models/slow/ready").status == 503


def test_a_warm_up_ends_though_requests_never_do(folder):
    with Server(folder) as server, occupied(server):
        save_model(zoo.slow(batch=8, steps=50), folder / "new.onnx")
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log('model "new" version 1 is ready')


def test_deleting_its_file_ends_a_load(folder, never_ready):
    with Server(folder) as server:
        begin_warm_up(server, folder, never_ready)
        (folder / "slow.onnx").unlink()
        assert_mentions(server.wait_for_log("(?s).*the reload is complete")[0], "its files changed")


def test_an_unload_ends_a_load_and_does_not_wait_for_another(folder, never_ready, tmp_path):
    with Server(folder, *admin_settings(tmp_path)) as server, open_socket(server) as loader:
        begin_warm_up(server, folder, never_ready)
        loader.sendall(
            b"POST /v2/repository/models/slow/load HTTP/1.1\r\nHost: localhost\r\n"
            b"Authorization: Bearer admin-key\r\n\r\n"
        )
        assert server.post("/v2/repository/models/quick/unload", {}, ADMIN).status == 200
        assert server.post("/v2/repository/models/slow/unload", {}, ADMIN).status == 200
        assert_refused(read_reply(loader), 400, "was unloaded")
        server.wait_for_log("the reload is complete")
        assert_refused(server.get("/v2/models/slow"), 404, "unloaded")
        assert "failed to load" not in server.log


def test_a_compile_that_stands_still_holds_up_no_other_model(folder):
    save_model(zoo.dense(), folder / "other.onnx")
    with Server(folder) as server, frozen(server, "hs-compiler"), send_tensors(server, "other", ROW):
        server.wait_until(lambda: waiting(server, "other") == 1)
        assert_quick_answers(server)
        assert server.post("/v2/repository/index", {}).status == 200
        assert server.get("/ui/models/other").status == 200
        assert waiting(server, "other") == 1


@pytest.mark.parametrize("route", ["/v2/models/m/infer", "/v1/models/m:predict"])
@pytest.mark.parametrize("coding", ["identity", "gzip"])
def test_an_answer_is_not_written_once_its_client_has_left(tmp_path, route, coding):
    def ticks_for(is_read):
        before = worker_ticks(server)
        connection = server.connect()
        connection.request("POST", route, json.dumps(body), {"Accept-Encoding": coding})
        if is_read:
            assert connection.getresponse().status == 200
        server.wait_until(lambda: worker_ticks(server) > before + 1)
        connection.close()
        server.wait_until(lambda: waiting(server, "m") == 0)
        return worker_ticks(server) - before

    count = 30_000_000 if coding == "identity" else 6_000_000
    body = json_request({"n": np.float32(count)}) if "v2" in route else {"inputs": count}
    model = parse_model(
        f"""g (float n) => (float[] y) <int64[2] size = {{{count // 1000}, 1000}}> {{
            root = Sqrt(n) y = Expand(root, size) }}"""
    )
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        assert ticks_for(is_read=False) < ticks_for(is_read=True) / 2


def test_a_huge_answer_arrives_whole_in_either_form(tmp_path):
    inputs = {
        "INT64": np.arange(3_000_000) + 10**9,
        "UINT8": np.zeros(0, np.uint8),
        "INT32": np.int32([1, 2, 3]),
    }
    with Server(save_model(zoo.echo(list(inputs)), tmp_path / "m.onnx")) as server:
        for is_binary in (True, False):
            wanted = [{"name": f"out_{name}", "parameters": {"binary_data": is_binary}} for name in inputs]
            reply = server.post_tensors("m", inputs, outputs=wanted)
            assert len(reply.body) > 16 << 20
            for (_, output), expected in zip(reply.outputs, inputs.values(), strict=True):
                assert np.array_equal(output, expected)


def test_a_run_whose_time_depends_on_data_never_holds_the_loop(tmp_path):
    model = parse_model(
        """g (float[1, 1, 8, 8] x, float[1, 4] box) => (float[] y) <int64[1] image = {0}> {
            y = RoiAlign(x, box, image) }"""
    )
    image = random_inputs(x=[1, 1, 8, 8])
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        for _ in range(50):
            server.infer("m", image | {"box": np.float32([[0, 0, 1, 1]])})
        with (
            frozen(server, "hs-worker"),
            send_tensors(server, "m", image | {"box": np.float32([[0, 0, 7, 7]])}),
        ):
            server.wait_until(lambda: waiting(server, "m") == 1)


def test_a_stuck_worker_fails_liveness_until_it_recovers(folder, tmp_path):
    with Server(folder, *config(tmp_path, request_timeout_seconds=0.3)) as server:
        with frozen(server, "hs-worker"):
            assert_refused(server.post_tensors("endless", FOR_EVER), 504)
            server.wait_until(lambda: server.get("/v2/health/live").status == 503)
            for route in ("/v2/health/live", "/", "/v2/health/ready"):
                assert_refused(server.get(route), 503, "a worker has been stuck")
        server.wait_until(lambda: server.get("/v2/health/live").json() == {"live": True})
        assert_quick_answers(server)


def test_an_idle_workers_arena_gives_way_to_a_load(tmp_path):
    folder = save_model(zoo.slow(steps=2), tmp_path / "models" / "slow.onnx").parent
    with Server(
        folder, *admin_settings(tmp_path, max_memory_bytes=32 << 20, max_run_bytes=30 << 20)
    ) as server:
        server.infer("slow", {"x": np.ones((700, 1), np.float32)})
        assert server.metric("hotshape_memory_used_bytes") > 10 << 20
        save_model(zoo.heavy(12), folder / "heavy.onnx")
        assert server.post("/v2/repository/models/heavy/load", {}, ADMIN).status == 200


def test_the_variants_of_many_shapes_are_counted_and_leave_room(tmp_path):
    for number in range(3):
        save_model(zoo.slow(steps=300), tmp_path / "models" / f"m{number}.onnx")
    with Server(tmp_path / "models", *config(tmp_path, max_memory_bytes=8 << 20)) as server:
        for rows, number in product(range(1, 25), range(3)):
            server.infer(f"m{number}", {"x": np.ones((rows, 1), np.float32)})
        assert 1 << 20 < server.metric("hotshape_cached_variant_bytes") <= 2 << 20


def test_check_passes_as_many_models_as_serve_loads(tmp_path):
    for number in range(8):
        save_model(zoo.heavy(2, number), tmp_path / "models" / f"m{number}.onnx")
    settings = config(tmp_path, max_memory_bytes=12 << 20)
    checked = hotshape("check", tmp_path / "models", *settings, status=1)
    with Server(tmp_path / "models", *settings) as server:
        assert 2 < checked.stdout.count("ok;") == server.metric("hotshape_model_ready") < 8
    hotshape("check", tmp_path / "models", *config(tmp_path, max_memory_bytes=12 << 20, load="on_demand"))
