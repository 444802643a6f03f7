"""The report, in Markdown. It is written after each addition, so a run that ends early leaves its part."""

from collections.abc import Iterable, Sequence
from pathlib import Path


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


class Report:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._parts: list[str] = []
        self._details: list[str] = []
        self.faults: list[str] = []
        self._write("The run has not ended.")

    def _write(self, verdict: str) -> None:
        self._path.write_text(
            "\n\n".join(["# Hotshape's GPU kit", verdict, *self._parts, *self._details]) + "\n"
        )

    def add(self, *parts: str) -> None:
        print(*parts, sep="\n\n", end="\n\n", flush=True)
        self._parts += parts
        self._write("The run has not ended.")

    def add_details(self, *parts: str) -> None:
        self._details += parts

    def end(self, seconds: float) -> None:
        listing = "".join(f"\n- {fault}" for fault in self.faults)
        verdict = (
            f"**FAILED** after {seconds:.0f} s:\n{listing}" if listing else f"**Passed** in {seconds:.0f} s."
        )
        self._write(verdict)
        print(f"{verdict}\nThe report is {self._path}")
