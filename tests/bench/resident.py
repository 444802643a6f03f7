"""The memory that a model with 8-bit, 4-bit or FP16 weights keeps resident, beside the size of its file."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.measure import resident_bytes, serve
from bench.report import progress, table
from bench.workloads import WORKLOADS, Workload
from models.catalog import Inputs
from support import build_model, hotshape, node, save_model

# The first of each name, which has the least work.
SMALL = list({each.name: each for each in reversed(WORKLOADS) if each.exact}.values())[::-1]


def served_bytes(model: Path, inputs: Inputs) -> int:
    with serve(model, 1, "auto") as server:
        server.infer(model.stem, inputs)
        return resident_bytes(server.process.pid)


def idle_bytes() -> int:
    """Of a server whose one model has no weights."""
    ports = {name: (np.float32, [1]) for name in "xy"}
    model = build_model([node("Relu", "x", "y")], {"x": ports["x"]}, {"y": ports["y"]})
    with tempfile.TemporaryDirectory() as folder:
        return served_bytes(save_model(model, Path(folder, "idle.onnx")), {"x": np.zeros(1, np.float32)})


def row_for(workload: Workload, idle: int) -> list[str]:
    progress(workload.title)
    model, inputs = workload.model(), workload.inputs()
    shapes = [f"--shape={name}={'x'.join(map(str, values.shape))}" for name, values in inputs.items()]
    (variant,) = json.loads(hotshape("inspect", model, "--json", "--threads", 1, *shapes).stdout)["variants"]
    file, arena, resident = model.stat().st_size, variant["arena_bytes"], served_bytes(model, inputs)
    sizes = [f"{size / 1e6:.1f}" for size in (file, resident, arena)]
    return [workload.title, *sizes, f"{(resident - idle - arena) / file:.2f}x"]


def report(names: Sequence[str]) -> str:
    idle = idle_bytes()
    rows = [row_for(workload, idle) for workload in SMALL if workload.name in names]
    header = ["Workload", "File, MB", "Resident, MB", "Arena, MB", "The rest, over the file"]
    return (
        "One worker with one thread, after one request. The last column leaves out the arena, and the\n"
        f"{idle / 1e6:.1f} MB of a server whose model has no weights.\n\n" + table(header, rows)
    )
