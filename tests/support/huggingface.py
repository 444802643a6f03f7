"""Writes tiny Hugging Face encoders with seeded weights, as transformers saves them. It needs only NumPy."""

import json
import shutil
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .server import Server
from .wire import Array, Tensors

# The start of each family's class names, and the prefix of its encoder's tensors.
FAMILIES = {
    "bert": ("Bert", "bert."),
    "roberta": ("Roberta", "roberta."),
    "xlm-roberta": ("XLMRoberta", "roberta."),
    "camembert": ("Camembert", "roberta."),
    "distilbert": ("DistilBert", "distilbert."),
    "mpnet": ("MPNet", "mpnet."),
}
HEADS = [
    "Model",
    "ForSequenceClassification",
    "ForTokenClassification",
    "ForQuestionAnswering",
    "ForMaskedLM",
]

_DISTILBERT_KEYS = {
    "hidden_size": "dim",
    "num_hidden_layers": "n_layers",
    "num_attention_heads": "n_heads",
    "intermediate_size": "hidden_dim",
    "hidden_act": "activation",
}
_ATTENTION = {
    "distilbert": [f"attention.{name}_lin" for name in ("q", "k", "v", "out")],
    "mpnet": [f"attention.attn.{name}" for name in "qkvo"],
    "bert": [*(f"attention.self.{name}" for name in ("query", "key", "value")), "attention.output.dense"],
}

Config = dict[str, Any]
_Shapes = Iterator[tuple[str, tuple[int, ...]]]


def make_config(model_type: str = "bert", head: str = "Model", labels: int = 3, **changes: Any) -> Config:
    """`changes` have BERT's keys, whatever the family."""
    is_bert = model_type in ("bert", "distilbert")
    config: Config = {
        "architectures": [FAMILIES[model_type][0] + head],
        "model_type": model_type,
        "vocab_size": 100,
        "hidden_size": 24,
        "num_hidden_layers": 2,
        "num_attention_heads": 3,
        "intermediate_size": 40,
        "hidden_act": "gelu",
        "max_position_embeddings": 128 if is_bert else 130,
        "pad_token_id": 0 if is_bert else 1,
    }
    if model_type != "distilbert":
        config["layer_norm_eps"] = 1e-12 if is_bert else 1e-5
    if model_type not in ("distilbert", "mpnet"):
        config["type_vocab_size"] = 2 if is_bert else 1
    if head.endswith("Classification"):
        config["id2label"] = {str(index): f"LABEL_{index}" for index in range(labels)}
    renamed = _DISTILBERT_KEYS if model_type == "distilbert" else {}
    return {renamed.get(key, key): value for key, value in (config | changes).items()}


def _size(config: Config, key: str) -> int:
    return int(config[key if key in config else _DISTILBERT_KEYS[key]])


def _dense(name: str, inputs: int, outputs: int) -> _Shapes:
    yield f"{name}.weight", (outputs, inputs)
    yield f"{name}.bias", (outputs,)


def _norm(name: str, size: int) -> _Shapes:
    yield f"{name}.weight", (size,)
    yield f"{name}.bias", (size,)


def _encoder(config: Config) -> _Shapes:
    family = config["model_type"]
    hidden, wide = _size(config, "hidden_size"), _size(config, "intermediate_size")
    yield "embeddings.word_embeddings.weight", (config["vocab_size"], hidden)
    yield "embeddings.position_embeddings.weight", (config["max_position_embeddings"], hidden)
    if "type_vocab_size" in config:
        yield "embeddings.token_type_embeddings.weight", (config["type_vocab_size"], hidden)
    yield from _norm("embeddings.LayerNorm", hidden)
    if family == "distilbert":
        layers, rest = "transformer", ["sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"]
    else:
        first_norm = "attention.LayerNorm" if family == "mpnet" else "attention.output.LayerNorm"
        layers, rest = "encoder", [first_norm, "intermediate.dense", "output.dense", "output.LayerNorm"]
        yield from _dense("pooler.dense", hidden, hidden)
    if family == "mpnet":
        yield "encoder.relative_attention_bias.weight", (32, config["num_attention_heads"])
    for index in range(_size(config, "num_hidden_layers")):
        layer = f"{layers}.layer.{index}."
        for name in _ATTENTION.get(family, _ATTENTION["bert"]):
            yield from _dense(layer + name, hidden, hidden)
        yield from _norm(layer + rest[0], hidden)
        yield from _dense(layer + rest[1], hidden, wide)
        yield from _dense(layer + rest[2], wide, hidden)
        yield from _norm(layer + rest[3], hidden)


