"""The time of one inference, with no server in the way, beside ONNX Runtime and OpenVINO."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from bench.limit import gigaflops, peak_gflops
from bench.measure import Env, hotshape_answer, hotshape_latency_ms, standing_peer
from bench.report import progress, table
from bench.timing import take_turns
from bench.workloads import WORKLOADS, Workload
from models.catalog import Inputs
from support import assert_close, reference
from support.wire import Array


@dataclass(frozen=True)
class Peer:
    title: str
    runtime: str
    env: Env


@dataclass(frozen=True)
class Field:
    """Who runs, and with which instruction set."""

    peers: Sequence[Peer]
    delegates: Sequence[str]
    isa: str | None = None
    asides: Sequence[Peer] = ()  # shown, but not counted in the speed-up

    @property
    def env(self) -> Env:
        return {"HOTSHAPE_ISA": self.isa} if self.isa else {}


UNCAPPED = Field(
    [Peer("ONNX Runtime", "onnxruntime", {}), Peer("OpenVINO", "openvino", {})], ["auto", "none"]
)


@contextmanager
def avx2_field() -> Iterator[Field]:
    setting = dict.fromkeys(["ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA"], "AVX2")
    partly_capped = Peer("OpenVINO by its setting", "openvino", setting)
    with tempfile.TemporaryDirectory() as folder:
        source, hiding = Path(__file__).with_name("hide_avx512.c"), {"LD_PRELOAD": f"{folder}/hide.so"}
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", *hiding.values()], check=True
        )
        if subprocess.run(["/bin/true"], env=hiding, check=False).returncode == 0:
            yield Field([Peer("OpenVINO", "openvino", setting | hiding)], ["auto"], "avx2", [partly_capped])
        else:
            yield Field([partly_capped], ["auto"], "avx2")


@dataclass(frozen=True)
class Result:
    title: str
    threads: int
    limit_ms: float | None
    peers_ms: list[float]
    ours_ms: list[float]
    asides_ms: list[float]
    spread: float

    @property
    def speed_up(self) -> float:
        return min(self.peers_ms) / self.ours_ms[0]


def answer_check(workload: Workload, inputs: Inputs) -> Callable[[Sequence[Array]], None]:
    """Holds an answer to ONNX Runtime's, or a quantised one to 1.5 times its error."""
    expected = list(reference(workload.model(), inputs).values())
    exact = list(reference(workload.exact(), inputs).values()) if workload.exact else None

    def check(answer: Sequence[Array]) -> None:
        for index, (actual, theirs) in enumerate(zip(answer, expected, strict=True)):
            if exact:
                assert np.linalg.norm(actual - exact[index]) <= 1.5 * np.linalg.norm(theirs - exact[index])
            else:
                assert_close(actual, theirs, workload.tolerance)

    return check


def compare(workload: Workload, field: Field, threads: int, rounds: int, seconds: float) -> Result:
    progress(f"{workload.title}, threads: {threads}{f', {field.isa}' if field.isa else ''}")
    model, inputs = workload.model(), workload.inputs()
    check, turns = answer_check(workload, inputs), []
    with ExitStack() as stack:
        for peer in [*field.peers, *field.asides]:
            command = [sys.executable, "-m", "bench.peer", peer.runtime, model, threads]
            answer, turn = stack.enter_context(standing_peer(command, {**os.environ, **peer.env}, inputs))
            check(answer)
            turns.append(partial(turn, seconds))
        for delegates in field.delegates:
            check(hotshape_answer(model, inputs, threads, delegates, field.env))
            turns.append(partial(hotshape_latency_ms, model, inputs, threads, delegates, seconds, field.env))
        times, spread = take_turns(turns, rounds)
    limit = None if workload.exact else 1000 * gigaflops(model, inputs) / peak_gflops(field.isa) / threads
    peers, ours = len(field.peers), len(field.peers) + len(field.asides)
    return Result(workload.title, threads, limit, times[:peers], times[ours:], times[peers:ours], spread)


def measure(
    field: Field, models: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float
) -> list[Result]:
    return [
        compare(workload, field, threads, rounds, seconds)
        for threads in thread_counts
        for workload in WORKLOADS
        if workload.name in models
    ]


def row(result: Result) -> list[str]:
    auto, *others = result.ours_ms
    return [
        result.title,
        str(result.threads),
        f"{result.limit_ms:.2f}" if result.limit_ms else "",
        *(f"{time:.2f}" for time in [*result.peers_ms, auto]),
        f"**{result.speed_up:.2f}x**",
        *(f"{time / auto:.2f}x" for time in others),
        *(f"{time:.2f} ({time / auto:.2f}x)" for time in result.asides_ms),
        f"{result.spread:.0%}",
    ]


def report(field: Field, results: Sequence[Result]) -> str:
    header = ["Model", "Threads", "Limit", *(peer.title for peer in field.peers), "Hotshape", "Speed-up"]
    header += [
        *(f"`{other}` to `auto`" for other in field.delegates[1:]),
        *(peer.title for peer in field.asides),
        "Spread",
    ]
    mean = geometric_mean(result.speed_up for result in results)
    worst = min(results, key=lambda result: result.speed_up)
    return (
        f"{table(header, map(row, results))}\n\n"
        f"The geometric mean of the speed-ups is **{mean:.2f}x**, and the least is {worst.speed_up:.2f}x. "
        f"The limit is at the measured peak of {peak_gflops(field.isa):.0f} GFLOP/s a core."
    )
