"""Ops that place, find, sort and rearrange elements."""

from itertools import product
from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value, cases

REDUCTIONS = ("add", "mul", "max", "min")


@cases(product(("float32", "int64", "uint8"), ([2, 9, 3],), (1, -2)))
@cases([("float64", [7, 4, 5], 0), ("int32", [3, 2, 1], 2), ("float32", [3, 0, 5], 1)])
def scatter_elements(g: Graph, dtype: str, shape: Shape, axis: int) -> list[Value]:
    g.opset = 18
    data, updates = g.feed(g.noise([3, 4, 5], dtype)), g.feed(g.noise(shape, dtype))
    indices = g.feed(g.random.integers(-data.shape[axis], data.shape[axis], shape, np.int32))
    return [g.op("ScatterElements", data, indices, updates, axis=axis, reduction=how) for how in REDUCTIONS]


@cases(product((9, 11), ("float16", "bool", "int8")))
def scatter_replaces(g: Graph, opset: int, dtype: str) -> Value:
    g.opset = opset
    data, updates = g.feed(g.noise([2, 5], dtype)), g.feed(g.noise([2, 2], dtype))
    return g.op("Scatter" if opset < 11 else "ScatterElements", data, [[4, 0], [1, 2]], updates, axis=1)


@cases(product(("float32", "int64"), ([7, 1], [2, 9, 2], [70, 3], [2], [0, 2])))
def scatter_nd(g: Graph, dtype: str, shape: Shape) -> list[Value]:
    g.opset = 18
    data = g.feed(g.noise([3, 4, 5], dtype))
    sizes = np.array(data.shape[: shape[-1]])
    indices = g.feed(g.random.integers(-sizes, sizes, shape))
    updates = g.feed(g.noise([*shape[:-1], *data.shape[shape[-1] :]], dtype))
    return [g.op("ScatterND", data, indices, updates, reduction=how) for how in ("none", *REDUCTIONS)]


@cases(product(("linear", "circular"), (1, 2), (0, 2)))
def tensor_scatter(g: Graph, mode: str, axis: int, steps: int) -> list[Value]:
    g.opset = 24
    cache, update = g.input(2, 5, 5, 3), g.input(2, *([steps, 5] if axis == 1 else [5, steps]), 3)
    starts = g.feed([3, 0] if mode == "linear" else [4, 12])
    return [g.op("TensorScatter", cache, update, *rest, axis=axis, mode=mode) for rest in ([], [starts])]


@cases(product(("float32", "float64", "int32", "int64"), ([4, 50, 3],), (1,), (7,)))
@cases(product(("float32",), ([33], [5, 33]), (-1,), (0, 1, 33)))
@cases([("float32", [20000], 0, 100), ("float32", [6, 0], 0, 2)])
def top_k(g: Graph, dtype: str, shape: Shape, axis: int, k: int) -> list[Value]:
    x = g.feed((g.noise(shape) * 5).round().astype(dtype))  # with ties, and both zeros
    return [y for most in (0, 1) for y in g.op_with_outputs(2, "TopK", x, [k], axis=axis, largest=most)]


@cases([9, 10])
def top_k_in_old_opsets(g: Graph, opset: int) -> list[Value]:
    g.opset = opset
    x = g.input(3, 20)
    return (
        g.op_with_outputs(2, "TopK", x, k=4) if opset < 10 else g.op_with_outputs(2, "TopK", x, g.feed([4]))
    )


@cases(product(("float32", "int64", "int8"), (0, 1), ({}, {"axis": 0}, {"axis": 1}, {"axis": -1})))
def unique(g: Graph, dtype: str, is_sorted: int, axis: dict[str, int]) -> list[Value]:
    data = g.random.integers(-1, 2, [3, 3, 3]).astype(dtype)
    for along in range(3):
        data = data.take(g.random.integers(0, 3, 6), along)
    return g.op_with_outputs(4, "Unique", g.feed(data), sorted=is_sorted, **axis)


@cases(product(([1, 0, 1], [0, 0, 0], [0, 1]), ({}, {"axis": 0}, {"axis": -1})))
def compress(g: Graph, condition: list[int], axis: dict[str, int]) -> Value:
    return g.op("Compress", g.input(3, 2, 4), g.feed(np.array(condition, bool)), **axis)


@cases(product(("int64", "float32"), ([7], [2, 3], [0, 2]), (0, 1, -1)))
def one_hot(g: Graph, dtype: str, shape: Shape, axis: int) -> Value:
    indices = g.feed(g.noise(shape, int).astype(dtype))  # some are out of range
    return g.op("OneHot", indices, np.array(6, dtype), g.input(2), axis=axis)


@cases([[3, 5], [5, 3], [0, 2]])
def eye_like(g: Graph, shape: Shape) -> list[Value]:
    x = g.input(*shape)
    return [g.op("EyeLike", x), *(g.op("EyeLike", x, k=k, dtype=7) for k in (-9, -1, 2, 9))]


@cases([([4, 3], 0), ([3, 4], 1), ([4, 3, 2, 5], 0), ([3, 4, 7], 1)])
def reverse_sequence(g: Graph, shape: Shape, time: int) -> Value:
    return g.op("ReverseSequence", g.input(*shape), g.feed([4, 0, 3]), time_axis=time, batch_axis=1 - time)


@cases([([2, 9, 6], {}), ([8, 3], {"axes": [-1, 0]}), ([0], {"axes": [1]})])
def center_crop_pad(g: Graph, sizes: list[int], axes: dict[str, Any]) -> Value:
    g.opset = 18
    return g.op("CenterCropPad", g.input(5, 6, 7), sizes, **axes)


@cases([([2, 3, 4, 6], 2), ([1, 1, 9, 3], 3), ([1, 2, 3, 3], 1)])
def space_to_depth(g: Graph, shape: Shape, block: int) -> Value:
    return g.op("SpaceToDepth", g.input(*shape), blocksize=block)


@cases(product(("TF", "IDF", "TFIDF"), ([30], [3, 12], [2, 1]), ([1, 3, 0], [2, 3, 2])))
def tf_idf(g: Graph, mode: str, shape: Shape, settings: list[int]) -> Value:
    return g.op(
        "TfIdfVectorizer",
        g.feed(g.random.integers(0, 3, shape, np.int32)),
        mode=mode,
        **dict(zip(("min_gram_length", "max_gram_length", "max_skip_count"), settings, strict=True)),
        pool_int64s=[2, 0, 0, 1, 1, 1, 2, 0, 1, 2, 0, 0, 0, 2],
        ngram_counts=[0, 2, 8],
        ngram_indexes=[6, 0, 2, 1, 5, 4, 3],
        weights=[0.5, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
    )
