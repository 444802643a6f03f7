"""Seeds for the codecs of text, and for the reader of JSON that they share."""

import json
import struct
from collections.abc import Iterator

# In the order of the target's codecs, and of hs_model_task.
OPENAI, COHERE, HUGGING_FACE, EMBED, RERANK, PREDICT, TOKENIZE, V2 = range(8)
EMBEDS, RANKS, CLASSIFIES, TAGS = range(1, 5)

TEXTS = ['é\0"\\\n', "\U0001f600 字", ""]
CUT = {"truncate": True, "truncation_direction": "Left"}
SIMILARITY = {"inputs": {"source_sentence": "a", "sentences": TEXTS}}
V2_INPUT = {"name": "text", "datatype": "BYTES", "shape": [2]}
V2_CLASSES = [{"name": "scores", "parameters": {"classification": 2}}]
BODIES: list[tuple[int, int, object]] = [
    (OPENAI, EMBEDS, {"model": "org/m", "input": TEXTS, "encoding_format": "base64", "dimensions": 2}),
    (OPENAI, EMBEDS, {"input": [[1, 2], "a"], "user": "u", "normalize": None, "prompt_name": "query"}),
    (OPENAI, EMBEDS, {"input": [1, 2.0]}),
    (COHERE, RANKS, {"query": "q", "documents": TEXTS, "top_n": 2, "max_tokens_per_doc": 9, "priority": 1}),
    (
        COHERE,
        RANKS,
        {"query": "q", "documents": [{"t": "a"}], "rank_fields": ["t"], "return_documents": True},
    ),
    (COHERE, RANKS, {"query": "q", "documents": [{"text": "a"}], "max_chunks_per_doc": 1}),
    (HUGGING_FACE, EMBEDS, {"inputs": "a", "normalize": True, "options": {}, "encoding_format": "float"}),
    (HUGGING_FACE, EMBEDS, SIMILARITY),
    (HUGGING_FACE, RANKS, SIMILARITY),
    (HUGGING_FACE, RANKS, {"inputs": {"query": "q", "texts": TEXTS}, "parameters": {"return_text": True}}),
    (HUGGING_FACE, RANKS, {"query": "q", "texts": TEXTS, "max_length": 5}),
    (HUGGING_FACE, CLASSIFIES, {"inputs": [{"text": "a", "text_pair": "b"}, ["a", "b"], "c"], "top_k": 2}),
    (HUGGING_FACE, CLASSIFIES, {"inputs": "a", "parameters": {"function_to_apply": "none"}}),
    (HUGGING_FACE, TAGS, {"inputs": TEXTS, "aggregation_strategy": "none", "ignore_labels": ["O", "x"]}),
    (EMBED, EMBEDS, {"inputs": TEXTS, "normalize": False} | CUT),
    (RERANK, RANKS, {"query": "q", "texts": TEXTS, "raw_scores": True, "return_text": True} | CUT),
    (PREDICT, CLASSIFIES, {"inputs": ["a", "b"]}),
    (PREDICT, RANKS, {"inputs": [["a", "b"], ["c"]]}),
    (TOKENIZE, TAGS, {"inputs": TEXTS, "add_special_tokens": False}),
    (V2, EMBEDS, {"inputs": [V2_INPUT | {"data": TEXTS[:2]}], "parameters": CUT | {"other": [1]}}),
    (V2, CLASSIFIES, {"inputs": [V2_INPUT | {"shape": [1, 2], "data": [TEXTS[:2]]}], "outputs": V2_CLASSES}),
]


def text_protocols() -> Iterator[bytes]:
    for codec, task, body in BODIES:
        for is_ascii in (True, False):
            yield bytes([codec, task, 0]) + json.dumps(body, ensure_ascii=is_ascii).encode()
    binary = b"".join(struct.pack("<I", len(each.encode())) + each.encode() for each in TEXTS[:2])
    request = {
        "inputs": [V2_INPUT | {"parameters": {"binary_data_size": len(binary)}}],
        "parameters": {"binary_data_output": True},
    }
    yield bytes([V2, EMBEDS, len(binary)]) + json.dumps(request).encode() + binary


def json_view() -> Iterator[bytes]:
    yield from (json.dumps(body, indent=1).encode() for _, _, body in BODIES)
    yield from (b'[-0.5e+3, 0, 12.0, true, false, null, {}, [[]], "\\/\\b\\f\\r\\t\\uD83D\\ude00"]', b" 7 ")
