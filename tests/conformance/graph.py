"""Builds a test graph and its expected answer together.

ONNX Runtime runs each node by itself as it is added. So the builder knows every value's shape, and the
expected answer owes nothing to any optimiser's fusions.
"""

import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper

from support import Port, build_model, reference
from support.wire import Array, Tensors

Shape = Sequence[int]


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    sample: Array

    @property
    def shape(self) -> Shape:
        return self.sample.shape


# Anything but a Value becomes a constant, with Python's floats as FP32. None leaves an optional input out.
Operand = Value | npt.ArrayLike | None


def run_node(node: onnx.NodeProto, values: Tensors, opset: int) -> list[Array]:
    inputs = {name: values[name] for name in node.input if name}
    model = build_model([node], {name: (a.dtype, a.shape) for name, a in inputs.items()}, {}, opset=opset)
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in node.output)
    return list(reference(model, inputs).values())


class Graph:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.opset = 17
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: dict[str, Array] = {}
        self.constants: dict[str, Array] = {}
        self.outputs: list[Value] = []
        self.samples: dict[str, Array] = {}
        self._ports: dict[str, Port] = {}

    def noise(self, shape: Shape, dtype: npt.DTypeLike = np.float32) -> Array:
        if np.dtype(dtype).kind == "f":
            return np.asarray(self.random.standard_normal(shape), dtype)
        low, high = {"b": (0, 2), "u": (0, 10), "i": (-9, 10)}[np.dtype(dtype).kind]
        return np.asarray(self.random.integers(low, high, shape), dtype)

    def weights(self, *shape: int) -> Array:
        """Noise that keeps a sum over all axes but the first near 1."""
        return self.noise(shape) / math.sqrt(max(math.prod(shape[1:]), 1))

    def feed(self, data: npt.ArrayLike, dims: Sequence[int | str] | None = None) -> Value:
        """An input that is sent as `data`. It is declared with `dims`, else with its own fixed shape."""
        sample = np.asarray(data)
        value = self._value("input", sample)
        self.inputs[value.name] = sample
        self._ports[value.name] = (sample.dtype, sample.shape if dims is None else dims)
        return value

    def input(self, *shape: int) -> Value:
        return self.feed(self.noise(shape))

    def constant(self, data: npt.ArrayLike) -> Value:
        sample = np.asarray(data)
        if sample.dtype == np.float64 and not isinstance(data, np.ndarray):
            sample = sample.astype(np.float32)
        value = self._value("constant", sample)
        self.constants[value.name] = sample
        return value

    def op(self, op: str, *operands: Operand, **attributes: Any) -> Value:
        return self.op_with_outputs(1, op, *operands, **attributes)[0]

    def op_with_outputs(self, count: int, op: str, *operands: Operand, **attributes: Any) -> list[Value]:
        inputs = [
            "" if x is None else (x if isinstance(x, Value) else self.constant(x)).name for x in operands
        ]
        outputs = [f"{op}_{len(self.samples) + i}" for i in range(count)]
        node = helper.make_node(op, inputs, outputs, outputs[0], **attributes)
        results = [self._value(op, sample) for sample in run_node(node, self.samples, self.opset)]
        self.nodes.append(node)
        return results

    def model(self) -> onnx.ModelProto:
        model = build_model(self.nodes, self._ports, {}, self.constants, self.opset)
        for value in self.outputs:
            element = helper.np_dtype_to_tensor_dtype(value.sample.dtype)
            model.graph.output.append(helper.make_tensor_value_info(value.name, element, None))
        return model

    def _value(self, kind: str, sample: Array) -> Value:
        name = f"{kind}_{len(self.samples)}"
        self.samples[name] = sample
        return Value(name, sample)


# A recipe adds nodes to a graph and returns its outputs.
Recipe = TypeVar("Recipe", bound=Callable[..., Value | Sequence[Value]])

CASES: dict[str, tuple[Callable[..., Value | Sequence[Value]], tuple[Any, ...]]] = {}


def _label(argument: object) -> str:
    if isinstance(argument, dict):
        return ",".join(f"{key}={_label(value)}" for key, value in argument.items())
    if isinstance(argument, list):
        return f"[{','.join(map(_label, argument))}]"
    return str(argument).replace(" ", "")


def cases(rows: Iterable[object] = ((),)) -> Callable[[Recipe], Recipe]:
    """Registers a recipe once for each row: a tuple of its arguments after the graph, or a lone one."""

    def register(recipe: Recipe) -> Recipe:
        for row in rows:
            arguments = row if isinstance(row, tuple) else (row,)
            name = "-".join([recipe.__name__, *map(_label, arguments)])
            assert name not in CASES, name
            CASES[name] = (recipe, arguments)
        return recipe

    return register


@cache
def build_case(name: str) -> Graph:
    recipe, arguments = CASES[name]
    graph = Graph(seed=zlib.crc32(name.encode()))
    outputs = recipe(graph, *arguments)
    graph.outputs = [outputs] if isinstance(outputs, Value) else list(outputs)
    return graph
