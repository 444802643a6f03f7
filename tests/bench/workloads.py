"""The models and inputs on which the engine is timed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from models import minilm, programs, quantized
from models.catalog import Inputs, exported, image_inputs, obtain, token_inputs
from models.piper import SENTENCES, speech, voice
from support import assert_close, random_inputs, reference
from support.wire import Array

Model = Callable[[], Path]
Agreement = Callable[[Sequence[Array], Sequence[Array]], None]


def all_close(answer: Sequence[Array], expected: Sequence[Array], **options: float) -> None:
    for actual, wanted in zip(answer, expected, strict=True):
        assert_close(actual, wanted, **options)


def same_scores(answer: Sequence[Array], expected: Sequence[Array]) -> None:
    """Boxes whose scores nearly tie may swap places."""
    assert len(expected[1]) > 0
    assert_close(np.sort(answer[1]), np.sort(expected[1]))


def same_classes(answer: Sequence[Array], expected: Sequence[Array]) -> None:
    """A pixel on the border between two classes may fall either way."""
    assert np.mean(answer[0] != expected[0]) < 1e-3


@dataclass(frozen=True)
class Workload:
    title: str
    name: str  # for --models
    model: Model
    inputs: Callable[[], Inputs]
    agreement: Agreement = all_close
    exact: Model | None = None  # the FP32 model, if this one is quantised or in FP16
    twin: Model | None = None  # what the peers run, if they cannot read the model


def from_pytorch(title: str, name: str, exporter: str = "torchscript", **shapes: list[int]) -> Workload:
    return Workload(title, name, partial(exported, name, exporter), partial(random_inputs, 0, **shapes))


def catalogued(title: str, name: str) -> Workload:
    return Workload(title, name, partial(obtain, name), partial(image_inputs, 1))


def detector(title: str, name: str, size: int) -> Workload:
    return replace(from_pytorch(title, name, image=[1, 3, size, size]), agreement=same_scores)


def untyped_tokens() -> Inputs:
    return {name: values for name, values in token_inputs(1, 128).items() if name != "token_type_ids"}


def encoder(title: str, name: str, exporter: str = "torchscript") -> Workload:
    return Workload(f"{title}, 1x128", name, partial(exported, name, exporter), untyped_tokens)


def on_minilm(rows: int, length: int) -> Workload:
    inputs = partial(token_inputs, rows, length)
    return Workload(f"MiniLM, {rows}x{length}", "minilm", partial(obtain, "minilm"), inputs)


def decoder_inputs(model: Model, layers: int, heads: int, past: int, tokens: int) -> Inputs:
    """The cache is the model's own, since one of noise would amplify every rounding."""
    names = [f"past.{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
    ids = token_inputs(1, past + tokens)["input_ids"]

    def step(start: int, end: int, caches: Sequence[Array]) -> Inputs:
        return {
            "input_ids": ids[:, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
            **dict(zip(names, caches, strict=True)),
        }

    _, *filled = reference(
        model(), step(0, past, [np.zeros((1, heads, 0, 64), np.float32)] * len(names))
    ).values()
    return step(past, past + tokens, filled)


def decoder(title: str, name: str, layers: int, heads: int, tokens: int) -> Workload:
    """One token after 128 others, or a prompt after its first token."""
    model = partial(exported, name, "torchscript")
    inputs = cache(partial(decoder_inputs, model, layers, heads, 128 if tokens == 1 else 1, tokens))
    return Workload(title + (", one token" if tokens == 1 else f", {tokens} tokens"), name, model, inputs)


def bright_image() -> Inputs:
    """In which the YOLO finds boxes."""
    return {"image": 1.2 * random_inputs(0, image=[1, 3, 640, 640])["image"]}


def detr_inputs() -> Inputs:
    return {**random_inputs(0, pixel_values=[1, 3, 480, 640]), "pixel_mask": np.ones((1, 480, 640), np.int64)}


def recommender_inputs() -> Inputs:
    ids = np.random.default_rng(0).integers(0, 20_000, (128, 26, 8))
    return {**random_inputs(0, dense=[128, 13]), "ids": ids}


def program(title: str, network: str, run: int) -> Workload:
    return Workload(
        f"{title}, `.pte`",
        f"{network}_pte",
        lambda: programs.folder(network) / "xnnpack.pte",
        lambda: programs.eager_runs(programs.folder(network))[run].inputs,
        twin=lambda: programs.folder(network) / "model.onnx",
    )


def rounded(source: Workload, title: str, suffix: str, model: Model) -> Workload:
    return Workload(
        f"{source.title}, {title}", f"{source.name}_{suffix}", model, source.inputs, exact=source.model
    )


def static(source: Workload, title: str) -> Workload:
    form = title.lower()
    return rounded(
        source, title, form, partial(quantized.static, source.name, form, source.model, source.inputs)
    )


def int8_program(title: str, network: str) -> Workload:
    """The peers run ONNX Runtime's QDQ form of the same network."""
    source = program(title, network, 0)
    assert source.twin
    twin = partial(quantized.static, source.name, "qdq", source.twin, source.inputs)
    made = rounded(source, "INT8", "int8", partial(programs.in_int8, network))
    return replace(made, exact=source.twin, twin=twin)


def in_four_bits(source: Workload, level: int) -> Workload:
    model = partial(quantized.in_four_bits, source.name, source.model, level)
    return rounded(source, "4 bits by 8" if level == 4 else "4 bits", f"q4l{level}", model)


RESNET18, RESNET50 = catalogued("ResNet-18", "resnet18"), catalogued("ResNet-50", "resnet50")
MOBILENET, MINILM = catalogued("MobileNetV2", "mobilenetv2"), on_minilm(1, 128)
TOKEN, PROMPT = (decoder("SmolLM2-135M", "smollm2", 30, 3, tokens) for tokens in (1, 128))
LSTM = from_pytorch("LSTM, 1x100", "lstm", frames=[1, 100, 128])
IMAGE = [1, 3, 224, 224]

WORKLOADS = (
    RESNET18,
    RESNET50,
    MOBILENET,
    from_pytorch("EfficientNet-B0", "efficientnet_b0", image=IMAGE),
    from_pytorch("ConvNeXt-tiny", "convnext_tiny", image=IMAGE),
    from_pytorch("DenseNet-121", "densenet121", image=IMAGE),
    replace(detector("A YOLO, 640x640", "yolo640", 640), inputs=bright_image),
    detector("SSDlite", "ssdlite", 320),
    detector("Faster R-CNN", "faster_rcnn", 320),
    Workload("DETR, 480x640", "detr", partial(exported, "detr", "torchscript"), detr_inputs),
    replace(from_pytorch("DeepLabV3, 520x520", "deeplab", image=[1, 3, 520, 520]), agreement=same_classes),
    from_pytorch("U-Net, 256x256", "unet", image=[1, 3, 256, 256]),
    on_minilm(1, 16),
    MINILM,
    on_minilm(8, 128),
    encoder("MPNet", "mpnet"),
    from_pytorch("ViT-base", "vit", "dynamo", pixel_values=IMAGE),
    decoder("DistilGPT2", "distilgpt2", 6, 12, 1),
    TOKEN,
    PROMPT,
    from_pytorch("whisper-tiny's encoder", "whisper_encoder", "dynamo", input_features=[1, 80, 3000]),
    from_pytorch("wav2vec2, 2 s", "wav2vec2", input_values=[1, 32000]),
    # The network amplifies rounding: see models/test_piper.py.
    Workload("piper", "piper", voice, partial(speech, SENTENCES[5]), partial(all_close, tolerance=1e-3)),
    LSTM,
    from_pytorch("LSTM, 32x100", "lstm", frames=[32, 100, 128]),
    from_pytorch("Two-way GRU, 8x100", "gru", frames=[8, 100, 128]),
    Workload(
        "A DLRM, 128 rows", "recommender", partial(exported, "recommender", "torchscript"), recommender_inputs
    ),
    program("ResNet-18", "resnet18", 0),
    program("MiniLM, 1x128", "minilm", 1),
    *(static(source, "QDQ") for source in (RESNET18, RESNET50, MOBILENET, encoder("e5-small", "e5"))),
    *(static(source, "QOperator") for source in (RESNET18, MOBILENET)),
    int8_program("ResNet-18", "resnet18"),
    rounded(MINILM, "dynamic INT8", "quantized", partial(minilm.published, "model_quantized")),
    rounded(LSTM, "dynamic INT8", "quantized", partial(quantized.dynamic, LSTM.name, LSTM.model)),
    rounded(MINILM, "FP16", "fp16", minilm.ROUNDED["published-fp16"]),
    rounded(RESNET50, "FP16", "fp16", partial(quantized.in_fp16, RESNET50.name, RESNET50.model)),
    *(in_four_bits(source, level) for level in (0, 4) for source in (TOKEN, PROMPT)),
)
