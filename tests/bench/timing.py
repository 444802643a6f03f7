"""Timing, with nothing but the standard library, since PyTorch's environment uses it too."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import comb
from statistics import median, median_high

CONFIDENCE = 0.95


def median_ms(run: Callable[[], object], seconds: float) -> float:
    """Of the runs that start within `seconds`, as `hotshape bench --turns` takes it."""

    def timed() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    end = time.perf_counter() + seconds
    times = [timed()]
    while time.perf_counter() < end:
        times.append(timed())
    return 1000 * median_high(times)


def median_token_ms(step: Callable[[int], object], context: int, tokens: int) -> float:
    """`step` gives a decoder that many tokens. Neither the context nor the first token after it is timed."""
    step(context)
    step(1)
    return median(median_ms(lambda: step(1), 0) for _ in range(tokens))


def interleave(contenders: Sequence[Callable[[], float]], rounds: int) -> list[list[float]]:
    """Each one's turns. The order rotates, so that a slow spell of the machine falls on all."""
    turns: list[list[float]] = [[] for _ in contenders]
    for first, offset in product(range(rounds), range(len(contenders))):
        index = (first + offset) % len(contenders)
        turns[index].append(contenders[index]())
    return turns


def take_turns(contenders: Sequence[Callable[[], float]], rounds: int) -> tuple[list[float], float]:
    return summarise(interleave(contenders, rounds))


def summarise(turns: Sequence[Sequence[float]]) -> tuple[list[float], float]:
    """Each one's median, and the spread of the least steady."""
    spread = max(median(abs(turn / median(times) - 1) for turn in times) for times in turns)
    return [median(times) for times in turns], spread


@dataclass(frozen=True)
class Ratio:
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:.2f} ({self.low:.2f} to {self.high:.2f})"


def paired_ratio(above: Sequence[float], below: Sequence[float]) -> Ratio:
    """The median of the rounds' ratios, with the sign test's interval.

    With fewer than six rounds, the interval is the whole range and falls short of CONFIDENCE.
    """
    ratios = sorted(first / second for first, second in zip(above, below, strict=True))
    count, dropped = len(ratios), 0
    while 2 * sum(comb(count, k) for k in range(dropped + 2)) <= (1 - CONFIDENCE) * 2**count:
        dropped += 1
    return Ratio(median(ratios), ratios[dropped], ratios[-1 - dropped])
