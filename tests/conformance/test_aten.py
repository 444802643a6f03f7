"""The ops of ExecuTorch's portable library. test_recordings.py holds their results to eager PyTorch's."""

import json
import re
from collections import Counter

import numpy as np
import pytest

from support import ROOT, InferError, Server, hotshape
from support.recording import FOLDER, recording, recordings

LIBRARY = set((FOLDER / "portable_ops.txt").read_text().split())
RANDOM = recording("_aten_random")
PICK = recording("aten_tensors", "pick")
SEARCH = recording("aten_tensors", "search")
INTEGERS = recording("aten_elementwise", "arithmetic_of_integers")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aten")
    for each in [RANDOM, PICK, SEARCH, INTEGERS]:
        each.install(folder)
    with Server(folder, "--workers", 1) as server:
        yield server


def test_the_manual_names_every_op_that_no_recording_calls():
    called = set().union(*(each.operators() for each in [*recordings("aten_*"), RANDOM]))
    manual = (ROOT / "docs" / "operators.md").read_text()
    section = manual.split("## Portable ops that are refused")[1].split("\n## ")[0]

    assert set(re.findall(r"^\| (\S+::\S+) \|", section, re.MULTILINE)) == LIBRARY - called
    assert f"the {len(LIBRARY)} ops" in section
    assert len(LIBRARY & called) >= 0.95 * len(LIBRARY)


def test_random_ops_have_their_distributions(server):
    x = np.full(1 << 16, 3, np.float32)
    uniform, normal, dropped, kept = RANDOM.infer(server, [x]).values()
    margin = 6 / np.sqrt(x.size)  # in deviations of one sample

    assert [(a.dtype, a.shape) for a in (uniform, normal, dropped, kept)] == [
        (a.dtype, x.shape) for a in RANDOM.runs[0].outputs
    ]
    assert uniform.min() >= 0 and uniform.max() < 1
    np.testing.assert_allclose(np.quantile(uniform, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=margin / 2)
    np.testing.assert_allclose([normal.mean(), normal.std()], [0, 1], atol=margin)
    assert abs(np.mean(np.abs(normal) < 1) - 0.6827) < margin / 2
    assert abs(kept.mean() - 0.75) < margin / 2
    assert abs(np.corrcoef(uniform, kept)[0, 1]) < margin
    np.testing.assert_allclose(dropped, np.where(kept, 4, 0), rtol=1e-6)
    assert not np.array_equal(RANDOM.infer(server, [x])["rand"], uniform)


@pytest.mark.parametrize(
    ("case", "position", "value", "message"),
    [
        (PICK, 2, -1, "-1 is out of range"),
        (PICK, 1, 9, "out of range"),
        (SEARCH, 2, -1, "-1 is out of range"),
        (SEARCH, 2, 1, "must be from 5 to 5"),
        (INTEGERS, 1, 0, "division by zero"),
    ],
    ids=["a negative index", "a large index", "negative repeats", "too many repeats", "a zero divisor"],
)
def test_what_pytorch_refuses_is_the_clients_fault(server, case, position, value, message):
    inputs = [each.copy() for each in case.runs[0].inputs]
    inputs[position].flat[0] = value

    with pytest.raises(InferError, match=message) as refusal:
        case.infer(server, inputs)

    assert refusal.value.status == 400


@pytest.mark.parametrize(
    ("method", "steps"),
    [
        ("image", {"Conv": 1, "MaxPool": 1, "ReduceMean": 1, "MatMul": 1, "Transpose": 1}),
        ("text", {"Within": 1, "Gather": 1, "MatMul": 1, "LayerNormalization": 1}),
    ],
)
def test_layers_compile_to_fused_steps(tmp_path, method, steps):
    folder = recording("aten_usual", method).install(tmp_path)

    report = json.loads(hotshape("inspect", folder, "--json", "--delegates", "none").stdout)

    assert Counter(node["op"] for node in report["variants"][0]["nodes"] if node["op"] != "Reshape") == steps


def test_a_linear_layer_reads_its_weights_as_they_are_stored(tmp_path):
    folder = recording("aten_usual", "text").install(tmp_path)

    trace = hotshape("inspect", folder, env={"HOTSHAPE_TRACE": "1"}).stderr

    assert re.search(r"MatMul\(%\d+, FP32\[64,20\].*transpose_b", trace)
    assert "FP32[20,64]" not in trace
