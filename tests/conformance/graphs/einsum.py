"""Einsum, and determinants."""

from itertools import product

import numpy as np

from conformance.graph import Graph, Shape, Value, cases

EQUATIONS = [
    ("ij->ji", [[3, 4]]),
    ("ij->", [[3, 4]]),
    ("ba", [[3, 4]]),
    ("ii", [[4, 4]]),
    ("iji->ji", [[3, 2, 3]]),
    ("ijij->ij", [[3, 2, 3, 2]]),
    ("iii->i", [[3, 3, 3]]),
    ("...ii->...i", [[2, 3, 4, 4]]),
    ("i,i", [[9], [9]]),
    ("i,j", [[3], [5]]),
    (",ij->ij", [[], [3, 5]]),
    ("ij,ij->ij", [[3, 5], [3, 5]]),
    ("ij,jk", [[3, 17], [17, 5]]),
    ("ij,kl->ik", [[3, 4], [5, 6]]),
    ("bhid,bhjd->bhij", [[2, 3, 5, 16], [2, 3, 7, 16]]),
    ("bqhd,bkhd->hbkq", [[2, 5, 3, 16], [2, 7, 3, 16]]),
    ("abcd,dbe->eac", [[2, 3, 4, 5], [5, 3, 6]]),
    ("bij,bjk->bik", [[1, 3, 4], [5, 4, 1]]),
    ("...ij,...jk->...ik", [[2, 1, 3, 4], [1, 5, 4, 6]]),
    ("i...j,j...->...i", [[3, 2, 5, 4], [4, 2, 5]]),
    ("ij,kl,jk->il", [[3, 4], [5, 6], [4, 5]]),
    ("bi,oij,bj->bo", [[2, 3], [4, 3, 5], [2, 5]]),
    ("i,i,i,i->i", [[7]] * 4),
    ("ij,jk->ik", [[0, 3], [3, 2]]),
    ("ij,jk->ik", [[2, 0], [0, 3]]),
]


@cases(("float32", *row) for row in EQUATIONS)
@cases(product(("float64", "int32", "int64"), ("abc,cbd->da",), ([[2, 3, 4], [4, 3, 5]],)))
def einsum(g: Graph, dtype: str, equation: str, shapes: list[Shape]) -> Value:
    return g.op("Einsum", *(g.feed(g.noise(shape, dtype)) for shape in shapes), equation=equation)


@cases()
def einsum_with_weights(g: Graph) -> list[Value]:
    x, weights = g.feed(g.noise([2, 7, 16]), ["b", "t", 16]), g.weights(3, 8, 16)
    return [
        g.op("Einsum", x, weights, equation="btd, hed -> bthe"),
        g.op("Einsum", weights, x, equation="hed, btd -> bhte"),
    ]


@cases([[1, 1], [2, 2], [3, 2, 5, 5], [20, 20], [0, 3, 3]])
def determinant(g: Graph, shape: Shape) -> Value:
    return g.op("Det", g.input(*shape))


@cases()
def determinant_that_needs_pivots_or_is_zero(g: Graph) -> Value:
    return g.op("Det", g.feed(np.array([[[0, 2], [3, 0]], [[0, 1], [0, 2]], [[1, 2], [2, 4]]], np.float32)))
