"""Checks Hotshape's Vulkan delegate on this machine's GPU, times it beside PyTorch, and writes a report."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import noise
from .networks import NETWORKS
from .program import KIT, Hotshape, KitError
from .report import Report, table
from .wire import TOLERANCE, Tensor, encode, error_of


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 gpu-kit", description=__doc__)
    parser.add_argument("--device", help="its index, or part of its name; a software driver must be named")
    parser.add_argument("--pytorch-device", help="PyTorch's name for the same GPU, such as cuda:1 or xpu")
    parser.add_argument("--without-pytorch", action="store_true", help="compare with the engine alone")
    parser.add_argument("--models", nargs="*", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--ops", nargs="*", help="only these families of ops")
    parser.add_argument("--seconds", type=float, default=1, help="how long to time each model and batch")
    parser.add_argument("--report", type=Path, default=Path("gpu-report.md"))
    return parser.parse_args()


def check_ops(hotshape: Hotshape, work: Path, wanted: list[str] | None, report: Report) -> None:
    manifest = json.loads((KIT / "ops" / "manifest.json").read_text())
    families = {name: manifest[name] for name in (manifest if wanted is None else wanted)}
    requests = {n: ((KIT / "ops" / f"{n}.request").read_bytes(), f["head"]) for n, f in families.items()}
    ways: dict[str, list[str]] = {}
    for name, family in families.items():
        for options in ["{}", *map(json.dumps, family["options"])]:
            ways.setdefault(options, []).append(name)
    expected: dict[str, list[Tensor]] = {}
    rows: list[list[object]] = []
    for options, names in ways.items():
        folder = Path(tempfile.mkdtemp(dir=work))
        for name in names:
            shutil.copy(KIT / "ops" / f"{name}.onnx", folder)
        if not expected:
            with hotshape.serve(folder, "none", isa="reference") as server:
                expected = {name: server.infer(name, *requests[name]) for name in names}
        with hotshape.serve(folder, "vulkan", **json.loads(options)) as server:
            if "is not a GPU" in server.log and not hotshape.has_named_device:
                raise KitError("Vulkan finds no GPU, only a software driver: install the GPU's Vulkan driver")
            if not rows:
                report.add("\n".join(f"- {line}" for line in re.findall(r"vulkan: (.*)", server.log)))
            for name in names:
                errors = list(map(error_of, server.infer(name, *requests[name]), expected[name]))
                cases = zip(families[name]["cases"], errors, strict=True)
                wrong = [case for case, error in cases if error > TOLERANCE]
                label = name if options == "{}" else f"{name}, with {options}"
                report.faults += [f"{case} is wrong, in {label}" for case in wrong]
                rows.append([label, len(errors), len(wrong), f"{max(errors):.1e}"])
    report.add("## Ops, against the engine", table(["Family", "Cases", "Wrong", "Largest error"], rows))


@dataclass
class Result:
    """Of one network at one batch size."""

    title: str
    inputs: list[Tensor]
    errors: dict[str, float] = field(default_factory=dict)
    ms: float = 0
    pytorch_ms: float = 0
    dispatches: list[dict[str, Any]] = field(default_factory=list)

    def row(self) -> list[object]:
        peer = [f"{self.pytorch_ms:.2f}", f"{self.pytorch_ms / self.ms:.2f}"] if self.pytorch_ms else ["", ""]
        errors = ", ".join(f"{error:.1e} from {name}" for name, error in self.errors.items())
        return [self.title, f"{self.ms:.2f}", *peer, len(self.dispatches), errors]


def try_network(hotshape: Hotshape, work: Path, name: str, arguments: argparse.Namespace) -> list[Result]:
    network, folder = NETWORKS[name], work / name
    weights = json.loads((KIT / "models" / f"{name}.json").read_text())
    batches = sorted(set(arguments.batches))
    results = [Result(f"{network.title}, batch {n}", noise.inputs_of(network, n)) for n in batches]
    folder.mkdir()
    shutil.copy(KIT / "models" / f"{name}.onnx", folder / "model.onnx")
    noise.write_weights(folder / "weights", weights)
    with hotshape.serve(folder, "none") as server:
        expected = [server.infer(name, *encode(result.inputs))[0] for result in results]
    with hotshape.serve(folder, "vulkan") as server:
        answers = [server.infer(name, *encode(result.inputs))[0] for result in results]
    (folder / "model.json").write_text(json.dumps({"dims": {"batch": batches}}))
    timings = hotshape.bench(folder, "--seconds", str(arguments.seconds))
    profiles = hotshape.bench(folder, "--seconds", str(arguments.seconds / 4), "--profile")
    for result, answer, wanted, timing, profile in zip(
        results, answers, expected, timings, profiles, strict=True
    ):
        result.errors["the engine"], result.ms = error_of(answer, wanted), timing["median_ms"]
        result.dispatches = [each for step in profile["steps"] for each in step.get("dispatches", [])]
    if not arguments.without_pytorch:
        from . import eager

        device = eager.find_device(arguments.pytorch_device)
        peer = eager.Eager(network, folder / "weights", [shape for shape, *_ in weights], device)
        for result, answer in zip(results, answers, strict=True):
            result.errors["PyTorch"] = error_of(answer, peer.answer(result.inputs))
            result.pytorch_ms = peer.median_ms(result.inputs, arguments.seconds)
    shutil.rmtree(folder)
    return results


def try_networks(hotshape: Hotshape, work: Path, arguments: argparse.Namespace, report: Report) -> None:
    results, peer = [], "PyTorch was left out"
    if not arguments.without_pytorch:
        from . import eager

        peer = (
            f"The peer is eager {eager.describe(eager.find_device(arguments.pytorch_device))}, with TF32 off"
        )
    for name in arguments.models:
        print(f"Trying {NETWORKS[name].title}...", flush=True)
        try:
            results += try_network(hotshape, work, name, arguments)
        except KitError as error:
            report.faults.append(f"{NETWORKS[name].title}: {error}")
    for result in results:
        report.faults += [
            f"{result.title} differs from {n}" for n, e in result.errors.items() if e > TOLERANCE
        ]
        rows = [[f"{1e3 * each['mean_ms']:.1f}", each["name"]] for each in result.dispatches]
        report.add_details(f"## Dispatches of {result.title}", table(["Microseconds", "Dispatch"], rows))
    report.add(
        "## Models",
        f"Each time is the median of whole runs in FP32, from the host's memory and back. {peer}.",
        table(
            ["Model", "Hotshape, ms", "PyTorch, ms", "Speed-up", "Dispatches", "Error"],
            map(Result.row, results),
        ),
    )


def main() -> int:
    arguments, began = parse_arguments(), time.monotonic()
    report = Report(arguments.report)
    with tempfile.TemporaryDirectory() as work:
        hotshape = Hotshape(Path(work), {"device": arguments.device} if arguments.device else {})
        try:
            check_ops(hotshape, Path(work), arguments.ops, report)
            try_networks(hotshape, Path(work), arguments, report)
        except ModuleNotFoundError as error:
            report.faults.append(f"{error}: install PyTorch, or pass --without-pytorch")
        except (KitError, OSError, subprocess.TimeoutExpired) as error:
            report.faults.append(str(error))
    report.end(time.monotonic() - began)
    return 1 if report.faults else 0
