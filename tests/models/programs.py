"""Real models as ExecuTorch programs, which models/pytorch/programs.py exports on first use."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.catalog import ROOT, TORCH_PYTHON, Inputs, made_once

NETWORKS = ["mobilenetv2", "resnet18", "minilm", "smollm2"]
FLAVOURS = ["portable", "xnnpack"]
TORCH_ENV = os.environ | {"PYTHONPATH": str(ROOT / "tests")}


@dataclass
class Run:
    inputs: Inputs
    outputs: Inputs


def folder(network: str) -> Path:
    """It holds FLAVOUR.pte for each flavour, and model.onnx."""
    command: list[Path | str] = [TORCH_PYTHON, "-m", "models.pytorch.programs", network]
    return made_once(
        f"{network}-pte", lambda path: subprocess.run([*command, path.parent], env=TORCH_ENV, check=True)
    ).parent


def eager_runs(network: str) -> list[Run]:
    runs: dict[str, dict[str, Inputs]] = {}
    with np.load(folder(network) / "eager.npz") as saved:
        for key, values in saved.items():
            run, side, name = key.split("/")
            runs.setdefault(run, {}).setdefault(side, {})[name] = values
    return [Run(sides["in"], sides["out"]) for sides in runs.values()]
