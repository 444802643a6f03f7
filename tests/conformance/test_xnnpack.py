"""XNNPACK blobs: what the recordings cover, the steps that they compile to, and what is refused.

test_recordings.py holds their answers to eager PyTorch's.
"""

import json
import random
import re
import struct

import numpy as np
import pytest

from support import Server, hotshape
from support.recording import FOLDER, Table, recording, recordings

BATCH_MATMUL, LAST_KIND = 37, 48
NEVER_PARTITIONED = {21, 36}  # ArgMaxPooling2d and ScaledDotProductAttention


def program_of(name):
    return (FOLDER / name / "model.pte").read_bytes()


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


def inspected(folder, program, method):
    each = recording(program, method)
    shapes = {f"input_{index}": [x.shape] for index, x in enumerate(each.runs[0].inputs)}
    model = each.install(folder, {"shapes": shapes})
    return json.loads(hotshape("inspect", model, "--json", "--delegates", "none").stdout)


def steps(folder, program, method):
    found = inspected(folder, program, method)["variants"][0]["nodes"]
    return [node["op"] for node in found if node["op"] != "Reshape"]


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


def overwritten(program, places, data):
    changed = bytearray(program)
    for place in filter(None, places):
        changed[place : place + len(data)] = data
    return changed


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
    folder = recording("xnnpack_built", "groups").install(tmp_path)
    (folder / "model.pte").write_bytes(change(program_of("xnnpack_built")))

    assert words in hotshape("check", folder, status=1).stderr


def damaged(program, rng):
    """Changes one word of each blob, most often a small number such as an id, a size or an offset."""
    changed = bytearray(program)
    for found in re.finditer(b"XH00", program):
        start = found.start() - 4
        end = start + sum(struct.unpack_from("<II", program, start + 10))
        words = {at: struct.unpack_from("<I", program, at)[0] for at in range(start, end - 3, 4)}
        at = rng.choice([at for at, word in words.items() if word < 64 or rng.random() < 0.25])
        word = rng.choice(
            [0, words[at] + 1, words[at] - 1, rng.randrange(12), 2**31, -1, rng.getrandbits(32)]
        )
        struct.pack_into("<I", changed, at, word % 2**32)
    return changed


@pytest.mark.parametrize("name", ["xnnpack", "xnnpack_quantized", "xnnpack_built"])
def test_a_damaged_blob_is_refused_or_runs(tmp_path, name):
    rng, methods, inputs = random.Random(name), recordings(name), {}
    for copy in range(400 // len(methods)):
        file = tmp_path / f"{copy}.pte"
        file.write_bytes(damaged(program_of(name), rng))
        for each in methods:
            folder = tmp_path / "models" / f"{each.method}-{copy}"
            folder.mkdir(parents=True)
            (folder / "model.pte").hardlink_to(file)
            (folder / "model.json").write_text(json.dumps({"method": each.method}))
            inputs[folder.name] = {f"input_{index}": x for index, x in enumerate(each.runs[0].inputs)}
    (tmp_path / "tight.json").write_text(json.dumps({"max_run_bytes": 64 << 20}))

    with Server(tmp_path / "models", "--config", tmp_path / "tight.json", "--workers", 1) as server:
        statuses = {server.post_tensors(model, tensors).status for model, tensors in inputs.items()}

    assert {200, 503} <= statuses <= {200, 400, 413, 503}
