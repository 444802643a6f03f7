"""The demo's model, with which each way of installing is tried."""

import json
import shutil
from pathlib import Path

import numpy as np

from support import ROOT, Server, assert_outputs_close, reference

FOLDER = ROOT / "conf/models/digits"


def copy_digits(folder: Path) -> Path:
    """Makes `folder` the model's own."""
    return Path(shutil.copytree(FOLDER, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.py")))


def assert_serves_digits(server: Server, name: str = "digits") -> None:
    request = json.loads((FOLDER / "request.json").read_text())
    inputs = {each["name"]: np.array(each["data"], np.float32) for each in request["inputs"]}
    assert_outputs_close(server.infer(name, inputs), reference(FOLDER / "model.onnx", inputs))
