"""The time of one inference, with no server in the way."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bench.measure import DELEGATES, hotshape_latency_ms, in_own_process, peer_latency_ms, serve
from bench.report import progress, table
from bench.timing import take_turns
from models.catalog import Inputs, image_inputs, obtain, token_inputs
from support import assert_outputs_close, reference

WORKLOADS = (
    ("ResNet-18", "resnet18", image_inputs(1)),
    ("ResNet-50", "resnet50", image_inputs(1)),
    ("MobileNetV2", "mobilenetv2", image_inputs(1)),
    ("MiniLM, 16 tokens", "minilm", token_inputs(1, 16)),
    ("MiniLM, 128 tokens", "minilm", token_inputs(1, 128)),
)


def check_answers(model: Path, inputs: Inputs, threads: int) -> None:
    expected = reference(model, inputs)
    for delegates in DELEGATES:
        with serve(model, threads, delegates) as server:
            assert_outputs_close(server.infer(model.stem, inputs), expected)


def compare(model: Path, inputs: Inputs, threads: int, rounds: int, seconds: float) -> list[str]:
    contenders = [
        partial(in_own_process, peer_latency_ms, model, inputs, threads, seconds),
        *(
            partial(hotshape_latency_ms, model, inputs, threads, delegates, seconds)
            for delegates in DELEGATES
        ),
    ]
    (peer, *ours), spread = take_turns(contenders, rounds)
    return [f"{peer:.2f}", *(f"{time:.2f} ({time / peer:.2f}x)" for time in ours), f"{spread:.0%}"]


def report(models: Sequence[str], thread_counts: Sequence[int], rounds: int, seconds: float) -> str:
    rows = []
    for threads in thread_counts:
        for title, name, inputs in WORKLOADS:
            if name in models:
                progress(f"{title}, threads: {threads}")
                model = obtain(name)
                check_answers(model, inputs, threads)
                rows.append([title, str(threads), *compare(model, inputs, threads, rounds, seconds)])
    return (
        f"Latency in ms at batch 1, and as a multiple of ONNX Runtime's: the median of {rounds} interleaved\n"
        f"turns of {seconds} s each. All answers agreed with ONNX Runtime's.\n"
        "Spread is the median distance of a turn from that median, for the least steady contender.\n\n"
        + table(["Model", "Threads", "ONNX Runtime", *(f"`{d}`" for d in DELEGATES), "Spread"], rows)
    )
