"""The time of one inference, with no server in the way, beside ONNX Runtime and OpenVINO."""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

from bench.measure import Env, hotshape_answer, standing_hotshape, starting_peer
from bench.report import progress, table
from bench.timing import Ratio, interleave, paired_ratio
from bench.workloads import WORKLOADS, Workload
from support import reference
from support.wire import Array

MOST_ERROR = 1.5  # of a quantised model, as a multiple of ONNX Runtime's


@dataclass(frozen=True)
class Peer:
    title: str
    runtime: str
    env: Env


@dataclass(frozen=True)
class Field:
    """Who runs, and with which instruction set. The first peer runs twice, as a control."""

    peers: Sequence[Peer]
    isa: str | None = None

    @property
    def env(self) -> Env:
        return {"HOTSHAPE_ISA": self.isa} if self.isa else {}


UNCAPPED = Field([Peer("ONNX Runtime", "onnxruntime", {}), Peer("OpenVINO", "openvino", {})])


@contextmanager
def avx2_field() -> Iterator[Field]:
    """ONNX Runtime has no setting for it, so it runs only where the CPU's features can be hidden."""
    setting = dict.fromkeys(["ONEDNN_MAX_CPU_ISA", "OV_CPU_MAX_ISA"], "AVX2")
    with tempfile.TemporaryDirectory() as folder:
        source, hiding = Path(__file__).with_name("hide_avx512.c"), {"LD_PRELOAD": f"{folder}/hide.so"}
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, "-o", *hiding.values()], check=True
        )
        if subprocess.run(["/bin/true"], env=hiding, check=False).returncode == 0:
            yield Field([replace(peer, env=setting | hiding) for peer in UNCAPPED.peers], "avx2")
        else:
            yield Field([Peer("OpenVINO by its setting", "openvino", setting)], "avx2")


@dataclass(frozen=True)
class Result:
    workload: Workload
    threads: int
    peers_ms: list[float | None]  # None for one that cannot load the model
    ours_ms: float
    speed_up: Ratio
    control: Ratio
    error: float | None  # of a quantised model, as a multiple of ONNX Runtime's


class Judge:
    """Holds an answer to ONNX Runtime's, or a quantised model's error to a multiple of ONNX Runtime's."""

    def __init__(self, workload: Workload) -> None:
        inputs, self.agreement = workload.inputs(), workload.agreement
        self.expected = list(reference((workload.twin or workload.model)(), inputs).values())
        self.exact = list(reference(workload.exact(), inputs).values()) if workload.exact else None

    def check(self, answer: Sequence[Array]) -> float | None:
        if self.exact is None:
            self.agreement(answer, self.expected)
            return None
        ours, theirs = (
            np.linalg.norm(np.concatenate([(a - b).ravel() for a, b in zip(each, self.exact, strict=True)]))
            for each in (answer, self.expected)
        )
        assert ours <= MOST_ERROR * theirs, f"the error is {ours / theirs:.2f} times ONNX Runtime's"
        return float(ours / theirs)


def compare(
    workload: Workload, judge: Judge, field: Field, threads: int, rounds: int, seconds: float
) -> Result:
    """A peer's answer is not checked, so one that is fast by being less exact still counts."""
    progress(f"{workload.title}, threads: {threads}{f', {field.isa}' if field.isa else ''}")
    model, inputs = workload.model(), workload.inputs()
    theirs = (workload.twin or workload.model)()
    with ExitStack() as stack:
        starting = [
            stack.enter_context(
                starting_peer(
                    [sys.executable, "-m", "bench.peer", peer.runtime, theirs, threads],
                    {**os.environ, **peer.env},
                    inputs,
                )
            )
            for peer in [*field.peers, field.peers[0]]
        ]
        error = judge.check(hotshape_answer(model, inputs, threads, field.env))
        ours = stack.enter_context(standing_hotshape(model, inputs, threads, seconds, field.env))
        ready = {}
        for index, (await_answer, peer) in enumerate(starting):
            with suppress(ChildProcessError):
                await_answer()
                ready[index] = partial(peer.turn, seconds)
        interleave([ours, *ready.values()], 1)
        our_turns, *others = interleave([ours, *ready.values()], rounds)
    turns = dict(zip(ready, others, strict=True))
    control = paired_ratio(turns.pop(len(field.peers)), turns[0])
    peers_ms = [median(turns[index]) if index in turns else None for index in range(len(field.peers))]
    speed_up = paired_ratio(min(turns.values(), key=median), our_turns)
    return Result(workload, threads, peers_ms, median(our_turns), speed_up, control, error)


def measure(
    field: Field, models: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float
) -> Iterator[Result]:
    for workload in (each for each in WORKLOADS if each.name in models):
        judge = Judge(workload)
        for threads in thread_counts:
            yield compare(workload, judge, field, threads, rounds, seconds)


def row(result: Result) -> list[str]:
    times = ("fails" if ms is None else f"{ms:.2f}" for ms in [*result.peers_ms, result.ours_ms])
    error = "" if result.error is None else f"{result.error:.2f}"
    return [
        result.workload.title,
        str(result.threads),
        *times,
        str(result.speed_up),
        str(result.control),
        error,
    ]


def summary(results: Sequence[Result]) -> str:
    groups = defaultdict(list)
    for result in results:
        groups["Quantised or FP16" if result.workload.exact else "FP32", result.threads].append(result)
    rows = []
    for (kind, threads), group in sorted(groups.items()):
        worst = min(group, key=lambda result: result.speed_up.median)
        controls = [result.control.median for result in group]
        mean = geometric_mean(result.speed_up.median for result in group)
        rows.append(
            [
                kind,
                str(threads),
                str(len(group)),
                f"**{mean:.2f}**",
                f"{worst.speed_up.median:.2f}, {worst.workload.title}",
                f"{geometric_mean(controls):.2f} ({min(controls):.2f} to {max(controls):.2f})",
            ]
        )
    return table(["Models", "Threads", "Workloads", "Mean speed-up", "Least", "Control"], rows)


def report(field: Field, results: Sequence[Result]) -> str:
    header = ["Model", "Threads", *(f"{peer.title}, ms" for peer in field.peers), "Hotshape, ms"]
    return f"{table([*header, 'Speed-up', 'Control', 'Error'], map(row, results))}\n\n{summary(results)}"
