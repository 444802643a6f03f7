"""The kit's four networks, each written once for any back end: one writes ONNX, and one is eager PyTorch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

Tensor = Any


class Ops(Protocol):
    def weight(self, shape: Sequence[int], spread: float, mean: float = 0) -> Tensor: ...
    def conv(self, x: Tensor, w: Tensor, stride: int, pad: int, groups: int) -> Tensor: ...
    def batch_norm(self, x: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, var: Tensor) -> Tensor: ...
    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor: ...
    def linear(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor: ...
    def relu(self, x: Tensor) -> Tensor: ...
    def relu6(self, x: Tensor) -> Tensor: ...
    def gelu(self, x: Tensor) -> Tensor: ...
    def add(self, x: Tensor, y: Tensor) -> Tensor: ...
    def max_pool(self, x: Tensor) -> Tensor: ...
    def mean(self, x: Tensor, axes: Sequence[int]) -> Tensor: ...
    def look_up(self, table: Tensor, ids: Tensor) -> Tensor: ...
    def mask_to_bias(self, mask: Tensor) -> Tensor: ...
    def attention(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor: ...
    def to_tokens(self, first: Tensor, patches: Tensor) -> Tensor: ...
    def first_token(self, x: Tensor) -> Tensor: ...


WIDTH, HEADS, TOKENS, VOCABULARY = 768, 12, 128, 30522


def _conv(
    n: Ops, x: Tensor, channels: tuple[int, int], size: int, stride: int = 1, groups: int = 1
) -> Tensor:
    """With its batch norm."""
    depth, out = channels[0] // groups, [channels[1]]
    w = n.weight([*out, depth, size, size], math.sqrt(1.3 / (depth * size * size)))
    norm = n.weight(out, 0.1, 1), n.weight(out, 0.1), n.weight(out, 0.1), n.weight(out, 0.1, 1)
    return n.batch_norm(n.conv(x, w, stride, size // 2, groups), *norm)


def _linear(n: Ops, x: Tensor, inputs: int, outputs: int) -> Tensor:
    return n.linear(x, n.weight([outputs, inputs], inputs**-0.5), n.weight([outputs], 0.1))


def _norm(n: Ops, x: Tensor) -> Tensor:
    return n.layer_norm(x, n.weight([WIDTH], 0.1, 1), n.weight([WIDTH], 0.1))


def _attend(n: Ops, x: Tensor, bias: Tensor) -> Tensor:
    q, k, v = (_linear(n, x, WIDTH, WIDTH) for _ in range(3))
    return _linear(n, n.attention(q, k, v, bias), WIDTH, WIDTH)


def _feed_forward(n: Ops, x: Tensor) -> Tensor:
    return _linear(n, n.gelu(_linear(n, x, WIDTH, 4 * WIDTH)), 4 * WIDTH, WIDTH)


def resnet50(n: Ops, image: Tensor) -> Tensor:
    x, channels = n.max_pool(n.relu(_conv(n, image, (3, 64), 7, 2))), 64
    for width, blocks, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for block in range(blocks):
            stride = 1 if block else first_stride
            y = n.relu(_conv(n, x, (channels, width), 1))
            y = n.relu(_conv(n, y, (width, width), 3, stride))
            y = _conv(n, y, (width, 4 * width), 1)
            x = n.relu(n.add(y, x if block else _conv(n, x, (channels, 4 * width), 1, stride)))
            channels = 4 * width
    return _linear(n, n.mean(x, [2, 3]), channels, 1000)


def mobilenetv2(n: Ops, image: Tensor) -> Tensor:
    x, channels = n.relu6(_conv(n, image, (3, 32), 3, 2)), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for width, blocks, first_stride in stages:
        for block in range(blocks):
            wide = channels if width == 16 else 6 * channels
            y = x if wide == channels else n.relu6(_conv(n, x, (channels, wide), 1))
            y = n.relu6(_conv(n, y, (wide, wide), 3, 1 if block else first_stride, groups=wide))
            y = _conv(n, y, (wide, width), 1)
            x, channels = n.add(y, x) if block else y, width
    return _linear(n, n.mean(n.relu6(_conv(n, x, (channels, 1280), 1)), [2, 3]), 1280, 1000)


def bert(n: Ops, ids: Tensor, mask: Tensor) -> Tensor:
    x = n.add(n.look_up(n.weight([VOCABULARY, WIDTH], 1), ids), n.weight([TOKENS, WIDTH], 1))
    x, bias = _norm(n, x), n.mask_to_bias(mask)
    for _ in range(12):
        x = _norm(n, n.add(_attend(n, x, bias), x))
        x = _norm(n, n.add(_feed_forward(n, x), x))
    return n.mean(x, [1])


def vit(n: Ops, image: Tensor) -> Tensor:
    patches = n.conv(image, n.weight([WIDTH, 3, 16, 16], 768**-0.5), 16, 0, 1)
    x = n.add(n.to_tokens(n.weight([1, 1, WIDTH], 1), patches), n.weight([197, WIDTH], 0.5))
    for _ in range(12):
        x = n.add(_attend(n, _norm(n, x), None), x)
        x = n.add(_feed_forward(n, _norm(n, x)), x)
    return _linear(n, _norm(n, n.first_token(x)), WIDTH, 1000)


@dataclass(frozen=True)
class Network:
    title: str
    run: Callable[..., Tensor]
    inputs: dict[str, tuple[str, list[int]]]  # each one's datatype, and its shape after the batch


IMAGE = {"image": ("FP32", [3, 224, 224])}
TEXT = {"ids": ("INT64", [TOKENS]), "mask": ("INT64", [TOKENS])}
NETWORKS = {
    "resnet50": Network("ResNet-50", resnet50, IMAGE),
    "mobilenetv2": Network("MobileNetV2", mobilenetv2, IMAGE),
    "bert": Network(f"BERT-base, {TOKENS} tokens", bert, TEXT),
    "vit": Network("ViT-B/16", vit, IMAGE),
}
