"""The normalisations other than layer norm, and the losses."""

from itertools import product
from typing import Any

from conformance.graph import Graph, Shape, Value, cases

IMAGES = ([2, 6, 33], [1, 6, 7, 9], [2, 6, 3, 4, 5])


def off_centre(g: Graph, shape: Shape) -> Value:
    return g.feed(g.noise(shape) * 2 + 3)


@cases([*IMAGES, [2, 1, 9], [0, 6, 5]])
def instance_norm(g: Graph, shape: Shape) -> Value:
    return g.op(
        "InstanceNormalization", off_centre(g, shape), g.noise(shape[1:2]), g.input(shape[1]), epsilon=0.1
    )


@cases(product((18, 21), IMAGES, (1, 3, 6)))
def group_norm(g: Graph, opset: int, shape: Shape, groups: int) -> Value:
    g.opset = opset
    each = [groups if opset < 21 else shape[1]]
    return g.op("GroupNormalization", off_centre(g, shape), g.noise(each), g.noise(each), num_groups=groups)


@cases([([3, 67], -1), ([2, 5, 7], 1), ([2, 5, 7], 0), ([0, 4], -1)])
def rms_norm(g: Graph, shape: Shape, axis: int) -> Value:
    g.opset = 23
    return g.op("RMSNormalization", off_centre(g, shape), g.noise(shape[axis:]), axis=axis, epsilon=0.1)


@cases(product(("float32", "float64"), (0, 1, -1)))
def lp_norm(g: Graph, dtype: str, axis: int) -> list[Value]:
    data = g.noise([3, 4, 19], dtype)
    data[0] = data[:, 0] = 0
    return [g.op("LpNormalization", g.feed(data), axis=axis, p=p) for p in (1, 2)]


@cases(product((9, 13), ({}, {"axes": [1]}, {"axes": [2, 3]})))
def mean_variance_norm(g: Graph, opset: int, attributes: dict[str, Any]) -> Value:
    g.opset = opset
    return g.op("MeanVarianceNormalization", off_centre(g, [2, 6, 7, 9]), **attributes)


@cases(product((1, 7), (1, 3, 5, 21)))
def local_norm(g: Graph, channels: int, size: int) -> list[Value]:
    x = off_centre(g, [2, channels, 5, 9])
    return [g.op("LRN", x, size=size), g.op("LRN", x, size=size, alpha=0.5, beta=0.6, bias=2.0)]


def batch_norm_parameters(g: Graph, shape: Shape) -> list[Value]:
    return [*(g.input(*shape) for _ in range(3)), g.feed(abs(g.noise(shape)) + 0.1)]


@cases([*IMAGES, [9, 6]])
def batch_norm_in_training(g: Graph, shape: Shape) -> list[Value]:
    inputs = [off_centre(g, shape), *batch_norm_parameters(g, [6])]
    # ONNX Runtime updates the running statistics in place.
    kept = [value.sample.copy() for value in inputs]
    outputs = g.op_with_outputs(3, "BatchNormalization", *inputs, training_mode=1, momentum=0.7)
    for value, sample in zip(inputs, kept, strict=True):
        value.sample[...] = sample
    return outputs


@cases(IMAGES)
def batch_norm_by_position(g: Graph, shape: Shape) -> Value:
    g.opset = 7
    return g.op("BatchNormalization", g.input(*shape), *batch_norm_parameters(g, shape[1:]), spatial=0)


@cases(product(([7, 5], [2, 5, 3, 4]), ("none", "sum", "mean"), ({}, {"ignore_index": -100})))
def losses(g: Graph, shape: Shape, reduction: str, attributes: dict[str, Any]) -> list[Value]:
    classes = g.random.integers(0, 5, [shape[0], *shape[2:]])
    classes.flat[0] = attributes.get("ignore_index", 0)
    scores, targets = g.input(*shape), g.feed(classes)
    return [
        g.op(op, scores, targets, *weights, reduction=reduction, **attributes)
        for op in ("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
        for weights in ([], [abs(g.noise([5]))])
    ]


@cases(product((11, 13), ([3, 17], [2, 5, 4], [2, 0, 3]), (0, 1, -1)))
def hardmax(g: Graph, opset: int, shape: Shape, axis: int) -> Value:
    g.opset = opset
    return g.op("Hardmax", g.feed(g.noise(shape).round()), axis=axis)  # with ties
