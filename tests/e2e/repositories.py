"""Repositories for the stand-in hub, and what a pull leaves of them."""

import json
import random
from pathlib import Path

import numpy as np
import onnx

from support import build_model, node

CONFIG = {
    "model_type": "bert",
    "architectures": ["BertModel"],
    "hidden_act": "gelu",
    "hidden_size": 8,
    "intermediate_size": 16,
    "max_position_embeddings": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "type_vocab_size": 2,
    "vocab_size": 32,
}
WEIGHTS = "model.safetensors"


def as_json(document: object) -> bytes:
    return json.dumps(document).encode()


def noise(seed: object, size: int = 200_000) -> bytes:
    return random.Random(str(seed)).randbytes(size)


def stages(*paths: str) -> bytes:
    return as_json([{"idx": index, "path": path} for index, path in enumerate(["", *paths])])


def encoder(revision: int = 1) -> dict[str, bytes]:
    """Only what serving needs. Nothing loads it, so its weights are noise."""
    return {
        "config.json": as_json(CONFIG),
        "tokenizer.json": as_json({"revision": revision}),
        "tokenizer_config.json": b"{}",
        "special_tokens_map.json": b"{}",
        "modules.json": stages("1_Pooling", "2_Dense", "3_Normalize"),
        "sentence_bert_config.json": b"{}",
        "config_sentence_transformers.json": b"",
        "1_Pooling/config.json": as_json({"revision": revision}),
        "2_Dense/config.json": as_json({"revision": revision}),
        f"2_Dense/{WEIGHTS}": noise("dense", 100),
        WEIGHTS: noise(revision),
    }


def graph(*locations: str) -> onnx.ModelProto:
    """It adds to its input one number from each of these files."""
    names = ["x", *(f"c{index}" for index in range(len(locations)))]
    constants = {name: np.zeros(1, np.float32) for name in names[1:]}
    port = (np.float32, [1])
    model = build_model([node("Sum", " ".join(names), "y")], {"x": port}, {"y": port}, constants)
    for tensor, location in zip(model.graph.initializer, locations, strict=True):
        onnx.external_data_helper.set_external_data(tensor, location, 0, 4)
        tensor.ClearField("raw_data")
    return model


def adder(number: float, locations: tuple[str, ...] = ("a.data", "b.data")) -> dict[str, bytes]:
    """A model that can be served, and whose answer shows which revision each of its files is of."""
    numbers = dict.fromkeys(locations, np.float32(number).tobytes())
    return {"model.onnx": graph(*locations).SerializeToString(), **numbers}


def contents(folder: Path) -> dict[str, bytes]:
    """All but the record of the pull."""
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if not path.is_dir()}
    return {name: path.read_bytes() for name, path in files.items() if name != ".hotshape-pull/record.json"}


def visible(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
