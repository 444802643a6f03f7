"""Every op by itself, on one thread, beside ONNX Runtime."""

import json
import re
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from bench.measure import input_options
from bench.report import table
from bench.timing import median_ms
from support import ROOT, assert_close, hotshape, save_model
from support.wire import Array

from . import elementwise, layers, quantized, tensors
from .case import CASES, MICROSOFT, Case, names

__all__ = ["elementwise", "layers", "quantized", "report", "tensors"]

SLOW = 1.5
TURN_SECONDS, TURNS, TURNS_IF_SLOW = 0.02, 3, 7
NOT_IN_ONNXRUNTIME = {
    *names("CausalConvWithState DequantizePacked Expm1 GeGLU GroupedMatMul LinearAttention Log1p"),
    *names("LogCumSumExp Pack SwiGLU Unpack"),
}


@dataclass(frozen=True)
class Timing:
    name: str
    ours_ms: float
    peer_ms: float
    ratio: float

    def row(self) -> list[str]:
        return [self.name, f"{self.ours_ms:.3f}", f"{self.peer_ms:.3f}", f"{self.ratio:.2f}x"]


def documented_ops() -> set[str]:
    """But for ai.onnx.ml, whose trees have a benchmark of their own."""
    sections = (ROOT / "docs/operators.md").read_text().split("\n## ")[1:4:2]
    return {
        prefix + name
        for prefix, section in zip(["", f"{MICROSOFT}."], sections, strict=True)
        for name in re.findall(r"^\| (\w+) \|", section, re.MULTILINE)[1:]
    }


def uncovered_ops() -> set[str]:
    return documented_ops() - NOT_IN_ONNXRUNTIME - {op for case in CASES for op in case.ops}


def peer_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def check_answer(actual: Array, expected: Array, tolerance: float | None) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if tolerance is not None and expected.dtype.itemsize == 1 and tolerance >= 0.01:
        assert_close(actual.astype(np.float32), expected.astype(np.float32), tolerance)
    elif tolerance is not None:
        assert_close(actual, expected, tolerance)


def measure(case: Case, folder: Path) -> Timing:
    model, inputs = case.model()
    session = peer_session(model)
    expected = session.run(None, inputs)
    # Bound buffers keep Python's share of the peer's time small.
    binding = session.io_binding()
    for name, values in inputs.items():
        binding.bind_cpu_input(name, values)
    for port, values in zip(model.graph.output, expected, strict=True):
        port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(values.dtype)
        binding.bind_output(port.name)

    options = [save_model(model, folder / "model.onnx"), "--threads", 1, *input_options(inputs, str(folder))]
    hotshape("run", *options, "--save", folder)
    for port, values in zip(model.graph.output, expected, strict=True):
        check_answer(np.load(folder / f"{port.name}.npy"), values, case.tolerance)

    ours: list[float] = []
    theirs: list[float] = []
    while True:
        printed = hotshape("bench", *options, "--json", "--seconds", TURN_SECONDS).stdout
        ours.append(json.loads(printed)["variants"][0]["median_ms"])
        theirs.append(median_ms(lambda: session.run_with_iobinding(binding), TURN_SECONDS))
        ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
        if len(ours) >= (TURNS_IF_SLOW if ratio > SLOW else TURNS):
            return Timing(case.name, median(ours), median(theirs), ratio)


def chosen_cases(ops: Sequence[str]) -> list[Case]:
    def plain_names(case: Case) -> set[str]:
        return {op.removeprefix(f"{MICROSOFT}.") for op in case.ops}

    if unknown := set(ops).difference(*map(plain_names, CASES)):
        sys.exit(f"no case has the op {', '.join(sorted(unknown))}")
    return [case for case in CASES if not ops or plain_names(case) & set(ops)]


def report(ops: Sequence[str] = ()) -> str:
    """With ops named, it lists all of their cases. Otherwise it lists only the slow ones."""
    if missing := uncovered_ops():
        sys.exit(f"these ops of docs/operators.md have no case: {', '.join(sorted(missing))}")
    timings, cases = [], chosen_cases(ops)
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            try:
                timings.append(measure(case, Path(folder)))
            except Exception as error:
                error.add_note(f"in the case {case.name}")
                raise
        print(*timings[-1].row(), sep="  ", file=sys.stderr, flush=True)
    timings.sort(key=lambda timing: -timing.ratio)
    slow = [timing for timing in timings if timing.ratio > SLOW]
    # A case that one side answers from its plan, with no work, would flatter the mean.
    working = [timing.ratio for timing in timings if min(timing.ours_ms, timing.peer_ms) > 0.002]
    summary = (
        f"{len(cases)} cases of {len({op for case in cases for op in case.ops})} ops, on one thread, with "
        f"answers checked. Hotshape takes {geometric_mean(working or [1]):.2f}x ONNX Runtime's time, as the "
        f"geometric mean of the {len(working)} that take over 2 microseconds. {len(slow)} take over {SLOW}x."
    )
    listed = timings if ops else slow
    header = ["Case", "Hotshape, ms", "ONNX Runtime, ms", "Ratio"]
    return f"{summary}\n\n{table(header, map(Timing.row, listed))}" if listed else summary
