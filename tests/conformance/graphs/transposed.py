"""ConvTranspose and Col2Im, which add up overlapping blocks."""

import math
from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import ACTIVATIONS, conv

# The image, the output channels of a group, the window, and the other attributes.
LAYERS: list[tuple[Shape, int, Shape, dict[str, Any]]] = [
    ([1, 32, 150], 16, [16], {"strides": [8], "pads": [4, 4]}),
    ([2, 5, 1], 3, [4], {"strides": [2], "pads": [1, 1]}),
    ([1, 3, 9], 2, [2], {"strides": [5], "output_padding": [3]}),
    ([1, 1, 40], 1, [3], {"strides": [2], "dilations": [4]}),
    ([2, 17, 6, 7], 35, [2, 2], {"strides": [2, 2]}),
    ([1, 8, 5, 19], 4, [3, 3], {"strides": [2, 2], "pads": [1] * 4, "output_padding": [1, 1]}),
    ([1, 4, 5, 16], 3, [3, 2], {"strides": [3, 2], "dilations": [2, 3], "pads": [0, 2, 3, 1]}),
    ([2, 6, 4, 9], 5, [3, 3], {"group": 3, "strides": [1, 2]}),
    ([1, 20, 6, 11], 1, [4, 4], {"group": 20, "strides": [2, 2], "pads": [1] * 4}),
    ([1, 3, 4, 5], 2, [3, 3], {"group": 3}),
    ([1, 3, 4, 5], 2, [3, 4], {"auto_pad": "SAME_UPPER", "strides": [2, 3]}),
    ([1, 3, 4, 5], 2, [3, 4], {"auto_pad": "SAME_LOWER", "strides": [2, 3]}),
    ([1, 3, 4, 5], 2, [1, 2], {"auto_pad": "SAME_UPPER", "strides": [2, 3]}),
    ([1, 3, 4, 5], 2, [3, 3], {"auto_pad": "VALID", "strides": [2, 1]}),
    ([1, 3, 4, 5], 2, [3, 3], {"output_shape": [8, 12], "strides": [2, 2]}),
    ([1, 4, 3, 4, 5], 3, [2, 3, 2], {"strides": [2, 1, 3], "pads": [0, 1, 1, 1, 0, 0]}),
    ([0, 3, 4, 5], 2, [3, 3], {}),
]


@cases(LAYERS)
def conv_transpose(
    g: Graph, image: Shape, filters: int, window: Shape, attributes: dict[str, Any]
) -> list[Value]:
    x = g.input(*image)
    weights = g.weights(image[1], filters, *window)
    bias = g.noise([filters * attributes.get("group", 1)])
    return [
        g.op("ConvTranspose", x, weights, bias, **attributes),
        g.op("ConvTranspose", x, g.feed(weights), kernel_shape=window, **attributes),
    ]


@cases(["relu", "leaky_relu"])
def decoder(g: Graph, activation: str) -> Value:
    x = conv(g, g.input(1, 3, 12, 14), 8)
    low = conv(g, x, 16, strides=[2, 2])
    up = g.op("ConvTranspose", low, g.weights(16, 8, 4, 4), g.noise([8]), strides=[2, 2], pads=[1] * 4)
    return conv(g, ACTIVATIONS[activation](g, g.op("Add", up, x)), 2)


@cases(
    [
        ([11], [3], [2], [1], [1]),
        ([7, 9], [3, 2], [2, 1], [1, 2], [1, 0]),
        ([4, 5, 6], [2, 1, 3], [1, 2, 2], [1, 1, 1], [0, 1, 2]),  # ONNX Runtime dilates 3-D blocks wrongly
    ]
)
def col2im(g: Graph, image: Shape, block: Shape, strides: Shape, dilations: Shape, pads: Shape) -> Value:
    g.opset = 18
    blocks = (
        np.add(image, np.multiply(pads, 2)) - np.multiply(np.subtract(block, 1), dilations) - 1
    ) // strides
    x = g.input(2, 3 * math.prod(block), int(np.prod(blocks + 1)))
    return g.op("Col2Im", x, image, block, strides=strides, dilations=dilations, pads=[*pads, *pads])
