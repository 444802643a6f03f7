"""Single measurements. Each has a process to itself, which has ended before the next one starts: both
runtimes leave threads spinning after a run, and those would slow the other."""

import json
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
import onnxruntime

from bench.timing import median_ms
from models.catalog import Inputs
from support import Server, hotshape

DELEGATES = ("auto", "none", "dnnl")

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass(frozen=True)
class StartUp:
    seconds: float
    resident_bytes: int


def resident_bytes(process: int | str = "self") -> int:
    match = re.search(r"VmRSS:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    assert match
    return int(match[1]) * 1024


def hotshape_variants(
    model: Path, inputs: Inputs, threads: int, delegates: str, seconds: float
) -> list[dict[str, Any]]:
    """What `hotshape bench` says of the variant for these inputs or, with none, of each listed one."""
    options = ["--json", "--seconds", seconds, "--threads", threads, "--delegates", delegates]
    with tempfile.TemporaryDirectory() as folder:
        for name, values in inputs.items():
            np.save(f"{folder}/{name}.npy", values)
            options += ["--input", f"{name}={folder}/{name}.npy"]
        return list(json.loads(hotshape("bench", model, *options).stdout)["variants"])


def hotshape_latency_ms(model: Path, inputs: Inputs, threads: int, delegates: str, seconds: float) -> float:
    (variant,) = hotshape_variants(model, inputs, threads, delegates, seconds)
    return float(variant["median_ms"])


def serve(model: Path, threads: int, delegates: str) -> Server:
    return Server(model, "--workers", 1, "--threads", threads, "--delegates", delegates)


def hotshape_start_up(model: Path, requests: Sequence[Inputs], threads: int, delegates: str) -> StartUp:
    start = time.perf_counter()
    with serve(model, threads, delegates) as server:
        server.wait_until(lambda: server.get("/v2/health/ready").status == 200)
        seconds = time.perf_counter() - start
        for inputs in requests:
            server.infer(model.stem, inputs)
        return StartUp(seconds, resident_bytes(server.process.pid))


def in_own_process(
    function: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> Result:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, args, kwargs)


def peer_session(model: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def peer_latency_ms(model: Path, inputs: Inputs, threads: int, seconds: float) -> float:
    return median_ms(partial(peer_session(model, threads).run, None, inputs), seconds)


def peer_start_up(model: Path, requests: Sequence[Inputs], threads: int) -> StartUp:
    """Leaves out the time and memory that Python and its imports take."""
    before, start = resident_bytes(), time.perf_counter()
    session = peer_session(model, threads)
    seconds = time.perf_counter() - start
    for inputs in requests:
        session.run(None, inputs)
    return StartUp(seconds, resident_bytes() - before)
