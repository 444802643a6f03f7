"""Attention and rotary embeddings, in ONNX's forms and in ONNX Runtime's."""

from itertools import product
from typing import Any

import numpy as np

from conformance.graph import Graph, Operand, Value, cases
from support.wire import Array

BATCH, HEADS, TOKENS, SIZE = 2, 4, 5, 16
WIDTH = HEADS * SIZE


def contrib(g: Graph, outputs: int, op: str, *operands: Operand, **attributes: Any) -> list[Value]:
    return g.op_with_outputs(outputs, op, *operands, domain="com.microsoft", **attributes)


def int32(values: Any) -> Array:
    return np.asarray(values, np.int32)


def angles(g: Graph, *shape: int) -> list[Array]:
    radians = g.noise(shape)
    return [np.cos(radians), np.sin(radians)]


@cases(product([1, 2, 4], [0, 3], [False, True]))
def standard_attention(g: Graph, key_heads: int, past: int, causal: bool) -> list[Value]:
    g.opset = 23
    q, k, v = (g.input(BATCH, TOKENS, heads * SIZE) for heads in (HEADS, key_heads, key_heads))
    caches = [g.input(BATCH, key_heads, past, SIZE) for _ in "kv"]
    bias = g.input(BATCH, HEADS, TOKENS, past + TOKENS)
    return g.op_with_outputs(
        3, "Attention", q, k, v, bias, *caches, q_num_heads=HEADS, kv_num_heads=key_heads, is_causal=causal
    )


def key_mask(g: Graph, kind: str, keys: int) -> Value | None:
    masks = {
        "lengths": [keys - 2, keys],
        "bounds": [keys, keys - 1, 2, 0],
        "offsets": [keys - 2, keys, 0, TOKENS, 2 * TOKENS, 0, keys, 2 * keys],
        "right_padded": np.arange(keys) < np.c_[[2, keys]],
        "left_padded": np.arange(keys) >= np.c_[[keys - 2, 0]],
        "each_query": g.noise([BATCH, TOKENS, keys], bool) | np.eye(TOKENS, keys, dtype=bool),
    }
    return None if kind == "none" else g.feed(int32(masks[kind]))


MASKS = ["none", "lengths", "bounds", "offsets", "right_padded", "left_padded", "each_query"]
# Rounding takes three digits from the scores of a query that sees no key, unless the value is small.
MILD = {"mask_filter_value": -100.0}


@cases(product(MASKS, [None, 0, 3], [False, True]))
def fused_attention(g: Graph, mask: str, past: int | None, unidirectional: bool) -> list[Value]:
    operands: list[Operand] = [g.input(BATCH, TOKENS, 24), g.weights(3 * WIDTH, 24).T, g.noise([3 * WIDTH])]
    masked = key_mask(g, mask, TOKENS + (past or 0))
    cache = [] if past is None else [g.input(2, BATCH, HEADS, past, SIZE)]
    attributes = {"num_heads": HEADS, "unidirectional": unidirectional, **MILD}
    return contrib(g, 1 + len(cache), "Attention", *operands, masked, *cache, **attributes)


@cases([[1, HEADS], [BATCH, 1], [BATCH, HEADS]])
def fused_attention_with_a_bias(g: Graph, leading: list[int]) -> list[Value]:
    sizes = [WIDTH, WIDTH, 8]
    operands: list[Operand] = [g.input(BATCH, TOKENS, 24), g.weights(sum(sizes), 24).T, g.noise([sum(sizes)])]
    masked, bias = key_mask(g, "lengths", TOKENS), g.input(*leading, TOKENS, TOKENS)
    attributes = {"num_heads": HEADS, "qkv_hidden_sizes": sizes, "scale": 0.3}
    return contrib(g, 1, "Attention", *operands, masked, None, bias, **attributes)


@cases(product(["uint8", "int8"], [[], [3 * WIDTH]], [False, True]))
def quantized_attention(g: Graph, dtype: str, scales: list[int], has_past: bool) -> list[Value]:
    x, weights = g.feed(g.noise([BATCH, TOKENS, 24], np.uint8)), g.noise([24, 3 * WIDTH], dtype)
    scaling: list[Operand] = [0.2, np.asarray(g.random.uniform(0.01, 0.03, scales), np.float32)]
    zeros: list[Operand] = [np.uint8(5), g.noise(scales, dtype)]
    cache = [g.input(2, BATCH, HEADS, 3, SIZE)] if has_past else []
    masked = key_mask(g, "right_padded", TOKENS + 3 * has_past)
    operands: list[Operand] = [x, weights, g.noise([3 * WIDTH]), *scaling, masked, *zeros, *cache]
    return contrib(g, 1 + has_past, "QAttention", *operands, num_heads=HEADS, unidirectional=has_past)


