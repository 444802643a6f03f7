"""A quick model's latency while another model keeps the server busy, with the default settings."""

import json
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from itertools import count
from pathlib import Path

import numpy as np
import onnx

from bench.report import progress, table
from e2e import zoo
from support import (
    Server,
    binary_request,
    build_model,
    json_request,
    node,
    parse_model,
    random_inputs,
    save_model,
)

SECONDS = 6
PAUSE_SECONDS = 0.002
LONG_RUN_SECONDS = 2
QUICK_INPUTS = random_inputs(x=[32, 512])
IMAGE_4K = """g (float n) => (float[] y) <int64[3] size = {3, 2160, 3840}> {
    root = Sqrt(n) y = Expand(root, size) }"""

# It works until it is told to stop, and gives the seconds that each of its pieces of work took.
Neighbour = Callable[[Server, Path, threading.Event], list[float]]


def quick() -> onnx.ModelProto:
    layers = 12
    nodes = [node("MatMul", f"h{i} w", f"h{i + 1}") for i in range(layers)]
    return build_model(
        [node("Relu", "x", "h0"), *nodes, node("ReduceMax", f"h{layers}", "y")],
        {"x": (zoo.F32, [32, 512])},
        {"y": (zoo.F32, [1, 1])},
        {"w": random_inputs(w=[512, 512])["w"] / 16},
    )


def slow_to_compile() -> onnx.ModelProto:
    steps = 300_000
    return build_model(
        [node(("Softmax", "Tanh")[i % 2], f"h{i}", f"h{i + 1}") for i in range(steps)],
        {"h0": (zoo.F32, ["n"])},
        {f"h{steps}": (zoo.F32, ["n"])},
    )


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def repeat(work: Callable[[], object], stop: threading.Event) -> list[float]:
    return [timed(work) for _ in iter(stop.is_set, True)]


def nothing(_server: Server, _folder: Path, _stop: threading.Event) -> list[float]:
    return []


def long_runs(server: Server, _folder: Path, stop: threading.Event) -> list[float]:
    def run(rows: int) -> object:
        return server.infer("slow", {"x": np.ones((rows, 1), np.float32)})

    run(256)
    return repeat(partial(run, round(256 * LONG_RUN_SECONDS / timed(partial(run, 256)))), stop)


def warm_up(server: Server, folder: Path, stop: threading.Event) -> list[float]:
    save_model(zoo.slow(batch=4096), folder / "new.onnx")
    server.process.send_signal(signal.SIGHUP)
    seconds = timed(stop.wait)
    assert server.metric("hotshape_model_state", model="new", state="loading") == 1
    return [seconds]


def compiles(server: Server, _folder: Path, stop: threading.Event) -> list[float]:
    lengths = count(2)
    return repeat(lambda: server.infer("deep", {"h0": np.ones(next(lengths), np.float32)}), stop)


def huge_answers(coding: str, server: Server, _folder: Path, stop: threading.Event) -> list[float]:
    def fetch() -> None:
        connection = server.connect()
        connection.request("POST", "/v2/models/image/infer", body, {"Accept-Encoding": coding})
        response = connection.getresponse()
        assert response.status == HTTPStatus.OK
        while response.readinto(piece):
            pass
        connection.close()

    body, piece = json.dumps(json_request({"n": np.array(2, np.float32)})), bytearray(1 << 18)
    return repeat(fetch, stop)


NEIGHBOURS: dict[str, Neighbour] = {
    "Nothing": nothing,
    "Long runs": long_runs,
    "A long warm-up": warm_up,
    "Long compiles": compiles,
    "A 4K image as JSON": partial(huge_answers, "identity"),
    "The same under gzip": partial(huge_answers, "gzip"),
}


def latencies_ms(server: Server) -> list[float]:
    def ask() -> None:
        connection.request("POST", "/v2/models/quick/infer", body, headers)
        response = connection.getresponse()
        assert response.read() and response.status == HTTPStatus.OK

    (body, headers), connection = binary_request(QUICK_INPUTS), server.connect()
    times, end = [], time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        times.append(1000 * timed(ask))
        time.sleep(PAUSE_SECONDS)
    connection.close()
    return times


def measure(folder: Path, neighbour: Neighbour, program: Path) -> tuple[list[float], list[float]]:
    stop = threading.Event()
    with Server(folder, program=program) as server, ThreadPoolExecutor(1) as beside:
        server.infer("quick", QUICK_INPUTS)
        work = beside.submit(neighbour, server, folder, stop)
        try:
            time.sleep(0.5)
            times = latencies_ms(server)
        finally:
            stop.set()
        seconds = work.result()
    (folder / "new.onnx").unlink(missing_ok=True)
    return times, seconds


def report(program: Path) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        models = {
            "quick": quick(),
            "slow": zoo.slow(),
            "deep": slow_to_compile(),
            "image": parse_model(IMAGE_4K),
        }
        for title, model in models.items():
            save_model(model, folder / f"{title}.onnx")
        for title, neighbour in NEIGHBOURS.items():
            progress(f"a quick model beside: {title}")
            times, seconds = measure(folder, neighbour, program)
            figures = (f"{each:.1f}" for each in np.percentile(times, [50, 99, 100]))
            rows.append([title, f"{np.median(seconds):.1f}" if seconds else "", str(len(times)), *figures])
    return "One client of a quick model, which pauses for 2 ms between requests.\n\n" + table(
        ["Beside", "Each of those, s", "Requests", "Median, ms", "p99, ms", "Longest, ms"], rows
    )
