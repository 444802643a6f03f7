"""Pooling, alone and between convolutions."""

from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import conv

WINDOWS: list[tuple[Shape, Shape, dict[str, Any]]] = [
    ([2, 3, 19], [4], {"strides": [3], "pads": [2, 1]}),
    ([1, 64, 28, 28], [3, 3], {"strides": [2, 2], "pads": [1] * 4}),
    ([2, 17, 8, 9], [2, 2], {"strides": [2, 2]}),
    ([1, 5, 7, 7], [3, 3], {"pads": [1] * 4}),
    ([1, 5, 7, 7], [7, 7], {}),
    ([1, 5, 6, 6], [1, 1], {"strides": [2, 3]}),
    ([1, 33, 9, 10], [3, 2], {"strides": [1, 2], "pads": [2, 0, 1, 1]}),
    ([1, 4, 10, 12], [3, 3], {"strides": [2, 2], "ceil_mode": 1}),
    ([1, 4, 10, 11], [3, 3], {"strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}),
    ([1, 4, 5, 5], [2, 2], {"strides": [2, 2], "pads": [1] * 4, "ceil_mode": 1}),
    ([1, 6, 11, 11], [3, 2], {"dilations": [2, 3], "pads": [1] * 4}),
    ([1, 3, 9, 10], [4, 3], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ([1, 3, 9, 10], [4, 3], {"auto_pad": "SAME_LOWER", "strides": [2, 2]}),
    ([1, 5, 5, 6, 7], [2, 3, 2], {"strides": [2, 1, 2], "pads": [0, 1, 1, 1, 1, 0]}),
]


@cases(WINDOWS)
def pooling(g: Graph, image: Shape, window: Shape, attributes: dict[str, Any]) -> list[Value]:
    g.opset = 19
    x = g.feed(g.noise(image) - 2)  # mostly below zero, so that padding taken for data would win
    return [
        g.op("MaxPool", x, kernel_shape=window, **attributes),
        g.op("AveragePool", x, kernel_shape=window, **attributes),
        g.op("AveragePool", x, kernel_shape=window, count_include_pad=1, **attributes),
        conv(g, g.op("MaxPool", conv(g, x, 7), kernel_shape=window, **attributes), 3, 1),
    ]


@cases([[2, 5, 9], [1, 512, 7, 7], [3, 17, 1, 1], [1, 1, 40, 33], [2, 6, 3, 4, 5]])
def global_pooling(g: Graph, image: Shape) -> list[Value]:
    x = g.input(*image)
    features = g.op("Flatten", g.op("GlobalAveragePool", conv(g, x, 21, 1)))
    return [
        g.op("GlobalAveragePool", x),
        g.op("GlobalMaxPool", x),
        g.op("Gemm", features, g.weights(10, 21), g.noise([10]), transB=1),
    ]


@cases(WINDOWS)
def places_and_norms(g: Graph, image: Shape, window: Shape, attributes: dict[str, Any]) -> list[Value]:
    g.opset = 18
    x = g.input(*image)
    tied = g.feed(g.noise(image, np.int8))
    return [
        *g.op_with_outputs(2, "MaxPool", x, kernel_shape=window, **attributes),
        *g.op_with_outputs(2, "MaxPool", tied, kernel_shape=window, storage_order=1, **attributes),
        *(g.op("LpPool", x, kernel_shape=window, p=p, **attributes) for p in (1, 2, 3)),
        g.op("GlobalLpPool", x, p=3),
    ]


@cases([[2, 3, 11], [2, 3, 7, 8], [1, 2, 4, 5, 6]])
def unpooling(g: Graph, image: Shape) -> list[Value]:
    window = {"kernel_shape": [2] * (len(image) - 2), "strides": [2] * (len(image) - 2)}
    values, places = g.op_with_outputs(2, "MaxPool", g.input(*image), **window)
    even = g.op_with_outputs(2, "MaxPool", g.input(*[size // 2 * 2 or 1 for size in image]), **window)
    return [g.op("MaxUnpool", values, places, image, **window), g.op("MaxUnpool", *even, **window)]
