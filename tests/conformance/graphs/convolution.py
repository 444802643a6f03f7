"""Convolutions, and the chains that are fused into them."""

from itertools import product
from typing import Any

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import ACTIVATIONS, batch_norm, conv, gelu


@cases(
    [
        ([2, 3, 17], [5, 3, 3], {}),
        ([1, 8, 40], [8, 1, 5], {"group": 8, "pads": [4, 0]}),
        ([1, 6, 33], [20, 6, 4], {"strides": [3], "dilations": [2], "pads": [1, 5]}),
        ([1, 1, 1, 1], [1, 1, 1, 1], {}),
        ([1, 3, 37, 41], [64, 3, 7, 7], {"strides": [2, 2], "pads": [3] * 4}),
        ([1, 3, 32, 32], [24, 3, 16, 16], {"strides": [16, 16]}),
        ([2, 17, 9, 11], [33, 17, 1, 1], {}),
        ([1, 64, 14, 14], [130, 64, 1, 1], {"strides": [2, 2]}),
        ([1, 5, 4, 4], [7, 5, 1, 1], {"pads": [1, 2, 0, 1]}),
        ([1, 64, 28, 28], [64, 64, 3, 3], {"pads": [1] * 4}),
        ([3, 35, 13, 7], [67, 35, 3, 3], {"pads": [1] * 4}),
        ([1, 300, 7, 7], [48, 300, 3, 3], {}),
        ([2, 16, 15, 15], [16, 16, 3, 3], {"strides": [2, 2], "pads": [0, 0, 1, 1]}),
        ([1, 7, 12, 13], [9, 7, 3, 2], {"dilations": [2, 3], "pads": [2, 0, 1, 3], "strides": [1, 2]}),
        ([1, 4, 9, 9], [6, 4, 1, 7], {"pads": [0, 3, 0, 3]}),
        ([1, 4, 2, 2], [6, 4, 5, 5], {"pads": [2] * 4}),
        ([1, 4, 3, 3], [6, 4, 2, 2], {"pads": [3] * 4}),
        ([2, 4, 5, 6], [3, 4, 5, 6], {}),
        ([1, 5, 10, 11], [4, 5, 4, 3], {"auto_pad": "SAME_UPPER", "strides": [1, 2]}),
        ([1, 5, 10, 11], [4, 5, 4, 2], {"auto_pad": "SAME_LOWER", "strides": [3, 1]}),
        ([1, 5, 10, 11], [4, 5, 3, 3], {"auto_pad": "VALID", "strides": [2, 2]}),
        ([2, 6, 8, 8], [15, 2, 3, 3], {"group": 3, "pads": [1] * 4}),
        ([1, 128, 7, 7], [128, 4, 3, 3], {"group": 32, "pads": [1] * 4}),
        ([1, 34, 6, 6], [70, 17, 1, 1], {"group": 2}),
        ([1, 96, 28, 28], [96, 1, 3, 3], {"group": 96, "pads": [1] * 4}),
        ([2, 19, 11, 10], [19, 1, 3, 3], {"group": 19, "pads": [1] * 4, "strides": [2, 2]}),
        ([1, 40, 5, 5], [40, 1, 7, 7], {"group": 40, "pads": [3] * 4}),
        ([1, 3, 12, 12], [3, 1, 3, 5], {"group": 3, "dilations": [3, 2], "pads": [0, 4, 3, 1]}),
        ([1, 5, 8, 8], [15, 1, 3, 3], {"group": 5}),
        ([1, 3, 5, 6, 7], [10, 3, 3, 3, 3], {"pads": [1] * 6}),
        ([2, 4, 7, 6, 8], [6, 2, 2, 1, 3], {"group": 2, "strides": [2, 1, 2], "dilations": [2, 1, 1]}),
        ([1, 9, 4, 5, 4], [9, 1, 3, 3, 3], {"group": 9, "pads": [1, 0, 1, 0, 1, 2]}),
        ([0, 3, 5, 5], [4, 3, 3, 3], {}),
    ]
)
def convolution(g: Graph, image: Shape, kernel: Shape, attributes: dict[str, Any]) -> list[Value]:
    x = g.input(*image)
    return [
        g.op("Conv", x, g.weights(*kernel), **attributes),
        g.op("Relu", g.op("Conv", x, g.weights(*kernel), g.noise(kernel[:1]), **attributes)),
    ]


