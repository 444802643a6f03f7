"""A request that counts on state which is not kept, or on a method that is not served, is refused."""

import numpy as np
import pytest

from e2e.helpers import assert_refused
from support import Server, hotshape, json_request, parse_model, save_model
from support.recording import recording, recordings
from support.wire import HEADER_LENGTH

COUNT = recording("state", "count")
X = {"input_0": COUNT.runs[0].inputs[0]}
ROW = X["input_0"].tolist()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("state")
    COUNT.install(folder, {"state": "reset"}).rename(folder / "reset")
    for each in [*recordings("state*"), *recordings("scratch")]:
        each.install(folder)
    step = parse_model("g (float[4] input_0, float[4] h) => (float[4] next) { next = Add(input_0, h) }")
    save_model(step, folder / "step.onnx", {"defaults": {"h": 0}})
    with Server(folder, "--workers", 1) as server:
        yield server


@pytest.mark.parametrize("each", recordings("state*"), ids=lambda each: each.name)
def test_a_program_with_state_refuses_a_request_that_is_in_no_sequence(served, each):
    inputs = {f"input_{index}": value for index, value in enumerate(each.runs[0].inputs)}

    assert served.get(f"/v2/models/{each.name}/ready").status == 200
    assert_refused(served.post_tensors(each.name, inputs), 400, "sequence_id", '"state": "reset"')


def test_every_route_refuses_it(served):
    raw = served.post(f"/v2/models/{COUNT.name}/infer", X["input_0"].tobytes(), {HEADER_LENGTH: "0"})
    assert_refused(raw, 400, '"state": "reset"')
    assert_refused(served.post(f"/v1/models/{COUNT.name}:predict", {"inputs": ROW}), 400, '"state": "reset"')


def test_the_run_command_makes_a_sequence_of_one_request(tmp_path):
    np.save(tmp_path / "x.npy", X["input_0"])
    hotshape("run", COUNT.install(tmp_path), "--input", tmp_path / "x.npy", "--save", tmp_path / "out")
    np.testing.assert_allclose(
        np.load(tmp_path / "out" / "output_0.npy"), COUNT.runs[0].outputs[0], rtol=1e-6
    )


@pytest.mark.parametrize("each", recordings("scratch"), ids=lambda each: each.method)
def test_a_buffer_whose_earlier_value_does_not_matter_is_no_state(served, each):
    each.replay(served)
    assert each.name not in "".join(line for line in served.log.splitlines() if "warning" in line)


@pytest.mark.parametrize("parameters", [{"sequence_id": 7}, {"sequence_id": "a"}, {"sequence_start": True}])
def test_a_sequence_is_refused_where_state_is_reset(served, parameters):
    for path, body in [
        ("/v2/models/reset/infer", json_request(X, parameters=parameters)),
        ("/v1/models/reset:predict", {"inputs": ROW, "parameters": parameters}),
        ("/v1/models/reset:predict", {"inputs": ROW, **parameters}),
    ]:
        assert_refused(served.post(path, body), 400, "sequence_id", '"state": "reset"')


@pytest.mark.parametrize("none", [0, "", None])
def test_without_a_sequence_each_request_starts_afresh(served, none):
    body = json_request(X, parameters={"sequence_id": none, "sequence_start": False})
    ((_, actual),) = served.post("/v2/models/reset/infer", body).outputs
    np.testing.assert_allclose(actual, COUNT.runs[0].outputs[0], rtol=1e-6)


def test_a_sequence_is_refused_only_if_a_default_could_stand_in_for_state(served):
    def post(inputs):
        return served.post("/v2/models/step/infer", json_request(inputs, parameters={"sequence_id": 7}))

    assert_refused(post(X), 400, "sequence_id", '"h"')
    np.testing.assert_array_equal(post({**X, "h": X["input_0"]}).outputs[0][1], 2 * X["input_0"])


@pytest.mark.parametrize(
    ("model", "name", "status"),
    [
        ("reset", "serving_default", 200),
        ("reset", "count", 200),
        ("reset", "", 200),
        ("reset", "cache", 400),
        ("reset", "forward", 400),
        ("reset", 3, 400),
        ("step", "serving_default", 200),
        ("step", "encode", 400),
    ],
)
def test_a_signature_that_is_not_served_is_refused(served, model, name, status):
    reply = served.post(f"/v1/models/{model}:predict", {"signature_name": name, "inputs": {"input_0": ROW}})

    assert reply.status == status
    assert status == 200 or "signature_name" in reply.error
