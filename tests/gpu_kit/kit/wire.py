"""Tensors as the Open Inference Protocol sends them, and how far one is from another."""

import json
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Tensor:
    name: str
    datatype: str
    shape: list[int]
    data: bytes


def encode(tensors: Sequence[Tensor]) -> tuple[bytes, int]:
    """A request's body, and the length of its JSON."""
    inputs = [
        {
            "name": t.name,
            "datatype": t.datatype,
            "shape": t.shape,
            "parameters": {"binary_data_size": len(t.data)},
        }
        for t in tensors
    ]
    head = json.dumps({"inputs": inputs, "parameters": {"binary_data_output": True}}).encode()
    return head + b"".join(t.data for t in tensors), len(head)


def decode(body: bytes, head_length: int) -> list[Tensor]:
    tensors, at = [], head_length
    for output in json.loads(body[:head_length])["outputs"]:
        start, at = at, at + output["parameters"]["binary_data_size"]
        tensors.append(Tensor(output["name"], output["datatype"], output["shape"], body[start:at]))
    return tensors


def error_of(actual: Tensor, expected: Tensor) -> float:
    """As a share of the largest expected magnitude. All but finite floats must be the same."""
    if (actual.datatype, actual.shape) != (expected.datatype, expected.shape):
        return math.inf
    if actual.datatype != "FP32":
        return 0 if actual.data == expected.data else math.inf
    worst = largest = 0.0
    for got, wanted in zip(array("f", actual.data), array("f", expected.data), strict=True):
        if math.isfinite(got) and math.isfinite(wanted):
            worst, largest = max(worst, abs(got - wanted)), max(largest, abs(wanted))
        elif repr(got) != repr(wanted):
            return math.inf
    return worst / largest if largest else math.inf if worst else 0
