"""The server: beside others under wrk, with its default settings, and at reading and writing text."""

import os
from collections.abc import Callable, Sequence

# Before ONNX Runtime is imported, which would otherwise report to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from bench.serving import defaults, footprint, new_shapes, peers, text, transports
from bench.serving.findings import Findings, summarise

ROUNDS, SECONDS = 4, 1.0

PARTS: dict[str, Callable[[int, float], Findings]] = {
    "peers": peers.measure,
    "grpc": transports.measure,
    "defaults": defaults.measure,
    "shapes": new_shapes.measure,
    "text": text.measure_speed,
    "growth": text.measure_growth,
    "idle": footprint.measure,
}


def report(rounds: int = ROUNDS, seconds: float = SECONDS, parts: Sequence[str] = tuple(PARTS)) -> str:
    findings = [PARTS[name](rounds, seconds) for name in parts]
    method = (
        f"Rates are from wrk on loopback, which shares the CPUs with the server: the median of {rounds} "
        f"interleaved turns of {seconds:g} s, each begun when the last server has gone quiet. "
        "A turn lasts until its last answer, except that the tiny MLP's is cut off at a whole second. "
        "Every server's answers first agreed with ONNX Runtime's, and no request failed. Spread is the "
        "median distance of a turn from the median, for the least steady contender."
    )
    return summarise(findings, method)
