"""The layers other than attention that ONNX Runtime's optimisers fuse."""

from itertools import product

import numpy as np

from conformance.graph import Graph, Operand, Value, cases

from .attention import contrib, int32

WIDTH = 24


@cases([("Gelu", False), ("BiasGelu", True), ("FastGelu", False), ("FastGelu", True), ("QuickGelu", False)])
def fused_gelu(g: Graph, op: str, has_bias: bool) -> list[Value]:
    return contrib(g, 1, op, g.input(2, 5, WIDTH), *[g.noise([WIDTH])] * has_bias)


@cases([1.0, 0.5])
def quick_gelu(g: Graph, alpha: float) -> list[Value]:
    return contrib(g, 1, "QuickGelu", g.input(3, 7), alpha=alpha)


@cases(product([False, True], repeat=3))
def fused_matmul(g: Graph, flip_a: bool, flip_b: bool, rows_lead: bool) -> list[Value]:
    def stored(rows: int, columns: int) -> Value:
        return g.input(rows, 2, 3, columns) if rows_lead else g.input(2, 3, rows, columns)

    a, b = stored(5, 4) if flip_a else stored(4, 5), stored(6, 5) if flip_b else stored(5, 6)
    flags = {"transA": flip_a, "transB": flip_b, "transBatchA": rows_lead, "transBatchB": rows_lead}
    return contrib(g, 1, "FusedMatMul", a, b, alpha=0.5, **flags)


@cases()
def fused_matmul_of_a_vector(g: Graph) -> list[Value]:
    return contrib(g, 1, "FusedMatMul", g.input(5), g.input(3, 5), transA=1, transB=1)


ACTIVATIONS = [("Relu", []), ("Tanh", []), ("Sigmoid", []), ("LeakyRelu", [0.2]), ("HardSigmoid", [0.3, 0.4])]


@cases([*ACTIVATIONS, ("Elu", [0.7]), ("Softplus", [])])
def fused_gemm(g: Graph, activation: str, parameters: list[float]) -> list[Value]:
    named = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
    operands: list[Operand] = [g.input(3, 7), g.weights(5, 7), g.noise([5])]
    return contrib(
        g, 1, "FusedGemm", *operands, transB=1, alpha=0.5, beta=2.0, activation=activation, **named
    )


@cases((*row, has_sum) for row in [*ACTIVATIONS, ("Clip", [-0.2, 0.6])] for has_sum in (False, True))
def fused_conv(g: Graph, activation: str, parameters: list[float], has_sum: bool) -> list[Value]:
    listed = {"activation_params": parameters} if parameters else {}
    operands: list[Operand] = [
        g.input(2, 4, 6, 6),
        g.weights(6, 2, 3, 3),
        g.noise([6]),
        *[g.input(2, 6, 6, 6)] * has_sum,
    ]
    return contrib(g, 1, "FusedConv", *operands, group=2, pads=[1] * 4, activation=activation, **listed)


@cases(product(["", "Simplified"], [[2, 5], [1, 5], [5]], [False, True]))
def skip_norm(g: Graph, kind: str, skip: list[int], has_bias: bool) -> list[Value]:
    vectors = g.noise([1 + has_bias * (1 if kind else 2), WIDTH])
    operands = [g.input(2, 5, WIDTH), g.input(*skip, WIDTH), *vectors]
    normalized, _, _, total = contrib(g, 4, f"Skip{kind}LayerNormalization", *operands, epsilon=0.01)
    return [normalized, total]


@cases([1, -1])
def simplified_norm(g: Graph, axis: int) -> Value:
    x = g.input(2, 5, WIDTH)
    return g.op("SimplifiedLayerNormalization", x, g.noise(x.shape[axis:]), axis=axis, epsilon=0.01)


def ids(g: Graph, batch: int = 2) -> Value:
    return g.feed(int32(g.noise([batch, 5], np.uint8)))


def padding(g: Graph) -> Value:
    return g.feed(int32(np.arange(5) < np.c_[[3, 5]]))


@cases(product([False, True], [False, True], [0, 1, 2]))
def embed_norm(g: Graph, has_segments: bool, has_mask: bool, position_rows: int) -> list[Value]:
    tokens, places, segments = g.noise([3, 10, WIDTH])
    operands: list[Operand] = [ids(g), ids(g) if has_segments else None]
    operands += [tokens, places, segments if has_segments else None, *g.noise([2, WIDTH])]
    operands += [padding(g) if has_mask else None, ids(g, position_rows) if position_rows else None]
    return contrib(g, 3, "EmbedLayerNormalization", *operands)


@cases(["uint8", "int8"])
def quantized_embed_norm(g: Graph, dtype: str) -> list[Value]:
    tables = [*g.noise([3, 10, WIDTH], dtype), *g.noise([2, WIDTH], dtype)]
    operands = [ids(g), ids(g), *tables, padding(g), 0.1, 0.2, 0.3, 0.4, 0.5, *g.noise([5], dtype)]
    return contrib(g, 2, "QEmbedLayerNormalization", *operands)
