"""Tiny text models, and questions for each. fixtures/texts.py records their own libraries' answers."""

import gzip
import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from support import ROOT
from support.questions import Question
from support.text_folders import (
    NORMALIZE,
    WIDTH,
    dense,
    edit_json,
    save_classifier,
    save_embedder,
    save_tagger,
    write_json,
)

ANSWERS = ROOT / "tests/fixtures/texts.json.gz"

LONG = " ".join(f"the {'cat' if index % 3 else 'dog'} {'abcdefg'[index % 7]}." for index in range(40))
TEXTS = [
    "the cat",
    "",
    "  The Cat sat, purring in New York!\n",
    "café 日本 🐈 [SEP] </s> Paris",
    LONG,
]
PAIRS = [
    {"text": first, "text_pair": second} for first, second in zip(TEXTS, TEXTS[::-1], strict=True) if second
]
PROMPTS = {"prompts": {"query": "query: ", "passage": "the passage: "}}
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "MISC", "S-ODD-ONE"]

EMBED = [Question("embed", TEXTS)]
PROMPTED = [*EMBED, *(Question("embed", TEXTS, {"prompt_name": name}) for name in ("query", "passage"))]
RANK = [Question("rank", ["the cat", *TEXTS[2:]]), Question("rank", [LONG, "dog", LONG[4:]])]
CLASSIFY = [Question("classify", TEXTS), Question("classify", PAIRS)]
TAG = [
    Question("tag", TEXTS, {"aggregation_strategy": strategy, "ignore_labels": []})
    for strategy in ("none", "simple", "first", "average", "max")
]


def embedder(**options: Any) -> Callable[[Path], Path]:
    return partial(save_embedder, **options)


def classifier(*labels: str, **options: Any) -> Callable[[Path], Path]:
    return partial(save_classifier, labels=labels, **options)


def new_cross_encoder(folder: Path) -> Path:
    save_classifier(folder, ["LABEL_0"])
    module = {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.base.modules.Transformer"}
    write_json(folder / "modules.json", [module])
    edit_json(
        folder / "sentence_bert_config.json",
        transformer_task="sequence-classification",
        modality_config={"text": {"method": "forward", "method_output_name": "logits"}},
        module_output_name="scores",
    )
    edit_json(
        folder / "config_sentence_transformers.json",
        model_type="CrossEncoder",
        activation_fn="torch.nn.modules.linear.Identity",
        default_prompt_name="query",
        **PROMPTS,
    )
    return folder


IDENTITY = "torch.nn.modules.linear.Identity"
ACTIVATIONS = ["activation.ReLU", "activation.GELU", "activation.SiLU", "activation.Sigmoid"]

CASES: dict[str, tuple[Callable[[Path], Path], list[Question]]] = {
    "plain": (
        embedder(),
        [*EMBED, Question("embed", TEXTS, {"dimensions": 7, "normalize": True})],
    ),
    "unnormalized": (
        embedder(stages=[]),
        [*EMBED, Question("embed", TEXTS, {"dimensions": 7}), Question("embed", TEXTS, {"normalize": True})],
    ),
    "new_layout": (embedder(is_new=True), EMBED),
    "cls": (embedder(pooling=["cls"]), EMBED),
    "every_flag": (embedder(pooling=MODES, stages=[]), EMBED),
    "listed_modes": (embedder(pooling=MODES[::-1], stages=[], is_new=True), EMBED),
    "prompts": (embedder(default_prompt_name="passage", **PROMPTS), PROMPTED),
    "prompt_left_out": (embedder(pooling=MODES, stages=[], include_prompt=False, **PROMPTS), PROMPTED),
    "cls_after_prompt": (embedder(pooling=["cls"], include_prompt=False, is_new=True, **PROMPTS), PROMPTED),
    "dense": (
        embedder(stages=[dense(WIDTH, 40), dense(40, 9, "linear.Identity", bias=False), NORMALIZE]),
        EMBED,
    ),
    "activations": (embedder(stages=[dense(WIDTH, WIDTH, each) for each in ACTIVATIONS]), EMBED),
    "residual": (
        embedder(
            is_new=True, stages=[dense(WIDTH, WIDTH, use_residual=True), dense(WIDTH, 5, use_residual=True)]
        ),
        EMBED,
    ),
    "normalize_first": (
        embedder(stages=[NORMALIZE, ("Dropout", {"dropout": 0.5}), ("LayerNorm", {"dimension": WIDTH})]),
        EMBED,
    ),
    "truncate_dim": (embedder(is_new=True, truncate_dim=10), EMBED),
    "lower_case": (embedder(transformer={"do_lower_case": True}), EMBED),
    "cut_left": (embedder(tokenizer={"truncation_side": "left"}), EMBED),
    "no_limit": (embedder(is_new=True, tokenizer={"model_max_length": 10**30}), EMBED),
    "roberta": (embedder(family="roberta", include_prompt=False, **PROMPTS), PROMPTED),
    "distilbert": (embedder(family="distilbert"), EMBED),
    "reranker": (classifier("LABEL_0"), [*RANK, *CLASSIFY]),
    "logits_reranker": (classifier("LABEL_0", sbert_ce_default_activation_function=IDENTITY), RANK),
    "roberta_reranker": (
        classifier("LABEL_0", family="roberta", sentence_transformers={"activation_fn": IDENTITY}),
        RANK,
    ),
    "new_cross_encoder": (new_cross_encoder, RANK),
    "classifier": (
        classifier("bad", "so-so", "güt"),
        [
            *CLASSIFY,
            Question("classify", TEXTS, {"top_k": 2}),
            *(Question("classify", TEXTS, {"function_to_apply": name}) for name in ("sigmoid", "none")),
        ],
    ),
    "multi_label": (classifier("a", "b", problem_type="multi_label_classification"), CLASSIFY),
    "regression": (classifier("a", "b", family="distilbert", problem_type="regression"), CLASSIFY),
    "tagger": (
        partial(save_tagger, labels=TAGS),
        [*TAG, Question("tag", TEXTS, {"aggregation_strategy": "simple"})],
    ),
    "roberta_tagger": (partial(save_tagger, labels=TAGS, family="roberta"), TAG),
}


@cache
def recorded() -> dict[str, Any]:
    """The answers to each case's questions."""
    return dict(json.loads(gzip.decompress(ANSWERS.read_bytes())))
