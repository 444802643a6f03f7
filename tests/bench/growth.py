"""How the time and memory of compiling, and of elementwise ops, grow with ten times the size."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from bench.report import progress, table
from support import BINARY, build_model, save_model
from support.wire import Array

NODES = 3000
# The smaller size is past the last cache already, or the ratio would be that of cache to memory.
ELEMENTS = 12_000_000

Shape = Sequence[int]


class Sketch:
    def __init__(self, *shape: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: dict[str, tuple[type, Shape]] = {"x": (np.float32, shape)}
        self.constants: dict[str, Array] = {}
        self.random = np.random.default_rng(0)

    def op(self, op: str, *operands: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, operands, [name], **attributes))
        return name

    def constant(self, values: Array) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = values
        return name

    def weights(self, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / 8)

    def model(self, *outputs: str) -> onnx.ModelProto:
        model = build_model(self.nodes, self.inputs, {}, self.constants, opset=20)
        model.graph.output.extend(helper.make_tensor_value_info(name, 1, None) for name in outputs)
        return model


def chain(nodes: int) -> onnx.ModelProto:
    s, x = Sketch(1, 8), "x"
    while len(s.nodes) < nodes:
        x = s.op("Tanh", s.op("Add", x, s.weights(8)))
    return s.model(x)


def residual_blocks(nodes: int) -> onnx.ModelProto:
    s, x = Sketch(1, 4, 5, 5), "x"
    while len(s.nodes) < nodes:
        y = s.op("Relu", s.op("Conv", x, s.weights(4, 4, 3, 3), s.weights(4), pads=[1] * 4))
        x = s.op("Tanh", s.op("Add", x, s.op("Conv", y, s.weights(4, 4, 1, 1))))
    return s.model(x)


def attention_blocks(nodes: int) -> onnx.ModelProto:
    s, x = Sketch(1, 3, 8), "x"
    while len(s.nodes) < nodes:
        q, k, v = (s.op("MatMul", x, s.weights(8, 8)) for _ in "qkv")
        scores = s.op("Softmax", s.op("MatMul", q, s.op("Transpose", k, perm=[0, 2, 1])))
        y = s.op("Reshape", s.op("MatMul", scores, v), s.op("Shape", x))
        x = s.op("LayerNormalization", s.op("Add", x, y), s.weights(8))
    return s.model(x)


def branches(nodes: int) -> onnx.ModelProto:
    s = Sketch(1, 4)
    ends = [s.op("MatMul", "x", s.weights(4, 1 + index * 7 % 40)) for index in range(nodes)]
    return s.model(s.op("Concat", *ends, axis=1))


def many_outputs(nodes: int) -> onnx.ModelProto:
    s = Sketch(1, 8)
    return s.model(*(s.op("Mul", "x", s.weights(8)) for _ in range(nodes)))


def elementwise(build: Callable[[Sketch], str]) -> Callable[[int], onnx.ModelProto]:
    def model(elements: int) -> onnx.ModelProto:
        s = Sketch(elements // 1000, 1000)
        return s.model(build(s))

    return model


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    "an elementwise chain": chain,
    "residual blocks": residual_blocks,
    "attention blocks": attention_blocks,
    "branches that are all alive at once": branches,
    "a node for each output": many_outputs,
}
OPS = {
    "Gelu": elementwise(lambda s: s.op("Gelu", "x")),
    "Add of a row, then Tanh": elementwise(lambda s: s.op("Tanh", s.op("Add", "x", s.weights(1000)))),
    "Less and Where": elementwise(
        lambda s: s.op("Where", s.op("Less", "x", s.weights(1, 1)), "x", s.weights())
    ),
}


def cost(*arguments: object) -> tuple[float, float, str]:
    """A command's CPU seconds, its peak of resident memory, and what it prints.

    A child of Python would start out with Python's own peak, so GNU time stands between.
    """
    command = ["time", "--format", "%M", BINARY, *arguments, "--threads", 1]
    pipe = subprocess.PIPE
    with subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=pipe, text=True) as child:
        assert child.stdout
        assert child.stderr
        printed, log = child.stdout.read(), child.stderr.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, log
    return usage.ru_utime + usage.ru_stime, float(log.split()[-1]) * 1024, printed


def cost_of_loading(model: Path) -> Sequence[float]:
    return cost("check", model)[:2]


def cost_of_running(model: Path) -> Sequence[float]:
    _, peak, printed = cost("bench", model, "--json", "--seconds", 0.1)
    return json.loads(printed)["variants"][0]["median_ms"] / 1000, peak


def figures(
    build: Callable[[int], onnx.ModelProto],
    sizes: Shape,
    measure: Callable[[Path], Sequence[float]],
    rounds: int,
) -> list[str]:
    """The first size is next to nothing: what it costs is that of starting the program."""
    with tempfile.TemporaryDirectory() as folder:
        models = [save_model(build(size), Path(folder, f"size{size}.onnx")) for size in sizes]
        fixed, small, large = np.median([[measure(model) for model in models] for _ in range(rounds)], axis=0)
    times, peaks = (
        f"{whole:.1f}x ({net:.1f}x)"
        for whole, net in zip(large / small, (large - fixed) / (small - fixed), strict=True)
    )
    return [f"{1000 * large[0]:.0f}", times, f"{large[1] / 1e6:.0f}", peaks]


def rows(rounds: int) -> Iterator[list[str]]:
    for title, build in GRAPHS.items():
        progress(f"loading {title}")
        yield [f"Loading {title}", *figures(build, [1, NODES, 10 * NODES], cost_of_loading, 2 * rounds)]
    for title, build in OPS.items():
        progress(title)
        yield [title, *figures(build, [1000, ELEMENTS, 10 * ELEMENTS], cost_of_running, min(rounds, 3))]


def report(rounds: int) -> str:
    return (
        f"Loading is `hotshape check` on graphs of {10 * NODES:,} nodes against {NODES:,}. The ops run on "
        f"{10 * ELEMENTS:,} elements\nagainst {ELEMENTS:,}. "
        "In brackets, what a model of next to no size costs is first taken off both.\n\n"
        + table(["Work", "Time, ms", "Growth", "Peak memory, MB", "Growth"], rows(rounds))
    )
