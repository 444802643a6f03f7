"""Writes tiny text models, as sentence-transformers and transformers save them. It needs only NumPy."""

import json
import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .huggingface import make_config, safetensors_bytes, save_checkpoint

WIDTH = 24
WORDS = [
    "the",
    "cat",
    "dog",
    "query",
    "passage",
    "##ing",
    "##at",
    "Paris",
    "New",
    "York",
    "日",
    "本",
    "é",
    "##é",
]
VOCABULARY = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *string.ascii_letters,
    *(f"##{letter}" for letter in string.ascii_letters),
    *".,:!?'-",
    *WORDS,
]
_MERGES = ["t h", "th e", "Ġ the", "a t", "c at", "Ġ cat", "Ġ Ġ", "i n", "in g"]
_FLAGS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}

Json = Mapping[str, Any]
Stage = tuple[str, Json]


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n")


def edit_json(path: Path, **changes: object) -> None:
    write_json(path, (json.loads(path.read_text()) if path.exists() else {}) | changes)


def save_wordpiece(folder: Path, **config: object) -> int:
    """BERT's tokenizer, as a bare vocab.txt that keeps case. Returns the size of its vocabulary."""
    write_json(folder / "tokenizer_config.json", {"do_lower_case": False, "model_max_length": 64, **config})
    (folder / "vocab.txt").write_text("".join(f"{token}\n" for token in VOCABULARY), encoding="utf-8")
    return len(VOCABULARY)


def save_byte_level(folder: Path, **config: object) -> int:
    """RoBERTa's tokenizer, which keeps white space. Returns the size of its vocabulary."""
    printable = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    alphabet = [chr(code) for code in (*printable, *range(0x100, 0x200 - len(printable)))]
    tokens = [*specials, *alphabet, *(merge.replace(" ", "") for merge in _MERGES)]
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    options = {"add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": index, "content": token, **flags} for index, token in enumerate(specials)],
        "pre_tokenizer": {"type": "ByteLevel", **options},
        "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2], **options},
        "decoder": {"type": "ByteLevel", **options},
        "model": {"type": "BPE", "vocab": {token: at for at, token in enumerate(tokens)}, "merges": _MERGES},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", {"model_max_length": 64, **config})
    return len(tokens)


def save_transformer(
    folder: Path,
    family: str = "bert",
    head: str = "Model",
    labels: Sequence[str] = (),
    tokenizer: Json | None = None,
    **config: Any,
) -> Path:
    """A checkpoint with its tokenizer. `tokenizer` and `config` go in the two configurations."""
    save_tokenizer = save_byte_level if family == "roberta" else save_wordpiece
    vocabulary = save_tokenizer(folder, **(tokenizer or {}))
    if labels:
        config["id2label"] = {str(index): label for index, label in enumerate(labels)}
    save_checkpoint(folder, make_config(family, head, **{"vocab_size": vocabulary} | config))
    return folder


def dense(inputs: int, outputs: int, activation: str = "activation.Tanh", **config: object) -> Stage:
    function = f"torch.nn.modules.{activation}"
    return "Dense", {
        "in_features": inputs,
        "out_features": outputs,
        "activation_function": function,
        **config,
    }


NORMALIZE: Stage = ("Normalize", {})


def _save_stage(folder: Path, name: str, config: Json, seed: int) -> None:
    shapes: dict[str, tuple[int, ...]] = {}
    if name == "LayerNorm":
        shapes = dict.fromkeys(["norm.weight", "norm.bias"], (config["dimension"],))
    if name == "Dense":
        matrix = (config["out_features"], config["in_features"])
        shapes = {"linear.weight": matrix} | ({"linear.bias": matrix[:1]} if config.get("bias", True) else {})
        if config.get("use_residual") and matrix[0] != matrix[1]:
            shapes["residual.weight"] = matrix
    if config:
        write_json(folder / "config.json", config)
    if shapes:
        random = np.random.RandomState(seed)
        weights = {key: random.standard_normal(shape) / 4 for key, shape in shapes.items()}
        (folder / "model.safetensors").write_bytes(safetensors_bytes(weights))


def save_stages(
    folder: Path,
    pooling: Sequence[str] = ("mean",),
    stages: Sequence[Stage] = (NORMALIZE,),
    is_new: bool = False,
    include_prompt: bool = True,
    transformer: Json | None = None,
    width: int = WIDTH,
    **library: object,
) -> Path:
    """What makes a folder one of sentence-transformers', in the layout of its release 6 if `is_new`."""
    pooled: dict[str, object]
    if is_new:
        pooled = {"embedding_dimension": width, "pooling_mode": pooling[0] if len(pooling) == 1 else pooling}
        own: Json = {
            "transformer_task": "feature-extraction",
            "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
            "module_output_name": "token_embeddings",
        }
    else:
        pooled = {"word_embedding_dimension": width}
        pooled |= {f"pooling_mode_{flag}": mode in pooling for mode, flag in _FLAGS.items()}
        own = {"max_seq_length": 48, "do_lower_case": False}
    write_json(folder / "sentence_bert_config.json", {**own, **(transformer or {})})
    write_json(folder / "config_sentence_transformers.json", library)
    modules = []
    for index, (name, config) in enumerate(
        [("Transformer", {}), ("Pooling", pooled | {"include_prompt": include_prompt}), *stages]
    ):
        path = f"{index}_{name}" if index else ""
        package = "base" if name in ("Transformer", "Dense", "Normalize") else "sentence_transformer"
        module = f"{package}.modules" if is_new else "models"
        modules.append(
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.{module}.{name}"}
        )
        _save_stage(folder / path, name, config, index)
    write_json(folder / "modules.json", modules)
    return folder


def save_embedder(folder: Path, family: str = "bert", tokenizer: Json | None = None, **stages: Any) -> Path:
    return save_stages(save_transformer(folder, family, tokenizer=tokenizer), **stages)


def save_classifier(folder: Path, labels: Sequence[str], family: str = "bert", **config: Any) -> Path:
    """With one label it is a reranker."""
    return save_transformer(folder, family, "ForSequenceClassification", labels, **config)


def save_tagger(folder: Path, labels: Sequence[str], family: str = "bert") -> Path:
    return save_transformer(folder, family, "ForTokenClassification", labels)
