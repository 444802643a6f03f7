"""ONNX's backend tests, of nodes and of simple models, from the installed onnx package.

When more of them pass, renew the list of those that must:

    PYTHONPATH=tests build/venv/bin/python -m conformance.backend
"""

import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.loader import load_model_tests

from support import DATATYPES, Server, reference, save_model
from support.wire import Array

PASSING = Path(__file__).with_name("backend_passing.txt")

WIRE_TYPES = [*DATATYPES.values(), np.dtype(object)]

# Cases whose expected values are in dispute. They never count as passes, and are held to ONNX Runtime.
DISPUTED = re.compile(
    # Spelled out, it takes the log of a sum that has rounded to 1. ONNX's own evaluator fails these too.
    r"logsoftmax_small_log_probability_float(32|64)_.*_expanded(_ver18)?"
    # It counts what ceil_mode lets a window overhang as padding, and ONNX Runtime does not.
    r"|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # Where the answer is 0 it expects its own rounding error. ONNX Runtime fails it too.
    r"|dft_inverse(_opset19)?"
)

# These expect the very numbers that NumPy's generator draws. They never count as passes, and are held to
# their types and shapes; test_tensor_ops.py checks the distributions.
RANDOM = re.compile(r"bernoulli.*|training_dropout(_default)?(_mask)?(-constant)?")

# The positions of inputs whose values decide a shape or an axis. Real models hold constants there.
SHAPING_INPUTS = {
    "ConstantOfShape": [0],
    "CumSum": [1],
    "Dropout": [1, 2],
    "Expand": [1],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "Trilu": [1],
    "Unsqueeze": [1],
    **{f"Reduce{kind}": [1] for kind in ("L1", "L2", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")},
}


@dataclass(frozen=True)
class NodeCase:
    model: onnx.ModelProto
    inputs: dict[str, Any]
    outputs: list[Any]
    rtol: float
    atol: float

    @property
    def fits_the_wire(self) -> bool:
        values = [*self.inputs.values(), *self.outputs]
        return all(isinstance(value, np.ndarray) and value.dtype in WIRE_TYPES for value in values)


def _unwrap(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, np.ndarray) and value.dtype.kind == "U":
        return value.astype(object)
    return np.asarray(value) if isinstance(value, np.generic) else value


def _with_constant_shapes(case: NodeCase) -> NodeCase | None:
    shaping = {
        name
        for node in case.model.graph.node
        for position, name in enumerate(node.input)
        if position in SHAPING_INPUTS.get(node.op_type, []) and name in case.inputs
    }
    if not shaping:
        return None
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    del model.graph.input[:]
    model.graph.input.extend(port for port in case.model.graph.input if port.name not in shaping)
    model.graph.initializer.extend(
        numpy_helper.from_array(case.inputs[name], name) for name in sorted(shaping)
    )
    return replace(case, model=model, inputs={k: v for k, v in case.inputs.items() if k not in shaping})


def _simple_models() -> Iterator[tuple[str, NodeCase]]:
    for test in load_model_tests(kind="simple"):
        assert test.model_dir
        model = onnx.load(Path(test.model_dir, "model.onnx"))
        inputs, outputs = (
            [
                _unwrap(onnx.load_tensor(path))
                for path in sorted(Path(test.model_dir).glob(f"*_0/{kind}_*.pb"))
            ]
            for kind in ("input", "output")
        )
        # Initializers follow the real inputs.
        ports = {port.name: values for port, values in zip(model.graph.input, inputs, strict=False)}
        yield (
            f"simple_{test.name.removeprefix('test_')}",
            NodeCase(model, ports, outputs, test.rtol, test.atol),
        )


def _generate() -> Iterator[tuple[str, NodeCase]]:
    yield from _simple_models()
    for test in collect_testcases(None):
        assert test.model and test.data_sets
        ((inputs, outputs),) = test.data_sets
        name = test.name.removeprefix("test_")
        ports = {port.name: _unwrap(v) for port, v in zip(test.model.graph.input, inputs, strict=True)}
        case = NodeCase(test.model, ports, [_unwrap(value) for value in outputs], test.rtol, test.atol)
        yield name, case
        if case.fits_the_wire and (constant := _with_constant_shapes(case)):
            yield f"{name}-constant", constant


@cache
def node_cases() -> dict[str, NodeCase]:
    with warnings.catch_warnings(action="ignore"):  # the generators divide by zero on purpose
        return dict(sorted(_generate()))


def undisputed() -> list[str]:
    return [name for name in node_cases() if not DISPUTED.fullmatch(name) and not RANDOM.fullmatch(name)]


def save_cases(folder: Path, names: Iterable[str]) -> Path:
    for name in names:
        save_model(node_cases()[name].model, folder / f"{name}.onnx")
    return folder


def _assert_matches(actual: Array, expected: Array, case: NodeCase) -> None:
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biuO":
        np.testing.assert_array_equal(actual, expected)
        return
    # ONNX's own runner allows BF16 two steps, as the cases' tolerance is finer than the type.
    rtol = max(case.rtol, 2**-6) if expected.dtype == DATATYPES["BF16"] else case.rtol
    np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, case.atol)


def refusal(server: Server, name: str) -> str | None:
    """Why the case was refused, or None if it was answered rightly. Anything else fails an assertion."""
    case = node_cases()[name]
    # An empty optional is an input that is left out.
    case = replace(case, inputs={port: values for port, values in case.inputs.items() if values is not None})
    reply = (
        server.post_tensors(name, case.inputs)
        if case.fits_the_wire
        else server.get(f"/v2/models/{name}/ready")
    )
    if reply.status != 200:
        assert reply.status in (400, 503) and reply.error, reply.body
        return reply.error
    assert case.fits_the_wire, "the model loaded, though the protocol cannot carry its types"
    for (_, actual), expected in zip(reply.outputs, case.outputs, strict=True):
        _assert_matches(actual, expected, case)
    return None


def _onnx_runtime_passes(case: NodeCase) -> bool:
    try:
        for actual, expected in zip(reference(case.model, case.inputs).values(), case.outputs, strict=True):
            _assert_matches(actual, expected, case)
    except Exception:  # it has no common class for its refusals
        return False
    return True


def passed_by_onnx_runtime() -> set[str]:
    """Of ONNX's own cases whose inputs and outputs are all tensors of the protocol's types."""
    onnxruntime.set_default_logger_severity(4)
    cases = {name: case for name, case in node_cases().items() if not name.endswith("-constant")}
    return {name for name, case in cases.items() if case.fits_the_wire and _onnx_runtime_passes(case)}


def survey(server: Server, names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The cases that pass, and those that are neither passed nor refused."""
    passing, wrong = [], []
    for name in names:
        try:
            if refusal(server, name) is None:
                passing.append(name)
        except AssertionError as failure:
            wrong.append(f"{name}: {failure}")
    return passing, wrong


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(save_cases(Path(folder), undisputed())) as server:
        passing, wrong = survey(server, undisputed())
    PASSING.write_text("".join(f"{name}\n" for name in passing))
    print(*wrong, f"Of {len(node_cases())} cases, {len(passing)} pass and {len(wrong)} are wrong.", sep="\n")
    peers = passed_by_onnx_runtime()
    print(f"ONNX Runtime passes {len(peers)}. Of those, these are not passed:", *sorted(peers - set(passing)))


if __name__ == "__main__":
    main()
