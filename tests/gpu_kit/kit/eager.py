"""The networks in eager PyTorch, in true FP32. It calls the functional API, which costs less than modules."""

import ctypes
import math
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch.nn import functional

from . import wire
from .networks import HEADS, WIDTH, Network, Tensor

torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True
torch.set_grad_enabled(False)


def find_device(name: str | None) -> str:
    return name or ("cuda" if torch.cuda.is_available() else "cpu")


def describe(device: str) -> str:
    where = (
        "the CPU" if device == "cpu" else getattr(torch, torch.device(device).type).get_device_name(device)
    )
    return f"PyTorch {torch.__version__} on {where}"


class Eager:
    def __init__(self, network: Network, weights: Path, shapes: Sequence[Sequence[int]], device: str) -> None:
        flat = torch.frombuffer(bytearray(weights.read_bytes()), dtype=torch.float32)
        parts = flat.split([math.prod(shape) for shape in shapes])
        self._weights = [part.view(shape).to(device) for part, shape in zip(parts, shapes, strict=True)]
        self._unused: Iterator[Tensor] = iter(())
        self._network, self._device = network, device

    def _run(self, inputs: Sequence[Tensor]) -> Tensor:
        self._unused = iter(self._weights)
        return self._network.run(self, *(x.to(self._device) for x in inputs)).cpu()

    def prepare(self, inputs: Sequence[wire.Tensor]) -> Callable[[], Tensor]:
        """Like a run of Hotshape's, the call starts and ends with tensors in the host's memory."""
        types = {"FP32": torch.float32, "INT64": torch.int64}
        tensors = [torch.frombuffer(bytearray(t.data), dtype=types[t.datatype]).view(t.shape) for t in inputs]
        return lambda: self._run(tensors)

    def answer(self, inputs: Sequence[wire.Tensor]) -> wire.Tensor:
        y = self.prepare(inputs)().contiguous()
        return wire.Tensor("y", "FP32", list(y.shape), ctypes.string_at(y.data_ptr(), 4 * y.numel()))

    def median_ms(self, inputs: Sequence[wire.Tensor], seconds: float) -> float:
        run, times = self.prepare(inputs), list[float]()
        while len(times) < 7 or sum(times[2:]) < seconds:
            began = time.perf_counter()
            run()
            times.append(time.perf_counter() - began)
        return statistics.median(times[2:]) * 1e3

    def weight(self, shape: Sequence[int], spread: float, mean: float = 0) -> Tensor:
        return next(self._unused)

    def conv(self, x: Tensor, w: Tensor, stride: int, pad: int, groups: int) -> Tensor:
        return functional.conv2d(x, w, None, stride, pad, 1, groups)

    def batch_norm(self, x: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, var: Tensor) -> Tensor:
        return functional.batch_norm(x, mean, var, scale, shift)

    def layer_norm(self, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
        return functional.layer_norm(x, [WIDTH], scale, shift)

    def linear(self, x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
        return functional.linear(x, w, bias)

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def relu6(self, x: Tensor) -> Tensor:
        return x.clamp_(0, 6)

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def max_pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.mean(axes)

    def look_up(self, table: Tensor, ids: Tensor) -> Tensor:
        return functional.embedding(ids, table)

    def mask_to_bias(self, mask: Tensor) -> Tensor:
        return (1 - mask[:, None, None, :].float()) * -1e30

    def attention(self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor) -> Tensor:
        q, k, v = (x.view(len(x), -1, HEADS, WIDTH // HEADS).transpose(1, 2) for x in (q, k, v))
        return functional.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)

    def to_tokens(self, first: Tensor, patches: Tensor) -> Tensor:
        return torch.cat([first.expand(len(patches), -1, -1), patches.flatten(2).transpose(1, 2)], 1)

    def first_token(self, x: Tensor) -> Tensor:
        return x[:, 0]
