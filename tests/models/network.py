"""Writes image classifiers as PyTorch's exporter spells them, so that getting one needs no PyTorch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Floats = NDArray[np.float32]

IMAGE_SHAPE = (3, 224, 224)
BATCH_NORM_EPSILON = 1e-5


def fold_batch_norm(
    kernel: Floats, scale: Floats, shift: Floats, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """The kernel and bias of a convolution with its batch norm: the exporter writes the two as one Conv."""
    gain = scale / np.sqrt(variance + np.float32(BATCH_NORM_EPSILON))
    return kernel * gain.reshape(-1, 1, 1, 1), shift - mean * gain


class Network:
    """A graph under construction. Each method adds a layer and returns the name of its output."""

    input = "input"

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []

    def add(self, op: str, *inputs: str | Floats, **attributes: Any) -> str:
        name = f"{op}_{len(self._nodes)}"
        names = [self._weight(x) if isinstance(x, np.ndarray) else x for x in inputs]
        self._nodes.append(helper.make_node(op, names, [f"{name}_output"], name, **attributes))
        return f"{name}_output"

    def conv(self, x: str, kernel: Floats, bias: Floats, stride: int = 1, groups: int = 1) -> str:
        size = kernel.shape[-1]
        return self.add("Conv", x, kernel, bias, group=groups, **_window(size, stride))

    def max_pool(self, x: str, size: int, stride: int) -> str:
        return self.add("MaxPool", x, ceil_mode=0, **_window(size, stride))

    def relu6(self, x: str) -> str:
        low, high = (self.add("Constant", value=numpy_helper.from_array(np.array(v, "f"))) for v in (0, 6))
        return self.add("Clip", x, low, high)

    def classifier(self, x: str, weight: Floats, bias: Floats) -> onnx.ModelProto:
        """Ends the network with global pooling and a linear layer."""
        x = self.add("Flatten", self.add("GlobalAveragePool", x), axis=1)
        self.add("Gemm", x, weight, bias, alpha=1.0, beta=1.0, transB=1)
        self._nodes[-1].output[0] = "logits"
        return self._model(["batch", len(bias)])

    def _weight(self, array: Floats) -> str:
        self._weights.append(numpy_helper.from_array(array, f"weight_{len(self._weights)}"))
        return self._weights[-1].name

    def _model(self, output_shape: Sequence[str | int]) -> onnx.ModelProto:
        image = helper.make_tensor_value_info(self.input, TensorProto.FLOAT, ["batch", *IMAGE_SHAPE])
        logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, output_shape)
        graph = helper.make_graph(self._nodes, "main_graph", [image], [logits], self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def _window(size: int, stride: int) -> dict[str, list[int]]:
    return {"dilations": [1, 1], "kernel_shape": [size] * 2, "pads": [size // 2] * 4, "strides": [stride] * 2}
