"""Turns of wrk against servers that are already running."""

import json
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from bench.serving.contenders import CPUS, HERE, Contender
from bench.serving.workloads import Request, Workload
from bench.timing import take_turns
from support.process import PATIENCE_SECONDS

CROWD = 32
LONGEST_SETTLING_SECONDS = 10


@dataclass(frozen=True)
class Race:
    """For each contender, in their order."""

    rates: Sequence[float]
    cpu_microseconds: Sequence[float]
    spread: float


def cpu_seconds(contender: Contender) -> float:
    """Of its processes and their children."""
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(path.parent.name) in contender.pids or int(fields[1]) in contender.pids:
                ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def settle(contender: Contender) -> float:
    """Waits out the requests that wrk left behind, and threads that spin, and gives the CPU time."""
    deadline = time.monotonic() + LONGEST_SETTLING_SECONDS
    before, now = -1.0, cpu_seconds(contender)
    while now > before and time.monotonic() < deadline:
        time.sleep(0.04)
        before, now = now, cpu_seconds(contender)
    return now


@dataclass
class Turn:
    contender: Contender
    options: Sequence[str]
    arguments: Sequence[str]
    cpu_microseconds: list[float] = field(default_factory=list)

    def __call__(self) -> float:
        before = cpu_seconds(self.contender)
        url = f"http://{self.contender.address}"
        printed = subprocess.check_output(["wrk", *self.options, url, "--", *self.arguments], text=True)
        summary = json.loads(printed.splitlines()[-1])
        assert summary["failures"] == 0 and summary["answers"] > 0, printed
        self.cpu_microseconds.append(1e6 * (settle(self.contender) - before) / summary["answers"])
        return float(summary["answers"] / summary["seconds"])


@contextmanager
def turn_of_wrk(
    contender: Contender, requests: Sequence[Request], clients: int, seconds: float, is_tiny: bool = False
) -> Iterator[Turn]:
    """replay.lua has the two ways in which a turn ends. wrk's own takes whole seconds."""
    options = [
        f"--threads={min(clients, max(CPUS // 4, 1)) if is_tiny else 1}",
        f"--connections={clients}",
        f"--duration={math.ceil(seconds) + (0 if is_tiny else PATIENCE_SECONDS)}s",
        f"--timeout={PATIENCE_SECONDS}s",
        f"--script={HERE / 'replay.lua'}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(index)) for index in range(len(requests))]
        for file, request in zip(files, requests, strict=True):
            file.write_bytes(request.on_the_wire())
        yield Turn(contender, options, [str(0 if is_tiny else seconds), *map(str, files)])


def race(
    contenders: Sequence[Contender], workload: Workload, clients: int, rounds: int, seconds: float
) -> Race:
    with ExitStack() as stack:
        turns = [
            stack.enter_context(turn_of_wrk(each, workload.requests, clients, seconds, workload.is_tiny))
            for each in contenders
        ]
        for contender in contenders:
            settle(contender)
        rates, spread = take_turns(turns, rounds)
    return Race(rates, [median(turn.cpu_microseconds) for turn in turns], spread)
