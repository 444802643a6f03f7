"""MiniLM with no settings, when every request brings a shape that has to be compiled."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median, quantiles

import numpy as np

from bench.measure import in_own_process, peer_session
from bench.report import progress, table
from bench.serving import contenders, workloads
from bench.serving.contenders import CPUS, Contender
from bench.serving.findings import Findings, at_most
from bench.timing import take_turns
from models.catalog import Inputs
from support import assert_outputs_close

LONGEST = 128
WARM_UP_LENGTHS = [LONGEST + 1, LONGEST + 2]
LENGTHS = [*WARM_UP_LENGTHS, *map(int, np.random.default_rng(0).permutation(LONGEST) + 1)]
MOST_ROUNDS = 3


def peer_times(model: Path, inputs: Sequence[Inputs]) -> list[float]:
    session, times = peer_session(model, CPUS), []
    for each in inputs:
        started = time.perf_counter()
        session.run(None, each)
        times.append(time.perf_counter() - started)
    return times


def server_times(
    start: Callable[[], AbstractContextManager[Contender]],
    workload: workloads.Workload,
    expected: Sequence[Inputs],
) -> list[float]:
    times, replies = [], []
    with start() as server:
        connection = server.connect()
        for request in workload.requests:
            started = time.perf_counter()
            replies.append(contenders.ask(connection, request))
            times.append(time.perf_counter() - started)
        connection.close()
    for reply, outputs in zip(replies, expected, strict=True):
        assert_outputs_close(dict(reply.outputs), outputs)
    return times


def measure(rounds: int, seconds: float) -> Findings:
    progress("MiniLM under shapes that never repeat")
    workload = workloads.minilm(LENGTHS)
    model, served = workload.model, partial(server_times, workload=workload, expected=workload.expected)
    timers: dict[str, Callable[[], list[float]]] = {
        "ONNX Runtime, called directly": lambda: in_own_process(peer_times, model, workload.inputs),
        "The Python server": lambda: served(lambda: contenders.python_server(model, 1, CPUS)),
        "Hotshape": lambda: served(lambda: contenders.hotshape(model)),
    }
    medians: dict[str, list[float]] = {name: [] for name in timers}

    def turn(name: str) -> float:
        times = [1000 * each for each in timers[name]()[len(WARM_UP_LENGTHS) :]]
        medians[name].append(median(times))
        return quantiles(times, n=100, method="inclusive")[98]

    rounds = min(rounds, MOST_ROUNDS)
    tails, spread = take_turns([partial(turn, name) for name in timers], rounds)
    rows = [
        [name, f"{median(medians[name]):.1f}", f"{tail:.1f}", f"{tail / tails[0]:.2f}x"]
        for name, tail in zip(timers, tails, strict=True)
    ]
    return Findings(
        f"Latency in ms of MiniLM for one client that sends each length from 1 to {LONGEST} once, shuffled, "
        f"after two others. Each of {rounds} turns starts a new process, and the servers' times include "
        f"Python's HTTP client. The spread of p99 is {spread:.0%}.\n\n"
        + table(["Contender", "p50", "p99", "p99 of ONNX Runtime's"], rows),
        [at_most("MiniLM under new shapes, p99 against ONNX Runtime", tails[-1] / tails[0], 1.3, "{:.2f}x")],
    )
