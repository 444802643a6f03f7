"""Seeded random graphs over x [batch, length, 4], some of which padding or another row would change."""

import re
from dataclasses import dataclass, field

import numpy as np
import onnx

from support import Tensors, parse_model

WIDTH = 4

CONSTANTS = """<int64[1] a0 = {0}, int64[1] a1 = {1}, int64[1] a2 = {2}, int64[1] back = {-1},
    int64[1] far = {999}, int64[1] far_back = {-999}, int64 i0 = {0}, int64 i1 = {1}, int64 last = {-1},
    int64[2] rows = {-1, 4}, int64[3] flat = {0, -1, 2}, int64[6] left = {0, 2, 0, 0, 0, 0},
    int64[6] right = {0, 0, 0, 0, 1, 0}, int64[4] mixed = {3, 0, 2, -3}, float one = {1},
    float hidden = {-1e9}, float[3] twice = {1, 2, 1}>"""

# Each step makes `y` from `x`, and perhaps from an earlier value `u`. All have the shape of the input. The
# mask is `m` as [batch, length, 1], and `k` as [batch, 1, length]. Other letters but `w` are the step's own.
CONV = "t = Transpose<perm = [0, 2, 1]>({}) c = {} y = Transpose<perm = [0, 2, 1]>(c)"
SCORES = "t = Transpose<perm = [0, 2, 1]>(u) s = MatMul(x, t) "
POSITIONS = "h = Shape(x) n = Gather(h, {0}) r = Range(i0, n, i1) f = Cast<to = 1>(r) "

# These are safe under both settings, wherever they stand.
SAFE = [
    "y = Tanh(x)",
    "y = Add(x, u)",
    "t = Sigmoid(u) y = Mul(x, t)",
    "t = MatMul(x, w) y = Add(t, bias)",
    "y = LayerNormalization(x, bias)",
    "y = Softmax(x)",
    "y = Gather<axis = 2>(x, mixed)",
    "y = Mul(x, m)",
    "h = Shape(x) t = Reshape(x, rows) s = MatMul(t, w) y = Reshape(s, h)",
    "h = Shape(x) t = Reshape(x, flat) s = Softmax(t) y = Reshape(s, h)",
    "t, s = Split<axis = 2>(x) y = Concat<axis = 2>(s, t)",
    "y = CumSum(x, i1)",
    "t = Gather<axis = 1>(x, a0) y = Sub(u, t)",
    "t = Mul(x, m) s = ReduceSum(t, a1) n = ReduceSum(m, a1) q = Div(s, n) y = Sub(u, q)",
    "b = Cast<to = 9>(m) t = Where(b, x, hidden) s = ReduceMax<axes = [1]>(t) y = Sub(u, s)",
    SCORES + "n = Sub(one, k) b = Mul(n, hidden) h = Add(s, b) p = Softmax(h) y = MatMul(p, u)",
    SCORES + "b = Cast<to = 9>(k) h = Where(b, s, hidden) p = Softmax(h) y = MatMul(p, u)",
    SCORES + "n = Shape(s) o = ConstantOfShape<value = float[1] {-1e9}>(n) b = Trilu(o, i1) h = Add(s, b) "
    "p = Softmax(h) y = MatMul(p, u)",
    POSITIONS.format("i1") + "t = Unsqueeze(f, a1) s = Sin(t) y = Add(x, s)",
    CONV.format("x", "Conv<pads = [2, 0]>(t, filters)"),
    "z = Mul(x, m) " + CONV.format("z", "Conv<pads = [1, 1]>(t, filters)"),
    "z = Mul(x, m) " + CONV.format("z", "ConvTranspose<pads = [1, 1]>(t, filters)"),
    "t = Pad(x, left) s = Slice(t, a0, back, a1) y = Slice(s, a0, back, a1)",
    "t = Transpose<perm = [1, 0, 2]>(x) s = RNN<hidden_size = 4>(t, cell, cell) q = Squeeze(s, a1) "
    "y = Transpose<perm = [1, 0, 2]>(q)",
]

