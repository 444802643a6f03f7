"""Vulkan blobs: what the recordings cover, the steps that they compile to, and what is refused.

test_recordings.py holds their answers to eager PyTorch's.
"""

import re

import numpy as np
import pytest

from conformance.blobs import listed_ops, program_of, refusal, statuses_when_damaged, steps
from e2e.helpers import assert_refused
from support import Server
from support.recording import Table, recording, recordings


def called(name):
    program = program_of(name)
    graphs = [Table.at(program, found.start() - 4) for found in re.finditer(b"VK00", program)]
    return {call.text(1) for graph in graphs for call in graph.tables(1)}


def test_every_op_with_a_translation_of_its_own_is_recorded():
    recorded = set().union(*(called(each.folder.name) for each in recordings("*vulkan*")))
    own = listed_ops("Vulkan") - listed_ops("Vulkan", "As the portable op")

    assert own
    assert not {name for name in own if not {name, name.partition(".")[2]} & recorded}


@pytest.mark.parametrize(("program", "method"), [("vulkan", "cnn"), ("vulkan_fp16", "forward")])
def test_biases_residuals_and_clamps_are_fused(tmp_path, program, method):
    expected = ["Transpose", "Conv", "MaxPool", "Conv", "Conv", "Conv", "ReduceMean", "MatMul"]

    assert steps(tmp_path, program, method) == expected


@pytest.mark.parametrize("method", ["residual", "linear", "one_row", "float_result", "dynamic"])
def test_a_layer_with_quantised_activations_is_an_integer_product(tmp_path, method):
    ops = set(steps(tmp_path, "vulkan_quantized", method))

    assert ops & {"IntegerConv", "IntegerMatMul"}
    assert not ops & {"Conv", "MatMul"}


def test_an_id_that_would_wrap_to_a_valid_one_in_32_bits_is_refused(tmp_path):
    each = recording("vulkan", "block")
    ids, bias = each.runs[0].inputs

    with Server(each.install(tmp_path)) as server:
        reply = server.post_tensors(each.name, {"input_0": np.full_like(ids, 2**32), "input_1": bias})

    assert_refused(reply, 400, "4294967296 is out of range")


def test_state_that_export_has_lost_is_refused_with_the_way_to_keep_it(tmp_path):
    assert "alias_buffer_mutations" in refusal(tmp_path, "_vulkan_lost_state", "forward")


def test_unknown_ops_and_back_ends_are_named_in_one_message(tmp_path):
    def change(program):
        for old, new in [
            (b"aten.sigmoid", b"aten.sigmoix"),
            (b"aten.sub.", b"aten.sux."),
            (b"::atan2", b"::atan3"),
        ]:
            program = program.replace(old, new)
        return program

    message = refusal(tmp_path, "vulkan", "in_parts", change)

    assert "aten.sigmoix.default (Vulkan), aten.sux.Tensor (Vulkan), aten::atan3.out" in message


@pytest.mark.parametrize("name", ["vulkan", "vulkan_quantized"])
def test_a_damaged_blob_is_refused_or_runs(tmp_path, name):
    assert {200, 503} <= statuses_when_damaged(tmp_path, name, 130) <= {200, 400, 413, 503}
