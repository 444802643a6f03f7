"""Recipes for test graphs, by family. Importing a family adds its cases to CASES."""

from conformance.graph import CASES

from . import (
    boxes,
    convolution,
    elementwise,
    images,
    matmul,
    outputs,
    patterns,
    pooling,
    random_graphs,
    shapes,
    transposed,
)

__all__ = [
    "CASES",
    "boxes",
    "convolution",
    "elementwise",
    "images",
    "matmul",
    "outputs",
    "patterns",
    "pooling",
    "random_graphs",
    "shapes",
    "transposed",
]