# These go wrong under one setting or both, though some only at certain lengths or after certain other steps.
UNSAFE = [
    *(f"t = {op}<axes = [{axis}]>(x) y = Sub(u, t)" for op in ("ReduceMean", "ReduceMax") for axis in (0, 1)),
    *(f"t = ReduceSum(x, a{axis}) y = Add(u, t)" for axis in (0, 1)),
    *(f"y = Softmax<axis = {axis}>(x)" for axis in (0, 1)),
    *(f"y = Slice(x, back, far_back, a{axis}, back)" for axis in (0, 1)),
    "y = CumSum(x, i0)",
    "y = CumSum<reverse = 1>(x, i1)",
    "t = Gather(x, a0) y = Sub(u, t)",
    "t = Gather<axis = 1>(x, back) y = Sub(u, t)",
    "h = Shape(x) n = Gather(h, i1) f = Cast<to = 1>(n) y = Div(x, f)",
    "h = Shape(x) n = Gather(h, i0) f = Cast<to = 1>(n) y = Mul(x, f)",
    POSITIONS.format("i0") + "t = Unsqueeze(f, a1) s = Unsqueeze(t, a1) y = Add(x, s)",
    "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)",
    SCORES + "p = Softmax(s) y = MatMul(p, u)",
    SCORES + "n = Sub(one, m) b = Mul(n, hidden) h = Add(s, b) p = Softmax(h) y = MatMul(p, u)",
    SCORES + "b = Mul(s, k) p = Softmax(b) y = MatMul(p, u)",
    "t = Mul(x, m) s = ReduceMax<axes = [1]>(t) y = Sub(u, s)",
    "t = Mul(x, m) s = ReduceMean<axes = [1]>(t) y = Sub(u, s)",
    CONV.format("x", "Conv<pads = [1, 1]>(t, filters)"),
    CONV.format("x", "ConvTranspose<pads = [1, 1]>(t, filters)"),
    CONV.format("x", "MaxPool<kernel_shape = [3], pads = [1, 1]>(t)"),
    "z = Mul(x, m) " + CONV.format("z", "AveragePool<kernel_shape = [3], pads = [1, 1]>(t)"),
    CONV.format("x", "InstanceNormalization(t, bias, bias)"),
    't = Pad<mode = "edge">(x, right) y = Slice(t, a1, far, a1)',
    "t = Pad(x, right) y = Slice(t, a1, far, a1)",
    "h = Shape(x) t = Transpose<perm = [0, 2, 1]>(x) y = Reshape(t, h)",
    "h = Shape(x) t = Transpose<perm = [1, 0, 2]>(x) y = Reshape(t, h)",
    't = Transpose<perm = [1, 0, 2]>(x) s = RNN<hidden_size = 4, direction = "reverse">(t, cell, cell) '
    "q = Squeeze(s, a1) y = Transpose<perm = [1, 0, 2]>(q)",
]

SAFE_ENDS = [
    "y = Identity(x)",
    "y = Transpose<perm = [1, 2, 0]>(x)",
    "y = Gather<axis = 1>(x, i0)",
    "y = Slice(x, a0, far, a1, a2)",
    't = Resize<mode = "nearest">(x, , twice) y = Neg(t)',
    "z = Mul(x, m) " + CONV.format("z", "Conv<strides = [2], pads = [1, 1]>(t, filters)"),
]
UNSAFE_ENDS = [
    "y = ReduceMax<keepdims = 0>(x)",
    "y = Gather<axis = 1>(x, last)",
    "y = Reshape(x, rows)",
    't = Resize<mode = "linear">(x, , twice) y = Neg(t)',
    "z = Mul(x, m) " + CONV.format("z", 'Conv<strides = [3], auto_pad = "SAME_UPPER">(t, filters)'),
]


@dataclass
class Graph:
    is_safe: bool  # for certain; a graph with an unsafe step may be safe all the same
    pad_value: float
    steps: list[str] = field(default_factory=list)

    def model(self) -> onnx.ModelProto:
        model = parse_model(
            f"""g (float[batch, length, {WIDTH}] v0, int64[batch, length] mask)
                => (float[] v{len(self.steps)}) {CONSTANTS} {{
                kept = Cast<to = 1>(mask) m = Unsqueeze(kept, a2) k = Unsqueeze(kept, a1)
                {" ".join(self.steps)} }}""",
            opset=17,
        )
        random = np.random.default_rng(0)
        shapes = {"w": (4, 4), "bias": (4,), "filters": (4, 4, 3), "cell": (1, 4, 4)}
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(random.uniform(-0.7, 0.7, shape).astype(np.float32), name)
            for name, shape in shapes.items()
        )
        return model

    def add(self, step: str, earlier: int) -> None:
        number = len(self.steps)
        names = {"x": f"v{number}", "u": f"v{earlier}", "y": f"v{number + 1}", "m": "m", "k": "k", "w": "w"}
        self.steps.append(re.sub(r"\b[a-z]\b", lambda own: names.get(own[0], f"{own[0]}_{number}"), step))


def random_graph(seed: int) -> Graph:
    """Every second one has an unsafe step."""
    random = np.random.default_rng(seed)
    graph = Graph(is_safe=seed % 2 == 0, pad_value=float(random.choice([0, 0, 1, -3])))
    steps = [*random.choice(SAFE, random.integers(0, 5)), random.choice(SAFE_ENDS)]
    if not graph.is_safe:
        # In turn, so that a short run meets each of them.
        unsafe = [*UNSAFE, *UNSAFE_ENDS][seed // 2 % len(UNSAFE + UNSAFE_ENDS)]
        if unsafe in UNSAFE_ENDS:
            steps[-1] = unsafe
        else:
            steps.insert(random.integers(0, len(steps)), unsafe)
    for step in steps:
        graph.add(str(step), int(random.integers(0, len(graph.steps) + 1)))
    return graph


def request(random: np.random.Generator, rows: int, length: int, scale: float = 1) -> Tensors:
    """Its own mask may hide some of its positions too."""
    mask = (random.random((rows, length)) < 0.8).astype(np.int64)
    mask[:, 0] = 1
    return {"v0": (random.standard_normal((rows, length, WIDTH)) * scale).astype(np.float32), "mask": mask}
