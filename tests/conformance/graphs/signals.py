"""Fourier transforms, windows and mel filters."""

from itertools import product

import numpy as np
from onnx import TensorProto

from conformance.graph import Graph, Value, cases


# Powers of two, other small factors, and primes that are too large for a pass.
@cases([1, 2, 7, 17, 64, 90, 143, 202])
def dft(g: Graph, length: int) -> list[Value]:
    real, both = g.input(2, length, 3, 1), g.input(2, length, 3, 2)
    return [
        g.op("DFT", real),
        g.op("DFT", real, onesided=1),
        g.op("DFT", both),
        g.op("DFT", both, inverse=1),
        g.op("DFT", both, length + 5),
        g.op("DFT", both, length // 2 + 1, inverse=1),
        g.op("DFT", both, axis=-2),
    ]


@cases(["float32", "float64"])
def dft_in_opset_20(g: Graph, dtype: str) -> list[Value]:
    g.opset = 20
    x = g.feed(g.noise([3, 6, 9, 2], dtype))
    return [
        g.op("DFT", x),
        g.op("DFT", x, None, 1),
        *(g.op("DFT", x, length, inverse=1, onesided=1) for length in (None, 17)),
    ]


@cases([(256, 160), (32, 1), (31, 50), (100, 900)])
def stft(g: Graph, frame: int, step: int) -> list[Value]:
    x = g.input(2, 900, 1)
    return [
        g.op("STFT", x, step, g.op("HannWindow", frame)),
        g.op("STFT", x, step, None, frame, onesided=0),
        g.op("STFT", g.input(1, 900, 2), step, g.input(frame), frame, onesided=0),
    ]


@cases(product(["HannWindow", "HammingWindow", "BlackmanWindow"], [0, 1]))
def cosine_window(g: Graph, op: str, periodic: int) -> list[Value]:
    return [
        g.op(op, g.feed(np.int32(9)), periodic=periodic),
        g.op(op, 400, periodic=periodic, output_datatype=TensorProto.DOUBLE),
    ]


@cases([(80, 400, 16000, 0.0, 8000.0), (40, 512, 22050, 125.0, 7600.0), (8, 15, 8192, 20.0, 3000.0)])
def mel_filters(g: Graph, bands: int, length: int, rate: int, low: float, high: float) -> Value:
    return g.op("MelWeightMatrix", bands, length, rate, g.feed(np.float32(low)), high)
