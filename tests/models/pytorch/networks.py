"""The networks to export, each behind a `forward` that takes and gives only tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

from models.pytorch import seeded
from models.pytorch.detector import Detector


class Network(torch.nn.Module):
    # By name: a sample, and the axes that may vary. A sample's size of 0 or 1 would be taken as fixed.
    inputs: dict[str, tuple[Tensor, dict[int, str]]]
    outputs: list[str]


def integers(*shape: int) -> Tensor:
    return torch.ones(shape, dtype=torch.int64)


class MiniLm(Network):
    def __init__(self, **options: Any) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(
            "sentence-transformers/all-MiniLM-L6-v2", **options
        )
        names = ["input_ids", "attention_mask", "token_type_ids"]
        self.inputs = {name: (integers(2, 9), {0: "batch", 1: "tokens"}) for name in names}
        self.outputs = ["last_hidden_state"]

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(**dict(zip(self.inputs, inputs, strict=True))).last_hidden_state


class Encoder(MiniLm):
    """It takes no token types."""

    def __init__(self, repository: str) -> None:
        Network.__init__(self)
        self.model = transformers.AutoModel.from_pretrained(repository)
        names = ["input_ids", "attention_mask"]
        self.inputs = {name: (integers(2, 9), {0: "batch", 1: "tokens"}) for name in names}
        self.outputs = ["last_hidden_state"]


class Decoder(Network):
    def __init__(self, repository: str) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
        config = self.model.config
        caches = [f"{layer}.{kind}" for layer in range(config.num_hidden_layers) for kind in ("key", "value")]
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        shape = (2, heads, 5, config.hidden_size // config.num_attention_heads)
        self.inputs = {
            "input_ids": (integers(2, 3), {0: "batch", 1: "tokens"}),
            "attention_mask": (integers(2, 8), {0: "batch", 1: "total"}),
            "position_ids": (integers(2, 3), {0: "batch", 1: "tokens"}),
            **{f"past.{name}": (torch.randn(shape), {0: "batch", 2: "past"}) for name in caches},
        }
        self.outputs = ["logits", *(f"present.{name}" for name in caches)]

    def forward(self, *inputs: Tensor) -> Any:
        tokens, mask, positions, *past = inputs
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = self.model(tokens, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


class WhisperEncoder(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder
        self.inputs = {"input_features": (torch.randn(2, 80, 3000), {0: "batch"})}
        self.outputs = ["last_hidden_state"]

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(*inputs).last_hidden_state


class WhisperDecoder(Network):
    """It has no mask, and takes its positions from the length of its caches."""

    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
        caches = [f"{layer}.{kind}" for layer in range(4) for kind in ("key", "value")]
        self.inputs = {
            "input_ids": (integers(2, 3), {0: "batch", 1: "tokens"}),
            "encoder_hidden_states": (torch.randn(2, 1500, 384), {0: "batch"}),
            **{f"past.{name}": (torch.randn(2, 6, 5, 64), {0: "batch", 2: "past"}) for name in caches},
        }
        self.outputs = ["logits", *(f"present.{name}" for name in caches)]

    def forward(self, *inputs: Tensor) -> Any:
        tokens, heard, *past = inputs
        own = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        cache = transformers.EncoderDecoderCache(own, transformers.DynamicCache())
        result = self.model(decoder_input_ids=tokens, encoder_outputs=(heard,), past_key_values=cache)
        return result.logits, *(x for layer in own.layers for x in (layer.keys, layer.values))


class Wav2Vec2(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
        self.inputs = {"input_values": (torch.randn(2, 16000), {0: "batch", 1: "samples"})}
        self.outputs = ["logits"]

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(*inputs).logits


class Vit(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForImageClassification.from_pretrained(
            "google/vit-base-patch16-224"
        )
        self.inputs = {"pixel_values": (torch.randn(2, 3, 224, 224), {0: "batch"})}
        self.outputs = ["logits"]

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(*inputs).logits


class Detr(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
        self.inputs = {
            "pixel_values": (torch.randn(2, 3, 160, 192), {0: "batch", 2: "height", 3: "width"}),
            "pixel_mask": (integers(2, 160, 192), {0: "batch", 1: "height", 2: "width"}),
        }
        self.outputs = ["logits", "pred_boxes"]

    def forward(self, *inputs: Tensor) -> Any:
        result = self.model(*inputs)
        return result.logits, result.pred_boxes


class Plain(Network):
    """A module that already takes and gives tensors. Its shapes are fixed."""

    def __init__(self, model: torch.nn.Module, outputs: list[str], **samples: Tensor) -> None:
        super().__init__()
        self.model = model
        self.inputs = {name: (sample, {}) for name, sample in samples.items()}
        self.outputs = outputs

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(*inputs)


def on_images(make: Callable[[], torch.nn.Module], height: int, width: int, *outputs: str) -> Network:
    return Plain(make(), list(outputs), image=torch.randn(1, 3, height, width))


def recurrent(layer: type[torch.nn.RNNBase], **options: Any) -> Network:
    network = Plain(seeded.Recurrent(layer, **options), ["scores"])
    network.inputs = {"frames": (torch.randn(2, 9, seeded.FRAME_SIZE), {0: "batch", 1: "steps"})}
    return network


def recommender() -> Network:
    network = Plain(seeded.Recommender(), ["click"])
    network.inputs = {
        "dense": (torch.randn(2, seeded.DENSE_FEATURES), {0: "batch"}),
        "ids": (integers(2, seeded.TABLES, 3), {0: "batch", 2: "bag"}),
    }
    return network


DETECTIONS = ("boxes", "scores", "classes")

NETWORKS: dict[str, Callable[[], Network]] = {
    "minilm": MiniLm,
    # The TorchScript exporter mixes FP32 into half-precision SDPA, which makes a graph that is not valid.
    "minilm_half": lambda: MiniLm(attn_implementation="eager").half(),
    "roberta": partial(Encoder, "FacebookAI/roberta-base"),
    "mpnet": partial(Encoder, "sentence-transformers/all-mpnet-base-v2"),
    "e5": partial(Encoder, "intfloat/e5-small-v2"),
    "distilgpt2": partial(Decoder, "distilbert/distilgpt2"),
    "smollm2": partial(Decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "wav2vec2": Wav2Vec2,
    "whisper_encoder": WhisperEncoder,
    "whisper_decoder": WhisperDecoder,
    "vit": Vit,
    "detr": Detr,
    "yolo": partial(on_images, Detector, 160, 192, *DETECTIONS),
    "yolo640": partial(on_images, Detector, 640, 640, *DETECTIONS),
    "ssdlite": partial(on_images, seeded.ssdlite, 320, 320, *DETECTIONS),
    "faster_rcnn": partial(on_images, seeded.faster_rcnn, 320, 320, *DETECTIONS),
    "deeplab": partial(on_images, seeded.DeepLab, 520, 520, "classes"),
    "unet": partial(on_images, seeded.UNet, 256, 256, "logits"),
    **{
        name: partial(on_images, partial(seeded.classifier, name), 224, 224, "logits")
        for name in ["efficientnet_b0", "convnext_tiny", "densenet121"]
    },
    "lstm": partial(recurrent, torch.nn.LSTM, hidden_size=256, num_layers=2),
    "gru": partial(recurrent, torch.nn.GRU, hidden_size=256, bidirectional=True),
    "recommender": recommender,
}
