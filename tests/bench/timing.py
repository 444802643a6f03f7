"""Timing, with nothing but the standard library, since PyTorch's environment uses it too."""

import time
from collections.abc import Callable, Sequence
from itertools import product
from statistics import median

WARM_UP_RUNS = 3


def median_ms(run: Callable[[], object], seconds: float) -> float:
    def timed() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    for _ in range(WARM_UP_RUNS):
        run()
    end = time.perf_counter() + seconds
    times = [timed()]
    while time.perf_counter() < end:
        times.append(timed())
    return 1000 * median(times)


def take_turns(contenders: Sequence[Callable[[], float]], rounds: int) -> tuple[list[float], float]:
    """Each one's median, and the spread of the least steady.

    The order rotates, so that a slow spell of the machine falls on all.
    """
    turns: list[list[float]] = [[] for _ in contenders]
    for first, offset in product(range(rounds), range(len(contenders))):
        index = (first + offset) % len(contenders)
        turns[index].append(contenders[index]())
    spread = max(median(abs(turn / median(times) - 1) for turn in times) for times in turns)
    return [median(times) for times in turns], spread
