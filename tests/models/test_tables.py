"""Exports of scikit-learn, XGBoost, LightGBM and CatBoost give their own libraries' answers."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import tritonclient.http as triton

from models import tables
from support import ROOT, Server, hotshape, save_model
from support.wire import json_request

pytestmark = [pytest.mark.small, pytest.mark.xdist_group("tables")]


def columns_of(export):
    return (
        [f"column {i}" for i in range(export.rows.shape[1])] if isinstance(export.rows, np.ndarray) else None
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    for name in tables.MAKERS:
        export = tables.export(name)
        (folder / name).mkdir()
        save_model(export.model, folder / name / "model.onnx")
        rows = export.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param or "rows"
        settings = {"batching": {"dim": rows}} | (
            {"columns": columns_of(export)} if columns_of(export) else {}
        )
        (folder / name / "model.json").write_text(json.dumps(settings))
    with Server(folder) as running:
        yield running


def assert_agrees(name, actual, expected):
    actual, expected = np.asarray(actual), np.asarray(expected)
    if expected.size * 2 == actual.size:  # a lone margin is given with both signs
        np.testing.assert_array_equal(actual[:, 0], -actual[:, 1])
        actual = actual[:, 0 if name.startswith("svm") else 1]
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual.reshape(expected.shape), expected, rtol=1e-5, atol=1e-5)
    else:
        assert actual.ravel().tolist() == expected.ravel().tolist()


@pytest.mark.parametrize("name", tables.MAKERS)
def test_tensors_agree_with_the_training_library(server, name):
    export = tables.export(name)
    outputs = server.infer(name, export.inputs)
    assert list(outputs) == [port.name for port in export.model.graph.output]
    for actual, expected in zip(outputs.values(), export.answers, strict=False):
        assert_agrees(name, actual, expected)

    as_json = dict(server.post(f"/v2/models/{name}/infer", json_request(export.inputs)).outputs)
    declared = server.get(f"/v2/models/{name}").json()["outputs"]
    for port, (output, values) in zip(declared, outputs.items(), strict=True):
        np.testing.assert_array_equal(as_json[output], values)
        assert port["shape"] == [-1, *values.shape[1:]]


@pytest.mark.parametrize("name", tables.MAKERS)
def test_records_agree_with_the_training_library(server, name):
    export = tables.export(name)
    records = export.records(columns_of(export))
    reply = server.post(f"/v1/models/{name}:predict", {"instances": records})
    assert reply.status == 200, reply.body
    rows, ports = reply.json()["predictions"], export.model.graph.output
    for port, expected in zip(ports, export.answers, strict=False):
        values = [row[port.name] for row in rows] if len(ports) > 1 else rows
        if port.type.HasField("sequence_type"):
            values = [[scores[str(label)] for label in export.classes] for scores in values]
        assert_agrees(name, values, expected)


@pytest.mark.parametrize("name", ["forest-words", "xgboost_categories-regression", "pipeline-forest"])
def test_a_rows_answer_from_trees_does_not_depend_on_the_others(server, name):
    inputs = tables.export(name).inputs
    whole = server.infer(name, inputs)
    for rows in (slice(0, 1), slice(5, 8), slice(20, 39)):
        part = server.infer(name, {port: values[rows] for port, values in inputs.items()})
        for output, values in part.items():
            np.testing.assert_array_equal(values, whole[output][rows])


# Nearest neighbours are a loop, which no proof sees into.
@pytest.mark.parametrize("name", [name for name in tables.MAKERS if not name.startswith("neighbours")])
def test_they_may_be_batched(server, name):
    assert server.get(f"/v2/models/{name}/config").json()["max_batch_size"] > 0, server.log


@pytest.mark.parametrize("binary", [False, True])
def test_tritons_client_sends_and_reads_strings(server, binary):
    export = tables.export("pipeline-forest")
    inputs = []
    for name, values in export.inputs.items():
        inputs.append(triton.InferInput(name, values.shape, triton.np_to_triton_dtype(values.dtype)))
        inputs[-1].set_data_from_numpy(values, binary_data=binary)
    with triton.InferenceServerClient(server.address) as client:
        wanted = [triton.InferRequestedOutput("output_label", binary_data=binary)]
        labels = client.infer("pipeline-forest", inputs, outputs=wanted).as_numpy("output_label")
        scores = client.get_model_metadata("pipeline-forest")["outputs"][1]
    assert [label.decode() if binary else label for label in labels] == list(export.answers[0])
    assert scores == {
        "name": "output_probability",
        "datatype": "FP32",
        "shape": [-1, 2],
        "classes": ["fraud", "ok"],
    }


def test_what_scikit_learn_refuses_is_refused(server):
    record = {"amount": 5, "city": "Oslo", "age": None, "tier": 1, "card": "debit"}
    reply = server.post(
        "/v1/models/pipeline-linear:predict", {"instances": [record, record | {"card": "gift"}]}
    )
    assert reply.status == 400 and "of card" in reply.error and "row 1 has a category" in reply.error

    for name in ("logistic-words", "svm-binary", "mlp-words"):
        reply = server.post(f"/v1/models/{name}:predict", {"instances": [[0] * 7, [None] + [0] * 6]})
        assert reply.status == 400 and "row 1 has no class" in reply.error


@pytest.mark.parametrize(("name", "cause"), [("text", "text vectorisers"), ("maps", "map inputs")])
def test_text_and_maps_are_refused_by_name(tmp_path, name, cause):
    error = hotshape("inspect", save_model(tables.unservable(name), tmp_path / "model.onnx"), status=1).stderr
    assert cause in error and {"text": "Tokenizer", "maps": "DictVectorizer"}[name] in error


def test_the_manuals_steps_give_its_answer(tmp_path):
    page = (ROOT / "docs/tables.md").read_text()
    (script,), ((command, answer),) = (
        re.findall(r"```python\n(.*?)```", page, re.DOTALL),
        re.findall(r"\$ (curl .*)\n(.*)", page),
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with Server(tmp_path / "fraud.onnx") as running:
        command = command.replace("curl localhost:8000", f"curl --noproxy '*' {running.address}")
        assert (
            subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout == answer
        )
