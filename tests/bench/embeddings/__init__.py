"""Text in and vectors out: all-MiniLM-L6-v2 beside its peers, and from exec to its first embedding."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np

from bench.embeddings.contenders import NAME, Entrant, Load, Way, embed, everyone, pulled, versions
from bench.embeddings.passages import MAX_TOKENS, make_passages, token_ends
from bench.measure import resident_bytes
from bench.operation import peak_bytes
from bench.report import progress, table
from bench.serving.contenders import Contender
from bench.serving.findings import Findings, amount, at_least, at_most, summarise
from bench.serving.load import CROWD
from bench.timing import take_turns
from support import Server

PASSAGES = 128
LOADS = [Load(1, 1), Load(1, 32), Load(CROWD, 1), Load(CROWD, 32)]
SHORTEST_TRIAL, LONGEST_TRIAL = 32, 64  # in passages
FINALISTS = 3
# llama.cpp takes GELU from a table of FP16 numbers, whatever the type of the weights.
TOLERANCES = {"llama.cpp": 5e-3}


@dataclass(frozen=True)
class Result:
    way: str
    rate: float
    is_of_trial: bool = False


def check(entrants: Sequence[Entrant]) -> str:
    """Each one's largest error, as a part of the largest magnitude in sentence-transformers' vectors."""
    reference, *others = entrants
    scale = np.abs(reference.vectors).max()
    errors = {each.title: np.abs(each.vectors - reference.vectors).max() / scale for each in others}
    assert all(error <= TOLERANCES.get(title, 1e-4) for title, error in errors.items()), errors
    return ", ".join(f"{title} {error:.0e}" for title, error in errors.items())


def find_best(ways: Mapping[str, Way], count: int) -> Result:
    """The fastest few are tried again, so that one slow spell does not choose."""
    rates = {name: way(count) for name, way in ways.items()}
    for name in sorted(rates, key=lambda name: -rates[name])[:FINALISTS] if len(ways) > FINALISTS else []:
        rates[name] = max(rates[name], ways[name](count))
    best = max(rates, key=lambda name: rates[name])
    return Result(best, rates[best], is_of_trial=True)


def race(entrants: Sequence[Entrant], load: Load, rounds: int) -> tuple[list[Result], float]:
    progress(f"embeddings with {load}")
    count = min(max(load.clients * load.passages, SHORTEST_TRIAL), LONGEST_TRIAL)
    trial = replace(load, clients=min(load.clients, count // load.passages))
    results = [find_best(each.ways(trial), count) for each in entrants]
    bar = max(each.rate for each in results[:-1]) / 2
    racing = [index for index, each in enumerate(results) if each.rate >= bar or each is results[-1]]
    turns = [partial(entrants[index].ways(load)[results[index].way], PASSAGES) for index in racing]
    rates, spread = take_turns(turns, rounds)
    for index, rate in zip(racing, rates, strict=True):
        results[index] = Result(results[index].way, rate)
    return results, spread


def measure_throughput(folder: Path, rounds: int) -> Findings:
    passages = make_passages(PASSAGES)
    lengths = [len(ends) for ends in token_ends(folder, passages)]
    progress("the peers' vectors")
    with everyone(folder, passages) as entrants:
        errors = check(entrants)
        races = {load: race(entrants, load, rounds) for load in LOADS}
    titles = [each.title for each in entrants]
    rates, ways, targets = [], [], []
    for load, (results, spread) in races.items():
        ratio = results[-1].rate / max(each.rate for each in results[:-1])
        figures = [f"({amount(each.rate)})" if each.is_of_trial else amount(each.rate) for each in results]
        rates.append([str(load), *figures, f"**{ratio:.2f}x**", f"{spread:.0%}"])
        ways.append([str(load), *(each.way for each in results[:-1])])
        targets.append(at_least(f"Passages a second over the best peer's, {load}", ratio, 1.25, "{:.2f}x"))
    method = (
        f"Passages a second with {NAME} in FP32, tokenizing included: the median of {rounds} "
        f"interleaved turns over {PASSAGES} seeded passages of {min(lengths)} to {max(lengths)} tokens, "
        f"{mean(lengths):.0f} on average, of which {lengths.count(MAX_TOKENS)} are cut at the limit. wrk "
        "shares the CPUs with the servers, and sends POST /v1/embeddings with base64 as the encoding. The "
        "libraries have no HTTP to pay for: each is handed as many passages as the clients would have in "
        f"flight, up to all {PASSAGES}, and sorts them by length. Hotshape has its default settings, and "
        "each peer those that were fastest in a short trial. A figure in brackets is of that trial, with at "
        f"most {LONGEST_TRIAL} passages in flight, in which the peer was under half as fast as the best. "
        f"The peers are {versions()}. "
        "That build of llama.cpp uses MKL for large products, and no AVX for the rest."
    )
    return Findings(
        "\n\n".join(
            [
                method,
                table(["Load", *titles, "Over the best peer", "Spread"], rates),
                table(["Fastest settings", *titles[:-1]], ways),
                f"The largest errors against sentence-transformers' vectors were: {errors}.",
            ]
        ),
        targets,
    )


def start_once(folder: Path, passage: str) -> tuple[float, int, int]:
    """Milliseconds, and the bytes that are resident then and at the peak."""
    # Memory that was freed a moment ago is quicker to get.
    time.sleep(0.5)
    start = time.perf_counter()
    with Server(folder) as server:
        embed(Contender(server.address, [server.process.pid]), [passage])
        return 1000 * (time.perf_counter() - start), resident_bytes(server.process.pid), peak_bytes(server)


def measure_start(folder: Path, rounds: int) -> Findings:
    progress("the first embedding")
    starts = [start_once(folder, *make_passages(1)) for _ in range(2 * rounds + 1)]
    ms, resident, peak = (median(column) for column in zip(*starts, strict=True))
    size = (folder / "model.safetensors").stat().st_size
    return Findings(
        f"From exec to the first embedding over HTTP takes {ms:.0f} ms, in the median of {len(starts)} "
        f"starts with the files in the page cache. The server then has {resident / 1e6:.1f} MB resident, "
        f"and has had {peak / 1e6:.1f} MB at most. The file of weights has {size / 1e6:.1f} MB.",
        [
            at_most("From exec to the first embedding", ms, 300, "{:.0f} ms"),
            at_most("Peak memory by then, over the file's size", peak / size, 1.3, "{:.2f}x"),
        ],
    )


def report(rounds: int) -> str:
    folder = pulled()
    return summarise([measure_start(folder, rounds), measure_throughput(folder, rounds)])
