"""ResNet-18 from JPEGs, beside a Python server that prepares them with Pillow and torchvision."""

from contextlib import ExitStack
from functools import partial

import numpy as np
from PIL import Image

from bench.report import progress, table
from bench.serving import contenders
from bench.serving.contenders import CPUS, Contender, ask
from bench.serving.findings import Findings, amount, at_least, at_most, summarise
from bench.serving.load import CROWD, turn_of_wrk
from bench.serving.workloads import Request
from bench.timing import take_turns
from models.catalog import TORCH_PYTHON, photo_model, sample_photo
from support import Reply
from support.photos import saved

SMALL, LARGE = (640, 480), (4000, 3000)


def photo(size: tuple[int, int]) -> Request:
    """An enlarged photo is smooth and quick to decode, so it is given a camera's grain."""
    pixels = np.asarray(Image.open(sample_photo("china.jpg")).resize(size))
    grain = np.random.default_rng(0).normal(0, 4 * (size == LARGE), (*pixels.shape[:2], 1))
    file = saved(Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8)), "JPEG", quality=90)
    return Request(file, {"Content-Type": "image/jpeg"}, "/models/m")


def preparing_ms(server: Contender, request: Request, count: int) -> float:
    connection = server.connect()

    def total_ns() -> float:
        connection.request("GET", "/v2/models/m/stats")
        statistics = Reply.read(connection.getresponse()).json()["model_stats"][0]
        return float(statistics["inference_stats"]["compute_input"]["ns"])

    before = total_ns()
    for _ in range(count):
        assert ask(connection, request).status == 200
    return (total_ns() - before) / count / 1e6


def preparation(servers: list[Contender], rounds: int) -> Findings:
    lines, targets = [], []
    for size, count, goal in [(SMALL, 40, 0.5), (LARGE, 4, 0.7)]:
        request, name = photo(size), "{} by {}".format(*size)
        progress(f"preparing {name}")
        ours, theirs = (ask(server.connect(), request).json() for server in servers)
        assert [each["label"] for each in ours] == [each["label"] for each in theirs]
        times, spread = take_turns(
            [partial(preparing_ms, server, request, count) for server in servers], rounds
        )
        lines.append(
            [name, f"{len(request.body) // 1000:,}", *(f"{time:.2f}" for time in times), f"{spread:.0%}"]
        )
        targets.append(at_most(f"Decoding and preparing {name}", times[0] / times[1], goal, "{:.2f}x"))
    return Findings(
        "Each server times its own work, from the JPEG's bytes to the model's input, with one client.\n\n"
        + table(["Photo", "kB", "Hotshape, ms", "Pillow and torchvision, ms", "Spread"], lines),
        targets,
    )


def rates(servers: list[Contender], rounds: int) -> Findings:
    lines, targets = [], []
    for clients in (1, CROWD):
        progress(f"photos, clients: {clients}")
        with ExitStack() as stack:
            turns = [stack.enter_context(turn_of_wrk(each, [photo(SMALL)], clients, 2)) for each in servers]
            found, spread = take_turns(turns, rounds)
        lines.append([str(clients), *map(amount, found), f"{spread:.0%}"])
        targets.append(
            at_least(f"Photos a second, clients: {clients}", found[0] / max(found[1:]), 1.7, "{:.2f}x")
        )
    return Findings(
        "Photos a second, of the smaller size. Python is ONNX Runtime behind FastAPI, "
        "and its faster way counts.\n\n"
        + table(["Clients", "Hotshape", "Python, one process", "Python, one for each CPU", "Spread"], lines),
        targets,
    )


def report(rounds: int) -> str:
    folder = photo_model("resnet18")
    python = partial(contenders.python_server, folder, python=TORCH_PYTHON, script="python_photos.py")
    with contenders.hotshape(folder) as ours, python(1, CPUS) as threads, python(CPUS, 1) as processes:
        return summarise([preparation([ours, threads], rounds), rates([ours, threads, processes], rounds)])
