"""Tiny Hugging Face checkpoints, and texts for them. fixtures/encoders.py records transformers' answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from support import ROOT
from support.huggingface import FAMILIES, HEADS, Config, make_config, make_weights, save_checkpoint
from support.texts import Text
from support.wire import Array

ANSWERS = ROOT / "tests/fixtures/encoders.npz"

# Wide enough for the kernels that real models get.
WIDE = {"hidden_size": 128, "num_attention_heads": 4, "intermediate_size": 576}

Weights = dict[str, Array]


def unchanged(weights: Weights) -> Weights:
    return weights


def as_tensorflow_named_them(weights: Weights) -> Weights:
    """With the buffer that older versions of transformers saved too."""
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor
        for name, tensor in weights.items()
    }
    return renamed | {"bert.embeddings.position_ids": np.arange(128)[None]}


def without_pooler(weights: Weights) -> Weights:
    return {name: tensor for name, tensor in weights.items() if "pooler" not in name}


def with_prefix(weights: Weights) -> Weights:
    return {f"bert.{name}": tensor for name, tensor in weights.items()}


def with_own_decoder(weights: Weights) -> Weights:
    decoder = weights["roberta.embeddings.word_embeddings.weight"][::-1]
    return weights | {"lm_head.decoder.weight": decoder, "lm_head.decoder.bias": weights["lm_head.bias"]}


@dataclass
class Case:
    family: str
    head: str = "Model"
    changes: dict[str, Any] = field(default_factory=dict)
    edit: Callable[[Weights], Weights] = unchanged
    dtype: str = "F32"
    shards: int = 1
    lengths: tuple[int, ...] = (9, 1, 5)

    @property
    def config(self) -> Config:
        return make_config(self.family, self.head, **self.changes)

    @property
    def has_types(self) -> bool:
        return self.family == "bert" or self.config.get("type_vocab_size", 0) > 1

    @property
    def is_per_text(self) -> bool:
        return self.head == "ForSequenceClassification"

    def save(self, folder: Path) -> Path:
        weights = self.edit(make_weights(self.config))
        return save_checkpoint(folder, self.config, weights, self.dtype, self.shards)

    def texts(self) -> list[Text]:
        """A user's text may hold the pad token, which shifts the positions in some families."""
        random = np.random.RandomState(1)
        types = self.config["type_vocab_size"] if self.has_types else 1
        texts = [Text(random.randint(4, 100, n), random.randint(0, types, n)) for n in self.lengths]
        texts[0].ids[2] = self.config["pad_token_id"]
        return texts


CASES = {f"{family}{head}": Case(family, head) for family in FAMILIES for head in HEADS}
CASES |= {f"{family}_longest": Case(family, lengths=(128, 3)) for family in ("bert", "roberta", "mpnet")}
CASES |= {
    name: Case("bert", changes={"hidden_act": name})
    for name in ("gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python", "relu", "silu", "mish", "tanh")
}
CASES |= {dtype: Case("bert", dtype=dtype, changes={"vocab_size": 1500}) for dtype in ("F16", "BF16", "F64")}
CASES |= {
    "mpnet_long_classifier": Case("mpnet", "ForSequenceClassification", lengths=(100, 37)),
    "sharded": Case("roberta", "ForSequenceClassification", shards=3, dtype="BF16"),
    "gamma_and_beta": Case("bert", "ForMaskedLM", edit=as_tensorflow_named_them),
    "no_pooler": Case("bert", "ForTokenClassification", edit=without_pooler),
    "prefix_without_head": Case("bert", edit=with_prefix),
    "untied": Case("roberta", "ForMaskedLM", {"tie_word_embeddings": False}, with_own_decoder),
    "lm_activation": Case("bert", "ForMaskedLM", {"hidden_act": "relu"}),
    "fixed_lm_activation": Case("roberta", "ForMaskedLM", {"hidden_act": "relu"}),
    "one_label": Case("bert", "ForSequenceClassification", {"labels": 1}),
    "one_layer": Case("distilbert", "ForSequenceClassification", {"num_hidden_layers": 1}),
    "epsilon": Case("bert", changes={"layer_norm_eps": 0.25}),
    "fixed_epsilon": Case("distilbert", changes={"layer_norm_eps": 0.25}),
    "sinusoidal": Case("distilbert", changes={"sinusoidal_pos_embds": True}),
    "roberta_types": Case("roberta", changes={"type_vocab_size": 2}),
    "other_pad_id": Case("xlm-roberta", changes={"pad_token_id": 3}),
    "fixed_pad_id": Case("mpnet", changes={"pad_token_id": 3}),
    "wide": Case("bert", changes=WIDE, lengths=(33, 4)),
}
