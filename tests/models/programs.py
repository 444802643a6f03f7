"""Real models as ExecuTorch programs, which models/pytorch/programs.py exports on first use."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.catalog import ROOT, TORCH_PYTHON, Inputs, made_once

NETWORKS = ["mobilenetv2", "resnet18", "minilm", "smollm2"]
FLAVOURS = ["portable", "xnnpack"]
BLOB_NETWORKS = ["resnet18", "mobilenetv2", "minilm", "unet"]
BLOB_FLAVOURS = ["coreml", "coreml_fp32", "vulkan", "tosa"]
TORCH_ENV = os.environ | {"PYTHONPATH": str(ROOT / "tests")}


@dataclass
class Run:
    inputs: Inputs
    outputs: Inputs


def written_by(script: str, network: str, kind: str) -> Path:
    command: list[Path | str] = [TORCH_PYTHON, "-m", f"models.pytorch.{script}", network]
    return made_once(
        f"{network}-{kind}", lambda path: subprocess.run([*command, path.parent], env=TORCH_ENV, check=True)
    ).parent


def folder(network: str) -> Path:
    """It holds FLAVOUR.pte for each flavour, and model.onnx."""
    return written_by("programs", network, "pte")


def blob_folder(network: str) -> Path:
    """The same, for BLOB_NETWORKS and BLOB_FLAVOURS."""
    return written_by("blobs", network, "blobs")


def in_int8(network: str) -> Path:
    return written_by("quantized_program", network, "int8-pte") / "xnnpack.pte"


def eager_runs(home: Path) -> list[Run]:
    runs: dict[str, dict[str, Inputs]] = {}
    with np.load(home / "eager.npz") as saved:
        for key, values in saved.items():
            run, side, name = key.split("/")
            runs.setdefault(run, {}).setdefault(side, {})[name] = values
    return [Run(sides["in"], sides["out"]) for sides in runs.values()]
