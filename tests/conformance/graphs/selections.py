"""Ops that order, pick and place elements, on tensors that are long enough to be worked on in blocks."""

import numpy as np

from conformance.graph import Graph, Value, cases


def with_ties(g: Graph, shape: list[int], dtype: str, spread: int = 100) -> Value:
    values = g.random.standard_normal(shape) * spread
    return g.feed(
        (values.round() / 8 if dtype.startswith("float") else values.astype(np.int64)).astype(dtype)
    )


@cases([("float32", 100), ("float32", 10**6), ("float64", 3), ("int64", 10**15), ("int32", 30)])
def long_top_k(g: Graph, dtype: str, spread: int) -> list[Value]:
    rows, columns = with_ties(g, [2, 5003], dtype, spread), with_ties(g, [700, 3], dtype, spread)
    rising = g.feed(np.sort(rows.sample))
    return [
        result
        for x, axis in ((rows, 1), (rising, 1), (columns, 0))
        for number, k in enumerate((1, 5, 9, 100, 600, x.shape[axis]))
        for result in g.op_with_outputs(2, "TopK", x, [k], axis=axis, largest=int(number % 3 != 2))
    ]


@cases([0, 1])
def long_unique(g: Graph, is_sorted: int) -> list[Value]:
    numbers, rows = with_ties(g, [6000], "float32", 900), with_ties(g, [2, 900, 2], "int64", 2)
    return [
        *g.op_with_outputs(4, "Unique", numbers, sorted=is_sorted),
        *g.op_with_outputs(4, "Unique", rows, sorted=is_sorted, axis=1),
    ]


@cases(["int32", "int64", "uint8", "int8", "float64"])
def long_arg_extremes(g: Graph, dtype: str) -> list[Value]:
    x = with_ties(g, [3, 300, 5], dtype, 4)
    return [
        g.op(op, x, axis=axis, select_last_index=last)
        for op in ("ArgMax", "ArgMin")
        for axis in (1, 2)
        for last in (0, 1)
    ]


@cases(["float32", "float64", "int32", "int64"])
def long_running_sums(g: Graph, dtype: str) -> list[Value]:
    x = g.feed(g.noise([2, 7, 300], dtype))
    return [
        g.op("CumSum", x, axis, exclusive=exclusive, reverse=reverse)
        for axis in (1, 2)
        for exclusive in (0, 1)
        for reverse in (0, 1)
    ]


@cases([0.02, 0.5, 1.0])
def long_nonzero(g: Graph, share: float) -> list[Value]:
    return [
        g.op("NonZero", g.feed(g.random.random(shape) < share)) for shape in ([1003], [5, 3, 67], [300, 1])
    ]


@cases([("float32", "int64"), ("uint8", "int32"), ("int64", "int64"), ("float16", "int32")])
def long_gathers(g: Graph, dtype: str, index_type: str) -> list[Value]:
    x = g.feed(g.noise([9, 40, 3, 5], dtype))

    def indices(sizes: int | list[int], *shape: int) -> Value:
        return g.feed(g.random.integers(-np.array(sizes), sizes, shape).astype(index_type))

    return [
        *(g.op("Gather", x, indices(x.shape[axis], 70), axis=axis) for axis in range(4)),
        *(g.op("GatherElements", x, indices(x.shape[axis], 8, 37, 2, 4), axis=axis) for axis in range(4)),
        *(
            g.op("GatherND", x, g.op("Cast", indices(sizes, 9, 90, len(sizes)), to=7), batch_dims=batch)
            for batch, sizes in ((0, [9, 40]), (1, [40]), (1, [40, 3, 5]))
        ),
    ]


@cases((dtype, how) for dtype in ("float32", "int64", "int8") for how in ("add", "mul", "max", "min"))
def long_scatters(g: Graph, dtype: str, reduction: str) -> list[Value]:
    g.opset = 18
    x = g.op("Neg", g.feed(g.noise([300, 7, 5], dtype)))

    def scatter(op: str, indices: Value, shape: list[int], **attributes: int) -> Value:
        return g.op(op, x, indices, g.feed(g.noise(shape, dtype)), reduction=reduction, **attributes)

    return [
        scatter("ScatterElements", g.feed(g.random.integers(-7, 7, [100, 6, 4])), [100, 6, 4], axis=1),
        scatter("ScatterND", g.feed(g.random.integers(0, 300, [600, 1])), [600, 7, 5]),
        scatter("ScatterND", g.feed(g.random.integers(0, [300, 7, 5], [600, 3])), [600]),
    ]


@cases(["constant", "edge", "reflect"])
def wide_pads(g: Graph, mode: str) -> list[Value]:
    return [
        g.op("Pad", g.feed(g.noise([3, 40, 90], dtype)), pads, np.array(7, dtype), mode=mode)
        for dtype in ("float32", "uint8")
        for pads in ([0, 0, 80, 0, 0, 19], [1, 20, 0, 0, 2, 0], [2, 0, 0, 1, 0, 0], [0, 2, -3, 1, -2, 4])
    ]


@cases([(2**40, 0.5), (37, 0.1), (500, 0.0)])
def many_boxes(g: Graph, most: int, overlap: float) -> Value:
    corners = g.random.uniform(0, 100, [1, 1500, 2])
    boxes = np.concatenate([corners, corners + g.random.uniform(2, 20, corners.shape)], -1).astype(np.float32)
    return g.op("NonMaxSuppression", g.feed(boxes), with_ties(g, [1, 2, 1500], "float32"), [most], [overlap])
