"""Builds small ONNX models."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import onnx.parser
from onnx import helper, numpy_helper

from .wire import Tensors

# A type and a shape. A dim is a size, a name, or None; a shape of None has no known rank.
Port = tuple[npt.DTypeLike, Sequence[int | str | None] | None]


def node(op: str, inputs: str, outputs: str, **attributes: Any) -> onnx.NodeProto:
    """node("Add", "a b", "sum"). A name of "-" leaves an optional input out."""
    names = ["" if name == "-" else name for name in inputs.split()]
    return helper.make_node(op, names, outputs.split(), **attributes)


def _declare(ports: Mapping[str, Port]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in ports.items()
    ]


def build_model(
    nodes: Sequence[onnx.NodeProto],
    inputs: Mapping[str, Port],
    outputs: Mapping[str, Port],
    constants: Tensors | None = None,
    opset: int = 17,
) -> onnx.ModelProto:
    initializers = [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", _declare(inputs), _declare(outputs), initializers)
    versions = {each.domain: 1 for each in nodes} | {"": opset}
    imports = [helper.make_opsetid(domain, version) for domain, version in versions.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=8)


def parse_model(text: str, opset: int = 18) -> onnx.ModelProto:
    """A graph, and any functions of the domain "local", in ONNX's text syntax."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>{text}')


def save_model(model: onnx.ModelProto, path: Path, settings: Mapping[str, Any] | None = None) -> Path:
    """Writes the model, and its settings beside it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    if settings is not None:
        path.with_suffix(".json").write_text(json.dumps(settings))
    return path
