"""The v1 routes, on models whose inputs and outputs are flat lists."""

import json

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_refused, config
from support import DATATYPES, Server, assert_close, build_model, node, random_inputs, reference, save_model

X = random_inputs(x=[2, 4])["x"]


def predict(server, model, body):
    return server.post(f"/v1/models/{model}:predict", body)


def answer(server, model, **body):
    reply = predict(server, model, body)
    assert reply.status == 200, reply.error
    assert reply.headers["Content-Type"] == "application/json"
    return reply.json()


@pytest.mark.parametrize("inputs", [X.tolist(), {"x": X.tolist()}], ids=["bare", "named"])
def test_inputs_are_answered_by_an_object_in_the_models_order(server, inputs):
    expected = reference(zoo.dense(), {"x": X})

    got = answer(server, "dense", inputs=inputs, signature_name="serving_default")

    assert list(got) == ["outputs"]
    assert list(got["outputs"]) == ["logits", "probabilities"]
    for name, values in expected.items():
        assert_close(np.float32(got["outputs"][name]), values)


@pytest.mark.parametrize("instances", [X.tolist(), [{"x": row} for row in X.tolist()]], ids=["bare", "named"])
def test_instances_are_answered_row_by_row(server, instances):
    whole = answer(server, "dense", inputs=X.tolist())["outputs"]

    got = answer(server, "dense", instances=instances)

    assert got == {"predictions": [{name: rows[i] for name, rows in whole.items()} for i in range(2)]}


def test_several_inputs_stack_and_a_lone_output_is_bare(server):
    ids, mask = [[1, 2, 3], [9, 0, 4]], [[1, 1, 1], [1, 0, 0]]
    expected = reference(zoo.lookup(), {"ids": np.array(ids), "mask": np.array(mask)})["embedded"]
    instances = [{"ids": ids[0], "mask": mask[0]}, {"mask": mask[1], "ids": ids[1]}]

    assert_close(np.float32(answer(server, "lookup", instances=instances)["predictions"]), expected)
    assert_close(np.float32(answer(server, "lookup", inputs={"mask": mask, "ids": ids})["outputs"]), expected)


def test_numbers_are_exact(server):
    def extremes(dtype):
        if dtype.kind == "b":
            return [True, False]
        return [np.iinfo(dtype).min, np.iinfo(dtype).max] if dtype.kind in "iu" else [-0.5, float("inf")]

    inputs = {name: extremes(dtype) for name, dtype in DATATYPES.items()} | {"FP64": [0.1, 5e-324]}
    text = b"[0.1,-0.0,1e-45,NaN,-Infinity]"

    assert answer(server, "echo", inputs=inputs)["outputs"] == {f"out_{k}": v for k, v in inputs.items()}
    assert predict(server, "echo32", b'{"inputs":%s}' % text).body == b'{"outputs":%s}' % text
    assert predict(server, "echo32", b'{"instances":%s}' % text).body == b'{"predictions":%s}' % text


def test_strict_json_writes_null(models, tmp_path):
    with Server(models / "scale.onnx", *config(tmp_path, strict_json=True)) as server:
        reply = predict(server, "scale", b'{"inputs": {"x": [1], "factor": Infinity}}')

    assert reply.body == b'{"outputs":{"y":[null],"negated":null}}'


def test_scalars_and_empty_tensors(server):
    assert answer(server, "scale", inputs={"x": [], "factor": 2}) == {"outputs": {"y": [], "negated": -2}}
    assert answer(server, "dense", inputs=[]) == {"outputs": {"logits": [], "probabilities": []}}
    assert answer(server, "lookup", instances=[{"ids": [], "mask": []}] * 2) == {"predictions": [[], []]}


def test_many_instances_are_not_held_to_the_envelopes_limit(server):
    count = 100_000

    assert answer(server, "echo32", instances=[{"FP32": 0.5}] * count)["predictions"] == [0.5] * count


def test_the_spelling_of_the_json_does_not_matter(server):
    text = '\ufeff{\r\n\t"\\u0069nputs" : { "\\u0078" : [ 1 , 2e0 ] ,\r\n"factor" : 3 } , "id": "]" }\r\n'

    assert predict(server, "scale", text.encode()).json() == {"outputs": {"y": [3, 6], "negated": -3}}


ROW = "[1,2,3,4]"


