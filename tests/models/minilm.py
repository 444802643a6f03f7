"""MiniLM as it is published, as PyTorch exports it, and as ONNX Runtime's tools rewrite it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.optimizer import optimize_model

from models.catalog import EXPORTERS, exported, made_once

Form = Callable[[], Path]


def published(name: str = "model") -> Path:
    """A symbolic link in the Hugging Face cache."""
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"))


def optimized() -> Path:
    def write(path: Path) -> None:
        model = optimize_model(str(published()), "bert", num_heads=12, hidden_size=384, opt_level=0)
        assert model.is_fully_optimized()
        model.save_model_to_file(str(path))

    return made_once("minilm-optimized", write)


def halved(name: str, source: Form) -> Path:
    def write(path: Path) -> None:
        onnx.save(convert_float_to_float16(onnx.load(source()), keep_io_types=True), path)

    return made_once(f"minilm-{name}-fp16", write)


def quantized(name: str, source: Form) -> Path:
    def write(path: Path) -> None:
        model = onnx.load(source())
        # The quantiser transposes weights, and then trips on the shapes that were noted for them.
        del model.graph.value_info[:]
        quantize_dynamic(model, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})

    return made_once(f"minilm-{name}-quantized", write)


EXACT: dict[str, Form] = {
    "published": published,
    "optimized": optimized,
    **{exporter: partial(exported, "minilm", exporter) for exporter in [*EXPORTERS, "dynamo23"]},
}

ROUNDED: dict[str, Form] = {
    **{f"{name}-fp16": partial(halved, name, EXACT[name]) for name in ["published", "optimized"]},
    **{f"{exporter}-fp16": partial(exported, "minilm_half", exporter) for exporter in EXPORTERS},
    "published-quantized": partial(published, "model_quantized"),
    **{f"{name}-quantized": partial(quantized, name, EXACT[name]) for name in ["optimized", *EXPORTERS]},
}
