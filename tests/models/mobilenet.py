"""MobileNetV2 (Sandler et al., 2018) with seeded random weights, which cost the same to run as trained ones.

Each batch norm takes its statistics from sample images. Without that the signal would fade or saturate on
its way through 52 layers, and a wrong answer could look right.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view

from models.network import Floats, Network, fold_batch_norm

# Expansion, channels, blocks, stride of the first block.
STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
CLASSES = 1000


@dataclass(frozen=True)
class Features:
    """A value in the graph, with what it holds for the sample images."""

    name: str
    sample: Floats

    @property
    def channels(self) -> int:
        return int(self.sample.shape[1])


def convolve(x: Floats, kernel: Floats, stride: int, groups: int) -> Floats:
    size = kernel.shape[-1]
    padded = np.pad(x, [(0, 0), (0, 0), (size // 2,) * 2, (size // 2,) * 2])
    windows = sliding_window_view(padded, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]
    depthwise = "nchwij,cxij->nchw"
    result: Floats = np.einsum(
        "nchwij,ocij->nohw" if groups == 1 else depthwise, windows, kernel, optimize=True
    )
    return result


def mobilenet_v2() -> onnx.ModelProto:
    net = Network()
    rng = np.random.default_rng(0)

    def normal(*shape: int, mean: float = 0, spread: float = 1) -> Floats:
        return rng.normal(mean, spread, shape).astype(np.float32)

    def conv_norm(x: Features, channels: int, size: int, stride: int = 1, groups: int = 1) -> Features:
        kernel = normal(channels, x.channels // groups, size, size)
        raw = convolve(x.sample, kernel, stride, groups)
        # A positive shift keeps most units awake, so that rounding errors do not grow from layer to layer.
        scale, shift = normal(2, channels, mean=1, spread=0.1)
        kernel, bias = fold_batch_norm(kernel, scale, shift, raw.mean((0, 2, 3)), raw.var((0, 2, 3)))
        sample = convolve(x.sample, kernel, stride, groups) + bias.reshape(-1, 1, 1)
        return Features(net.conv(x.name, kernel, bias, stride, groups), sample)

    def relu6(x: Features) -> Features:
        return Features(net.relu6(x.name), x.sample.clip(0, 6))

    def block(x: Features, expansion: int, channels: int, stride: int) -> Features:
        y = x if expansion == 1 else relu6(conv_norm(x, x.channels * expansion, 1))
        y = conv_norm(relu6(conv_norm(y, y.channels, 3, stride, groups=y.channels)), channels, 1)
        if y.sample.shape != x.sample.shape:
            return y
        return Features(net.add("Add", y.name, x.name), y.sample + x.sample)

    x = relu6(conv_norm(Features(net.input, normal(2, 3, 224, 224)), 32, 3, stride=2))
    for expansion, channels, blocks, stride in STAGES:
        for index in range(blocks):
            x = block(x, expansion, channels, stride if index == 0 else 1)
    x = relu6(conv_norm(x, 1280, 1))
    return net.classifier(x.name, normal(CLASSES, x.channels, spread=0.03), normal(CLASSES, spread=0.1))
