"""ExecuTorch's `llama` and `quantized_decomposed` ops. test_recordings.py holds them to eager PyTorch."""

import json
import re

import numpy as np
import pytest

from support import ROOT, InferError, Server, hotshape
from support.recording import recording, recordings

PROGRAMS = [*recordings("llama_*"), *recordings("quantized_ops")]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("language")
    for each in PROGRAMS:
        each.install(folder, each.settings_for_runs)
    with Server(folder, "--workers", 1) as server:
        yield server


@pytest.mark.parametrize("source", ["llama_ops.c", "quantized_ops.c"])
def test_every_op_is_recorded(source):
    listed = set(re.findall(r'"(\w+::[\w.]+)"', (ROOT / "engine" / "import" / "pte" / source).read_text()))

    assert listed
    assert listed <= set().union(*(each.operators() for each in PROGRAMS))


def test_one_variant_serves_every_position(server):
    layer = recording("llama_layer")
    x = layer.runs[0].inputs[0][:, :1]
    layer.infer(server, [x, np.array([0])])
    compiles = server.metric("hotshape_compiles_total")

    for position in range(1, 6):
        layer.infer(server, [x, np.array([position])])

    assert server.metric("hotshape_compiles_total") == compiles


def test_a_position_makes_no_shape_late(tmp_path):
    model = recording("llama_layer").install(tmp_path, {"shapes": {"input_0": [[2, 3, 4]], "input_1": [[1]]}})

    (variant,) = json.loads(hotshape("inspect", model, "--json").stdout)["variants"]

    assert variant["outputs"][0]["shape"] == [2, 3, 4]


@pytest.mark.parametrize(
    ("program", "method", "wrong"),
    [
        ("llama_layer", "forward", 5),
        ("llama_layer", "forward", -1),
        ("llama_layer", "forward", 2**63 - 1),
        ("llama_ops", "sdpa", 5),
        ("llama_ops", "sdpa", -(2**63)),
        ("llama_ops", "with_cache", 5),
        ("llama_ops", "at_indices", 6),
        ("llama_ops", "at_indices", -1),
        ("quantized_ops", "embedding_4", 64),
        ("quantized_ops", "embedding_8", -1),
        ("quantized_ops", "per_channel", 128),
    ],
)
def test_a_position_index_or_zero_point_out_of_range_is_the_clients_fault(server, program, method, wrong):
    each = recording(program, method)
    *others, last = each.runs[0].inputs

    with pytest.raises(InferError, match=r"400: .*out of range"):
        each.infer(server, [*others, np.full_like(last, wrong)])
    each.replay(server)


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_an_embedding_table_stays_narrow(tmp_path, bits):
    model = recording("quantized_ops", f"embedding_{bits}").install(
        tmp_path, {"shapes": {"input_0": [[1, 2]]}}
    )
    codes, parameters = 64 * 96 * bits // 8, 64 * (4 + 2 * 3 * 2)

    assert json.loads(hotshape("inspect", model, "--json").stdout)["weight_bytes"] < codes + parameters + 512
