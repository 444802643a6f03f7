"""Single measurements. Each has a process to itself, which has ended or is stopped before the next one
starts: all runtimes leave threads spinning after a run, and those would slow the others."""

import json
import multiprocessing
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np
import onnxruntime

from models.catalog import Inputs
from support import BINARY, Server, hotshape
from support.wire import Array

DELEGATES = ("auto", "none", "dnnl")

Env = Mapping[str, str]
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


def input_options(inputs: Inputs, folder: str) -> list[str]:
    for name, values in inputs.items():
        np.save(f"{folder}/{name}.npy", values)
    return [f"--input={name}={folder}/{name}.npy" for name in inputs]


def hotshape_variants(
    model: Path,
    inputs: Inputs,
    threads: int,
    delegates: str,
    seconds: float,
    env: Env | None = None,
    program: Path = BINARY,
) -> list[dict[str, Any]]:
    """What `hotshape bench` says of the variant for these inputs or, with none, of each listed one."""
    options = ["--json", "--seconds", seconds, "--threads", threads, "--delegates", delegates]
    with tempfile.TemporaryDirectory() as folder:
        printed = hotshape(
            "bench", model, *options, *input_options(inputs, folder), env=env, program=program
        ).stdout
    return list(json.loads(printed)["variants"])


def hotshape_answer(model: Path, inputs: Inputs, threads: int, env: Env) -> list[Array]:
    with Server(model, "--workers", 1, "--threads", threads, env=env) as server:
        return list(server.infer(model.stem, inputs).values())


class Standing:
    """A program that prints a line when it is ready, and then a time for each line that it reads.

    One process takes all the turns, since it is slow to start. In between it is stopped.
    """

    def __init__(self, command: Sequence[object], env: Env) -> None:
        self.command, pipe = [str(word) for word in command], subprocess.PIPE
        self.process = subprocess.Popen(self.command, stdin=pipe, stdout=pipe, env=env, text=True)

    def hear(self) -> str:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise ChildProcessError(f"{self.command} ended early")
        self.process.send_signal(signal.SIGSTOP)
        return str(line)

    def turn(self, line: object = "") -> float:
        self.process.send_signal(signal.SIGCONT)
        print(line, file=self.process.stdin, flush=True)
        return float(self.hear())

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


@contextmanager
def starting_peer(
    command: Sequence[object], env: Env, inputs: Inputs
) -> Iterator[tuple[Callable[[], list[Array]], Standing]]:
    """Starts a peer that speaks as bench.peer does. The function waits for its answer."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [f"{scratch}/inputs.npz", f"{scratch}/outputs.npz"]
        np.savez(files[0], allow_pickle=False, **inputs)

        def await_answer() -> list[Array]:
            peer.hear()
            with np.load(files[1]) as saved:
                return list(saved.values())

        with closing(Standing([*command, *files], env)) as peer:
            yield await_answer, peer


@contextmanager
def standing_peer(
    command: Sequence[object], env: Env, inputs: Inputs
) -> Iterator[tuple[list[Array], Callable[[object], float]]]:
    """Gives the peer's answer, and a function that takes a turn."""
    with starting_peer(command, env, inputs) as (await_answer, peer):
        yield await_answer(), peer.turn


@contextmanager
def standing_hotshape(
    model: Path, inputs: Inputs, threads: int, seconds: float, env: Env | None = None, program: Path = BINARY
) -> Iterator[Callable[[], float]]:
    """Gives a function that takes a turn of `seconds`."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--turns", "--seconds", seconds, "--threads", threads, *input_options(inputs, folder)]
        with closing(Standing([program, "bench", model, *options], {**os.environ, **(env or {})})) as bench:
            bench.hear()
            yield bench.turn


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


def peer_start_up(model: Path, requests: Sequence[Inputs], threads: int) -> StartUp:
    """Leaves out the time and memory that Python and its imports take."""
    before, start = resident_bytes(), time.perf_counter()
    session = peer_session(model, threads)
    seconds = time.perf_counter() - start
    for inputs in requests:
        session.run(None, inputs)
    return StartUp(seconds, resident_bytes() - before)