@cases()
def weights_as_inputs(g: Graph) -> list[Value]:
    x, kernel, bias = g.input(2, 6, 7, 7), g.input(10, 6, 3, 3), g.input(10)
    return [
        batch_norm(g, g.op("Conv", x, kernel, bias)),
        batch_norm(g, g.op("Conv", x, g.weights(10, 6, 1, 1), bias)),
    ]


@cases()
def one_kernel_with_two_batch_norms(g: Graph) -> list[Value]:
    kernel = g.constant(g.weights(8, 4, 3, 3))
    branches = [batch_norm(g, g.op("Conv", g.input(1, 4, size, size), kernel)) for size in (5, 9)]
    return [*branches, g.op("Conv", g.input(1, 4, 6, 6), kernel), kernel]


@cases((name, group) for name in ACTIVATIONS for group in (1, 19))
def activated_convolution(g: Graph, activation: str, group: int) -> list[Value]:
    x, activate = g.input(2, 19, 6, 7), ACTIVATIONS[activation]
    return [
        activate(g, batch_norm(g, conv(g, x, 19, group=group))),
        activate(g, g.op("Add", x, conv(g, x, 19, group=group))),
        g.op("Add", activate(g, conv(g, x, 19, group=group)), x),
        batch_norm(g, activate(g, conv(g, x, 19, group=group))),
        g.op("Relu", activate(g, conv(g, x, 19, group=group))),
    ]


@cases(
    (op, shape)
    for op in ("Add", "Sub", "Mul", "Div")
    for shape in ([], [6, 1, 1], [6], [6, 1], [2, 6, 6, 6], [1, 1, 6, 1, 1])
)
def convolution_and_operand(g: Graph, op: str, shape: Shape) -> list[Value]:
    """Every axis is 6 long, so that only its position tells the channels from the rest."""
    x, operand = g.input(1, 3, 6, 6), abs(g.noise(shape)) + 0.5
    results = [g.op(op, conv(g, x, 6), y) for y in (operand, g.feed(g.noise(shape) + operand * 8))]
    return results if op == "Div" else [*results, g.op(op, operand, conv(g, x, 6))]


@cases([(16, 16, 1), (13, 13, 1), (8, 24, 2)])
def residual_block(g: Graph, channels: int, widened: int, stride: int) -> Value:
    x = g.op("Relu", conv(g, g.input(2, 3, 10, 10), channels))
    y = g.op("Relu", batch_norm(g, conv(g, x, widened, bias=False, strides=[stride] * 2)))
    y = batch_norm(g, conv(g, y, widened, bias=False))
    if stride > 1:
        x = batch_norm(g, conv(g, x, widened, 1, bias=False, strides=[stride] * 2))
    return conv(g, g.op("Relu", g.op("Add", y, x)), 5, 1)


@cases()
def inverted_residual_block(g: Graph) -> Value:
    x = conv(g, g.input(1, 3, 9, 9), 12)
    y = g.op("Clip", batch_norm(g, conv(g, x, 72, 1)), 0.0, 6.0)
    y = g.op("Clip", batch_norm(g, conv(g, y, 72, group=72)), 0.0, 6.0)
    return g.op("Add", x, batch_norm(g, conv(g, y, 12, 1)))


@cases((link, use) for link in range(5) for use in ("output", "second_user"))
def chain_with_a_link_in_use(g: Graph, link: int, use: str) -> list[Value]:
    chain = [conv(g, g.input(1, 3, 8, 8), 10)]
    chain.append(conv(g, chain[-1], 10))
    chain.append(batch_norm(g, chain[-1]))
    chain.append(g.op("Add", chain[-1], chain[0]))
    chain.append(g.op("Relu", chain[-1]))
    last = conv(g, chain[-1], 10)
    return [last, chain[link]] if use == "output" else [g.op("Mul", last, chain[link])]


@cases()
def unusual_residuals(g: Graph) -> list[Value]:
    x = conv(g, g.input(1, 3, 7, 7), 8)
    doubled, early = conv(g, x, 8), conv(g, x, 8)
    return [
        g.op("Add", doubled, doubled),
        g.op("Add", conv(g, x, 8), x),
        g.op("Add", early, g.op("Tanh", conv(g, x, 8))),
        g.op("Add", g.op("Add", conv(g, x, 8, 1), x), x),
        g.op("Add", conv(g, x, 8), g.op("GlobalAveragePool", x)),
    ]


@cases()
def squeeze_and_excite(g: Graph) -> Value:
    x = conv(g, g.input(2, 3, 9, 9), 20)
    gate = g.op("Relu", conv(g, g.op("ReduceMean", x, axes=[2, 3]), 6, 1))
    return conv(g, g.op("Mul", x, g.op("HardSigmoid", conv(g, gate, 20, 1))), 7, 1)


