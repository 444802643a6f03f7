"""ONNX Runtime as the reference, and the accuracy that Hotshape promises against it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from .wire import Array, Tensors

TOLERANCE = 1e-4


def reference(model: onnx.ModelProto | Path | str, inputs: Tensors) -> dict[str, Array]:
    """ONNX Runtime's outputs by name, in the model's order."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised too
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, dict(inputs)), strict=True))


def random_inputs(seed: int = 0, **shapes: Sequence[int]) -> dict[str, Array]:
    """FP32 noise: random_inputs(x=[2, 3])."""
    random = np.random.default_rng(seed)
    return {name: random.standard_normal(shape).astype(np.float32) for name, shape in shapes.items()}


def assert_close(actual: Array, expected: Array, tolerance: float = TOLERANCE) -> None:
    """Floats are within `tolerance` of the reference's largest finite magnitude; all else is exact."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected)
        return
    wanted = expected.astype(np.float64)
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    np.testing.assert_allclose(actual.astype(np.float64), wanted, rtol=0, atol=tolerance * largest)


def assert_outputs_close(actual: Tensors, expected: Tensors) -> None:
    assert list(actual) == list(expected)
    for name, values in expected.items():
        assert_close(actual[name], values)
