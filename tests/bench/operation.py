"""The daemon under strain: loading, reloading, and more requests than it can carry."""

import asyncio
import json
import multiprocessing
import re
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import quantiles

from bench.measure import resident_bytes
from bench.report import progress, table
from bench.traffic import Flood, probe_liveness
from models.catalog import SOURCES, Inputs, image_inputs, obtain, token_inputs
from support import Server, raw_request

ADMIN = {"Authorization": "Bearer admin"}
RELOADS = 200
OVERLOAD_SECONDS = 15


def inputs_for(model: str) -> Inputs:
    return token_inputs(1, 128) if model == "minilm" else image_inputs(1)


def control(server: Server, action: str) -> None:
    assert server.post(f"/v2/repository/models/m/{action}", b"", ADMIN).status == 200


@contextmanager
def serve_later(model: str) -> Iterator[Server]:
    """A server with default settings that has not yet loaded the model, which is named "m"."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shapes = {key: [list(values.shape)] for key, values in inputs_for(model).items()}
        (folder / "admins").write_text("admin")
        (folder / "settings").write_text(
            json.dumps({"admin_keys_file": "admins", "models": {"m": {"shapes": shapes}}})
        )
        with Server(folder, "--config", folder / "settings") as server:
            (folder / "m.onnx").symlink_to(obtain(model))
            # The first load also starts the delegates and the workers' threads.
            control(server, "load")
            control(server, "unload")
            yield server


def peak_bytes(server: Server) -> int:
    match = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())
    assert match
    return int(match[1]) * 1024


def load_row(model: str) -> list[str]:
    progress(f"loading {model}")
    size = obtain(model).stat().st_size
    with serve_later(model) as server:
        idle = resident_bytes(server.process.pid)
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")
        control(server, "load")
        peak, loaded = peak_bytes(server), resident_bytes(server.process.pid)
        control(server, "unload")
        time.sleep(0.1)
        after = resident_bytes(server.process.pid)
    return [
        model,
        f"{size / 1e6:.0f}",
        *(f"{(each - idle) / size:.2f}x" for each in (peak, loaded)),
        f"{idle / 1e6:.0f}, {after / 1e6:.0f}",
    ]


def reload_rows(model: str) -> list[list[str]]:
    def client() -> None:
        while not done.is_set():
            server.infer("m", inputs)

    progress(f"{RELOADS} reloads of {model}")
    done, rows, inputs = threading.Event(), [], inputs_for(model)
    with serve_later(model) as server, ThreadPoolExecutor() as pool:
        control(server, "load")
        clients = [pool.submit(client) for _ in range(4)]
        try:
            for first in range(0, RELOADS, 50):
                samples = []
                for _ in range(50):
                    control(server, "load")
                    samples.append(
                        [
                            server.metric(f"process_{name}")
                            for name in ("resident_memory_bytes", "threads", "open_fds")
                        ]
                    )
                resident, threads, descriptors = (max(column) for column in zip(*samples, strict=True))
                answered = server.metric("hotshape_requests_total", code="200")
                rows.append(
                    [
                        f"{first + 1} to {first + 50}",
                        *(f"{each:.0f}" for each in (answered, resident / 1e6, threads, descriptors)),
                    ]
                )
        finally:
            done.set()
        for each in clients:
            each.result()
    return rows


def overload_row(model: str) -> list[str]:
    progress(f"{model} at ten times its load")
    inputs = inputs_for(model)
    with serve_later(model) as server, ThreadPoolExecutor(4) as pool:
        control(server, "load")
        started = time.perf_counter()
        list(pool.map(server.infer, ["m"] * 100, [inputs] * 100))
        capacity = 100 / (time.perf_counter() - started)

        receiver, sender = multiprocessing.Pipe(duplex=False)
        prober = multiprocessing.get_context("spawn").Process(
            target=probe_liveness, args=(server.address, OVERLOAD_SECONDS, sender)
        )
        prober.start()
        sender.close()
        flood = Flood(server, raw_request("m", inputs))
        reached = asyncio.run(flood.run(10 * capacity, OVERLOAD_SECONDS))
        percentiles = quantiles(receiver.recv(), n=100)
        prober.join()
        outcomes = ", ".join(f"{status}: {count}" for status, count in sorted(flood.statuses.items()))
        return [
            model,
            f"{capacity:.0f}",
            f"{reached:.0f}",
            outcomes,
            f"{peak_bytes(server) / 1e6:.0f}",
            f"{percentiles[49]:.1f}, {percentiles[98]:.1f}",
        ]


def report(models: Sequence[str]) -> str:
    loads = table(
        ["Model", "File, MB", "Peak", "Loaded", "Idle before and after, MB"],
        [load_row(model) for model in SOURCES if model in models],
    )
    reloads = table(
        ["Reloads", "Answered so far", "Most resident, MB", "Threads", "Descriptors"],
        reload_rows("mobilenetv2"),
    )
    overloads = table(
        ["Model", "Carries, /s", "Sent, /s", "Outcomes", "Most resident, MB", "Liveness p50, p99, ms"],
        [overload_row(model) for model in ("resnet18", "minilm") if model in models],
    )
    return (
        "What loading and warming one variant adds to the resident memory, as a multiple of the file.\n\n"
        f"{loads}\n\n"
        "MobileNetV2, reloaded under four clients. No request failed.\n\n"
        f"{reloads}\n\n"
        f"{OVERLOAD_SECONDS} s at ten times the rate that the server can carry, with default limits.\n\n"
        f"{overloads}"
    )
