"""Seeded weights and inputs. Python draws numbers slowly, so a large tensor is cut from a pool of them."""

import math
import random
from array import array
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from .networks import VOCABULARY, Network
from .wire import Tensor

POOL = 1 << 15


@cache
def _pool(spread: float, mean: float) -> bytes:
    source = random.Random(0)
    return array("f", [source.gauss(mean, spread) for _ in range(POOL)]).tobytes()


def _noise(source: random.Random, count: int, spread: float, mean: float) -> bytes:
    pool, pieces = _pool(spread, mean), []
    while count > 0:
        length = min(source.randrange(100, 1000), count)
        start = source.randrange(POOL - length)
        pieces.append(pool[4 * start : 4 * (start + length)])
        count -= length
    return b"".join(pieces)


def write_weights(path: Path, weights: Iterable[tuple[Sequence[int], float, float]]) -> None:
    source = random.Random(1)
    with path.open("wb") as file:
        for shape, spread, mean in weights:
            file.write(_noise(source, math.prod(shape), spread, mean))


def inputs_of(network: Network, batch: int) -> list[Tensor]:
    source, tensors = random.Random(batch), []
    for name, (datatype, shape) in network.inputs.items():
        count = batch * math.prod(shape)
        if name == "image":
            data = _noise(source, count, 1, 0)
        elif name == "ids":
            data = array("q", [source.randrange(VOCABULARY) for _ in range(count)]).tobytes()
        else:
            data = array(
                "q", [at < shape[0] - 5 - row for row in range(batch) for at in range(shape[0])]
            ).tobytes()
        tensors.append(Tensor(name, datatype, [batch, *shape], data))
    return tensors