@pytest.mark.parametrize(
    ("model", "body", "words"),
    [
        ("dense", "", ["empty", "instances"]),
        ("dense", f"[{ROW}]", ["an object with", "neither"]),
        ("dense", f'{{"instance": [{ROW}]}}', ["neither"]),
        ("dense", f'{{"inputs": [{ROW}], "instances": [{ROW}]}}', ["both"]),
        ("dense", f'{{"inputs": [{ROW}], "inputs": [{ROW}]}}', ["duplicate"]),
        ("dense", f'{{"inputs": [{ROW}]', ["not valid JSON"]),
        ("dense", f'{{"inputs": [{ROW},\n[1,2,3]]}}', ["line 2", '"x"', "found 3", "ragged"]),
        ("dense", f'{{"inputs": [{ROW},5]}}', ["element 1", "an array", "ragged"]),
        ("dense", '{"inputs": [[1,[2],3,4]]}', ["element [0,1]", "ragged"]),
        ("dense", json.dumps({"inputs": [[0] * 99] + [[]] * 99}), ["ragged", "[100,99]"]),
        ("dense", f'{{"instances": [{ROW},[1,2,3,4,5]]}}', ["instances[1]", "found 5", "ragged"]),
        ("dense", f'{{"inputs": {ROW}}}', ["shape [4]", "[-1,4]", "rank 2"]),
        ("dense", f'{{"instances": [[{ROW}]]}}', ["stack to shape [1,1,4]", 'use "inputs"']),
        ("dense", '{"inputs": [[1,2,3]]}', ["[1,3]", "[-1,4]"]),
        ("dense", '{"inputs": [[1,2,"3",4]]}', ["element [0,2]", "a string"]),
        ("dense", f'{{"inputs": [{ROW},]}}', ["element 1"]),
        ("dense", f'{{"inputs": {{"y": [{ROW}]}}}}', ['unknown input "y"', '"x"']),
        ("dense", f'{{"inputs": {{"x": [{ROW}], "x": [{ROW}]}}}}', ["twice"]),
        ("dense", '{"inputs": {"x": {"b64": "AA=="}}}', ["nested arrays", "b64"]),
        ("dense", '{"inputs": [{"name": "x", "data": [1]}]}', ["an object", "/v2/"]),
        ("dense", '{"inputs": {}}', ['"x" is missing']),
        ("dense", '{"instances": []}', ["at least one row"]),
        ("dense", '{"instances": {"x": [1]}}', ["an array of rows"]),
        ("dense", '{"inputs": ' + "[" * 100_000 + "]" * 100_000 + "}", ["nested more than 8"]),
        ("dense", '{"instances": ' + "[" * 9 + "]" * 9 + "}", ["limit of 8"]),
        ("dense", '{"other": ' + "[" * 100 + "]" * 100 + "}", ["nested more than 64"]),
        ("lookup", '{"inputs": [[1]]}', ["a key for each input", "ids, mask"]),
        ("lookup", '{"instances": [{"ids": [1], "mask": [1]}, {"ids": [1]}]}', ["instances[1]", "missing"]),
        ("lookup", '{"inputs": {"ids": [[1.5]], "mask": [[1]]}}', ["an integer"]),
        ("lookup", '{"inputs": {"ids": [[9223372036854775808]], "mask": [[1]]}}', ["out of range"]),
        ("lookup", '{"inputs": {"ids": [[10]], "mask": [[1]]}}', ["10"]),
        ("scale", '{"instances": [{"x": 1, "factor": 2}]}', ['"factor"', 'use "inputs"']),
        ("pair", json.dumps({"inputs": {"x": [[[0] * 10]], "y": [[0] * 11] * 2}}), ["x=1x1x10,y=1x11"]),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_what_is_wrong(server, model, body, words):
    assert_refused(predict(server, model, body.encode()), 400, *words)


def test_an_answer_that_cannot_be_written_is_refused(tmp_path):
    ones = build_model(
        [node("ConstantOfShape", "sizes", "y"), node("Identity", "sizes", "copy")],
        {"sizes": (np.int64, [2])},
        {"y": (zoo.F32, ["rows", "columns"]), "copy": (np.int64, [2])},
    )

    with Server(save_model(ones, tmp_path / "zeros.onnx")) as server:
        assert len(answer(server, "zeros", instances=[2, 1])["predictions"]) == 2
        assert_refused(predict(server, "zeros", {"instances": [3, 1]}), 400, "rows", "[3,1]", '"inputs"')
        assert_refused(predict(server, "zeros", {"inputs": [10**12, 0]}), 413, "empty arrays")


def test_status_and_list(server):
    status = {"version": "1", "state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}

    started = int(server.metric("process_start_time_seconds"))
    names = server.get("/v2/models").json()["models"]
    described = {
        name: {"id": name, "object": "model", "created": started, "owned_by": "hotshape"} for name in names
    }

    assert server.get("/v1/models").json() == {
        "models": names,
        "object": "list",
        "data": [*described.values()],
    }
    for path in ["/v1/models/dense", "/v1/models/dense/versions/1"]:
        assert (
            server.get(path).json()
            == {"name": "dense", "ready": True, "model_version_status": [status]} | described["dense"]
        )
        assert server.post(f"{path}:predict", {"inputs": X.tolist()}).status == 200
    assert_refused(server.get("/v1/models/dense:predict"), 405, "POST")
    assert_refused(server.post("/v1/models/dense:classify", {}), 404, ":predict")
    assert_refused(server.post("/v1/models/dense/versions/2:predict", {}), 404, "version 1")
    assert_refused(server.get("/v1/models/dence"), 404, '"dense"')


def test_a_model_that_failed_says_why(tmp_path):
    (tmp_path / "broken.onnx").write_text("not a model")

    with Server(tmp_path) as server:
        reply = server.get("/v1/models/broken")
        assert_refused(reply, 503, "failed to load")
        assert reply.json()["model_version_status"][0]["state"] == "END"
        assert_refused(predict(server, "broken", {"inputs": 1}), 503, "failed to load")


def test_limits_and_metrics_are_those_of_v2(dense_file, tmp_path):
    with Server(dense_file, *config(tmp_path, max_body_bytes=1024)) as server:
        answer(server, "dense", inputs=X.tolist())
        assert_refused(predict(server, "dense", {"inputs": X.tolist() * 100}), 413, "max_body_bytes")
        assert_refused(predict(server, "dense", {"inputs": 1}), 400)

        for code in ["200", "400", "413"]:
            assert server.metric("hotshape_requests_total", model="dense", code=code) == 1
        assert server.metric("hotshape_compute_seconds_count", model="dense") == 1
