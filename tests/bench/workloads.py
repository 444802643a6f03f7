"""The models and inputs on which the engine is timed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from models.catalog import Inputs, exported, image_inputs, obtain, token_inputs
from models.minilm import published
from models.piper import SENTENCES, speech, voice
from support import random_inputs
from support.reference import TOLERANCE


@dataclass(frozen=True)
class Workload:
    title: str
    name: str  # for --models
    model: Callable[[], Path]
    inputs: Callable[[], Inputs]
    tolerance: float = TOLERANCE
    exact: Callable[[], Path] | None = None  # the FP32 model, if this one is quantised


def catalogued(title: str, name: str, inputs: Callable[[], Inputs]) -> Workload:
    return Workload(title, name, partial(obtain, name), inputs)


def from_pytorch(title: str, name: str, **shapes: list[int]) -> Workload:
    return Workload(title, name, partial(exported, name, "dynamo"), partial(random_inputs, 0, **shapes))


WORKLOADS = (
    catalogued("ResNet-18", "resnet18", partial(image_inputs, 1)),
    catalogued("ResNet-50", "resnet50", partial(image_inputs, 1)),
    catalogued("MobileNetV2", "mobilenetv2", partial(image_inputs, 1)),
    catalogued("MiniLM, 1x16", "minilm", partial(token_inputs, 1, 16)),
    catalogued("MiniLM, 1x128", "minilm", partial(token_inputs, 1, 128)),
    catalogued("MiniLM, 8x128", "minilm", partial(token_inputs, 8, 128)),
    Workload(
        "Quantised MiniLM, 1x128",
        "minilm_quantized",
        partial(published, "model_quantized"),
        partial(token_inputs, 1, 128),
        exact=published,
    ),
    from_pytorch("ViT-base", "vit", pixel_values=[1, 3, 224, 224]),
    from_pytorch("whisper-tiny's encoder", "whisper_encoder", input_features=[1, 80, 3000]),
    # The network amplifies rounding: see models/test_piper.py.
    Workload("piper", "piper", voice, partial(speech, SENTENCES[5]), tolerance=1e-3),
)
