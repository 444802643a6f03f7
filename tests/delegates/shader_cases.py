"""Cases for the corners of the Vulkan delegate's shaders. The tests and the GPU kit both run them."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from conformance.graph import Graph, Shape, Value
from conformance.graphs.layers import linear
from delegates.ops import Family

Cases = Iterator[tuple[str, Value]]


def tiles(g: Graph) -> Cases:
    """Ragged edges, and sums that are long enough to be split."""
    for rows, terms, columns in [(1, 5, 3), (130, 17, 7), (3, 600, 36), (70, 6, 96), (133, 268, 136)]:
        yield f"{rows}x{terms}x{columns}", g.op("MatMul", g.input(rows, terms), g.noise([terms, columns]))
    yield "epilogue", g.op("Relu", g.op("Add", linear(g, g.input(2, 9, 300), 44), g.input(2, 9, 44)))
    yield (
        "broadcast",
        g.op("MatMul", g.input(2, 1, 9, 8), g.op("Transpose", g.input(3, 12, 8), perm=[0, 2, 1])),
    )
    yield "many batch axes", g.op("MatMul", g.input(2, 1, 2, 1, 3, 4), g.input(1, 2, 1, 2, 4, 5))
    yield "vector", g.op("MatMul", g.input(8), g.input(2, 8, 5))
    yield (
        "fed kernel",
        g.op("Conv", g.input(2, 3, 9, 8), g.input(5, 3, 3, 2), pads=[1, 0, 2, 1], strides=[2, 1]),
    )
    yield (
        "groups",
        g.op("Conv", g.input(2, 8, 7, 6), g.weights(16, 4, 3, 3), g.noise([16]), group=2, pads=[1] * 4),
    )
    yield "odd groups", g.op("Conv", g.input(1, 15, 9), g.weights(18, 5, 1), g.noise([18]), group=3)
    yield "deep", g.op("Conv", g.input(1, 40, 6, 7), g.weights(24, 40, 3, 3), pads=[1] * 4)
    yield "volume", g.op("Conv", g.input(2, 8, 4, 5, 6), g.weights(8, 8, 2, 3, 2), pads=[1, 0, 1, 0, 1, 1])


def _heads(g: Graph, batch: int, length: int, heads: int, size: int) -> Value:
    split = g.op("Reshape", g.input(batch, length, heads * size), [batch, length, heads, size])
    return g.op("Transpose", split, perm=[0, 2, 1, 3])


def _attend(g: Graph, q: Value, k: Value, v: Value, bias: Value | None = None, guards: bool = False) -> Value:
    rank = len(k.shape)
    keys = g.op("Transpose", k, perm=[*range(rank - 2), rank - 1, rank - 2])
    scores = g.op("Div", g.op("MatMul", q, keys), float(np.sqrt(q.shape[-1])))
    weights = g.op("Softmax", scores if bias is None else g.op("Add", scores, bias))
    return g.op("MatMul", g.op("Where", g.op("IsNaN", weights), 0.0, weights) if guards else weights, v)


def attention(g: Graph) -> Cases:
    for batch, queries, keys, heads, size in [
        (2, 5, 5, 3, 8),
        (1, 70, 131, 2, 64),
        (1, 1, 65, 2, 128),
        (3, 33, 9, 40, 4),
    ]:
        q, k, v = (_heads(g, batch, length, heads, size) for length in (queries, keys, keys))
        merged = g.op("Transpose", _attend(g, q, k, v, g.input(batch, 1, 1, keys)), perm=[0, 2, 1, 3])
        yield f"{queries} by {keys} by {size}", g.op("Reshape", merged, [batch, queries, -1])
    yield "shared keys", _attend(g, g.input(2, 2, 3, 7, 16), g.input(2, 2, 1, 9, 16), g.input(2, 2, 1, 9, 40))
    spread = g.op("Expand", g.input(2, 1, 1, 9), [2, 1, 7, 9])
    yield "expanded mask", _attend(g, g.input(2, 3, 7, 8), g.input(2, 3, 9, 8), g.input(2, 3, 9, 8), spread)
    yield "odd size", _attend(g, g.input(2, 7, 6), g.input(2, 9, 6), g.input(2, 9, 5), g.input(7, 9))
    q, k, v = (g.op("Mul", _heads(g, 2, 6, 2, 12), scale) for scale in (0.6, 1.7, 3.0))
    yield "scaled apart", _attend(g, q, k, v)
    mask = np.zeros([6, 140], np.float32)
    mask[0] = mask[1, :130] = mask[2, 3:] = -np.inf
    mask[3], mask[4, 70] = np.finfo(np.float32).min, np.nan
    for guards in (False, True):
        operands = g.input(2, 6, 16), g.input(2, 140, 16), g.input(2, 140, 16)
        yield f"masked rows, guarded: {guards}", _attend(g, *operands, g.feed(mask), guards)


def quantized(g: Graph, shape: Shape, axis: int, levels: int, block: int = 0) -> Value:
    numbers = (
        [-(-size // block) if at == axis else size for at, size in enumerate(shape)]
        if block
        else [shape[axis]]
    )
    codes, zeros = (g.random.integers(0, levels, each).astype(np.uint8) for each in (shape, numbers))
    return g.op("DequantizeLinear", codes, g.noise(numbers) / levels, zeros, axis=axis, block_size=block)


def halves(g: Graph, shape: Shape) -> Value:
    return g.op("CastLike", g.noise(shape).astype(np.float16), np.zeros(1, np.float32))


def small_weights(g: Graph) -> Cases:
    forms: dict[str, Callable[[], Value]] = {
        "FP16": lambda: halves(g, [176, 100]),
        "subnormal FP16": lambda: g.constant(
            (g.noise([176, 100]) * 1e-5).astype(np.float16).astype(np.float32)
        ),
        "BF16": lambda: g.constant((g.noise([176, 100]).view(np.uint32) & 0xFFFF0000).view(np.float32)),
        "8 bits": lambda: quantized(g, [176, 100], 1, 256),
        "4 bits": lambda: quantized(g, [176, 100], 0, 16, block=32),
    }
    for name, weights in forms.items():
        for rows in (2, 21):
            yield f"{name}, {rows} rows", g.op("MatMul", g.input(rows, 176), weights())
    x = g.input(5, 176)
    for number, name in enumerate(["4 bits"] * 3 + ["FP16", "8 bits"]):
        yield f"sibling {number}", g.op("MatMul", x, forms[name]())
    yield "FP16 kernel", g.op("Conv", g.input(1, 30, 5, 5), halves(g, [66, 30, 3, 3]))
    yield "8-bit kernel", g.op("Conv", g.input(1, 30, 5, 5), quantized(g, [66, 30, 3, 3], 0, 256))
    table, at = quantized(g, [130, 160], 1, 16, block=32), g.feed(np.array([[0, -1, 7], [129, 64, 7]]))
    yield "4-bit table", g.op("Gather", table, at)
    for least, most, dtype in [(-8, 7, np.int8), (-128, 127, np.int8), (0, 15, np.uint8), (0, 255, np.uint8)]:
        codes = g.random.integers(least, most + 1, [130, 33]).astype(dtype)
        yield f"table from {least} to {most}", g.op("Gather", codes, at)
    yield "tied to it", g.op("Gemm", g.input(3, 160), table, transB=1)


def views(g: Graph) -> Cases:
    """What reads through strides, and what is computed with its neighbours."""
    turned = g.op("Transpose", g.input(2, 6, 8, 12), perm=[0, 2, 1, 3])
    yield "left of a product", g.op("MatMul", turned, g.noise([12, 8]))
    yield "right of a product", g.op("MatMul", g.input(5, 6), turned)
    yield "merged", g.op("Softmax", g.op("Reshape", turned, [2, 48, 12]))
    yield "as an output", turned
    for start in (1, 4, 64):
        x = g.input(3, 200)
        part = g.op("Slice", x, [start], [start + 128], [1])
        yield f"slice from {start}", g.op("Add", part, g.op("MatMul", part, g.noise([128, 128])))
        yield f"run from {start}", g.op("Softmax", g.op("Slice", g.op("Reshape", x, [-1]), [start], [300]))
    yield "backwards", g.op("Mul", g.op("Slice", g.input(3, 8), [-1], [-99], [1], [-1]), g.input(8))
    yield "expanded", g.op("ReduceSum", g.op("Expand", g.input(3, 1, 4), [2, 3, 5, 4]), [1])
    yield (
        "of a view",
        g.op("Concat", g.op("Transpose", turned, perm=[0, 3, 2, 1]), g.input(2, 4, 6, 8), axis=1),
    )
    kept = g.op("CastLike", g.feed(g.random.integers(0, 2, [3, 1, 7])), np.zeros(1, np.float32))
    yield "chain", g.op("Tanh", g.op("Add", g.input(3, 5, 7), g.op("Mul", g.op("Sub", 1.0, kept), -3.0)))
    x = g.op("Exp", g.input(4, 8))
    yield "chain with a fork", g.op("Div", g.input(8), g.op("Add", g.op("Mul", x, x), g.op("Sqrt", x)))
    x = g.input(2, 7, 24)
    for number in range(4):
        yield f"sibling {number}", linear(g, x, 20)
    for length in (64, 197, 2500):
        yield (
            f"norm of {length}",
            g.op("LayerNormalization", g.feed(g.noise([3, length]) + 50), g.noise([length])),
        )
        yield f"softmax of {length}", g.op("Softmax", g.input(3, length))
        yield f"mean of {length}", g.op("ReduceMean", g.input(3, length), [1])
    for size in (3, 5):
        kernel = g.weights(12, 1, size, size)
        yield (
            f"depthwise {size}",
            g.op("Conv", g.input(2, 12, 7, 9), kernel, g.noise([12]), group=12, pads=[1] * 4),
        )
    for op in ("MaxPool", "AveragePool"):
        yield op, g.op(op, g.input(2, 8, 7, 9), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)


def _move(g: Graph, x: Value) -> Value:
    rank, kind = len(x.shape), g.random.integers(4)
    axis = int(g.random.integers(rank))
    if kind == 0:
        return g.op("Transpose", x, perm=g.random.permutation(rank).tolist())
    if kind == 1:
        step = int(g.random.choice([-2, -1, 1, 2]))
        return g.op("Slice", x, [int(g.random.integers(x.shape[axis]))], [step * 9999], [axis], [step])
    if kind == 2 and rank < 6:
        return g.op("Expand", g.op("Unsqueeze", x, [axis]), [*x.shape[:axis], 2, *x.shape[axis:]])
    parts = int(g.random.choice([each for each in (1, 2, 3, 4) if x.sample.size % each == 0]))
    return g.op("Reshape", x, [parts, -1] if g.random.integers(2) else [-1, *x.shape[axis + 1 :]])


def random_views(g: Graph) -> Cases:
    readers: list[Callable[[Value], Value]] = [
        lambda x: x,
        lambda x: g.op("Add", x, g.input(x.shape[-1])),
        lambda x: g.op("MatMul", x, g.noise([x.shape[-1], 4])),
        lambda x: g.op("MatMul", g.input(3, x.shape[-2:][0]), x),
    ]
    for number in range(80):
        x = g.input(*g.random.choice([1, 2, 3, 4, 8], g.random.integers(2, 5)).tolist())
        for _ in range(g.random.integers(1, 6)):
            x = _move(g, x)
        yield str(number), readers[number % 4](x)


FAMILIES = {recipe.__name__: recipe for recipe in (tiles, attention, small_weights, views, random_views)}
TILES = ["4x64", "16x64", "64x64", "32x64", "128x32", "128x64", "128x128"]
# The delegate's options under which a family takes other paths.
OTHER_OPTIONS = {"tiles": [*({"tiles": tile} for tile in TILES), {"operands": "texels", "memory": "mapped"}]}


@cache
def build_family(name: str) -> Family:
    family = Family(Graph(seed=len(name)))
    family.graph.opset = 21
    for case, output in FAMILIES[name](family.graph):
        family.output_of[case] = len(family.graph.outputs)
        family.graph.outputs.append(output)
    return family
