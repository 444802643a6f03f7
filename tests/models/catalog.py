"""Which real models there are, where each comes from, and inputs that suit it."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

from models.mobilenet import mobilenet_v2
from models.network import IMAGE_SHAPE
from models.resnet import resnet

Inputs = dict[str, NDArray[Any]]

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / "build" / "models"
TORCH_PYTHON = ROOT / "build" / "torch" / "bin" / "python"
EXPORTERS = ["torchscript", "dynamo"]
MINILM_VOCABULARY = 30522


def _timm_resnet(repository: str) -> bytes:
    return bytes(resnet(load_file(hf_hub_download(repository, "model.safetensors"))).SerializeToString())


SOURCES: dict[str, Callable[[], bytes]] = {
    "resnet18": lambda: _timm_resnet("timm/resnet18.a1_in1k"),
    "resnet50": lambda: _timm_resnet("timm/resnet50.a1_in1k"),
    "mobilenetv2": lambda: mobilenet_v2().SerializeToString(),
    "minilm": lambda: Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")).read_bytes(),
}


def obtain(name: str) -> Path:
    """The model's file, which is downloaded or written on first use."""
    path = CACHE / f"{name}.onnx"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(SOURCES[name]())
        partial.rename(path)
    return path


def made_once(name: str, write: Callable[[Path], object]) -> Path:
    """A model in a folder of its own, since it may have its weights beside it."""
    folder = CACHE / name
    if not folder.exists():
        partial = CACHE / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write(partial / "model.onnx")
        partial.rename(folder)
    return folder / "model.onnx"


def exported(network: str, exporter: str) -> Path:
    """One of the networks in models/pytorch/."""
    command: list[Path | str] = [TORCH_PYTHON, "-m", "models.pytorch", network, exporter]
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    return made_once(
        f"{network}-{exporter}", lambda path: subprocess.run([*command, path], env=env, check=True)
    )


def vision(step: str, *arguments: object) -> None:
    """A step of models/pytorch/vision.py."""
    command = [TORCH_PYTHON, "-m", "models.pytorch.vision", step, *arguments]
    subprocess.run(list(map(str, command)), env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, check=True)


def photo_model(name: str) -> Path:
    """The folder of an export, with its repository's own small files."""
    return made_once(f"{name}-photos", lambda path: vision("export", name, path)).parent


def sample_photo(name: str) -> Path:
    """One that a package in PyTorch's environment brings."""
    return next(TORCH_PYTHON.parents[1].glob(f"lib/*/site-packages/*/*/*/{name}"))


def image_inputs(batch: int) -> Inputs:
    return {"input": np.random.default_rng(batch).standard_normal((batch, *IMAGE_SHAPE), np.float32)}


def token_inputs(batch: int, length: int) -> Inputs:
    """Random tokens. Every row after the first ends in padding, as in a real batch."""
    rng = np.random.default_rng(length)
    lengths = [length, *rng.integers(1, length + 1, batch - 1)]
    mask = (np.arange(length) < np.c_[lengths]).astype(np.int64)
    return {
        "input_ids": rng.integers(0, MINILM_VOCABULARY, mask.shape) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }
