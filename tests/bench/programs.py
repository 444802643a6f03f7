"""ExecuTorch's runtime and Hotshape on the same XNNPACK files, and Hotshape on the same models from ONNX."""

import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bench.measure import hotshape_latency_ms, serve
from bench.report import progress, table
from bench.timing import take_turns
from models.catalog import TORCH_PYTHON
from models.programs import TORCH_ENV, Run, eager_runs, folder
from support import assert_outputs_close

# A title, a network, and which of its recorded runs gives the inputs.
WORKLOADS = (
    ("ResNet-18", "resnet18", 0),
    ("MobileNetV2", "mobilenetv2", 0),
    ("MiniLM, 16 tokens", "minilm", 0),
    ("MiniLM, 128 tokens", "minilm", 1),
    ("SmolLM2-135M, 16 tokens", "smollm2", 0),
    ("SmolLM2-135M, 128 tokens", "smollm2", 1),
)


@contextmanager
def executorch(program: Path, run: Run, threads: int, seconds: float) -> Iterator[Callable[[], float]]:
    """Gives a function that takes one turn.

    PyTorch is slow to import, so one process takes them all. In between it is stopped, lest its
    threads spin.
    """
    with tempfile.TemporaryDirectory() as scratch:
        inputs, outputs = f"{scratch}/inputs.npz", f"{scratch}/outputs.npz"
        np.savez(inputs, *run.inputs.values())
        command = [TORCH_PYTHON, "-m", "models.pytorch.runtime", program, threads, inputs, outputs]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*map(str, command)], stdin=pipe, stdout=pipe, env=TORCH_ENV, text=True
        ) as peer:

            def hear() -> str:
                assert peer.stdout
                line = peer.stdout.readline()
                assert line, "ExecuTorch's runtime ended early"
                peer.send_signal(signal.SIGSTOP)
                return line

            def turn() -> float:
                peer.send_signal(signal.SIGCONT)
                print(seconds, file=peer.stdin, flush=True)
                return float(hear())

            try:
                hear()
                with np.load(outputs) as saved:
                    assert_outputs_close(dict(zip(run.outputs, saved.values(), strict=True)), run.outputs)
                yield turn
            finally:
                peer.kill()


def peer_version() -> str:
    script = "from importlib.metadata import version; print(version('executorch'))"
    return subprocess.check_output([TORCH_PYTHON, "-c", script], text=True).strip()


def compare(network: str, run: Run, threads: int, rounds: int, seconds: float) -> list[str]:
    models = [folder(network) / "xnnpack.pte", folder(network) / "model.onnx"]
    for model in models:
        with serve(model, threads, "auto") as server:
            assert_outputs_close(server.infer(model.stem, run.inputs), run.outputs)
    ours = [partial(hotshape_latency_ms, model, run.inputs, threads, "auto", seconds) for model in models]
    with executorch(models[0], run, threads, seconds) as theirs:
        (peer, pte, onnx), spread = take_turns([theirs, *ours], rounds)
    return [
        f"{peer:.2f}",
        f"{pte:.2f} ({pte / peer:.2f}x)",
        f"{onnx:.2f}",
        f"{pte / onnx:.2f}x",
        f"{spread:.0%}",
    ]


def report(networks: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float) -> str:
    rows = []
    for threads in thread_counts:
        for title, network, index in WORKLOADS:
            if network in networks:
                progress(f"{title} beside ExecuTorch, threads: {threads}")
                run = eager_runs(network)[index]
                rows.append([title, str(threads), *compare(network, run, threads, rounds, seconds)])
    header = [
        "Model",
        "Threads",
        "ExecuTorch",
        "Hotshape, `.pte`",
        "Hotshape, ONNX",
        "`.pte` to ONNX",
        "Spread",
    ]
    return (
        "Programs lowered to XNNPACK. Latency in ms at batch 1, and as a multiple of ExecuTorch's: the\n"
        f"median of {rounds} interleaved turns of {seconds} s each.\n"
        f"ExecuTorch is {peer_version()} from PyPI. All answers agreed with eager PyTorch's.\n\n"
        + table(header, rows)
    )
