"""What padding and batching save or cost, in CPU time for each request."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bench.report import progress, table
from bench.serving import contenders, workloads
from bench.serving.load import CROWD, race

TURN_SECONDS = 2
BOTH = {"pad": {"dims": ["sequence_length"]}, "batching": {"dim": "batch_size"}}
SETTINGS: dict[str, dict[str, Any]] = {
    "No settings": {},
    "Close sizes": BOTH
    | {
        "dims": {"batch_size": [1, 2, 3, 4, 5, 6, 7, 8], "sequence_length": [8, 12, 16]},
        "unlisted": "compile",
    },
    "Far sizes": BOTH | {"dims": {"batch_size": [1, 8], "sequence_length": [16, 32, 128, 256]}},
}
TRAFFIC = {
    "Queries of 5 to 16 tokens": (9, 5, 13, 7, 16, 10, 6, 12, 8, 15, 11, 14),
    "Passages of 30 to 250 tokens": (61, 143, 35, 250, 88, 170, 47, 112, 201, 74, 30, 133),
}


def rows(rounds: int) -> Iterator[list[str]]:
    for title, lengths in TRAFFIC.items():
        workload = workloads.minilm(lengths)
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            servers = []
            for number, settings in enumerate(SETTINGS.values()):
                path = Path(folder, f"{number}.onnx")
                path.symlink_to(workload.model)
                path.with_suffix(".json").write_text(json.dumps(settings))
                servers.append(stack.enter_context(contenders.hotshape(path)))
                servers[-1].check(workload)
            for clients in (1, CROWD):
                progress(f"{title}, clients: {clients}")
                plain, *others = race(servers, workload, clients, rounds, TURN_SECONDS).cpu_microseconds
                yield [
                    title,
                    str(clients),
                    f"{plain / 1000:.2f}",
                    *(f"{each / plain:.2f}x" for each in others),
                ]


def report(rounds: int) -> str:
    listed = "\n".join(f"- {name}: `{json.dumps(each)}`" for name, each in SETTINGS.items() if each)
    return (
        f"MiniLM's CPU time for each request, as the median of {rounds} turns of {TURN_SECONDS} s.\n"
        f"With no settings it is in milliseconds, and with these it is a multiple of that:\n\n{listed}\n\n"
        + table(["Traffic", "Clients", *SETTINGS], rows(rounds))
    )
