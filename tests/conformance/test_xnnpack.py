"""XNNPACK blobs: what the recordings cover, the steps that they compile to, and what is refused.

test_recordings.py holds their answers to eager PyTorch's.
"""

import json
import re

import numpy as np
import pytest

from conformance.blobs import inspected, overwritten, program_of, refusal, statuses_when_damaged, steps
from support import Server
from support.recording import Table, recordings

BATCH_MATMUL, LAST_KIND = 37, 48
NEVER_PARTITIONED = {21, 36}  # ArgMaxPooling2d and ScaledDotProductAttention


def graphs(program):
    """The root table of each blob."""
    return [Table.at(program, found.start() - 4) for found in re.finditer(b"XN0[01]", program)]


def nodes(program):
    return [node for graph in graphs(program) for node in graph.tables(1)]


def tensors(program):
    values = [value for graph in graphs(program) for value in graph.tables(2)]
    return [each.table(1).table(0) if program[each.place(0)] == 2 else each.table(1) for each in values]


def first_bytes(name, tables):
    """A node starts with its kind, and a tensor with its type."""
    program = program_of(name)
    return {program[table.place(0)] for table in tables(program)}


def test_every_kind_of_node_is_recorded():
    exported = first_bytes("xnnpack", nodes) | first_bytes("xnnpack_quantized", nodes)

    assert exported == set(range(1, LAST_KIND + 1)) - NEVER_PARTITIONED
    assert first_bytes("xnnpack_built", nodes) >= NEVER_PARTITIONED


def test_every_type_that_a_file_can_hold_is_recorded():
    """11 and 13 are packed forms that only ExecuTorch's runtime makes, and 12 is written by nothing."""
    types = [first_bytes(name, tensors) for name in ("xnnpack", "xnnpack_quantized", "xnnpack_built")]

    assert set().union(*types) == {*range(1, 11), 14}


@pytest.mark.parametrize("method", ["cnn", "split_cnn", "cnn_fp16"])
def test_layout_transposes_cancel_within_blobs_and_between_them(tmp_path, method):
    ops = steps(tmp_path, "xnnpack", method)

    assert ops.count("Transpose") == 1
    assert ops.index("Transpose") < ops.index("Conv")


def test_biases_residuals_and_clamps_are_fused(tmp_path):
    expected = ["Transpose", "Conv", "MaxPool", "Conv", "Conv", "Conv", "ReduceMean", "MatMul"]

    assert steps(tmp_path, "xnnpack", "cnn") == expected


def test_quantised_convolutions_follow_one_another_in_integers(tmp_path):
    ops = steps(tmp_path, "_xnnpack_networks", "cnn_int8")

    assert "IntegerConv IntegerConv IntegerConv" in " ".join(ops)
    assert not {"Conv", "MatMul"} & set(ops)


@pytest.mark.parametrize("method", ["mlp_dynamic", "mlp_4_bit_groups"])
def test_dynamic_quantisation_is_one_step_and_weights_stay_narrow(tmp_path, method):
    assert steps(tmp_path, "_xnnpack_networks", method) == ["QuantizeRows", "IntegerMatMul"] * 2
    as_floats = 4 * (64 * 32 + 32 * 8)
    assert inspected(tmp_path / "again", "_xnnpack_networks", method)["weight_bytes"] < 2 / 3 * as_floats


@pytest.mark.parametrize("network", recordings("_xnnpack_networks"), ids=lambda each: each.method)
def test_a_quantised_network_is_as_close_to_fp32_as_executorchs(tmp_path, network):
    peer = np.array(json.loads((network.folder / "peer.json").read_text())[network.method])
    (exact,) = network.runs[0].outputs

    with Server(network.install(tmp_path)) as server:
        (ours,) = network.infer(server, network.runs[0].inputs).values()

    assert np.abs(ours - exact).max() <= 1.5 * np.abs(peer - exact).max()


REFUSALS = {
    "a new kind of node": (
        lambda program: overwritten(program, [node.place(0) for node in nodes(program)], b"\xc8"),
        "node 0 is of kind 200, which is not supported",
    ),
    "a new type": (
        lambda program: overwritten(program, [tensor.place(0) for tensor in tensors(program)], b"\x63"),
        "value 0: its data type 99 is not supported",
    ),
    "a new format": (lambda program: program.replace(b"XN01", b"XN02"), "marked neither XN00 nor XN01"),
    "a new flag": (
        lambda program: overwritten(
            program,
            [n.table(1).place(3) for n in nodes(program) if program[n.place(0)] == BATCH_MATMUL],
            b"\x21",
        ),
        "node 1 (BatchMatrixMultiply): its flags 0x20 are not supported",
    ),
    "a missing constant": (
        lambda program: overwritten(program, [tensor.place(3) for tensor in tensors(program)], b"\x4d"),
        "there is no constant 77",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause(tmp_path, name):
    change, words = REFUSALS[name]

    assert words in refusal(tmp_path, "xnnpack_built", "groups", change)


@pytest.mark.parametrize("name", ["xnnpack", "xnnpack_quantized", "xnnpack_built"])
def test_a_damaged_blob_is_refused_or_runs(tmp_path, name):
    assert {200, 503} <= statuses_when_damaged(tmp_path, name, 400) <= {200, 400, 413, 503}
