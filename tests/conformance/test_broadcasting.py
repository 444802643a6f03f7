"""Every binary op, in every type, with one element on either side: NumPy's answer, from the vector kernel."""

import json
from itertools import product

import numpy as np
import pytest

from support import DATATYPES, Server, assert_close, build_model, hotshape, node, save_model

LONE = ([], [1], [1, 1], [1, 1, 1, 1])
LENGTHS = (0, 1, 15, 16, 17, 65, 2048)


def truncated_quotient(a, b):
    return (a - np.fmod(a, b)) // b if a.dtype.kind in "iu" else a / b


def power(a, b):
    if a.dtype.kind not in "iu":
        # Spread out, or NumPy takes a lone 0.5 for a square root, which differs at -inf.
        return np.power(*(x.astype(np.float64) for x in np.broadcast_arrays(a, b)))
    return np.where(b < 0, np.where((a == 1) | (a == -1), a ** (b % 2), 0), a ** np.maximum(b, 0))


# The op, its attributes, NumPy's version, and the kinds of type that it takes.
OPS = [
    ("Add", {}, np.add, "iuf"),
    ("Sub", {}, np.subtract, "iuf"),
    ("Mul", {}, np.multiply, "iuf"),
    ("Div", {}, truncated_quotient, "iuf"),
    ("Pow", {}, power, "iuf"),
    ("Mod", {}, np.mod, "iuf"),
    ("Mod", {"fmod": 1}, np.fmod, "iuf"),
    ("Max", {}, np.maximum, "iuf"),
    ("Min", {}, np.minimum, "iuf"),
    ("And", {}, np.logical_and, "b"),
    ("Or", {}, np.logical_or, "b"),
    ("Xor", {}, np.logical_xor, "b"),
    ("BitwiseAnd", {}, np.bitwise_and, "iu"),
    ("BitwiseOr", {}, np.bitwise_or, "iu"),
    ("BitwiseXor", {}, np.bitwise_xor, "iu"),
    ("BitShift", {"direction": "LEFT"}, np.left_shift, "iu"),
    ("BitShift", {"direction": "RIGHT"}, np.right_shift, "iu"),
    ("Equal", {}, np.equal, "biuf"),
    ("Less", {}, np.less, "iuf"),
    ("LessOrEqual", {}, np.less_equal, "iuf"),
    ("Greater", {}, np.greater, "iuf"),
    ("GreaterOrEqual", {}, np.greater_equal, "iuf"),
]
COMPARISONS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"}


def kind_of(dtype):
    return dtype.kind if dtype.kind in "biu" else "f"


def cases_for(dtype):
    """Each op, with the two operands in both orders."""
    ops = [row for row in OPS if kind_of(dtype) in row[3]]
    return [(*row[:3], operands) for row, operands in product(ops, ("many one", "one many"))]


def model_for(dtype, many, one):
    nodes, outputs = [], {}
    for number, (op, attributes, _, operands) in enumerate(cases_for(dtype)):
        nodes.append(node(op, operands, f"y{number}", **attributes))
        outputs[f"y{number}"] = (bool if op in COMPARISONS else dtype, None)
    return build_model(nodes, {"many": (dtype, many), "one": (dtype, one)}, outputs, opset=28)


def awkward_values(dtype):
    """No integer is zero, since each is also a divisor."""
    if kind_of(dtype) == "f":
        return np.array([np.nan, -np.inf, -2.5, -1, -0.0, 0, 0.5, 1, 3, np.inf], dtype)
    if kind_of(dtype) == "b":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    return np.array(
        [v for v in (limits.min, -7, -1, 1, 2, 7, limits.bits, limits.max) if v and v >= limits.min], dtype
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broadcasting")
    for (name, dtype), one in product(DATATYPES.items(), LONE):
        save_model(model_for(dtype, ["n"], one), folder / f"{name}-{len(one)}.onnx")
    with Server(folder, "--delegates", "none") as server:
        yield server


@pytest.mark.parametrize("name", DATATYPES)
def test_the_answer_is_numpys(server, name):
    dtype = DATATYPES[name]
    values = awkward_values(dtype)
    for number, (shape, length) in enumerate(product(LONE, LENGTHS)):
        inputs = {"many": np.resize(values, length), "one": values[number % len(values)].reshape(shape)}

        outputs = server.infer(f"{name}-{len(shape)}", inputs).values()

        for actual, (op, _, function, operands) in zip(outputs, cases_for(dtype), strict=True):
            with np.errstate(all="ignore"):
                expected = function(*(inputs[operand] for operand in operands.split()))
                expected = expected.astype(bool if op in COMPARISONS else dtype)
            assert_close(actual, expected, 1e-7 if op == "Pow" else 0)


def kernels_of(model, folder):
    path = save_model(model, folder / "model.onnx")
    (variant,) = json.loads(hotshape("inspect", path, "--json", "--delegates", "none").stdout)["variants"]
    return {node["kernel"] for node in variant["nodes"]}


@pytest.mark.parametrize("name", DATATYPES)
def test_no_binary_op_falls_to_the_reference(name, tmp_path):
    for many, one in [([2048], [1, 1]), ([3, 5], []), ([1], [1, 1, 1])]:
        assert kernels_of(model_for(DATATYPES[name], many, one), tmp_path) == {"broadcast"}


def test_no_cast_falls_to_the_reference(tmp_path):
    pairs = [pair for pair in product(DATATYPES, repeat=2) if pair[0] != pair[1]]
    model = build_model(
        [node("CastLike", f"{a} {b}", f"{a}_{b}") for a, b in pairs],
        {name: (dtype, [33]) for name, dtype in DATATYPES.items()},
        {f"{a}_{b}": (DATATYPES[b], None) for a, b in pairs},
    )

    assert kernels_of(model, tmp_path) == {"broadcast"}


@pytest.mark.parametrize("name", ["INT8", "UINT16", "INT32", "UINT64"])
@pytest.mark.parametrize("zero_in", ["many", "one"])
def test_integer_division_by_zero_is_the_clients_fault(server, name, zero_in):
    inputs = {"many": np.ones(2048, DATATYPES[name]), "one": np.ones([1], DATATYPES[name])}
    inputs[zero_in][-1] = 0

    reply = server.post_tensors(f"{name}-1", inputs)

    assert reply.status == 400
    assert f"division by zero, at element {len(inputs[zero_in]) - 1}" in reply.error


def test_shapes_that_cannot_broadcast_are_refused_at_load(tmp_path):
    path = save_model(model_for(DATATYPES["FP32"], [2048], [1, 2]), tmp_path / "model.onnx")

    assert "[2048] and [1,2] cannot be broadcast" in hotshape("check", path, status=1).stderr
