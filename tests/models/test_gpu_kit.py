"""The parts of the GPU kit that are too slow for CI: PyTorch, and every op on a second driver."""

import os
import subprocess

import pytest

from delegates.drivers import SWIFTSHADER
from gpu_kit.make import make_kit
from support import ROOT


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit") / "gpu-kit"
    make_kit(folder)
    return [ROOT / "build" / "torch" / "bin" / "python", folder]


def test_every_op_passes_on_swiftshader(kit, tmp_path):
    env = os.environ | {"VK_ICD_FILENAMES": SWIFTSHADER}

    subprocess.run([*kit, "--device", "swiftshader", "--models"], cwd=tmp_path, env=env, check=True)


def test_the_networks_give_pytorchs_answers(kit, tmp_path):
    arguments = "--device", "llvmpipe", "--ops", "movement", "--batches", "1", "--seconds", "0.01"

    subprocess.run([*kit, *arguments], cwd=tmp_path, check=True)

    assert (tmp_path / "gpu-report.md").read_text().count("from PyTorch") == 4
