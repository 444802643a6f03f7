"""Layers that several families are built from."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from conformance.graph import Graph, Value


def conv(g: Graph, x: Value, channels: int, size: int = 3, bias: bool = True, **attributes: Any) -> Value:
    """Padded so that at stride 1 the image keeps its size."""
    rank = len(x.shape) - 2
    kernel = g.weights(channels, x.shape[1] // attributes.get("group", 1), *[size] * rank)
    operands = [kernel, g.noise([channels])] if bias else [kernel]
    return g.op("Conv", x, *operands, pads=[size // 2] * 2 * rank, **attributes)


def linear(g: Graph, x: Value, features: int) -> Value:
    return g.op("Add", g.noise([features]), g.op("MatMul", x, g.weights(features, x.shape[-1]).T))


def batch_norm(g: Graph, x: Value) -> Value:
    scale, shift, mean, spread = g.noise([4, x.shape[1]])
    return g.op("BatchNormalization", x, scale, shift, mean, np.abs(spread) + 0.5, epsilon=0.01)


def gelu(g: Graph, x: Value) -> Value:
    """As PyTorch spells it before opset 20."""
    return g.op("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, math.sqrt(2))), 1.0)), 0.5)


ACTIVATIONS: dict[str, Callable[[Graph, Value], Value]] = {
    "relu": lambda g, x: g.op("Relu", x),
    "clip": lambda g, x: g.op("Clip", x, -0.25, 0.75),
    "clip_above": lambda g, x: g.op("Clip", x, None, 0.5),
    "leaky_relu": lambda g, x: g.op("LeakyRelu", x, alpha=0.2),
    "elu": lambda g, x: g.op("Elu", x, alpha=0.7),
    "sigmoid": lambda g, x: g.op("Sigmoid", x),
    "tanh": lambda g, x: g.op("Tanh", x),
    "hard_sigmoid": lambda g, x: g.op("HardSigmoid", x, alpha=0.3, beta=0.4),
    "hard_swish": lambda g, x: g.op("HardSwish", x),
    "silu": lambda g, x: g.op("Mul", x, g.op("Sigmoid", x)),
    "gelu": gelu,
}
