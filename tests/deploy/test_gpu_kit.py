"""The GPU kit, with nothing but Python's standard library, on two software drivers."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from delegates.drivers import SWIFTSHADER, FaultyDriver
from gpu_kit.make import make_kit


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit") / "gpu-kit"
    make_kit(folder)
    return folder


def run(kit, tmp_path, *args, status=0, device="llvmpipe", **env):
    command = [sys.executable, "-I", "-S", kit, "--without-pytorch", "--seconds", "0.01", *args]
    command += ["--device", device] if device else []
    result = subprocess.run(
        command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, check=False
    )
    assert result.returncode == status, result.stdout + result.stderr
    return (tmp_path / "gpu-report.md").read_text()


def test_it_is_under_40_mb(kit):
    assert sum(path.stat().st_size for path in kit.rglob("*")) < 40e6


def test_a_brief_run_on_lavapipe_reports_each_dispatch(kit, tmp_path):
    report = run(kit, tmp_path, "--ops", "movement", "--models", "mobilenetv2", "--batches", "1")

    assert "**Passed**" in report
    assert 'using "llvmpipe' in report
    assert len(re.findall(r"^\| [\d.]+ \| Conv: .* workgroups \|$", report, re.MULTILINE)) >= 52


def test_some_ops_pass_on_swiftshader(kit, tmp_path):
    """It takes a second to compile a pipeline, so the rest are in tests/models."""
    families = "axes", "movement", "windows"

    report = run(kit, tmp_path, "--models", "--ops", *families, device="swift", VK_ICD_FILENAMES=SWIFTSHADER)

    assert 'using "SwiftShader' in report


def test_it_brings_a_c_library_for_an_older_system(kit, tmp_path):
    copy = shutil.copytree(kit, tmp_path / "copy")
    (copy / "libc" / "version").write_text("glibc 9.9")

    assert "**Passed**" in run(copy, tmp_path, "--models", "--ops", "movement")
    (copy / "libc" / "libc.so.6").write_bytes(b"")
    assert "libc.so.6" in run(copy, tmp_path, "--models", "--ops", "movement", status=1)


def test_it_fails_on_a_driver_that_computes_nothing(kit, tmp_path):
    driver = FaultyDriver(tmp_path)
    driver.behave("idle")

    report = run(kit, tmp_path, "--models", "--ops", "movement", status=1, **driver.env)

    assert re.search(r"\*\*FAILED\*\*.*Transpose-FP32\S* is wrong", report, re.DOTALL)


def test_it_says_so_when_there_is_no_gpu(kit, tmp_path):
    assert "no Vulkan driver" in run(
        kit, tmp_path, "--ops", "movement", status=1, VK_ICD_FILENAMES="none.json"
    )
    assert "finds no GPU" in run(
        kit, tmp_path, "--ops", "movement", status=1, device=None, VK_ICD_FILENAMES=SWIFTSHADER
    )