@cases(product(["none", "lengths", "offsets", "left_padded", "each_query"], [0, 3], [False, True]))
def multi_head_attention(g: Graph, mask: str, past: int, unidirectional: bool) -> list[Value]:
    projected = [g.input(BATCH, TOKENS, WIDTH) for _ in "qkv"]
    masks = [key_mask(g, mask, past + TOKENS), g.input(1, HEADS, TOKENS, past + TOKENS)]
    caches = [g.input(BATCH, HEADS, past, SIZE) for _ in "kv"]
    attributes = {"num_heads": HEADS, "unidirectional": unidirectional, **MILD}
    return contrib(
        g, 3, "MultiHeadAttention", *projected, g.noise([3 * WIDTH]), *masks, *caches, **attributes
    )


@cases(product([False, True], [1, TOKENS], [False, True]))
def cross_attention(g: Graph, is_split: bool, queries: int, unidirectional: bool) -> list[Value]:
    k, v = (g.input(BATCH, HEADS, 7, SIZE) if is_split else g.input(BATCH, 7, WIDTH) for _ in "kv")
    operands: list[Operand] = [g.input(BATCH, queries, WIDTH), k, v, g.noise([3 * WIDTH])]
    return contrib(g, 1, "MultiHeadAttention", *operands, num_heads=HEADS, unidirectional=unidirectional)


# How many tokens are new, how long the caches are, and how many tokens each entry has with the new ones.
STEPS = {
    "prompt": (TOKENS, 0, [TOKENS, TOKENS]),
    "prompt_into_a_buffer": (TOKENS, 12, [TOKENS, TOKENS]),
    "padded_prompt": (TOKENS, 0, [TOKENS, 3]),
    "later_prompt": (3, 4, [7]),
    "token": (1, 6, [7, 4]),
    "token_into_a_buffer": (1, 12, [3, 7]),
}
GROUP_OPTIONS = [
    {},
    {"softcap": 2.0, "scale": 0.4},
    {"local_window_size": 2},
    {"causal": 0},
    {"smooth_softmax": 1},
    {"do_rotary": 1},
    {"do_rotary": 1, "rotary_interleaved": 1},
]


def group_operands(g: Graph, step: str, packed: bool = False) -> list[Operand]:
    tokens, cached, lengths = STEPS[step]
    widths = [WIDTH + 4 * SIZE, 0, 0] if packed else [WIDTH, 2 * SIZE, 2 * SIZE]
    return [
        *(g.input(len(lengths), tokens, width) if width else None for width in widths),
        *(g.input(len(lengths), 2, cached, SIZE) for _ in "kv"),
        g.feed(int32(lengths) - 1),
        int32(max(lengths)),
    ]


@cases(product(STEPS, GROUP_OPTIONS))
def group_query_attention(g: Graph, step: str, options: dict[str, Any]) -> list[Value]:
    operands = group_operands(g, step) + (angles(g, 20, SIZE // 2) if "do_rotary" in options else [])
    return contrib(g, 3, "GroupQueryAttention", *operands, num_heads=HEADS, kv_num_heads=2, **options)


@cases(STEPS)
def packed_group_query_attention(g: Graph, step: str) -> list[Value]:
    tokens, _, lengths = STEPS[step]
    positions = g.feed(g.noise([len(lengths), tokens], np.uint8).astype(np.int64))
    extras: list[Operand] = [positions, g.input(len(lengths), 1, tokens, max(lengths)), g.noise([HEADS])]
    operands: list[Operand] = [*group_operands(g, step, packed=True), *angles(g, 20, SIZE // 2), *extras]
    return contrib(g, 3, "GroupQueryAttention", *operands, num_heads=HEADS, kv_num_heads=2, do_rotary=1)


@cases(product([False, True], [False, True], [False, True], [0, 6]))
def fused_rotary(g: Graph, is_split: bool, interleaved: bool, from_offset: bool, width: int) -> list[Value]:
    x = g.input(BATCH, HEADS, TOKENS, SIZE) if is_split else g.input(BATCH, TOKENS, WIDTH)
    positions = g.feed(g.noise([1] if from_offset else [BATCH, TOKENS], np.uint8).astype(np.int64))
    partial = {"rotary_embedding_dim": width, "num_heads": HEADS} if width else {}
    tables = angles(g, 20, (width or SIZE) // 2)
    return contrib(g, 1, "RotaryEmbedding", x, positions, *tables, interleaved=interleaved, **partial)
