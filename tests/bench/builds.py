"""This build beside another, to show what a change has cost."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

from bench.measure import hotshape_variants, resident_bytes
from bench.report import progress, table
from bench.serving import contenders, footprint, workloads
from bench.serving.load import CROWD, race
from bench.timing import take_turns
from bench.workloads import WORKLOADS
from models.catalog import Inputs
from support import BINARY, Server


def row(title: str, before: float, now: float, spread: float | None = None) -> list[str]:
    shown = (f"{each:.0f}" if each >= 1000 else f"{each:.2f}" for each in (before, now))
    return [title, *shown, f"{now / before:.3f}", "" if spread is None else f"{spread:.1%}"]


def latency_ms(program: Path, model: Path, inputs: Inputs, threads: int, seconds: float) -> float:
    (variant,) = hotshape_variants(model, inputs, threads, "auto", seconds, program=program)
    return float(variant["median_ms"])


def engine_rows(
    programs: Sequence[Path], names: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float
) -> Iterator[list[str]]:
    for workload in (each for each in WORKLOADS if each.name in names):
        for threads in thread_counts:
            progress(f"{workload.title}, threads: {threads}")
            arguments = (workload.model(), workload.inputs(), threads, seconds)
            (before, now), spread = take_turns(
                [partial(latency_ms, each, *arguments) for each in programs], rounds
            )
            yield row(f"{workload.title}, threads: {threads}, ms", before, now, spread)


def idle_megabytes(program: Path) -> float:
    with Server(footprint.MODELS, program=program) as server:
        return resident_bytes(server.process.pid) / 1e6


def server_rows(other: Path, rounds: int) -> Iterator[list[str]]:
    for workload in (workloads.tiny_mlp(), workloads.resnet(is_binary=True), workloads.minilm()):
        model = workload.model
        with contenders.hotshape(model, program=other) as first, contenders.hotshape(model) as second:
            for server in (first, second):
                server.check(workload)
            for clients in (1, CROWD):
                progress(f"the server: {workload.title}, clients: {clients}")
                result = race([first, second], workload, clients, rounds, 1)
                title = f"{workload.title}, clients: {clients}, requests a second"
                yield row(title, result.rates[0], result.rates[1], result.spread)
    before, now = (median(idle_megabytes(each) for _ in range(rounds)) for each in (other, BINARY))
    yield row("Idle, MB resident", before, now)


def report(
    other: Path, names: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float
) -> str:
    other = other.resolve()
    rows = [*engine_rows([other, BINARY], names, thread_counts, rounds, seconds), *server_rows(other, rounds)]
    return f"Medians of {rounds} interleaved turns.\n\n" + table(
        ["Work", "Other", "This", "Ratio", "Spread"], rows
    )
