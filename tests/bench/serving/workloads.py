"""The models, each of which is served as "m", and the requests that they are sent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from models.catalog import Inputs, image_inputs, made_once, obtain, token_inputs
from support import (
    Port,
    binary_request,
    build_model,
    json_request,
    node,
    random_inputs,
    reference,
    save_model,
)

INFER = "/v2/models/m/infer"
MLP_WIDTHS = (16, 32, 32, 4)
MIXED_LENGTHS = (23, 9, 64, 14, 41, 128, 18, 33, 7, 87, 27, 12, 52, 20, 105, 16)


@dataclass(frozen=True)
class Request:
    body: bytes
    headers: dict[str, str]
    path: str = INFER

    def on_the_wire(self) -> bytes:
        headers = self.headers | {"Host": "localhost", "Content-Length": str(len(self.body))}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {self.path} HTTP/1.1\r\n{lines}\r\n".encode() + self.body


def compact_json(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


@dataclass(frozen=True)
class Workload:
    title: str
    model: Path
    inputs: Sequence[Inputs]
    is_binary: bool
    is_tiny: bool = False  # it is answered so fast that any work in the client would show

    @cached_property
    def requests(self) -> list[Request]:
        if self.is_binary:
            return [Request(*binary_request(each)) for each in self.inputs]
        headers = {"Content-Type": "application/json"}
        return [Request(compact_json(json_request(each)), headers) for each in self.inputs]

    @cached_property
    def expected(self) -> list[Inputs]:
        return [reference(self.model, each) for each in self.inputs]


def write_mlp(path: Path) -> None:
    constants: Inputs = {}
    nodes, last = [], "x"
    for layer, (before, after) in enumerate(pairwise(MLP_WIDTHS)):
        weights = random_inputs(layer, w=[before, after], b=[after])
        constants |= {f"w{layer}": weights["w"] / np.float32(before**0.5), f"b{layer}": weights["b"]}
        nodes.append(node("Gemm", f"{last} w{layer} b{layer}", f"sum{layer}"))
        is_last = layer == len(MLP_WIDTHS) - 2
        last = "y" if is_last else f"hidden{layer}"
        nodes.append(node("Softmax" if is_last else "Relu", f"sum{layer}", last))
    inputs: Port = (np.float32, ["batch", MLP_WIDTHS[0]])
    outputs: Port = (np.float32, ["batch", MLP_WIDTHS[-1]])
    save_model(build_model(nodes, {"x": inputs}, {"y": outputs}, constants), path)


def tiny_mlp() -> Workload:
    inputs = random_inputs(x=[1, MLP_WIDTHS[0]])
    return Workload(
        "Tiny MLP, JSON", made_once("tiny-mlp", write_mlp), [inputs], is_binary=False, is_tiny=True
    )


def resnet(is_binary: bool) -> Workload:
    title = f"ResNet-18, {'binary' if is_binary else 'JSON'}"
    return Workload(title, obtain("resnet18"), [image_inputs(1)], is_binary)


def minilm(lengths: Sequence[int] = MIXED_LENGTHS) -> Workload:
    inputs = [token_inputs(1, length) for length in lengths]
    return Workload("MiniLM, mixed lengths", obtain("minilm"), inputs, is_binary=True)
