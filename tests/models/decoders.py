"""Real decoders that keep their caches in the server, and what transformers makes of them."""

import json
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from models.catalog import ROOT, TORCH_PYTHON, Inputs, exported, made_once
from models.programs import TORCH_ENV, written_by
from models.quantized import in_four_bits

REPOSITORIES = {"distilgpt2": "distilbert/distilgpt2", "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct"}


def four_bits(network: str, accuracy_level: int) -> Path:
    return in_four_bits(network, partial(exported, network, "torchscript"), accuracy_level)


def optimum_program(network: str, kernels: str) -> Path:
    env = TORCH_ENV | {"PYTHONPATH": f"{ROOT / 'tests'}:{ROOT / 'build' / 'tools' / 'optimum'}"}
    command: list[Path | str] = [TORCH_PYTHON, "-m", "models.pytorch.optimum_program", REPOSITORIES[network]]
    return made_once(
        f"{network}-optimum-{kernels}",
        lambda path: subprocess.run([*command, path.parent, kernels], env=env, check=True),
    ).with_suffix(".pte")


def greedy(network: str) -> tuple[Inputs, list[int]]:
    """The first request's inputs, and the tokens that follow."""
    with np.load(written_by("greedy", network, "greedy") / "greedy.npz") as saved:
        return {name: saved[name] for name in saved if name != "picked"}, saved["picked"].tolist()


def install(model: Path, folder: Path) -> Path:
    """Makes it the model "decoder"."""
    home = folder / "decoder"
    home.mkdir()
    for file in model.parent.iterdir():
        (home / file.name).symlink_to(file)
    if model.suffix == ".onnx":
        (home / "model.json").write_text(json.dumps({"state": {"past.*": "present.*"}}))
    return home
