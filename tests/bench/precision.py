"""What `"precision": "int8"` gains in time over the same model in FP32, and what it costs in accuracy."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import numpy as np

from bench.embeddings.passages import make_passages
from bench.measure import standing_hotshape
from bench.report import progress, table
from bench.timing import interleave, paired_ratio
from bench.workloads import WORKLOADS, Workload
from models.texts import MINILM, snapshot
from support import Server
from support.questions import Question, ask

SETTINGS = json.dumps({"precision": "int8"})
MODELS = ["minilm", "minilm_pte", "mpnet", "vit", "resnet50"]
PASSAGES = 256


def timed(
    workload: Workload, thread_counts: Sequence[int], rounds: int, seconds: float
) -> Iterator[list[str]]:
    model, inputs = workload.model(), workload.inputs()
    with tempfile.TemporaryDirectory() as folder:
        # An ONNX model may have its weights beside it.
        for path in model.parent.glob(f"{model.name}*"):
            shutil.copy(path, folder)
        rounded = Path(folder, model.name)
        rounded.with_suffix(".json").write_text(SETTINGS)
        for threads in thread_counts:
            progress(f"{workload.title}, threads: {threads}")
            with (
                standing_hotshape(model, inputs, threads, seconds) as fp32,
                standing_hotshape(rounded, inputs, threads, seconds) as int8,
            ):
                interleave([fp32, int8], 1)
                turns = interleave([fp32, int8], rounds)
            times = (f"{median(each):.2f}" for each in turns)
            yield [workload.title, str(threads), *times, str(paired_ratio(*turns))]


def cosines() -> str:
    question = Question("embed", make_passages(PASSAGES))
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(
            snapshot(MINILM), Path(scratch, "int8"), ignore=shutil.ignore_patterns("onnx")
        )
        (folder / "model.json").write_text(SETTINGS)
        with Server(f"fp32={snapshot(MINILM)}", folder) as server:
            exact, rounded = (np.array(ask(server, name, question)) for name in ("fp32", "int8"))
    each = np.sum(exact * rounded, 1) / np.linalg.norm(exact, axis=1) / np.linalg.norm(rounded, axis=1)
    return (
        f"Over {PASSAGES} passages, the cosine of MiniLM's two embeddings is at least {each.min():.4f}, "
        f"and {each.mean():.4f} on average."
    )


def report(models: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float) -> str:
    workloads = [each for each in WORKLOADS if each.name in MODELS and each.name in models]
    rows = [row for each in workloads for row in timed(each, thread_counts, rounds, seconds)]
    times = table(["Model", "Threads", "FP32, ms", "INT8, ms", "Speed-up"], rows)
    return f"{times}\n\n{cosines()}" if "minilm" in models else times
