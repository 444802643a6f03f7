"""Recipes for test graphs, by family. Importing a family adds its cases to CASES."""

from conformance.graph import CASES

from . import convolution, elementwise, matmul, outputs, patterns, pooling, random_graphs, shapes, transposed

__all__ = [
    "CASES",
    "convolution",
    "elementwise",
    "matmul",
    "outputs",
    "patterns",
    "pooling",
    "random_graphs",
    "shapes",
    "transposed",
]
