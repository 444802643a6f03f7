"""Many models under one memory budget: whether it bounds the process, and what loading on demand costs."""

import os
import random
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import onnx

from bench.measure import resident_bytes
from bench.neighbours import timed
from bench.report import progress, table
from e2e import zoo
from e2e.helpers import config
from models.catalog import obtain, token_inputs
from support import ROOT, Server, assert_outputs_close, build_model, node, reference, save_model

MIB = 1 << 20
COPIES = 200
FIVE_MINILMS = 500 * MIB
LENGTHS = range(4, 132, 4)


def peak_bytes(server: Server) -> int:
    match = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())
    assert match
    return int(match[1]) * 1024


def idle_bytes() -> int:
    with Server(ROOT / "conf" / "models") as server:
        return resident_bytes(server.process.pid)


@contextmanager
def memory_cgroup(limit: int) -> Iterator[Path | None]:
    """A new group beneath this process's own, or None if one may not be made."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    controller, file = ("memory", "memory.limit_in_bytes") if "memory" in groups else ("", "memory.max")
    group = Path(f"/sys/fs/cgroup/{controller}{groups[controller]}", f"hotshape-bench-{os.getpid()}")
    if not os.access(group.parent, os.W_OK):
        yield None
        return
    group.mkdir()
    try:
        if (group / file).exists():
            (group / file).write_text(str(limit))
        yield group if (group / file).exists() else None
    finally:
        group.rmdir()


def launcher(group: Path, program: Path, folder: Path) -> Path:
    path = folder / "in-group"
    path.write_text(f'#!/bin/sh\necho $$ >"{group}/cgroup.procs" && exec "{program}" "$@"\n')
    path.chmod(0o755)
    return path


# Many shapes


def deep() -> onnx.ModelProto:
    steps = 640
    return build_model(
        [node(("Softmax", "Tanh")[i % 2], f"h{i}", f"h{i + 1}") for i in range(steps)],
        {"h0": (zoo.F32, [1, "length", 16])},
        {f"h{steps}": (zoo.F32, [1, "length", 16])},
    )


def send_shapes(server: Server) -> None:
    for length, model in product(range(1, 161), range(6)):
        server.infer(f"m{model}", {"h0": np.ones((1, length, 16), np.float32)})


# Many copies


def skewed(count: int, seed: int) -> list[str]:
    """By Zipf's law: the first five models get over half of the requests."""
    weights = [rank**-1.2 for rank in range(1, COPIES + 1)]
    return random.Random(seed).choices([f"m{number}" for number in range(COPIES)], weights, k=count)


def send_skewed(server: Server) -> None:
    def ask(name: str, length: int) -> None:
        assert_outputs_close(server.infer(name, inputs[length]), expected[length])

    inputs = {length: token_inputs(1, length) for length in LENGTHS}
    expected = {length: reference(obtain("minilm"), each) for length, each in inputs.items()}
    with ThreadPoolExecutor(16) as clients:
        list(clients.map(ask, skewed(400, 0), random.Random(0).choices(LENGTHS, k=400)))


def cold_costs(server: Server) -> list[tuple[float, float]]:
    """The milliseconds of each request that found its model cold, and of that load."""
    inputs, costs = token_inputs(1, 16), []
    for name in skewed(120, 1):
        was_loaded = server.metric("hotshape_model_loaded", model=name)
        seconds = timed(lambda: server.infer(name, inputs))  # noqa: B023
        if not was_loaded:
            costs.append((1000 * seconds, 1000 * server.metric("hotshape_load_seconds", model=name)))
    return costs


def on_demand_rows(arguments: Sequence[object], program: Path) -> list[list[str]]:
    progress("loading on demand")
    started = time.perf_counter()
    with Server(*arguments, program=program) as server:
        server.wait_until(lambda: server.get("/v2/health/ready").json()["ready"])
        rows = [["From the start until ready, ms", f"{1000 * (time.perf_counter() - started):.0f}"]]
        rows.append(["/metrics before any request, KB", f"{len(server.get('/metrics').body) / 1000:.0f}"])
        requests, loads = np.array(cold_costs(server)).T
        return [
            *rows,
            ["Models in memory", f"{server.metric('hotshape_model_loaded'):.0f}"],
            [f"A cold request, median of {len(requests)}, ms", f"{np.median(requests):.0f}"],
            ["Its load, ms", f"{np.median(loads):.0f}"],
            ["Beyond its load, median, ms", f"{np.median(requests - loads):.0f}"],
            ["Beyond its load, at most, ms", f"{max(requests - loads):.0f}"],
        ]


def peak_row(
    title: str, arguments: Sequence[object], send: Callable[[Server], None], program: Path
) -> list[str]:
    """Any request that fails, or is answered wrongly, ends the benchmark."""
    progress(title)
    with Server(*arguments, program=program) as server:
        send(server)
        budget, peak = server.metric("hotshape_memory_limit_bytes"), peak_bytes(server)
        loads = server.metric("hotshape_loads_total")
    return [
        title,
        f"{budget / MIB:.0f}",
        f"{peak / MIB:.0f}",
        f"{(peak - idle_bytes()) / budget:.2f}",
        f"{loads:.0f}",
    ]


def report(program: Path) -> str:
    # Beside the model, since a link cannot cross file systems.
    with tempfile.TemporaryDirectory(dir=obtain("minilm").parent) as name:
        folder = Path(name)
        shapes, copies = folder / "shapes", folder / "copies"
        copies.mkdir()
        for number in range(6):
            save_model(deep(), shapes / f"m{number}.onnx")
        for number in range(COPIES):
            os.link(obtain("minilm"), copies / f"m{number}.onnx")

        rows = [
            peak_row(
                "Six models of 640 nodes, 160 lengths each",
                [shapes, *config(folder, max_memory_bytes=budget * MIB)],
                send_shapes,
                program,
            )
            for budget in (256, 32)
        ]
        arguments = [copies, *config(folder, load="on_demand", max_memory_bytes=FIVE_MINILMS)]
        costs = on_demand_rows(arguments, program)
        rows.append(
            peak_row(f"{COPIES} MiniLMs on demand, 16 clients, 32 lengths", arguments, send_skewed, program)
        )
        with memory_cgroup(FIVE_MINILMS * 10 // 9) as group:
            title, arguments = (
                "The same in a cgroup, with no budget set",
                [copies, *config(folder, load="on_demand")],
            )
            rows.append(
                peak_row(title, arguments, send_skewed, launcher(group, program, folder))
                if group
                else [title, "untried", "", "", ""]
            )
    return "\n\n".join(
        [
            table(["Work", "Budget, MiB", "Peak resident, MiB", "Peak less idle, in budgets", "Loads"], rows),
            f"{COPIES} copies of MiniLM on demand, and one client with skewed requests of 16 tokens.",
            table(["Measure", "Figure"], costs),
        ]
    )
