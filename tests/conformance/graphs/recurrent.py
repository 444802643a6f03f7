"""RNN, GRU and LSTM."""

import math
from itertools import product
from typing import Any

import numpy as np

from conformance.graph import Graph, Operand, Value, cases

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(g: Graph, cell: str, x: Value, hidden: int, full: bool, **attributes: Any) -> list[Value]:
    """If it is full, it has every optional input, and its recurrent weights are an input."""
    steps, batch, features = x.shape
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width = GATES[cell] * hidden
    recurrence = g.noise([directions, width, hidden]) / (2 * math.sqrt(hidden))
    operands: list[Operand] = [g.noise([directions, width, features]) / math.sqrt(features), recurrence]
    if full:
        lengths = np.resize(np.array([steps, 1, 0, steps - 1], np.int32), batch)
        operands[1:] = [g.feed(recurrence), g.noise([directions, 2 * width]) / 2, g.feed(lengths)]
        operands.append(g.input(directions, batch, hidden))
    if full and cell == "LSTM":
        operands += [g.input(directions, batch, hidden), g.noise([directions, 3 * hidden]) / 2]
    return g.op_with_outputs(3 if cell == "LSTM" else 2, cell, x, *operands, hidden_size=hidden, **attributes)


@cases(product(GATES, ["forward", "reverse", "bidirectional"], [(1, 150), (4, 3), (31, 20)]))
def recurrence(g: Graph, cell: str, direction: str, sizes: tuple[int, int]) -> list[Value]:
    x = g.input(6, sizes[0], 5)
    return [y for full in (False, True) for y in layer(g, cell, x, sizes[1], full, direction=direction)]


@cases(
    [
        *((cell, {"clip": 0.4}) for cell in GATES),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.4}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu", "Softsign"]}),
        ("RNN", {"activations": ["LeakyRelu", "Elu"], "activation_alpha": [0.2, 0.7]}),
        (
            "GRU",
            {
                "activations": ["HardSigmoid", "Softsign", "Sigmoid", "ScaledTanh"],
                "activation_alpha": [0.3, 0.8],
                "activation_beta": [0.4, 1.5],
            },
        ),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "Affine", "Softplus", "HardSigmoid", "ThresholdedRelu", "Tanh"],
                "activation_alpha": [0.3, 0.25, 0.1],
                "activation_beta": [0.1, 0.6],
            },
        ),
    ]
)
def recurrent_options(g: Graph, cell: str, attributes: dict[str, Any]) -> list[Value]:
    return layer(g, cell, g.input(5, 4, 3), 18, True, direction="bidirectional", **attributes)


@cases(product(GATES, ["forward", "reverse"]))
def wide_batch(g: Graph, cell: str, direction: str) -> list[Value]:
    """Each step is one ordinary product, and a sequence that has ended must be left alone."""
    hidden, batch = 100, 17
    width = GATES[cell] * hidden
    return g.op_with_outputs(
        3 if cell == "LSTM" else 2,
        cell,
        g.input(4, batch, 5),
        g.noise([1, width, 5]) / 2,
        g.noise([1, width, hidden]) / 20,
        g.noise([1, 2 * width]) / 2,
        g.feed(np.resize(np.array([4, 1, 0, 3], np.int32), batch)),
        g.input(1, batch, hidden),
        hidden_size=hidden,
        direction=direction,
        **({"linear_before_reset": 1} if cell == "GRU" else {}),
    )


@cases(GATES)
def stacked_recurrence(g: Graph, cell: str) -> Value:
    g.opset = 7
    x = g.feed(g.noise([40, 2, 8]), ["steps", "batch", 8])
    for _ in range(2):
        x = g.op("Squeeze", layer(g, cell, x, 32, False)[0], axes=[1])
    return x
