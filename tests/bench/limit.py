"""The least time that a model's multiply-adds could take on this CPU, if each were done as written."""

import json
import subprocess
import tempfile
from functools import cache
from math import prod
from pathlib import Path
from typing import Any

import onnxruntime

from models.catalog import Inputs


@cache
def peak_gflops(isa: str | None) -> float:
    """Of one core, with the widest vectors or with AVX2's."""
    flags = ["-mavx2", "-mfma"] if isa else ["-march=native"]
    source = Path(__file__).with_name("peak.c")
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/peak"
        subprocess.run(["cc", "-O2", "-ffp-contract=fast", *flags, source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


def multiply_adds(node: dict[str, Any]) -> int:
    if node["op_name"] not in ("Conv", "ConvTranspose", "MatMul", "Gemm"):
        return 0
    x, weights, y = (
        next(iter(each.values())) for each in (*node["input_type_shape"][:2], node["output_type_shape"][0])
    )
    if node["op_name"] in ("MatMul", "Gemm"):
        return int(prod(y) * x[-1])
    return int(prod(y if node["op_name"] == "Conv" else x) * prod(weights[1:]))


def gigaflops(model: Path, inputs: Inputs) -> float:
    """In the FP32 products and convolutions of one run, from the shapes in ONNX Runtime's profile."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        # A packed weight has no shape in the profile.
        options.add_session_config_entry("session.disable_prepacking", "1")
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    return 2e-9 * sum(multiply_adds(each["args"]) for each in events if each["name"].endswith("_kernel_time"))
