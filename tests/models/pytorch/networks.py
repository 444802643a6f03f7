"""The networks to export, each behind a `forward` that takes and gives only tensors."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor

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


class Roberta(MiniLm):
    def __init__(self) -> None:
        Network.__init__(self)
        self.model = transformers.AutoModel.from_pretrained("FacebookAI/roberta-base")
        names = ["input_ids", "attention_mask"]
        self.inputs = {name: (integers(2, 9), {0: "batch", 1: "tokens"}) for name in names}
        self.outputs = ["last_hidden_state"]


class DistilGpt2(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
        config = self.model.config
        caches = [f"{layer}.{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
        shape = (2, config.n_head, 5, config.n_embd // config.n_head)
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


class Yolo(Network):
    def __init__(self) -> None:
        super().__init__()
        self.model = Detector()
        self.inputs = {"image": (torch.randn(1, 3, 160, 192), {})}
        self.outputs = ["boxes", "scores", "classes"]

    def forward(self, *inputs: Tensor) -> Any:
        return self.model(*inputs)


NETWORKS: dict[str, Callable[[], Network]] = {
    "minilm": MiniLm,
    # The TorchScript exporter mixes FP32 into half-precision SDPA, which makes a graph that is not valid.
    "minilm_half": lambda: MiniLm(attn_implementation="eager").half(),
    "roberta": Roberta,
    "distilgpt2": DistilGpt2,
    "whisper_encoder": WhisperEncoder,
    "vit": Vit,
    "detr": Detr,
    "yolo": Yolo,
}
