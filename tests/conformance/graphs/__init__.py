"""Recipes for test graphs, by family. Importing a family adds its cases to CASES."""

from conformance.graph import CASES

from . import (
    attention,
    boxes,
    convolution,
    einsum,
    elementwise,
    fused,
    images,
    indexing,
    matmul,
    normalization,
    outputs,
    patterns,
    pooling,
    quantized,
    random_graphs,
    recurrent,
    shapes,
    signals,
    transposed,
)

__all__ = [
    "CASES",
    "attention",
    "boxes",
    "convolution",
    "einsum",
    "elementwise",
    "fused",
    "images",
    "indexing",
    "matmul",
    "normalization",
    "outputs",
    "patterns",
    "pooling",
    "quantized",
    "random_graphs",
    "recurrent",
    "shapes",
    "signals",
    "transposed",
]
