"""Models as ONNX Runtime's tools quantise them."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import onnx
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

from models.catalog import Inputs, made_once

# Importing the quantiser makes every library talkative.
logging.getLogger().setLevel(logging.WARNING)

# QDQ has the tool's defaults. QOperator has the types that its manual advises for x86.
STATIC_FORMS: dict[str, dict[str, Any]] = {
    "qdq": {},
    "qoperator": {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8},
}


class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Iterable[Inputs]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Inputs | None:
        return next(self.samples, None)


def static(name: str, form: str, source: Callable[[], Path], sample: Callable[[], Inputs]) -> Path:
    def write(path: Path) -> None:
        # It folds batch norm into the weights, as the tool's manual asks.
        prepared = path.with_name("prepared.onnx")
        onnx.save(onnx.load(source()), prepared)  # in one file, since the tool loses external data
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(prepared, path, Samples([sample()]), **STATIC_FORMS[form])
        prepared.unlink()

    return made_once(f"{name}-{form}", write)


def dynamic(name: str, source: Callable[[], Path]) -> Path:
    return made_once(f"{name}-dynamic", lambda path: quantization.quantize_dynamic(source(), path))


def in_fp16(name: str, source: Callable[[], Path]) -> Path:
    def write(path: Path) -> None:
        onnx.save(convert_float_to_float16(onnx.load(source()), keep_io_types=True), path)

    return made_once(f"{name}-fp16", write)


def in_four_bits(name: str, source: Callable[[], Path], accuracy_level: int) -> Path:
    """Products and embeddings, in blocks of 32. Level 4 lets a runtime round activations to 8 bits."""

    def write(path: Path) -> None:
        quantizer = MatMulNBitsQuantizer(
            # It needs opset 21, and would only change the number.
            onnx.version_converter.convert_version(onnx.load(source()), 21),
            block_size=32,
            is_symmetric=True,
            accuracy_level=accuracy_level,
            op_types_to_quantize=("MatMul", "Gather"),
        )
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))

    return made_once(f"{name}-q4-level{accuracy_level}", write)
