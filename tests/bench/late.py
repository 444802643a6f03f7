"""What late shapes cost, on the piper voice: time beside ONNX Runtime, and memory over a thousand lengths."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

from bench.measure import peer_session, resident_bytes, serve
from bench.report import progress, table
from models.catalog import Inputs
from models.piper import SENTENCES, speech, voice

LENGTHS = 1000
SPOKEN = 60  # the rest of a row is padding, which keeps the audio short


def milliseconds(run: Callable[[Inputs], object], inputs: Inputs) -> float:
    started = time.perf_counter()
    run(inputs)
    return 1000 * (time.perf_counter() - started)


def latency_row(threads: int, rounds: int) -> list[str]:
    progress(f"piper, threads: {threads}")
    peer = partial(peer_session(voice(), threads).run, None)
    with serve(voice(), threads, "auto") as server:
        ours = partial(server.infer, voice().stem)
        for run in (peer, ours):
            run(speech(SENTENCES[-1]))
        # Each is a little longer than the last, so every request compiles anew, and is then sent again.
        requests = [speech(SENTENCES[5] + " ə" * turn) for turn in range(rounds)]
        times = [[milliseconds(run, inputs) for run in (peer, ours, ours)] for inputs in requests]
    ratios = [median(turn[column] / turn[0] for turn in times) for column in (1, 2)]
    return [str(threads), f"{median(turn[0] for turn in times):.0f}", *(f"{ratio:.2f}x" for ratio in ratios)]


def memory_rows() -> list[list[str]]:
    progress(f"piper over {LENGTHS} lengths")
    random, sizes = np.random.default_rng(0), []
    with serve(voice(), 1, "auto") as server:
        for length in random.permutation(LENGTHS) + 1:
            inputs = speech("", noise=0.667) | {
                "input": random.integers(1, 130, (1, length)),
                "input_lengths": np.array([min(length, 1 + length % SPOKEN)]),
            }
            server.infer(voice().stem, inputs)
            sizes.append(resident_bytes(server.process.pid))
    return [
        [f"{first + 1} to {first + 200}", f"{max(sizes[first : first + 200]) / 1e6:.0f}"]
        for first in range(0, LENGTHS, 200)
    ]


def report(thread_counts: list[int], rounds: int) -> str:
    latency = table(
        ["Threads", "ONNX Runtime, ms", "A new length", "A length seen before"],
        [latency_row(threads, rounds) for threads in thread_counts],
    )
    return (
        "piper speaking one sentence: over HTTP for Hotshape, and in process for ONNX Runtime.\n\n"
        f"{latency}\n\n"
        f"The same over every length from 1 to {LENGTHS} phonemes, shuffled, with up to {SPOKEN} spoken.\n\n"
        + table(["Requests", "Most resident, MB"], memory_rows())
    )
