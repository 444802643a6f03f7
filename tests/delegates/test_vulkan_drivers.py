"""The Vulkan delegate on drivers that hang, reset or drop work, and its shaders in AMD's compiler."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from conformance.graph import Graph
from conformance.graphs.layers import linear
from delegates.drivers import FaultyDriver
from delegates.rig import failed_runs, needs_vulkan
from support import (
    BINARY,
    Server,
    assert_outputs_close,
    binary_request,
    parse_model,
    random_inputs,
    reference,
    save_model,
)

pytestmark = needs_vulkan

MODEL = parse_model("m (float[n, 2] x) => (float[n, 2] y) <float[2] c = {3, 5}> { y = Mul(x, c) }")


@pytest.fixture
def driver(tmp_path):
    return FaultyDriver(tmp_path)


def serve(folder, driver, options=(), env=(), **settings):
    """Serves the model twice: as "strict", and as "loose"."""
    save_model(MODEL, folder / "models" / "strict.onnx", {"strict_placement": True})
    save_model(MODEL, folder / "models" / "loose.onnx")
    profiles = {"vulkan": {"options": {"memory": "staged", "tiles": "untimed", **dict(options)}}}
    (folder / "hotshape.json").write_text(json.dumps({"profiles": profiles, **settings}))
    arguments = "--config", folder / "hotshape.json", "--delegates", "vulkan"
    return Server(folder / "models", *arguments, env=driver.env | dict(env))


def check_answers(server, seed=0, rows=3):
    inputs = random_inputs(seed, x=[rows, 2])
    for name in ("strict", "loose"):
        assert_outputs_close(server.infer(name, inputs), reference(MODEL, inputs))


def check_recovery(server, losses):
    server.wait_until(lambda: server.metric("hotshape_loads_total", outcome="loaded") == 2 + 2 * losses)
    before = failed_runs(server)
    check_answers(server, seed=99)

    assert failed_runs(server) == before
    assert server.get("/v2/health/ready").json() == {"live": True, "ready": True}
    assert server.metric("hotshape_device_up", device="vulkan") == 1
    assert server.metric("hotshape_device_losses_total", device="vulkan") == losses


@pytest.mark.parametrize(
    ("fault", "told"), [("hang", "has not ended after 100 s"), ("reset", "is lost"), ("drop", "did not run")]
)
def test_a_fault_gives_no_wrong_answer_and_the_device_comes_back(tmp_path, driver, fault, told):
    # What a hung device may still be using is never freed.
    leaks = {"LSAN_OPTIONS": "detect_leaks=0"} if fault == "hang" else {}

    with serve(tmp_path, driver, {"timeout_seconds": 100}, leaks) as server:
        check_answers(server)
        driver.behave(fault)
        inputs = random_inputs(1, x=[3, 2])
        answer = server.infer("strict", inputs)
        driver.behave()

        assert_outputs_close(answer, reference(MODEL, inputs))
        server.wait_for_log(f'delegate "vulkan" is lost.*{told}')
        check_recovery(server, losses=1)
        if fault != "hang":
            server.wait_until(lambda: driver.count("close") == 1)

    assert (driver.count("open robust"), driver.count("close")) == (2, 1 if fault == "hang" else 2)


def test_health_tells_of_a_device_that_stays_away(tmp_path, driver):
    with serve(tmp_path, driver, workers=3) as server:
        check_answers(server)
        held = server.metric("hotshape_device_memory_bytes", device="vulkan")
        driver.behave("gone")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed: check_answers(server, seed, rows=2 + seed % 3), range(12)))
        server.wait_for_log("cannot start.*the next try is in 1 s")
        ready = server.get("/v2/health/ready")

        assert (ready.status, ready.json()["lost_devices"]) == (503, ["vulkan"])
        assert 'model "strict" has strict_placement' in ready.json()["error"]
        assert [server.get(f"/v2/models/{name}/ready").status for name in ("strict", "loose")] == [503, 200]
        assert [server.metric("hotshape_model_ready", model=name) for name in ("strict", "loose")] == [0, 1]
        assert server.get("/v2/health/live").status == 200
        assert server.metric("hotshape_device_up", device="vulkan") == 0
        assert [(each["name"], each["up"]) for each in server.get("/ui/status").json()["devices"]] == [
            ("vulkan", False)
        ]

        driver.behave()
        check_recovery(server, losses=1)
        server.wait_until(lambda: driver.count("close") == 1)
        assert 0 < server.metric("hotshape_device_memory_bytes", device="vulkan") <= held + 4096


def test_an_upload_that_is_dropped_loses_the_device(tmp_path, driver):
    with serve(tmp_path, driver) as server:
        driver.behave("drop")
        inputs = random_inputs(x=[3, 2])
        answer = server.infer("loose", inputs)
        driver.behave()

        assert_outputs_close(answer, reference(MODEL, inputs))
        check_recovery(server, losses=1)


def test_a_long_run_goes_in_pieces_and_is_cancelled_between_them(tmp_path, driver):
    model = parse_model(
        """long (float[n, 1] a, float[1, 2048] b, float[1, 2048] c) => (float[1, 1] y) {
            left = Add(a, b)  column = Transpose(c)  right = Add(column, b)
            product = MatMul(left, right)  y = ReduceMax(product) }"""
    )
    save_model(model, tmp_path / "models" / "long.onnx")
    whole, cancelled = (random_inputs(a=[rows, 1], b=[1, 2048], c=[1, 2048]) for rows in (250, 15000))

    with serve(tmp_path, driver, {"device": "llvmpipe"}, strict_placement=True) as server:
        assert_outputs_close(server.infer("long", whole), reference(model, whole))
        before = driver.count("submit")
        server.infer("long", whole)
        pieces = driver.count("submit") - before
        with closing(server.connect()) as connection:
            connection.request("POST", "/v2/models/long/infer", *binary_request(cancelled))
            server.wait_until(lambda: driver.count("submit") > before + pieces + 1)
        server.wait_until(lambda: server.metric("hotshape_pending_requests") == 0)

        assert (failed_runs(server), server.metric("hotshape_device_losses_total")) == (0, 0)

    assert pieces > 1
    assert driver.count("submit") - before < 20 * pieces


def test_the_devices_memory_has_a_limit(tmp_path, driver):
    g = Graph(1)
    g.outputs = [linear(g, g.input(2, 1024), 1024)]
    save_model(g.model(), tmp_path / "models" / "large.onnx")

    with serve(tmp_path, driver, {"max_memory_bytes": 3 << 20}) as server:
        (answer,) = server.infer("large", g.inputs).values()
        check_answers(server)
        assert server.metric("hotshape_fallbacks_total", model="large", kind="failed_compile") == 1
        assert failed_runs(server) == 0

        check_answers(server, rows=200_000)
        assert failed_runs(server) == 2
        assert server.metric("hotshape_device_memory_limit_bytes") == 3 << 20
        assert server.metric("hotshape_device_memory_bytes") <= 3 << 20

    np.testing.assert_allclose(answer, g.outputs[0].sample, atol=1e-4)


@pytest.mark.spread("family")
@pytest.mark.parametrize("family", ["renoir", "navi21"], ids=["integrated", "discrete"])
def test_no_shader_spills_registers_in_amds_compiler(family):
    icd = str(next(Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")))
    env = {"VK_ICD_FILENAMES": icd, "RADV_FORCE_FAMILY": family, "RADV_DEBUG": "shaderstats,nocache"}
    program = BINARY.parent / "tests" / "unit" / "vulkan" / "build_pipelines"

    output = subprocess.run(
        [program],
        env=os.environ | env | {"LSAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
        check=True,
    )

    names = re.findall("^pipeline (.*)", output.stderr, re.MULTILINE)
    spills = re.findall(
        r"^(?:Spilled .GPRs|Scratch size): (\d+)", output.stdout + output.stderr, re.MULTILINE
    )
    assert family.upper() in output.stderr
    assert len(spills) == 3 * len(names) > 150
    assert [
        name for number, name in enumerate(names) if spills[3 * number : 3 * number + 3] != ["0"] * 3
    ] == []
