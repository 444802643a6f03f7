"""The pieces of the printed report."""

import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

from support import hotshape


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)$", cpuinfo, re.MULTILINE)
    features = [flag for flag in ("avx2", "avx512f", "asimd") if flag in cpuinfo.split()]
    system = platform.freedesktop_os_release()["PRETTY_NAME"]
    return (
        f"- CPU: {name[1] if name else platform.machine()} ({', '.join(features)}), "
        f"{len(os.sched_getaffinity(0))} CPUs, load {os.getloadavg()[0]:.2f} at the start\n"
        f"- System: {system}, Linux {platform.release()}\n"
        f"- Versions: {hotshape('--version').stdout.splitlines()[0]}, "
        f"ONNX Runtime {version('onnxruntime')}, OpenVINO {version('openvino')}"
    )


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column names the row; the rest hold figures."""
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def progress(text: str) -> None:
    print(f"measuring {text}", file=sys.stderr, flush=True)
