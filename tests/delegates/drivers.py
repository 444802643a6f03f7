"""Stand-ins for drivers that misbehave, and what `hotshape bench` tells of a region's dispatches."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

from support import hotshape

SWIFTSHADER = "/usr/lib/chromium/vk_swiftshader_icd.json"


def compile_stand_in(name: str, folder: Path, *flags: str) -> Path:
    source, library = Path(__file__).with_name(f"{name}.c"), folder / f"{name}.so"
    subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", library], check=True)
    return library


class FaultyDriver:
    """faulty_driver.c, for the processes that are given `env`."""

    def __init__(self, folder: Path) -> None:
        self._fault, self._calls = folder / "fault", folder / "calls"
        self.env = {
            "LD_PRELOAD": str(compile_stand_in("faulty_driver", folder)),
            "FAULT_FILE": str(self._fault),
            "CALLS_FILE": str(self._calls),
            "CACHE_DIRECTORY": str(folder / "cache"),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    def behave(self, fault: str = "") -> None:
        self._fault.with_suffix(".new").write_text(fault)
        self._fault.with_suffix(".new").replace(self._fault)

    def count(self, call: str) -> int:
        return self._calls.read_text().splitlines().count(call)


def dispatches(model: Path, *args: object, env: Mapping[str, str] | None = None) -> list[str]:
    """The names of the first variant's dispatches on Vulkan."""
    arguments = "--delegates", "vulkan", "--profile", "--json", "--seconds", 0.001
    variant = json.loads(hotshape("bench", model, *arguments, *args, env=env).stdout)["variants"][0]
    return [each["name"] for step in variant["steps"] for each in step.get("dispatches", [])]
