"""What listing many shapes costs: time to ready, memory, and the compile time of one more."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import median

from bench.measure import (
    DELEGATES,
    StartUp,
    hotshape_start_up,
    hotshape_variants,
    in_own_process,
    peer_start_up,
)
from bench.report import progress, table
from models.catalog import obtain, token_inputs

DIMS = {"batch_size": [1, 2, 4], "sequence_length": [16, 32, 64, 128]}
REQUESTS = [token_inputs(batch, length) for batch, length in product(*DIMS.values())]


def summarise(trials: Sequence[StartUp], model: Path) -> list[str]:
    resident = median(trial.resident_bytes for trial in trials)
    return [
        f"{1000 * median(trial.seconds for trial in trials):.0f}",
        f"{resident / 1e6:.0f} ({resident / model.stat().st_size:.2f}x)",
    ]


def compile_times(model: Path, threads: int, delegates: str) -> list[str]:
    """The first variant is left out: it also lays out the weights that the later ones share."""
    _, *later = (variant["compile_ms"] for variant in hotshape_variants(model, {}, threads, delegates, 0.01))
    return [f"{median(later):.1f}", f"{max(later):.1f}"]


def rows_for(model: Path, threads: int, rounds: int) -> Iterator[list[str]]:
    progress(f"MiniLM with {len(REQUESTS)} variants, threads: {threads}")
    trials = [in_own_process(peer_start_up, model, REQUESTS, threads) for _ in range(rounds)]
    yield ["ONNX Runtime", str(threads), *summarise(trials, model), "", ""]
    for delegates in DELEGATES:
        trials = [hotshape_start_up(model, REQUESTS, threads, delegates) for _ in range(rounds)]
        yield [
            f"`{delegates}`",
            str(threads),
            *summarise(trials, model),
            *compile_times(model, threads, delegates),
        ]


def report(thread_counts: Sequence[int], rounds: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "minilm.onnx")
        model.symlink_to(obtain("minilm"))
        model.with_suffix(".json").write_text(json.dumps({"dims": DIMS}))
        rows = [row for threads in thread_counts for row in rows_for(model, threads, rounds)]
        megabytes = model.stat().st_size / 1e6
    header = ["Runtime", "Threads", "Ready, ms", "Resident, MB", "New variant, ms", "Slowest, ms"]
    return (
        f"MiniLM ({megabytes:.0f} MB) with `{json.dumps({'dims': DIMS})}`\n"
        f"and one worker: the median of {rounds} starts. Ready is from exec to a healthy answer.\n"
        "Memory is read after each variant has served a request, and shown against the file's size too.\n"
        "ONNX Runtime's figures are for its session alone, without Python.\n\n" + table(header, rows)
    )
