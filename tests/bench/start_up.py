"""From starting the daemon to MiniLM's first answer, beside the time that its peers take to load it."""

import os
import time
from functools import partial
from pathlib import Path

from bench.latency import UNCAPPED
from bench.measure import in_own_process
from bench.peer import RUNTIMES, import_openvino
from bench.report import progress, table
from bench.timing import take_turns
from models.catalog import Inputs, obtain, token_inputs
from support import Server


def peer_load_ms(runtime: str, model: Path, inputs: Inputs) -> float:
    import_openvino()
    start = time.perf_counter()
    RUNTIMES[runtime](model, inputs, len(os.sched_getaffinity(0)), False)
    return 1000 * (time.perf_counter() - start)


def first_answer_ms(model: Path, inputs: Inputs) -> float:
    # Memory that was freed a moment ago is quicker to get, so it waits as long as a peer's imports take.
    in_own_process(time.sleep, 0)
    start = time.perf_counter()
    with Server(model) as server:
        server.infer(model.stem, inputs)
        return 1000 * (time.perf_counter() - start)


def report(rounds: int) -> str:
    progress("the start of MiniLM")
    model, inputs = obtain("minilm"), token_inputs(1, 128)
    turns = [partial(in_own_process, peer_load_ms, peer.runtime, model, inputs) for peer in UNCAPPED.peers]
    times, spread = take_turns([*turns, partial(first_answer_ms, model, inputs)], 3 * rounds)
    header = [
        "Model",
        *(f"{peer.title} loads it" for peer in UNCAPPED.peers),
        "Hotshape answers",
        "Speed-up",
        "Spread",
    ]
    row = [
        "MiniLM, 1x128",
        *(f"{ms:.0f}" for ms in times),
        f"**{min(times[:-1]) / times[-1]:.2f}x**",
        f"{spread:.0%}",
    ]
    return (
        f"Milliseconds: the median of {3 * rounds} interleaved starts. "
        "Hotshape's run from exec to the first answer over HTTP.\n"
        "The peers' leave out Python's start, the imports and the first run.\n\n" + table(header, [row])
    )