def _head(config: Config) -> _Shapes:
    family, name = config["model_type"], config["architectures"][0]
    hidden, labels = _size(config, "hidden_size"), len(config.get("id2label", ()))
    if name.endswith("ForSequenceClassification") and family not in ("bert", "distilbert"):
        yield from _dense("classifier.dense", hidden, hidden)
        yield from _dense("classifier.out_proj", hidden, labels)
    elif name.endswith("Classification"):
        if name == "DistilBertForSequenceClassification":
            yield from _dense("pre_classifier", hidden, hidden)
        yield from _dense("classifier", hidden, labels)
    elif name.endswith("ForQuestionAnswering"):
        yield from _dense("qa_outputs", hidden, 2)
    elif name.endswith("ForMaskedLM"):
        dense, norm, decoder = {
            "bert": (
                "cls.predictions.transform.dense",
                "cls.predictions.transform.LayerNorm",
                "cls.predictions",
            ),
            "distilbert": ("vocab_transform", "vocab_layer_norm", "vocab_projector"),
        }.get(family, ("lm_head.dense", "lm_head.layer_norm", "lm_head"))
        yield from _dense(dense, hidden, hidden)
        yield from _norm(norm, hidden)
        yield f"{decoder}.bias", (config["vocab_size"],)


def make_weights(config: Config, seed: int = 0) -> dict[str, Array]:
    """Each tensor depends only on the seed, its name and its shape, in every version of NumPy."""

    def draw(name: str, shape: tuple[int, ...]) -> Array:
        numbers = np.random.RandomState([seed, zlib.crc32(name.encode())]).standard_normal(shape)
        if len(shape) == 1:
            return (numbers * 0.2 + name.endswith("weight")).astype(np.float32)
        return (numbers if "embeddings" in name or "bias" in name else numbers / shape[1] ** 0.5).astype(
            np.float32
        )

    prefix = "" if config["architectures"][0].endswith("Model") else FAMILIES[config["model_type"]][1]
    weights = {prefix + name: draw(name, shape) for name, shape in _encoder(config)}
    return weights | {name: draw(name, shape) for name, shape in _head(config)}


def safetensors_bytes(tensors: Tensors, dtype: str = "F32") -> bytes:
    """Floats are stored as `dtype`, which is F32, F16, BF16 or F64. Any other tensor is stored as I64."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    data = bytearray()
    for name, tensor in tensors.items():
        kind = dtype if tensor.dtype.kind == "f" else "I64"
        if kind == "BF16":
            stored = (tensor.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        else:
            stored = tensor.astype({"F16": "<f2", "F32": "<f4", "F64": "<f8", "I64": "<i8"}[kind]).tobytes()
        header[name] = {
            "dtype": kind,
            "shape": tensor.shape,
            "data_offsets": [len(data), len(data) + len(stored)],
        }
        data += stored
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + data


def save_checkpoint(
    folder: Path,
    config: Mapping[str, Any],
    weights: Tensors | None = None,
    dtype: str = "F32",
    shards: int = 1,
) -> Path:
    """Writes config.json and the weights, which are seeded unless given. Returns the file to load."""
    weights = make_weights(dict(config)) if weights is None else weights
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    if shards == 1:
        (folder / "model.safetensors").write_bytes(safetensors_bytes(weights, dtype))
        return folder / "model.safetensors"
    files = {
        name: f"model-{index % shards + 1:05}-of-{shards:05}.safetensors"
        for index, name in enumerate(weights)
    }
    for file in set(files.values()):
        part = {name: tensor for name, tensor in weights.items() if files[name] == file}
        (folder / file).write_bytes(safetensors_bytes(part, dtype))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))
    return folder / "model.safetensors.index.json"


def serve_checkpoints(
    folder: Path,
    models: Mapping[str, tuple[Path, Config]],
    *args: object,
    env: Mapping[str, str] | None = None,
) -> Server:
    """`models` has each model's file and settings by name. The files are linked, so weights can be shared."""
    for name, (path, settings) in models.items():
        served = folder / "served" / name
        shutil.copytree(path.parent, served, copy_function=lambda old, new: Path(new).hardlink_to(old))
        (served / "model.json").write_text(json.dumps({"file": path.name, **settings}))
    return Server(folder / "served", *args, env=env)
