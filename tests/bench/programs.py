"""ExecuTorch's runtime and Hotshape on the same XNNPACK files, and Hotshape on the same models from ONNX."""

import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from bench.measure import serve, standing_hotshape, standing_peer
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


def peer_version() -> str:
    script = "from importlib.metadata import version; print(version('executorch'))"
    return subprocess.check_output([TORCH_PYTHON, "-c", script], text=True).strip()


def compare(network: str, run: Run, threads: int, rounds: int, seconds: float) -> list[str]:
    models = [folder(network) / "xnnpack.pte", folder(network) / "model.onnx"]
    for model in models:
        with serve(model, threads, "auto") as server:
            assert_outputs_close(server.infer(model.stem, run.inputs), run.outputs)
    command = [TORCH_PYTHON, "-m", "models.pytorch.runtime", models[0], threads]
    with standing_peer(command, TORCH_ENV, dict(run.inputs)) as (answer, turn), ExitStack() as stack:
        ours = [stack.enter_context(standing_hotshape(each, run.inputs, threads, seconds)) for each in models]
        assert_outputs_close(dict(zip(run.outputs, answer, strict=True)), run.outputs)
        (peer, pte, onnx), spread = take_turns([partial(turn, seconds), *ours], rounds)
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
                run = eager_runs(folder(network))[index]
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
