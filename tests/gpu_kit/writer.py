"""Writes one of the kit's networks as ONNX, in the form that PyTorch exports. The weights stay outside."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from gpu_kit.kit.networks import HEADS, WIDTH, Network


class Writer:
    def __init__(self, network: Network) -> None:
        self.weights: list[tuple[Sequence[int], float, float]] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._offset = 0
        types = {"FP32": TensorProto.FLOAT, "INT64": TensorProto.INT64}
        inputs = [
            helper.make_tensor_value_info(name, types[datatype], ["batch", *shape])
            for name, (datatype, shape) in network.inputs.items()
        ]
        output = helper.make_tensor_value_info(
            network.run(self, *network.inputs), types["FP32"], ["batch", None]
        )
        graph = helper.make_graph(self._nodes, "network", inputs, [output], self._constants)
        self.model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)

    def _operand(self, x: Any) -> str:
        if isinstance(x, str):
            return x
        values = np.asarray(x, np.float32 if isinstance(x, float) else np.int64)
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def _op(self, op: str, *operands: Any, **attributes: Any) -> str:
        name = f"{op}{len(self._nodes)}"
        self._nodes.append(
            helper.make_node(op, list(map(self._operand, operands)), [name], name, **attributes)
        )
        return name

    def weight(self, shape: Sequence[int], spread: float, mean: float = 0) -> str:
        tensor = TensorProto(name=f"weight{len(self.weights)}", data_type=TensorProto.FLOAT, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        length = 4 * math.prod(shape)
        for key, value in {"location": "weights", "offset": self._offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._offset += length
        self._constants.append(tensor)
        self.weights.append((shape, spread, mean))
        return tensor.name

    def conv(self, x: str, w: str, stride: int, pad: int, groups: int) -> str:
        return self._op("Conv", x, w, strides=[stride] * 2, pads=[pad] * 4, group=groups)

    def batch_norm(self, x: str, scale: str, shift: str, mean: str, var: str) -> str:
        return self._op("BatchNormalization", x, scale, shift, mean, var)

    def layer_norm(self, x: str, scale: str, shift: str) -> str:
        return self._op("LayerNormalization", x, scale, shift)

    def linear(self, x: str, w: str, bias: str) -> str:
        return self.add(self._op("MatMul", x, self._op("Transpose", w)), bias)

    def relu(self, x: str) -> str:
        return self._op("Relu", x)

    def relu6(self, x: str) -> str:
        return self._op("Clip", x, 0.0, 6.0)

    def gelu(self, x: str) -> str:
        return self._op("Gelu", x)

    def add(self, x: str, y: str) -> str:
        return self._op("Add", x, y)

    def max_pool(self, x: str) -> str:
        return self._op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean(self, x: str, axes: Sequence[int]) -> str:
        return self._op("ReduceMean", x, axes, keepdims=0)

    def look_up(self, table: str, ids: str) -> str:
        return self._op("Gather", table, ids)

    def mask_to_bias(self, mask: str) -> str:
        kept = self._op("Cast", self._op("Unsqueeze", mask, [1, 2]), to=TensorProto.FLOAT)
        return self._op("Mul", self._op("Sub", 1.0, kept), -1e30)

    def attention(self, q: str, k: str, v: str, bias: str | None) -> str:
        size = WIDTH // HEADS
        q, k, v = (
            self._op("Transpose", self._op("Reshape", x, [0, 0, HEADS, size]), perm=perm)
            for x, perm in [(q, [0, 2, 1, 3]), (k, [0, 2, 3, 1]), (v, [0, 2, 1, 3])]
        )
        scores = self._op("Mul", self._op("MatMul", q, k), size**-0.5)
        weights = self._op("Softmax", self.add(scores, bias) if bias else scores)
        heads = self._op("Transpose", self._op("MatMul", weights, v), perm=[0, 2, 1, 3])
        return self._op("Reshape", heads, [0, 0, WIDTH])

    def to_tokens(self, first: str, patches: str) -> str:
        rest = self._op("Transpose", self._op("Reshape", patches, [0, WIDTH, -1]), perm=[0, 2, 1])
        shape = self._op("Concat", self._op("Shape", patches, end=1), [1, 1], axis=0)
        return self._op("Concat", self._op("Expand", first, shape), rest, axis=1)

    def first_token(self, x: str) -> str:
        return self._op("Gather", x, 0, axis=1)
