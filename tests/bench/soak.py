"""The daemon's memory through a long storm of good, bad and vanishing clients."""

import tempfile
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bench.report import progress, table
from e2e import zoo
from stress.storm import Storm, furnish
from support import Server, random_inputs, save_model

CLIENTS = 8
PERIODS = 5
LEVEL_MB = 5
CONTROL_MINUTES = 1


class Sample(NamedTuple):
    acts: int
    loads: float
    resident_mb: float
    threads: float
    descriptors: float


def rage(storm: Storm, seconds: float, between_acts: Callable[[Server], object]) -> Sample:
    def goes_on() -> bool:
        between_acts(server)
        return time.monotonic() < end

    server, end = storm.server, time.monotonic() + seconds
    storm.rage(CLIENTS, goes_on)
    server.wait_until(lambda: server.metric("hotshape_connections") == 1)
    resident, threads, descriptors = (
        server.metric(f"process_{name}") for name in ("resident_memory_bytes", "threads", "open_fds")
    )
    sample = Sample(
        storm.done.total(), server.metric("hotshape_loads_total"), resident / 1e6, threads, descriptors
    )
    progress(str(sample))
    return sample


def soak(minutes: float, between_acts: Callable[[Server], object], **settings: int) -> list[Sample]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save_model(zoo.dense(), folder / "models" / "hoard.onnx")
        with Server(*furnish(folder, **settings)) as server:
            storm = Storm(server, folder)
            return [rage(storm, 60 * minutes / PERIODS, between_acts) for _ in range(PERIODS)]


def growth_mb(samples: list[Sample]) -> float:
    """The first two periods fill the caches."""
    return samples[-1].resident_mb - max(sample.resident_mb for sample in samples[:2])


def control() -> list[Sample]:
    """A server that is brought a new shape after each act, and keeps them all."""
    rows = count(1)
    return soak(
        CONTROL_MINUTES,
        lambda server: server.infer("hoard", random_inputs(x=[next(rows), 4])),
        max_cached_variants=10**6,
        max_cached_bytes=1 << 32,
    )


def report(minutes: float) -> str:
    hoarded = growth_mb(control())
    if hoarded <= LEVEL_MB:
        raise SystemExit(f"The control grew by only {hoarded:.0f} MB, so growth would not be noticed.")
    samples = soak(minutes, lambda _: time.sleep(0.01))
    header = ["After, min", "Clients' acts", "Loads", "Resident, MB", "Threads", "Descriptors"]
    rows = [
        [f"{minutes * period / PERIODS:g}", *(f"{each:,.0f}" for each in sample)]
        for period, sample in enumerate(samples, 1)
    ]
    verdict = "levelled off" if growth_mb(samples) <= LEVEL_MB else "DID NOT level off"
    return (
        f"{CLIENTS} clients. Every good request was answered rightly. Memory {verdict}: it changed by "
        f"{growth_mb(samples):+.0f} MB, and a control that hoards by {hoarded:+.0f} MB.\n\n"
        + table(header, rows)
    )
