"""Seeded random graphs. HOTSHAPE_RANDOM_GRAPHS sets how many, for a longer run.

Each step proposes a layer over the values so far. A proposal is dropped if ONNX Runtime refuses it, or if
its result is so sensitive to rounding that two right implementations could disagree.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from onnx import TensorProto
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from conformance.graph import Graph, Value, cases, run_node
from conformance.graphs.layers import ACTIVATIONS, batch_norm, conv, linear
from conformance.graphs.patterns import normalise
from support.reference import TOLERANCE
from support.wire import Array

LAYERS = 14
MAX_ELEMENTS = 20_000
ROUNDING = 5e-7  # of a value's largest magnitude

Item = TypeVar("Item")


def largest(array: Array) -> float:
    return float(np.abs(array).max(initial=0))


class Grower:
    def __init__(self, g: Graph) -> None:
        self.g = g
        first = g.input(*(self.pick([1, 2, 3, 4, 6, 9, 17]) for _ in range(self.pick([2, 3, 4, 4, 4]))))
        self.values = [first]
        # What each computed value would be had every node rounded differently.
        self.shadows: dict[str, Array] = {}

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.g.random.integers(len(items)))]

    def axis(self, x: Value) -> int:
        return self.pick(range(-len(x.shape), len(x.shape)))

    def partner(self, x: Value) -> Value:
        """Something that broadcasts with `x`: an earlier value, a new input or a constant."""
        g = self.g
        if g.random.random() < 0.5:
            return self.pick([y for y in self.values if y.shape == x.shape])
        noise = g.noise([self.pick([1, dim]) for dim in x.shape[self.pick(range(len(x.shape) + 1)) :]])
        return g.feed(noise) if g.random.random() < 0.3 else g.constant(noise)

    def elementwise(self, x: Value) -> Value:
        g, y = self.g, self.partner(x)
        match self.pick(["activation", "activation", "binary", "binary", "select"]):
            case "activation":
                return self.pick(list(ACTIVATIONS.values()))(g, x)
            case "binary":
                return g.op(
                    self.pick(["Add", "Add", "Sub", "Mul", "Div", "Max"]), *self.pick([(x, y), (y, x)])
                )
            case _:
                test = g.op(self.pick(["Less", "GreaterOrEqual"]), x, self.partner(x))
                return g.op("Where", test, y, g.op("Cast", test, to=TensorProto.FLOAT))

    def image_layer(self, x: Value) -> Value:
        g, rank, channels = self.g, len(x.shape) - 2, x.shape[1]
        size, strides = self.pick([1, 2, 3]), [self.pick([1, 1, 2])] * rank
        match self.pick(["conv", "conv", "depthwise", "norm", "pool"]):
            case "conv":
                return conv(g, x, self.pick([channels, channels, 5, 16]), size, strides=strides)
            case "depthwise":
                return conv(g, x, channels, size, strides=strides, group=channels)
            case "norm":
                return batch_norm(g, x)
            case _:
                op = self.pick(["MaxPool", "AveragePool"])
                return g.op(op, x, kernel_shape=[size] * rank, strides=strides, pads=[size // 2] * 2 * rank)

    def row_layer(self, x: Value) -> Value:
        g = self.g
        match self.pick(["linear", "linear", "product", "norm", "softmax", "reduce"]):
            case "linear":
                return linear(g, x, self.pick([x.shape[-1], 7, 20]))
            case "product":
                *batch, rows, columns = range(len(x.shape))
                y = self.pick([y for y in self.values if y.shape == x.shape])
                return g.op("MatMul", x, g.op("Transpose", y, perm=[*batch, columns, rows]))
            case "norm":
                return normalise(g, x)[-1]
            case "softmax":
                return g.op("Softmax", x, axis=self.axis(x))
            case _:
                op = self.pick(["ReduceMean", "ReduceMax", "ReduceL2"])
                return g.op(op, x, axes=[self.axis(x)], keepdims=self.pick([0, 1]))

    def movement(self, x: Value) -> Value:
        g, axis = self.g, self.axis(x)
        match self.pick(["transpose", "reshape", "unsqueeze", "concat", "slice", "gather"]):
            case "transpose":
                return g.op("Transpose", x, perm=g.random.permutation(len(x.shape)).tolist())
            case "reshape":
                return g.op("Reshape", x, g.random.permutation(x.shape))
            case "unsqueeze":
                return g.op("Unsqueeze", x, [axis])
            case "concat":
                return g.op("Concat", x, self.partner(x), axis=axis)
            case "slice":
                return g.op(
                    "Slice",
                    x,
                    [self.pick([0, 1, -1])],
                    [self.pick([-99, 99])],
                    [axis],
                    [self.pick([1, 2, -1])],
                )
            case _:
                return g.op("Gather", x, g.random.integers(x.shape[axis], size=3), axis=axis)

    def is_stable(self, first_node: int) -> bool:
        g = self.g
        for node in g.nodes[first_node:]:
            (name,), (shadow,) = node.output, run_node(node, g.samples | self.shadows, g.opset)
            sample = g.samples[name]
            if sample.dtype == np.float32:
                if not 1e-3 < largest(sample) < 1e3:
                    return False
                shadow = np.asarray(shadow + g.noise(sample.shape) * ROUNDING * largest(sample))
            if not np.allclose(shadow, sample, rtol=0, atol=TOLERANCE / 5 * largest(sample)):
                return False
            self.shadows[name] = shadow
        return True

    def try_layer(self) -> None:
        # Mostly the newest value, so that the chains which get fused come about.
        x = self.values[-1] if self.g.random.random() < 0.7 else self.pick(self.values)
        layers = [self.elementwise, self.elementwise, self.row_layer, self.movement]
        layers += [self.image_layer] * 2 if len(x.shape) > 2 else []
        first_node = len(self.g.nodes)
        with suppress(Fail, InvalidArgument, RuntimeException):
            y = self.pick(layers)(x)
            if 2 <= len(y.shape) <= 5 and y.sample.size <= MAX_ELEMENTS and self.is_stable(first_node):
                self.values.append(y)
                return
        del self.g.nodes[first_node:]


@cases(range(int(os.environ.get("HOTSHAPE_RANDOM_GRAPHS", "100"))))
def random_graph(g: Graph, _number: int) -> list[Value]:
    grower = Grower(g)
    while len(grower.values) <= LAYERS:
        grower.try_layer()
    return [grower.values[-1], *(grower.pick(grower.values) for _ in range(3))]
