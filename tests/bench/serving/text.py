"""Tensors as JSON text: the speed of reading and writing them, and how the cost of reading grows."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from bench.measure import resident_bytes
from bench.operation import peak_bytes
from bench.report import progress, table
from bench.serving.findings import Findings, at_least, at_most
from bench.serving.workloads import INFER, compact_json
from bench.timing import take_turns
from support import Reply, Server, binary_request, build_model, datatype_of, json_request, node, save_model
from support.wire import Array

ELEMENTS = 3 * 224 * 224
ROW = 100
SMALL_ROWS = 1000
PREDICT = "/v1/models/m:predict"


@contextmanager
def serve(op: str, dtype: np.dtype[np.generic], rank: int) -> Iterator[Server]:
    port = (dtype, [None] * rank)
    with tempfile.TemporaryDirectory() as folder:
        model = build_model([node(op, "x", "y")], {"x": port}, {"y": port})
        with Server(save_model(model, Path(folder, "m.onnx"))) as server:
            yield server


def stage_seconds(server: Server, stage: str, send: Callable[[], Reply]) -> float:
    """By the server's own clock, which counts all of decoding or encoding a request."""

    def total_ns() -> int:
        return int(server.get("/v2/models/m/stats").json()["model_stats"][0]["inference_stats"][stage]["ns"])

    before = total_ns()
    assert send().status == 200
    return (total_ns() - before) / 1e9


def samples() -> Iterator[tuple[str, Array, list[object]]]:
    """A title, a tensor, and the numbers that stand for it in a request."""
    random = np.random.default_rng(0)
    noise = random.standard_normal(ELEMENTS)
    floats = noise.astype(np.float32)
    yield "FP32 with 17 digits, as Python sends it", floats, floats.tolist()
    yield "FP32 in its shortest form", floats, [float(str(each)) for each in floats]
    yield "FP32 with 3 places", noise.round(3).astype(np.float32), noise.round(3).tolist()
    tokens, pixels = random.integers(0, 30522, ELEMENTS), random.integers(0, 256, ELEMENTS, np.uint8)
    yield "INT64 token ids", tokens, tokens.tolist()
    yield "UINT8 pixels", pixels, pixels.tolist()


def speeds(values: Array, numbers: list[object], rounds: int) -> tuple[float, float, float]:
    """MB/s of text read, and written; and the spread."""
    tensor = {"name": "x", "datatype": datatype_of(values), "shape": [ELEMENTS], "data": numbers}
    text = compact_json({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    with serve("Identity", values.dtype, 1) as server:
        read = partial(server.post, INFER, text)
        write = partial(server.post, INFER, *binary_request({"x": values}, parameters={}))
        for send in (read, write):
            np.testing.assert_array_equal(send().outputs[0][1], values)
        written = len(write().body)
        turns = [
            partial(stage_seconds, server, "compute_input", read),
            partial(stage_seconds, server, "compute_output", write),
        ]
        (reading, writing), spread = take_turns(turns, 5 * rounds)
    return len(text) / reading / 1e6, written / writing / 1e6, spread


FORMS: dict[str, tuple[str, Callable[[Array], object]]] = {
    "v2, flat": (INFER, lambda values: json_request({"x": values})),
    "`:predict`, nested": (PREDICT, lambda values: {"inputs": values.tolist()}),
    "`:predict`, named rows": (
        PREDICT,
        lambda values: {"instances": [{"x": row} for row in values.tolist()]},
    ),
}


def growth(path: str, form: Callable[[Array], object], rounds: int) -> tuple[list[float], list[int], float]:
    """Seconds and bytes for a request and for one ten times its size, each in a server; and the spread."""
    turns, memory = [], []
    with ExitStack() as stack:
        for rows in (SMALL_ROWS, 10 * SMALL_ROWS):
            server = stack.enter_context(serve("ReduceMax", np.dtype(np.float32), 2))
            values = np.random.default_rng(0).standard_normal((rows, ROW), np.float32)
            send = partial(server.post, path, compact_json(form(values)))
            # So that what any request costs, such as the compiler's code, is not counted.
            assert server.post(path, form(values[:20])).status == 200
            Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
            before = resident_bytes(server.process.pid)
            assert send().status == 200
            memory.append(peak_bytes(server) - before)
            turns.append(partial(stage_seconds, server, "compute_input", send))
        times, spread = take_turns(turns, 3 * rounds)
    return times, memory, spread


def measure_speed(rounds: int, seconds: float) -> Findings:
    progress("tensor text")
    results = {title: speeds(values, numbers, rounds) for title, values, numbers in samples()}
    reading, writing, _ = zip(*results.values(), strict=True)
    rows = [[title, f"{a:.0f}", f"{b:.0f}", f"{spread:.0%}"] for title, (a, b, spread) in results.items()]
    return Findings(
        f"MB/s of text for a tensor of {ELEMENTS:,} elements, by the server's own statistics of decoding and "
        "encoding whole requests. Every element came back bit for bit. Floats are always written in their "
        "shortest form.\n\n" + table(["Elements", "Read", "Written", "Spread"], rows),
        [
            at_least("Tensor text read, at worst", min(reading), 500, "{:.0f} MB/s"),
            at_least("Tensor text written, at worst", min(writing), 300, "{:.0f} MB/s"),
        ],
    )


def measure_growth(rounds: int, seconds: float) -> Findings:
    progress("requests of ten times the size")
    rows, time_ratios, memory_ratios = [], [], []
    for title, (path, form) in FORMS.items():
        (short, long), (small, large), spread = growth(path, form, rounds)
        time_ratios.append(long / short)
        memory_ratios.append(large / small)
        rows.append(
            [
                title,
                f"{1000 * short:.1f}, {1000 * long:.1f} ({long / short:.1f}x)",
                f"{small / 1e6:.1f}, {large / 1e6:.1f} ({large / small:.1f}x)",
                f"{spread:.0%}",
            ]
        )
    return Findings(
        f"Decoding {SMALL_ROWS * ROW:,} floats, and ten times as many. Memory is what the first such request "
        "adds to the peak.\n\n" + table(["Request", "Time, ms", "Memory, MB", "Spread"], rows),
        [
            at_most("Parsing ten times the size, time", max(time_ratios), 12, "{:.1f}x"),
            at_most("Parsing ten times the size, memory", max(memory_ratios), 12, "{:.1f}x"),
        ],
    )
