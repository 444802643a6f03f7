"""Tiny models for each text task, which only look tokens up, so that NumPy can say what they must answer."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import ModelProto, numpy_helper

from support import build_model, node, save_model
from support.wire import Array

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "sea", "is", "salty", "rivers", "run", "ada"]
WORDS += ["met", "in", "new", "york", "query", "字", "##s", "<", ">", "b"]
MAX_TOKENS = 12
LABELS = ["bad", 'so "so" <b>', "good"]
TAGS = ["O", "B-PER", "B-LOC", "I-LOC"]

_random = np.random.default_rng(0)
VECTORS = _random.normal(size=(len(WORDS), 5)).astype(np.float32)
# A row for each token in the first text of a pair, and then for each in the second.
CLASS_LOGITS = _random.normal(size=(2 * len(WORDS), len(LABELS))).astype(np.float32) / 2
RANK_LOGITS = _random.normal(size=(2 * len(WORDS), 1)).astype(np.float32) / 2
TAG_LOGITS = (
    4 * np.eye(len(TAGS), dtype=np.float32)[[{"ada": 1, "new": 2, "york": 3}.get(w, 0) for w in WORDS]]
)


def ids_of(text: str) -> list[int]:
    """For words that need no pieces."""
    words = re.findall(r"\w+|\S", text.lower().replace("\0", ""))
    return [WORDS.index(word) if word in WORDS else 1 for word in words]


def tokens_of(text: str) -> list[int]:
    return [2, *ids_of(text)[: MAX_TOKENS - 2], 3]


def unit(vector: Array) -> Array:
    return np.asarray(vector / np.linalg.norm(vector))


def embedding(text: str) -> Array:
    return np.asarray(VECTORS[tokens_of(text)].mean(axis=0))


def logits(table: Array, text: str, pair: str | None = None) -> Array:
    second = [] if pair is None else [len(WORDS) + each for each in [*ids_of(pair), 3]]
    return np.asarray(table[tokens_of(text) + second].sum(axis=0))


def sigmoid(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)))


def softmax(values: Array) -> Array:
    return np.asarray(np.exp(values) / np.exp(values).sum())


def _graph(table: Array, output: str, is_pooled: bool) -> ModelProto:
    inputs = {
        name: (np.int64, ["batch", "length"]) for name in ("input_ids", "attention_mask", "token_type_ids")
    }
    constants = {
        "table": table,
        "size": np.array(len(WORDS) * is_pooled),
        "one": np.array([1]),
        "two": np.array([2]),
    }
    nodes = [
        node("Constant", "", name, value=numpy_helper.from_array(value)) for name, value in constants.items()
    ]
    nodes += [
        node("Mul", "token_type_ids size", "offsets"),
        node("Add", "input_ids offsets", "rows"),
        node("Gather", "table rows", "found"),
        node("Cast", "attention_mask", "mask", to=1),
        node("Unsqueeze", "mask two", "weights"),
        node("Mul", "found weights", "kept"),
        node("ReduceSum", "kept one", output, keepdims=0) if is_pooled else node("Identity", "kept", output),
    ]
    shape = ["batch", *([] if is_pooled else ["length"]), table.shape[1]]
    return build_model(nodes, inputs, {output: (np.float32, shape)})


def _save(
    folder: Path, graph: ModelProto, architecture: str, labels: Sequence[str] = (), /, **files: object
) -> Path:
    save_model(graph, folder / "model.onnx")
    (folder / "vocab.txt").write_text("".join(f"{word}\n" for word in WORDS))
    config = {"model_type": "bert", "architectures": [architecture], "max_position_embeddings": MAX_TOKENS}
    files["config"] = config | ({"id2label": dict(enumerate(labels))} if labels else {"hidden_size": 5})
    files["tokenizer_config"] = {"do_lower_case": True, "model_max_length": MAX_TOKENS}
    for name, content in files.items():
        path = folder / f"{name}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(content))
    return folder


def save_embedder(folder: Path, is_pooled: bool = True, **settings: object) -> Path:
    """It has no Normalize stage. Unless it `is_pooled`, it does not say how to pool."""
    stages = [("", "Transformer"), ("1_Pooling", "Pooling")]
    files = {
        "modules": [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in stages],
        "1_Pooling/config": {"word_embedding_dimension": 5, "pooling_mode_mean_tokens": True},
        "config_sentence_transformers": {"prompts": {"query": "query "}},
    }
    graph = _graph(VECTORS, "last_hidden_state", False)
    return _save(folder, graph, "BertModel", model=settings, **(files if is_pooled else {}))


def save_all(folder: Path) -> Path:
    """A repository of "embedder", "ranker", "classifier" and "tagger"."""
    head = "BertForSequenceClassification"
    save_embedder(folder / "embedder")
    _save(folder / "ranker", _graph(RANK_LOGITS, "logits", True), head, ["LABEL_0"])
    _save(folder / "classifier", _graph(CLASS_LOGITS, "logits", True), head, LABELS)
    _save(folder / "tagger", _graph(TAG_LOGITS, "logits", False), "BertForTokenClassification", TAGS)
    return folder