@cases(range(-1, 4))
def axis_ops_between_convolutions(g: Graph, axis: int) -> list[Value]:
    """Each names an axis, which must keep its meaning when the channels move last."""
    x = conv(g, g.input(2, 3, 6, 8), 4)
    between = [
        g.op("Concat", x, conv(g, x, 4), axis=axis),
        g.op("Softmax", x, axis=axis),
        g.op("ReduceMax", x, axes=[axis]),
        g.op("Slice", x, [1], [5], [axis]),
        g.op("Gather", x, [1, 0, 1], axis=axis),
        g.op("Pad", x, [int(i == axis % 4) for i in range(4)] * 2),
        *g.op_with_outputs(2, "Split", x, axis=axis),
    ]
    return [*(conv(g, y, 5) for y in between), g.op("Flatten", x, axis=axis), g.op("ArgMax", x, axis=axis)]


@cases()
def channel_shuffle(g: Graph) -> Value:
    x = g.op("Reshape", conv(g, g.input(2, 3, 5, 5), 12), [2, 3, 4, 5, 5])
    return conv(g, g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 1, 3, 4]), [2, 12, 5, 5]), 6, group=3)


@cases(["DCR", "CRD"])
def pixel_shuffle(g: Graph, mode: str) -> Value:
    return conv(g, g.op("DepthToSpace", conv(g, g.input(1, 3, 5, 6), 12), blocksize=2, mode=mode), 4)


@cases([(32, 24, 24), (45, 21, 30)])
def winograd_block(g: Graph, channels: int, height: int, width: int) -> list[Value]:
    x = conv(g, g.input(1, 3, height, width), channels)
    y = g.op("Relu", g.op("Add", x, batch_norm(g, conv(g, g.op("Relu", conv(g, x, 70)), channels))))
    return [gelu(g, conv(g, y, 33)), g.op("Add", y, conv(g, y, channels))]


@cases()
def convolutions_that_suit_each_back_end(g: Graph) -> list[Value]:
    x = g.input(1, 64, 32, 32)
    dilated = g.op("Conv", x, g.weights(32, 64, 3, 3), dilations=[12, 12], pads=[12] * 4)
    return [conv(g, x, 64), conv(g, x, 64, group=64), conv(g, x, 128, group=32), dilated]


@cases(product(["relu", "leaky_relu", "silu", "gelu"], [[2, 20, 9, 11], [1, 24, 300], [2, 33, 7]]))
def preactivated_convolution(g: Graph, activation: str, image: Shape) -> list[Value]:
    """The pads must stay zero, whatever the shift."""
    size, activate = 1 if len(image) == 4 else 5, ACTIVATIONS[activation]
    x = g.op("MaxPool", g.input(*image), kernel_shape=[2] * (len(image) - 2))
    gate = g.op("Sigmoid", conv(g, g.op("GlobalAveragePool", x), image[1], 1))
    return [
        conv(g, activate(g, batch_norm(g, x)), 35, size),
        activate(g, conv(g, g.op("Mul", x, gate), 35, size)),
        g.op("Add", x, conv(g, activate(g, x), image[1], size)),
    ]


@cases(
    [(8, 3, 1, 1), (32, 3, 1, 1), (16, 5, 1, 1), (40, 3, 14, 1), (32, 3, 2, 1), (24, 3, 1, 24), (19, 1, 1, 1)]
)
def convolutions_inside_a_concat(g: Graph, channels: int, size: int, dilation: int, group: int) -> Value:
    """As in a YOLO, layers read one part of a wide tensor and write another."""
    x, pads = conv(g, g.input(1, 4, 24, 26), 2 * channels, 1), [size // 2 * dilation] * 4
    parts = g.op_with_outputs(2, "Split", x, [channels] * 2, axis=1)
    for _ in range(2):
        kernel = g.weights(channels, channels // group, size, size)
        y = g.op("Conv", parts[-1], kernel, pads=pads, dilations=[dilation] * 2, group=group)
        parts.append(ACTIVATIONS["silu"](g, y))
    parts.append(g.op("Sub", parts[1], parts[-1]))
    parts.append(g.op("MaxPool", parts[-1], kernel_shape=[5, 5], pads=[2] * 4))
    small = g.op("AveragePool", parts[1], kernel_shape=[2, 2], strides=[2, 2])
    parts.append(g.op("ConvTranspose", small, g.weights(channels, 9, 2, 2), strides=[2, 2]))
    return conv(g, g.op("Concat", *parts, axis=1), 5, 1)
