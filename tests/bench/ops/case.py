"""How a case of the sweep is written down. Its arrays are made only when it is measured."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper

from support import build_model, parse_model
from support.reference import TOLERANCE
from support.wire import Array

Random = np.random.Generator
Inputs = dict[str, Array]
MICROSOFT = "com.microsoft"
OPSET = 23


@dataclass(frozen=True)
class Data:
    label: str
    make: Callable[[Random], Array]
    is_constant: bool = False


# A list, number or array is a constant, with Python's floats as FP32. None leaves an optional input out.
Operand = Data | npt.ArrayLike | None


def names(text: str) -> list[str]:
    return text.split()


def made(shape: Sequence[int], dtype: str, make: Callable[[Random], Array], note: str = "") -> Data:
    label = f"{'' if dtype == 'float32' else dtype}[{','.join(map(str, shape))}]{note}"
    return Data(label, lambda random: np.asarray(make(random), dtype))


def noise(*shape: int, dtype: str = "float32") -> Data:
    return made(shape, dtype, lambda random: random.standard_normal(shape, np.float32))


def between(low: float, high: float, *shape: int, dtype: str = "float32") -> Data:
    return made(shape, dtype, lambda random: low + (high - low) * random.random(shape, np.float32))


def whole(low: int, end: int, *shape: int, dtype: str = "int64") -> Data:
    return made(shape, dtype, lambda random: random.integers(low, end, shape))


def marks(share: float, *shape: int, dtype: str = "bool") -> Data:
    return made(shape, dtype, lambda random: random.random(shape, np.float32) < share, f" {share:.0%} set")


def given(values: npt.ArrayLike, dtype: str = "int64") -> Data:
    """An input with these values."""
    return made(np.shape(values), dtype, lambda _: np.asarray(values))


def constant(data: Data) -> Data:
    return Data(data.label, data.make, is_constant=True)


def weights(*shape: int) -> Data:
    scale = math.sqrt(math.prod(shape) / max(shape[0], 1))
    return constant(made(shape, "float32", lambda random: random.standard_normal(shape, np.float32) / scale))


def boxes(*shape: int, side: float, reach: float) -> Data:
    """Corners inside a square, of boxes whose sides are up to `reach`."""

    def make(random: Random) -> Array:
        low = random.uniform(0, side - reach, (*shape, 2))
        return np.concatenate([low, low + random.uniform(reach / 8, reach, (*shape, 2))], -1)

    return made((*shape, 4), "float32", make)


@dataclass(frozen=True)
class Case:
    ops: tuple[str, ...]  # those of com.microsoft start with its name and a dot
    label: str
    build: Callable[[Random], tuple[onnx.ModelProto, Inputs]]
    # How far an answer may be from ONNX Runtime's, over its largest value. None if the answer is random.
    tolerance: float | None = TOLERANCE

    @property
    def name(self) -> str:
        return f"{', '.join(self.ops)} {self.label}".strip()

    def model(self) -> tuple[onnx.ModelProto, Inputs]:
        return self.build(np.random.default_rng(zlib.crc32(self.name.encode())))


CASES: list[Case] = []


def _as_data(operand: Operand) -> Data:
    if isinstance(operand, Data):
        return operand
    values = np.asarray(operand)
    if values.dtype == np.float64 and not isinstance(operand, np.ndarray | np.generic):
        values = values.astype(np.float32)
    return Data(str(operand).replace(" ", "") if values.size <= 8 else "...", lambda _: values, True)


def case(
    op: str,
    *operands: Operand,
    outputs: int = 1,
    version: int = OPSET,
    tolerance: float | None = TOLERANCE,
    **attributes: Any,
) -> None:
    """One node, in the opset `version`. A leading dot means com.microsoft."""
    data = {f"x{i}": _as_data(operand) for i, operand in enumerate(operands) if operand is not None}
    names = [f"x{i}" if f"x{i}" in data else "" for i in range(len(operands))]
    results, domain = [f"y{i}" for i in range(outputs)], MICROSOFT if op.startswith(".") else ""

    def build(random: Random) -> tuple[onnx.ModelProto, Inputs]:
        values = {name: each.make(random) for name, each in data.items()}
        inputs = {name: array for name, array in values.items() if not data[name].is_constant}
        constants = {name: array for name, array in values.items() if data[name].is_constant}
        node = helper.make_node(op.lstrip("."), names, results, domain=domain, **attributes)
        ports = {name: (array.dtype, array.shape) for name, array in inputs.items()}
        model = build_model([node], ports, {}, constants, version)
        model.graph.output.extend(map(helper.make_empty_tensor_value_info, results))
        return model, inputs

    settings = [f"{key}={value}".replace(" ", "") for key, value in attributes.items()]
    label = " ".join([*[each.label for each in data.values()][:3], *settings])
    CASES.append(Case((domain + op,), label, build, tolerance))


def graph(ops: str, label: str, body: str, tolerance: float = TOLERANCE, **operands: Data) -> None:
    """Several nodes in ONNX's text syntax, which make the FP32 output y. It stands for the ops named."""

    def build(random: Random) -> tuple[onnx.ModelProto, Inputs]:
        model, inputs = parse_model(f"test () => (float y) {{ {body} }}", 21), {}
        model.graph.output[0].type.tensor_type.ClearField("shape")
        for name, data in operands.items():
            values = data.make(random)
            if data.is_constant:
                model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
            else:
                element = helper.np_dtype_to_tensor_dtype(values.dtype)
                model.graph.input.append(helper.make_tensor_value_info(name, element, values.shape))
                inputs[name] = values
        return model, inputs

    CASES.append(Case(tuple(names(ops)), label, build, tolerance))
