"""MatMul and Gemm, and the chains that are fused into them."""

from itertools import product

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import ACTIVATIONS, gelu, linear


@cases(
    [
        ([1, 1], [1, 1]),
        ([7], [7]),
        ([7], [3, 7, 5]),
        ([2, 3, 7], [7]),
        ([1, 384], [384, 130]),
        ([13, 67], [67, 65]),
        ([50, 1100], [1100, 17]),
        ([129, 96], [96, 200]),
        ([5, 1], [1, 9]),
        ([3, 5, 33], [33, 1]),
        ([2, 3, 16, 32], [2, 3, 32, 16]),
        ([2, 1, 4, 6], [3, 6, 5]),
        ([4, 6], [2, 3, 6, 5]),
        ([2, 1, 3, 1, 4, 6], [1, 2, 1, 2, 6, 5]),
        ([0, 4], [4, 3]),
        ([3, 0], [0, 5]),
        ([2, 3, 4], [4, 0]),
    ]
)
def matmul(g: Graph, left: Shape, right: Shape) -> list[Value]:
    a, b = g.input(*left), g.input(*right)
    return [g.op("MatMul", a, b), g.op("MatMul", a, g.noise(right)), g.op("MatMul", g.noise(left), b)]


@cases(["int32", "int64", "float64"])
def matmul_of_type(g: Graph, dtype: str) -> Value:
    return g.op("MatMul", g.feed(g.noise([2, 5, 7], dtype)), g.noise([7, 3], dtype))


# Letters are dynamic dims, and "c" marks a constant.
PARTLY_DYNAMIC = [
    ("b,2,t,96", "p,q,r,s"),
    ("b,2,t,k", "p,q,96,s"),
    ("m,k", "96,n"),
    ("m,96", "k,n"),
    ("b,t,96", "b2,k,n"),
    ("b,2,t,k", "c1,1,96,9"),
    ("b,t,k", "c1,96,8"),
    ("b,2,t,k", "p,q,r,s"),
    ("m,k", "1,n"),
    ("b,t,k", "c96,8"),
]


@cases((*pair, mirrored) for pair in PARTLY_DYNAMIC for mirrored in (False, True))
def partly_dynamic_matmul(g: Graph, left: str, right: str, mirrored: bool) -> Value:
    sizes = {"b": 3, "b2": 3, "p": 1, "q": 2, "t": 5, "m": 4, "n": 7, "s": 6, "r": 96}
    sizes["k"] = 1 if right == "1,n" else 96

    def operand(text: str) -> Value:
        dims = [int(dim) if dim.isdigit() else dim for dim in text.removeprefix("c").split(",")]
        if mirrored:
            dims[-2:] = reversed(dims[-2:])
        sample = g.noise([sizes[dim] if isinstance(dim, str) else dim for dim in dims])
        return g.constant(sample) if text.startswith("c") else g.feed(sample, dims)

    return g.op("MatMul", *map(operand, (right, left) if mirrored else (left, right)))


@cases(product((0, 1), (0, 1), (None, [], [9], [1, 9], [9, 1], [9, 9])))
def gemm(g: Graph, transpose_a: int, transpose_b: int, addend: Shape | None) -> list[Value]:
    a = g.input(*([20, 9] if transpose_a else [9, 20]))
    b = g.noise([9, 20] if transpose_b else [20, 9])
    c = [] if addend is None else [g.noise(addend)]
    transposes = {"transA": transpose_a, "transB": transpose_b}
    return [
        g.op("Gemm", a, b, *c, **transposes),
        g.op("Relu", g.op("Gemm", a, b, *c, alpha=0.5, beta=-2.0, **transposes)),
        g.op("Gemm", a, g.feed(b), *map(g.feed, c), alpha=-1.5, **transposes),
    ]


@cases(ACTIVATIONS)
def activated_matmul(g: Graph, activation: str) -> list[Value]:
    x, activate = g.input(2, 7, 35), ACTIVATIONS[activation]
    shown = linear(g, x, 35)
    return [
        activate(g, linear(g, x, 70)),
        activate(g, g.op("Add", linear(g, x, 35), x)),
        g.op("Add", x, activate(g, linear(g, x, 35))),
        activate(g, shown),
        shown,
    ]


@cases(product(("Add", "Sub", "Mul"), ([], [6], [6, 1], [6, 6], [6, 1, 1], [1, 1, 1, 6])))
def matmul_and_operand(g: Graph, op: str, shape: Shape) -> list[Value]:
    x = g.input(6, 6, 6)
    return [
        g.op(op, g.op("MatMul", x, g.noise([6, 6])), g.noise(shape)),
        g.op(op, g.noise(shape), linear(g, x, 6)),
        g.op(op, linear(g, x, 6), g.input(*shape)),
    ]


@cases()
def one_weight_in_several_roles(g: Graph) -> list[Value]:
    x, weight = g.input(5, 12), g.constant(g.noise([12, 12]))
    return [
        g.op("MatMul", x, weight),
        g.op("MatMul", x, g.op("Transpose", weight)),
        g.op("Gemm", x, weight, transB=1, alpha=2.0),
        g.op("Gather", weight, g.feed(np.array([3, 11, 0]))),
    ]


@cases()
def feed_forward_block(g: Graph) -> Value:
    x = g.input(2, 9, 48)
    return g.op("Add", linear(g, gelu(g, linear(g, x, 192)), 48), x)


@cases([(1, 1), (1, 16), (3, 37)])
def masked_attention(g: Graph, batch: int, length: int) -> Value:
    x = g.input(batch, length, 48)
    mask = g.feed(np.arange(length) <= g.random.integers(length, size=(batch, 1, 1, 1)))

    def heads(*order: int) -> Value:
        return g.op("Transpose", g.op("Reshape", linear(g, x, 48), [0, 0, 4, 12]), perm=order)

    scores = g.op("Div", g.op("MatMul", heads(0, 2, 1, 3), heads(0, 2, 3, 1)), 12**0.5)
    scores = g.op("Add", scores, g.op("Where", mask, 0.0, np.finfo(np.float32).min))
    mixed = g.op("MatMul", g.op("Softmax", scores), heads(0, 2, 1, 3))
    return linear(g, g.op("Reshape", g.op("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1]), 48)
