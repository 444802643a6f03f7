"""The time of a run on one thread, with no server."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from bench.measure import hotshape_answer, standing_hotshape, standing_peer
from bench.report import progress, table
from bench.serving.findings import Findings, amount, at_least
from bench.tables.ensembles import ASKED, ENSEMBLES, FEATURES, FITTED, LIGHTGBM_FILE, PEERS, Ensemble, rows
from bench.timing import interleave, paired_ratio
from models.catalog import made_once
from support import ROOT, build_model, node, save_model
from support.wire import Array

ENV = os.environ | {"PYTHONPATH": str(ROOT / "tests")}


def write_empty(path: Path) -> None:
    port = (np.float32, [None, FEATURES])
    save_model(build_model([node("Identity", "x", "y")], {"x": port}, {"y": port}), path)


def onnx_runtime(model: Path) -> list[object]:
    return [sys.executable, "-m", "bench.peer", "onnxruntime", model, 1]


def turns_on(ensemble: Ensemble, x: Array, turns: int, seconds: float) -> list[list[float]]:
    """Microseconds: ours, ONNX Runtime's less the cost of calling it from Python, and perhaps lleaves'."""
    progress(f"{ensemble}, rows: {len(x)}")
    inputs, commands = {"x": x}, [onnx_runtime(ensemble.path)]
    if ensemble.library == "LightGBM":
        commands.append(
            [PEERS / "python", "-m", "bench.tables.lleaves_peer", ensemble.path.with_name(LIGHTGBM_FILE)]
        )
    ours = hotshape_answer(ensemble.path, inputs, 1, {})[1][:, 1]
    with ExitStack() as stack:
        contenders: list[Callable[[], float]] = [
            stack.enter_context(standing_hotshape(ensemble.path, inputs, 1, seconds))
        ]
        for command in commands:
            answer, turn = stack.enter_context(standing_peer(command, ENV, inputs))
            # LightGBM's thresholds were rounded by the export, so a rare row goes the other way in lleaves.
            assert np.mean(np.abs(answer[-1].reshape(len(x), -1)[:, -1] - ours) < 1e-5) >= 0.99
            contenders.append(partial(turn, seconds))
        _, call = stack.enter_context(
            standing_peer(onnx_runtime(made_once("empty", write_empty)), ENV, {"x": x[:1]})
        )
        *times, calls = interleave([*contenders, partial(call, seconds)], turns)
    # The call takes longer than a small model's row, and the difference of two noisy times is no measure.
    if len(x) == 1:
        times = [[min(each)] for each in times]
    times[1] = [time - min(calls) for time in times[1]]
    return [[1000 * time for time in each] for each in times]


def measure(turns: int, seconds: float) -> Findings:
    lines = []
    least: dict[int, float] = {}
    for count in (ASKED, 1):
        for ensemble in ENSEMBLES:
            ours, *theirs = turns_on(ensemble, rows(count), turns, seconds)
            ratios = [paired_ratio(each, ours) for each in theirs]
            least[count] = min(least.get(count, np.inf), ratios[0].median)
            shown = [str(ratio) if count > 1 else f"{ratio.median:.2f}" for ratio in ratios]
            lines.append([str(ensemble), f"{count:,}", amount(median(ours)), *shown, ""][:5])
    return Findings(
        f"Two classes, fitted on {FITTED:,} seeded rows of {FEATURES} features. The peers' columns are their "
        "time over ours, on one thread. ONNX Runtime's is less that of calling an empty model from Python; "
        "lleaves' includes its call. One row is the same row every time, which suits a peer that "
        "branches, and each program's best turn counts.\n\n"
        + table(["Model", "Rows", "Hotshape, µs", "ONNX Runtime", "lleaves"], lines),
        [
            at_least(f"{ASKED:,} rows against ONNX Runtime, the least", least[ASKED], 3, "{:.2f}x"),
            at_least("One row against ONNX Runtime, the least", least[1], 1, "{:.2f}x"),
        ],
    )
