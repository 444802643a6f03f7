"""Arithmetic on shapes, which is folded away, and the ops that move data."""

from itertools import permutations

import numpy as np
from onnx import TensorProto, numpy_helper

from conformance.graph import Graph, Shape, Value, cases


@cases()
def split_heads(g: Graph) -> Value:
    x = g.input(2, 5, 24)
    batch, length, width = (g.op("Gather", g.op("Shape", x), axis) for axis in range(3))
    dims = [g.op("Unsqueeze", dim, [0]) for dim in (batch, length, g.op("Div", width, 8))]
    return g.op("Transpose", g.op("Reshape", x, g.op("Concat", *dims, [-1], axis=0)), perm=[0, 2, 1, 3])


@cases([(1, 1), (3, 7), (2, 0)])
def positions_and_causal_mask(g: Graph, batch: int, length: int) -> list[Value]:
    ids = g.feed(g.noise([batch, length], np.int64), ["batch", "length"])
    shape = g.op("Shape", ids)
    count = g.op("Shape", ids, start=1)
    positions = g.op("Expand", g.op("Range", 0, g.op("Squeeze", count), 1), shape)
    ones = g.op(
        "ConstantOfShape",
        g.op("Concat", count, count, axis=0),
        value=numpy_helper.from_array(np.ones(1, "f")),
    )
    table = g.constant(g.noise([10, 6]))
    return [
        g.op("Add", g.op("Gather", table, ids), g.op("Gather", table, positions)),
        g.op("Slice", table, [0], count),
        g.op("Trilu", ones, upper=0),
        g.op("Sqrt", g.op("Cast", g.op("Size", ids), to=TensorProto.FLOAT)),
        shape,
    ]


@cases([[3, 17, 5, 34]])
@cases([[1, 6, 1, 9], [2, 0, 3, 1]])
def every_transpose(g: Graph, shape: Shape) -> list[Value]:
    x = g.input(*shape)
    return [g.op("Transpose", x, perm=order) for order in permutations(range(4))]


@cases()
def transposes_in_a_row(g: Graph) -> list[Value]:
    x = g.op("Transpose", g.input(4, 4, 4), perm=[1, 2, 0])
    return [
        g.op("Transpose", y, perm=order) for y in (x, g.op("Relu", x)) for order in permutations(range(3))
    ]


@cases(["bool", "uint8", "float16", "int32", "float32", "int64"])
def movement(g: Graph, dtype: str) -> list[Value]:
    x = g.feed(g.noise([4, 5, 18], dtype))
    return [
        g.op("Transpose", x),
        g.op("Concat", x, g.op("Slice", x, [1], [1], [1]), x, axis=1),
        *g.op_with_outputs(3, "Split", x, [1, 0, 17], axis=-1),
        g.op("Tile", x, [2, 1, 3]),
        g.op("Expand", g.op("Unsqueeze", x, [1]), [2, 1, 3, 1, 1]),
        g.op("Gather", x, g.feed(np.array([[-1, 0], [3, 3]], np.int32)), axis=2),
        g.op("Gather", x, -2, axis=1),
        g.op("GatherElements", x, g.feed(g.noise([3, 2, 20], np.int64)), axis=2),
        g.op("GatherND", x, g.feed(np.array([[3, -1], [0, 2]]))),
        g.op("GatherND", x, g.feed(np.array([[4], [0], [-2], [1]])), batch_dims=1),
    ]


@cases(
    [
        (0, 2**63 - 1, 1),
        (-3, 100, 1),
        (1, -1, 3),
        (5, 2, 1),
        (-1, -(2**63), -1),
        (100, 0, -2),
        (-100, 4, 50),
        (2, 5, -1),
    ]
)
def slicing(g: Graph, start: int, end: int, step: int) -> list[Value]:
    x = g.input(7, 8, 9)
    return [
        g.op("Slice", x, [start] * len(a), [end] * len(a), a, [step] * len(a)) for a in ([0], [-1], [2, 1])
    ]


@cases(["constant", "reflect", "edge", "wrap"])
def padding(g: Graph, mode: str) -> list[Value]:
    g.opset = 19
    x = g.input(3, 5, 6)
    return [
        g.op("Pad", x, [0, 1, 2, 2, 0, 3], 1.5, mode=mode),
        g.op("Pad", x, [2, 1], None, [-2], mode=mode),
        g.op("Pad", x, [0, -1, 0, 0, 0, -2], mode=mode),
    ]


@cases()
def attributes_of_opset_9(g: Graph) -> list[Value]:
    """These became inputs later."""
    g.opset = 9
    x = g.input(2, 1, 6)
    return [
        g.op("Slice", x, starts=[1], ends=[-1], axes=[2]),
        g.op("Pad", x, pads=[0, 1, 0, 0, 0, 2], value=3.0),
        g.op("Clip", x, min=-0.5),
        g.op("Unsqueeze", g.op("Squeeze", x, axes=[1]), axes=[0, 3]),
        g.op("ReduceSum", x, axes=[0]),
        g.op("Dropout", x, ratio=0.3),
        *g.op_with_outputs(2, "Split", x, split=[2, 4], axis=2),
    ]
