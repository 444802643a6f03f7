"""What the tests of each back end's blobs share. A program is named by its folder among the recordings."""

import json
import random
import re
import struct
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from support import ROOT, Server, hotshape
from support.recording import FOLDER, blob_extents, recording, recordings


def program_of(name: str) -> bytes:
    return (FOLDER / name / "model.pte").read_bytes()


def listed_ops(backend: str, family: str = "") -> set[str]:
    """Those that the manual has for a back end, or for one of its families."""
    section = (ROOT / "docs" / "operators.md").read_text().split(f"\n## {backend}\n")[1].split("\n## ")[0]
    return set(re.findall(rf"^\| `?([\w.]+)`? \| {family}", section, re.MULTILINE)) - {"Op"}


def inspected(folder: Path, program: str, method: str, delegates: str = "none") -> Any:
    each = recording(program, method)
    shapes = {f"input_{index}": [x.shape] for index, x in enumerate(each.runs[0].inputs)}
    model = each.install(folder, {"shapes": shapes})
    return json.loads(hotshape("inspect", model, "--json", "--delegates", delegates).stdout)


def nodes_of(folder: Path, program: str, method: str, delegates: str = "none") -> list[Any]:
    found = inspected(folder, program, method, delegates)["variants"][0]["nodes"]
    return [node for node in found if node["op"] != "Reshape"]


def steps(folder: Path, program: str, method: str) -> list[str]:
    return [node["op"] for node in nodes_of(folder, program, method)]


def overwritten(program: bytes, places: Iterable[int], data: bytes) -> bytes:
    changed = bytearray(program)
    for place in filter(None, places):
        changed[place : place + len(data)] = data
    return bytes(changed)


def refusal(folder: Path, program: str, method: str, change: Callable[[bytes], bytes] = bytes) -> str:
    model = recording(program, method).install(folder)
    (model / "model.pte").write_bytes(change(program_of(program)))
    return hotshape("check", model, status=1).stderr


def _graph_of(program: bytes, start: int, end: int) -> range:
    """The words of a blob, less any constants that follow its graph."""
    if program[start + 4 : start + 8] in (b"XH00", b"VH00"):
        end = start + sum(struct.unpack_from("<II", program, start + 10))
    return range(start, end - 3, 4)


def _damaged(program: bytes, rng: random.Random) -> bytearray:
    """Changes one word of each blob, most often a small number such as an id, a size or an offset."""
    changed = bytearray(program)
    for extent in blob_extents(program):
        words = {at: struct.unpack_from("<I", program, at)[0] for at in _graph_of(program, *extent)}
        at = rng.choice([at for at, word in words.items() if word < 64 or rng.random() < 0.25])
        word = rng.choice(
            [0, words[at] + 1, words[at] - 1, rng.randrange(12), 2**31, -1, rng.getrandbits(32)]
        )
        struct.pack_into("<I", changed, at, word % 2**32)
    return changed


def statuses_when_damaged(folder: Path, name: str, count: int) -> set[int]:
    """Serves about `count` damaged methods of a program, and sends each its recorded request."""
    rng, methods, inputs = random.Random(name), recordings(name), {}
    for copy in range(count // len(methods)):
        file = folder / f"{copy}.pte"
        file.write_bytes(_damaged(program_of(name), rng))
        for each in methods:
            model = folder / "models" / f"{each.method}-{copy}"
            model.mkdir(parents=True)
            (model / "model.pte").hardlink_to(file)
            (model / "model.json").write_text(json.dumps({"method": each.method}))
            inputs[model.name] = {f"input_{index}": x for index, x in enumerate(each.runs[0].inputs)}
    (folder / "tight.json").write_text(json.dumps({"max_run_bytes": 64 << 20}))

    with Server(folder / "models", "--config", folder / "tight.json", "--workers", 1) as server:
        return {server.post_tensors(model, tensors).status for model, tensors in inputs.items()}
