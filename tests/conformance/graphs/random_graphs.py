"""Seeded random graphs. HOTSHAPE_RANDOM_GRAPHS sets how many, for a longer run.

Each step proposes a layer over the values so far. A proposal is dropped if ONNX Runtime refuses it, or if
its result is so sensitive to rounding that two right implementations could disagree. Half of the graphs
then have runs of their nodes moved into the bodies of If and Loop.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper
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
        self.has_late_shapes = self.pick([False, True])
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

    def rarer_image_layer(self, x: Value) -> Value:
        g, rank, channels = self.g, len(x.shape) - 2, x.shape[1]
        match self.pick(["resize", "resize", "transposed", "instance", "shuffle", "global"]):
            case "resize":
                scales = [1.0, 1.0, *(self.pick([0.5, 1.0, 2.0, 3.0]) for _ in range(rank))]
                return g.op("Resize", x, None, scales, mode=self.pick(["nearest", "linear"]))
            case "transposed":
                weights = g.weights(channels, self.pick([3, 8]), *[self.pick([2, 3])] * rank)
                return g.op("ConvTranspose", x, weights, strides=[self.pick([1, 2])] * rank)
            # Over one pixel the answer is the bias, which ONNX Runtime misses by more than the tolerance.
            case "instance" if x.sample[0, 0].size > 1:
                return g.op("InstanceNormalization", x, g.noise([channels]), g.noise([channels]))
            case "shuffle":
                return g.op(self.pick(["DepthToSpace", "SpaceToDepth"]), x, blocksize=2)
            case _:
                return g.op(self.pick(["GlobalAveragePool", "GlobalMaxPool"]), x)

    def rarer_layer(self, x: Value) -> Value:
        g, axis, rank = self.g, self.axis(x), len(x.shape)
        places = g.random.random(x.shape).argsort(axis)
        match self.pick(
            ["pad", "tile", "cumsum", "top", "split", "einsum", "gather", "scatter", "trilu", "integers"]
        ):
            case "pad":
                pads = g.random.integers(min(*x.shape, 3), size=2 * rank)
                return g.op("Pad", x, pads, mode=self.pick(["constant", "edge", "reflect"]))
            case "tile":
                return g.op("Tile", x, g.random.integers(1, 3, rank))
            case "cumsum":
                return g.op("CumSum", x, axis, reverse=self.pick([0, 1]))
            case "top":
                return g.op_with_outputs(2, "TopK", x, [self.pick([1, 2, 3])], axis=axis)[0]
            case "split":
                return self.pick(g.op_with_outputs(2, "Split", x, [1, x.shape[axis] - 1], axis=axis))
            case "einsum":
                equation = self.pick(["...ij,...kj->...ki", "...ij,...ij->...j", "i...,i...->..."])
                return g.op(
                    "Einsum", x, self.pick([y for y in self.values if y.shape == x.shape]), equation=equation
                )
            case "gather":
                return g.op("GatherElements", x, places, axis=axis)
            case "scatter":
                return g.op("ScatterElements", x, places, g.op("Neg", x), axis=axis, reduction="add")
            case "trilu":
                return g.op("Trilu", x, self.pick([-1, 0, 2]), upper=self.pick([0, 1]))
            case _:
                dtype = self.pick([np.int32, np.int64])
                whole = g.op("Cast", g.op("Mul", x, 3.0), to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
                other = np.abs(g.noise(self.partner(x).shape, dtype)) + dtype(1)
                return g.op(
                    "Cast", g.op(self.pick(["Div", "Mod", "Mul", "Min"]), whole, other), to=TensorProto.FLOAT
                )

    def late_layer(self, x: Value) -> Value:
        g, axis = self.g, self.axis(x)
        match self.pick(["compress", "mask", "slice", "reshape"]):
            case "compress":
                return g.op("Compress", x, g.feed(g.noise([x.shape[axis]], np.bool_)), axis=axis)
            case "mask":
                at = g.op("Transpose", g.op("NonZero", g.op("Greater", x, self.partner(x))))
                return g.op("ScatterND", x, at, g.op("Sin", g.op("GatherND", x, at)))
            case "slice":
                return g.op("Slice", x, g.feed([self.pick([0, 1, -2])]), g.op("Shape", x, end=1), [axis])
            case _:
                return g.op("Reshape", x, g.feed(g.random.permutation(x.shape)))

    def is_stable(self, first_node: int) -> bool:
        g = self.g
        for node in g.nodes[first_node:]:
            for name, shadow in zip(
                node.output, run_node(node, g.samples | self.shadows, g.opset), strict=True
            ):
                sample = g.samples[name]
                if shadow.shape != sample.shape:
                    return False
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
        layers = [self.elementwise, self.elementwise, self.row_layer, self.movement, self.rarer_layer]
        layers += [self.late_layer] if self.has_late_shapes else []
        layers += [self.image_layer, self.image_layer, self.rarer_image_layer] if len(x.shape) > 2 else []
        first_node = len(self.g.nodes)
        with suppress(Fail, InvalidArgument, RuntimeException):
            y = self.pick(layers)(x)
            if 2 <= len(y.shape) <= 5 and y.sample.size <= MAX_ELEMENTS and self.is_stable(first_node):
                self.values.append(y)
                return
        del self.g.nodes[first_node:]


def move_into_a_body(g: Graph, first: int, end: int, as_loop: bool) -> None:
    """The body reads its operands from the graph around it, and gives all that it makes."""
    inside, tag = g.nodes[first:end], f"@{first}:{len(g.samples)}"
    made = [name for node in inside for name in node.output]
    for node in inside:
        for names in (node.input, node.output):
            names[:] = [name + tag if name in made else name for name in names]

    def port(name: str, like: Array) -> ValueInfoProto:
        return helper.make_tensor_value_info(name + tag, helper.np_dtype_to_tensor_dtype(like.dtype), None)

    results = [port(name, g.samples[name]) for name in made]
    # A condition that is fed is late, and one from a shape is not.
    size = helper.make_node("Size", [next(iter(g.inputs))], [f"size{tag}"])
    known = helper.make_node("Cast", size.output, [f"known{tag}"], to=TensorProto.BOOL)
    condition = g.feed(True).name if g.random.random() < 0.5 else known.output[0]
    starts = [g.constant(np.zeros(1, g.samples[name].dtype)).name for name in made]
    if as_loop:
        counters = [
            helper.make_tensor_value_info(name + tag, kind, [])
            for name, kind in [("trip", TensorProto.INT64), ("go", TensorProto.BOOL)]
        ]
        carried = [port(f"last_{name}", g.samples[name]) for name in made]
        body = helper.make_graph(inside, tag, counters + carried, [counters[1], *results])
        owner = helper.make_node("Loop", [g.constant(2).name, condition, *starts], made, body=body)
    else:
        others = [
            helper.make_node("Identity", [start], [name + tag])
            for start, name in zip(starts, made, strict=True)
        ]
        branches = {
            key: helper.make_graph(nodes, tag, [], results)
            for key, nodes in [("then_branch", inside), ("else_branch", others)]
        }
        owner = helper.make_node("If", [condition], made, None, None, None, None, **branches)
    g.nodes[first:end] = [size, known, owner]


@cases(range(int(os.environ.get("HOTSHAPE_RANDOM_GRAPHS", "150"))))
def random_graph(g: Graph, _number: int) -> list[Value]:
    grower = Grower(g)
    while len(grower.values) <= LAYERS:
        grower.try_layer()
    end = len(g.nodes) if grower.pick([False, True]) else 0
    while (first := end - grower.pick([1, 3, 8])) >= 0:
        move_into_a_body(g, first, end, as_loop=grower.pick([False, True]))
        end = first - grower.pick([0, 2, 9])
    return [grower.values[-1], *(grower.pick(grower.values) for _ in range(3))]
