"""Quantised and 16-bit weights stay small, however the file writes them, and give ONNX Runtime's answer."""

import json
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from conformance.graph import Graph, Shape
from conformance.graphs.quantized import MICROSOFT, codes, scales
from support import Server, assert_close, build_model, hotshape, node, reference, save_model
from support.wire import Array, Tensors

DEPTH, COLUMNS = 320, 210
Case = tuple[list[onnx.NodeProto], dict[str, Array]]


def narrow(g: Graph, shape: Shape, dtype: str) -> Array:
    limits = ml_dtypes.iinfo(dtype)
    return g.random.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def n_bits(g: Graph, bits: int, block: int, zero: str | None = None, **attributes: Any) -> Case:
    blocks = -(-DEPTH // block)
    constants = {
        "w": codes(g, [COLUMNS, blocks, block * bits // 8], "uint8"),
        "s": scales(g, [COLUMNS, blocks]),
    }
    if zero == "packed":
        constants["z"] = codes(g, [COLUMNS, -(-blocks * bits // 8)], "uint8")
    if zero == "float":
        constants["z"] = 8 + g.noise([COLUMNS, blocks])
    attributes |= {"K": DEPTH, "N": COLUMNS, "bits": bits, "block_size": block, **MICROSOFT}
    return [node("MatMulNBits", " ".join(["x", *constants]), "y", **attributes)], constants


def dequantized(
    g: Graph, dtype: str, shape: Shape, each: Shape, name: str = "real", **attributes: Any
) -> Case:
    constants = {
        f"{name}_w": narrow(g, shape, dtype),
        f"{name}_s": scales(g, each),
        f"{name}_z": narrow(g, each, dtype),
    }
    return [node("DequantizeLinear", " ".join(constants), name, **attributes)], constants


def then(case: Case, *nodes: onnx.NodeProto, **constants: Array) -> Case:
    return [*case[0], *nodes], case[1] | constants


def concatenated(g: Graph) -> Case:
    first = dequantized(g, "uint4", [DEPTH, 70], [5, 70], "first", axis=0, block_size=64)
    nodes, constants = dequantized(g, "uint4", [DEPTH, 140], [140], "second", axis=1)
    return then(first, *nodes, node("Concat", "first second", "real", axis=1), PRODUCT, **constants)


def gathered(g: Graph, dtype: str) -> Case:
    constants = {"w": narrow(g, [COLUMNS, DEPTH], dtype), "s": scales(g, [COLUMNS, 10])}
    return [node("GatherBlockQuantized", "w ids s", "y", block_size=32, **MICROSOFT)], constants


def rounded_table(g: Graph, dtype: str) -> Case:
    return [LOOKUP], {"real": g.noise([COLUMNS, DEPTH]).astype(dtype).astype(np.float32)}


PRODUCT, GEMM = node("MatMul", "x real", "y"), node("Gemm", "x real", "y", transB=1)
LOOKUP, UPRIGHT, LYING = node("Gather", "real ids", "y"), [DEPTH, COLUMNS], [COLUMNS, DEPTH]

# The most bits that each weight may take, with its share of the scales and of the padding; and the graph.
CASES: dict[str, tuple[float, Callable[[Graph], Case]]] = {
    "4 bits": (5.5, lambda g: n_bits(g, 4, 32)),
    "4 bits in FP32": (5.5, lambda g: n_bits(g, 4, 32, accuracy_level=1)),
    "4 bits, zero points": (7.5, lambda g: n_bits(g, 4, 16, "packed")),
    "4 bits, float zero points": (6, lambda g: n_bits(g, 4, 128, "float")),
    "8 bits, long blocks": (11, lambda g: n_bits(g, 8, 256, "packed")),
    "2 bits": (6, lambda g: n_bits(g, 2, 32)),
    "one scale": (10, lambda g: then(dequantized(g, "uint8", UPRIGHT, []), PRODUCT)),
    "by column": (10, lambda g: then(dequantized(g, "int8", UPRIGHT, [COLUMNS], axis=1), PRODUCT)),
    "by row, transposed": (10, lambda g: then(dequantized(g, "int8", LYING, [COLUMNS], axis=0), GEMM)),
    "INT4 blocks": (
        6,
        lambda g: then(dequantized(g, "int4", UPRIGHT, [10, COLUMNS], axis=0, block_size=32), PRODUCT),
    ),
    "blocks, then a Transpose": (
        6,
        lambda g: then(
            dequantized(g, "uint4", LYING, [COLUMNS, 7], "lying", axis=1, block_size=48),
            node("Transpose", "lying", "real"),
            PRODUCT,
        ),
    ),
    "blocks by a Reshape": (
        6,
        lambda g: then(
            dequantized(g, "int4", [COLUMNS * 10, 32], [COLUMNS * 10], "flat", axis=0),
            node("Reshape", "flat shape", "real"),
            GEMM,
            shape=np.array(LYING),
        ),
    ),
    "concatenated": (6, concatenated),
    "scales along the depth": (36, lambda g: then(dequantized(g, "int8", UPRIGHT, [DEPTH], axis=0), PRODUCT)),
    "blocks across the columns": (
        36,
        lambda g: then(dequantized(g, "int8", UPRIGHT, [DEPTH, 7], axis=1, block_size=32), PRODUCT),
    ),
    "a table by row": (10, lambda g: then(dequantized(g, "int8", LYING, [COLUMNS], axis=0), LOOKUP)),
    "a table that is multiplied too": (
        6,
        lambda g: then(
            dequantized(g, "int4", LYING, [COLUMNS, 10], axis=1, block_size=32),
            node("Gather", "real ids", "rows"),
            node("Gemm", "rows real", "y", transB=1),
        ),
    ),
    "an INT4 table": (5.5, lambda g: gathered(g, "int4")),
    "a UINT4 table": (5.5, lambda g: gathered(g, "uint4")),
    "an FP16 table": (16.5, lambda g: rounded_table(g, "float16")),
    "a BF16 table": (16.5, lambda g: rounded_table(g, "bfloat16")),
}


def model_of(case: Case) -> onnx.ModelProto:
    ports = {"x": (np.float32, ["rows", DEPTH]), "ids": (np.int64, ["rows"])}
    model = build_model(case[0], ports, {}, case[1], opset=21)
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    return model


def built(name: str) -> onnx.ModelProto:
    return model_of(CASES[name][1](Graph(seed=2)))


def inputs_of(rows: int) -> dict[str, Array]:
    g = Graph(seed=rows)
    return {"x": g.noise([rows, DEPTH]), "ids": g.random.integers(-COLUMNS, COLUMNS, rows)}


def exact_answer(model: onnx.ModelProto, inputs: Tensors) -> Array:
    """A node at a time, or ONNX Runtime would fuse a product and round its rows to 8 bits."""
    shown = onnx.ModelProto()
    shown.CopyFrom(model)
    names = [name for each in model.graph.node for name in each.output if name != "y"]
    shown.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return reference(shown, inputs)["y"]


def dead_term_model() -> onnx.ModelProto:
    nodes, constants = n_bits(Graph(seed=3), 4, 32)
    constants["w"][:, 0, 0] = 0x88
    return model_of((nodes, constants))


MODELS = {
    **{f"case{number}": built(name) for number, name in enumerate(CASES)},
    **{f"level{level}": model_of(n_bits(Graph(seed=3), 4, 32, accuracy_level=level)) for level in (1, 4)},
    "dead": dead_term_model(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("small")
    for name, model in MODELS.items():
        save_model(model, made / f"{name}.onnx")
    return made


@pytest.fixture(scope="module", params=["none", "baseline", "dnnl"])
def server(request, folder):
    env = {"HOTSHAPE_ISA": "baseline"} if request.param == "baseline" else {}
    delegates = "dnnl" if request.param == "dnnl" else "none"
    with Server(folder, "--delegates", delegates, "--threads", 2, "--workers", 1, env=env) as server:
        yield server


@pytest.mark.parametrize(("number", "name"), list(enumerate(CASES)), ids=list(CASES))
def test_the_answer_is_onnx_runtimes(server, number, name):
    for rows in (1, 29):
        inputs = inputs_of(rows)
        assert_close(server.infer(f"case{number}", inputs)["y"], exact_answer(built(name), inputs))


@pytest.mark.parametrize(("number", "name"), list(enumerate(CASES)), ids=list(CASES))
def test_the_weights_stay_small(folder, number, name):
    report = hotshape("inspect", folder / f"case{number}.onnx", "--json", "--delegates", "none")

    assert json.loads(report.stdout)["weight_bytes"] * 8 <= CASES[name][0] * DEPTH * COLUMNS


def test_rows_in_8_bits_are_as_accurate_as_on_onnx_runtime(server):
    inputs = inputs_of(29)
    exact, theirs = (reference(MODELS[name], inputs)["y"] for name in ("level1", "level4"))

    ours = server.infer("level4", inputs)["y"]

    assert np.linalg.norm(ours - exact) <= 1.5 * np.linalg.norm(theirs - exact)


def test_a_huge_term_with_no_weight_does_not_round_the_others(server):
    inputs = inputs_of(3)
    inputs["x"][:, 0] = 1e6

    assert_close(server.infer("dead", inputs)["y"], reference(MODELS["dead"], inputs)["y"])


def test_a_row_does_not_depend_on_its_neighbours(server):
    inputs = inputs_of(14)
    before = server.infer("level4", inputs)["y"]
    inputs["x"][[0, 5, 13], 7] = [np.nan, 1e20, np.inf]

    after = server.infer("level4", inputs)["y"]

    np.testing.assert_array_equal(np.delete(after, [0, 5, 13], 0), np.delete(before, [0, 5, 13], 0))
    assert np.isnan(after[0]).all() and np.isinf(after[13]).any()
