"""TOSA blobs: what the recordings cover, the steps that they compile to, and what is refused.

test_recordings.py holds their answers to PyTorch's, and to those of Arm's reference model.
"""

import numpy as np
import pytest

from conformance.blobs import (
    listed_ops,
    nodes_of,
    overwritten,
    program_of,
    refusal,
    statuses_when_damaged,
    steps,
)
from e2e.helpers import assert_refused
from support import Server
from support.recording import Table, blob_extents, recording

CUSTOM, LAST_OF_1_0 = 69, 75


def graphs(program):
    return [Table.at(program, start) for start, _ in blob_extents(program)]


def in_blocks(program, slot):
    blocks = [region.tables(1)[0] for graph in graphs(program) for region in graph.tables(1)]
    return [each for block in blocks for each in block.tables(slot)]


def op_numbers(name):
    return {operator.number("I", 0) for operator in in_blocks(program_of(name), 1)}


def test_every_op_that_the_manual_lists_is_recorded():
    recorded = op_numbers("tosa_built") | op_numbers("state_tosa_variable")

    assert recorded >= set(range(1, LAST_OF_1_0 + 1)) - {CUSTOM}
    assert len(recorded) == len(listed_ops("TOSA"))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("cnn", "Transpose Conv MaxPool Conv Conv Conv ReduceMean MatMul"),
        ("strided", "Transpose Conv Transpose"),
        ("spelled_out", "Softmax Neg LogSoftmax Abs LayerNormalization Sin RMSNormalization GeluTanh"),
    ],
)
def test_what_export_spells_out_is_one_step_again(tmp_path, method, expected):
    assert steps(tmp_path, "tosa", method) == expected.split()


@pytest.mark.parametrize("method", ["block", "block_of_one"])
def test_a_transformer_has_products_and_fused_attention(tmp_path, method):
    nodes = nodes_of(tmp_path, "tosa", method)

    assert {node["kernel"] for node in nodes if "Softmax" in node["op"]} == {"attention"}
    assert [node["op"] for node in nodes][-3:] == ["Add", "LayerNormalization", "MatMul"]


def test_integer_layers_have_fast_kernels(tmp_path):
    nodes = nodes_of(tmp_path, "tosa_integers", "cnn")

    assert {"IntegerConv", "FixedPointScale"} <= {node["op"] for node in nodes}
    assert not [node["op"] for node in nodes if node["kernel"] == "reference"]


@pytest.mark.parametrize("index", [-1, 3])
def test_an_index_outside_its_table_is_the_requests_fault(tmp_path, index):
    each = recording("tosa_built", "layout")
    inputs = {f"input_{at}": x for at, x in enumerate(each.runs[0].inputs)}

    with Server(each.install(tmp_path)) as server:
        reply = server.post_tensors(each.name, inputs | {"input_0": np.full((2, 2), index, np.int32)})

    assert_refused(reply, 400, f"{index} is out of range")


def test_unknown_ops_are_named_together(tmp_path):
    assert "not supported: CUSTOM (TOSA), LOG2_CEIL_SHAPE (TOSA)" in refusal(
        tmp_path, "_tosa_refused", "unsupported"
    )


def test_a_region_that_calls_itself_is_refused(tmp_path):
    assert "nested more than 16 deep" in refusal(tmp_path, "_tosa_refused", "endless")


REFUSALS = {
    "a new op": (lambda program: [each.place(0) for each in in_blocks(program, 1)], 200, "op 200 (TOSA)"),
    "FP8": (
        lambda program: [each.place(2) for each in in_blocks(program, 2)],
        11,
        "a float of 8 bits or fewer",
    ),
    "an old version": (lambda program: [each.table(0).place(0) for each in graphs(program)], 0, "TOSA 0.0"),
    "another format": (
        lambda program: [start + 4 for start, _ in blob_extents(program)],
        0,
        "not marked TOSA",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_its_cause(tmp_path, name):
    places, byte, words = REFUSALS[name]

    def change(program):
        return overwritten(program, places(program), bytes([byte]))

    assert words in refusal(tmp_path, "tosa", "cnn", change)


@pytest.mark.parametrize("name", ["tosa", "tosa_integers"])
def test_a_damaged_blob_is_refused_or_runs(tmp_path, name):
    assert {200, 503} <= statuses_when_damaged(tmp_path, name, 100) <= {200, 400, 413, 503}
