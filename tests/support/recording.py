"""Programs and Core ML packages with eager PyTorch's results, as fixtures/recorder.py saves them."""

import json
import shutil
import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .process import ROOT
from .reference import TOLERANCE, assert_close
from .server import Server
from .wire import DATATYPES, Array

FOLDER = ROOT / "tests" / "fixtures" / "pte"
PACKAGES = FOLDER.with_name("mlpackage")

_DTYPES = {dtype.name: dtype for dtype in DATATYPES.values()}


def _array(leaf: Mapping[str, Any]) -> Array:
    if "number" in leaf:
        return np.array(leaf["number"])
    return np.array(leaf["data"], _DTYPES[leaf["dtype"]]).reshape(leaf["shape"])


@dataclass
class Run:
    """Leaves in the order of their trees, without those that are None."""

    inputs: list[Array]
    outputs: list[Array]


@dataclass
class Recording:
    """One method of a program."""

    folder: Path
    method: str
    tolerance: float
    runs: list[Run]

    @property
    def name(self) -> str:
        return f"{self.folder.name}-{self.method}"

    @property
    def settings_for_runs(self) -> dict[str, Any]:
        """What lets any program be replayed: each run starts afresh, and the axes that differ have names."""
        shapes = [[run.inputs[index].shape for run in self.runs] for index in range(len(self.runs[0].inputs))]
        axes = {
            f"input_{index}": [
                f"{index}.{axis}" if len(set(sizes)) > 1 else None
                for axis, sizes in enumerate(zip(*seen, strict=True))
            ]
            for index, seen in enumerate(shapes)
            if len({shape[1:] for shape in seen}) > 1
        }
        return {"state": "reset", "axes": axes}

    def install(self, repository: Path, settings: Mapping[str, Any] | None = None) -> Path:
        """Makes it a model in `repository`, under its name."""
        folder = repository / self.name
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns("runs.json", "peer.json"))
        (folder / "model.json").write_text(json.dumps({"method": self.method, **(settings or {})}))
        return folder

    def infer(self, server: Server, inputs: Iterable[Array]) -> dict[str, Array]:
        reply = server.get(f"/v2/models/{self.name}")
        assert reply.status == 200, reply.error
        names = [port["name"] for port in reply.json()["inputs"]]
        return server.infer(self.name, dict(zip(names, inputs, strict=True)))

    def replay(self, server: Server) -> None:
        """Every run must give eager PyTorch's results."""
        wrong = []
        for index, run in enumerate(self.runs):
            outputs = self.infer(server, run.inputs)
            for (name, actual), expected in zip(outputs.items(), run.outputs, strict=True):
                try:
                    assert_close(actual, expected, self.tolerance)
                except AssertionError as error:
                    wrong.append(f"run {index}, output {name}: {error}")
        assert not wrong, "\n".join(wrong)

    def operators(self) -> set[str]:
        """Those that the method calls, such as aten::add.out, read from the program itself."""
        program = Table.at((self.folder / "model.pte").read_bytes(), 0)
        plan = next(plan for plan in program.tables(1) if plan.text(0) == self.method)
        return {f"{op.text(0)}.{op.text(1)}".removesuffix(".") for op in plan.tables(6)}


@dataclass
class Table:
    """Enough of FlatBuffers to list what a program calls."""

    data: bytes
    start: int

    @classmethod
    def at(cls, data: bytes, offset: int) -> "Table":
        return cls(data, offset + struct.unpack_from("<I", data, offset)[0])

    def _read(self, kind: str, offset: int) -> int:
        return int(struct.unpack_from("<" + kind, self.data, offset)[0])

    def place(self, slot: int) -> int:
        """Where a field is in the data, or 0 if it is absent."""
        vtable = self.start - self._read("i", self.start)
        field = self._read("H", vtable + 4 + 2 * slot) if 4 + 2 * slot < self._read("H", vtable) else 0
        return field and self.start + field

    def number(self, kind: str, slot: int) -> int:
        return self.place(slot) and self._read(kind, self.place(slot))

    def table(self, slot: int) -> "Table":
        return Table.at(self.data, self.place(slot))

    def _vector(self, slot: int) -> tuple[int, int]:
        """Where its elements start, and how many there are."""
        field = self.place(slot)
        if not field:
            return 0, 0
        vector = field + self._read("I", field)
        return vector + 4, self._read("I", vector)

    def text(self, slot: int) -> str:
        first, count = self._vector(slot)
        return self.data[first : first + count].decode()

    def tables(self, slot: int) -> list["Table"]:
        first, count = self._vector(slot)
        return [Table.at(self.data, first + 4 * index) for index in range(count)]


def segments(program: bytes) -> list[tuple[int, int]]:
    """Where each of a program's segments starts and ends."""
    base = struct.unpack_from("<Q", program, 24)[0]
    places = [(base + each.number("Q", 0), each.number("Q", 1)) for each in Table.at(program, 0).tables(4)]
    return [(start, start + size) for start, size in places]


def blob_extents(program: bytes, method: str | None = None) -> list[tuple[int, int]]:
    """Where the blobs of one method, or of all, start and end. Those inside the flatbuffer are left out."""
    plans = [plan for plan in Table.at(program, 0).tables(1) if method in (None, plan.text(0))]
    references = [delegate.table(1) for plan in plans for delegate in plan.tables(7)]
    return [segments(program)[each.number("I", 1)] for each in references if each.number("B", 0) == 1]


def recordings(pattern: str = "*", folder: Path = FOLDER) -> list[Recording]:
    """Every method of the programs whose names match."""
    return [
        Recording(
            path.parent,
            method,
            TOLERANCE if saved["tolerance"] is None else saved["tolerance"],
            [Run([*map(_array, run["inputs"])], [*map(_array, run["outputs"])]) for run in saved["runs"]],
        )
        for path in sorted(folder.glob(f"{pattern}/runs.json"))
        for method, saved in json.loads(path.read_text()).items()
    ]


def recording(program: str, method: str = "forward") -> Recording:
    return next(each for each in recordings(program) if each.method == method)
