"""The small models that the end-to-end tests serve."""

import numpy as np
import onnx

from support import DATATYPES, Tensors, build_model, node, parse_model, random_inputs

F32 = np.float32

PAIR_ROWS = {"x": [[3, 5, 10], [4, 6, 10], [1, 1, 10]], "y": [[3, 11], [5, 11], [1, 11]]}


def dense(batch: int | str = "batch", seed: int = 0) -> onnx.ModelProto:
    """x [batch,4] gives logits [batch,3] and probabilities [batch,3]."""
    return build_model(
        [
            node("MatMul", "x w", "xw"),
            node("Add", "xw b", "logits"),
            node("Softmax", "logits", "probabilities"),
        ],
        {"x": (F32, [batch, 4])},
        {"logits": (F32, [batch, 3]), "probabilities": (F32, [batch, 3])},
        random_inputs(seed, w=[4, 3], b=[3]),
    )


def for_workers(model: onnx.ModelProto) -> onnx.ModelProto:
    """Adds an output whose shape depends on x, so that the loop never runs the model itself."""
    model.graph.node.extend([node("ReduceMax", "x", "greatest"), node("NonZero", "greatest", "late")])
    model.graph.output.append(onnx.helper.make_tensor_value_info("late", onnx.TensorProto.INT64, None))
    return model


def pair() -> onnx.ModelProto:
    """Two inputs whose dynamic dims are independent, so that a mixed row is a valid shape."""
    return build_model(
        [node("MatMul", "x wx", "p"), node("MatMul", "y wy", "q")],
        {"x": (F32, ["a", "b", 10]), "y": (F32, ["c", 11])},
        {"p": (F32, ["a", "b", 2]), "q": (F32, ["c", 2])},
        random_inputs(wx=[10, 2], wy=[11, 2]),
    )


def echo(datatypes: list[str] | None = None) -> onnx.ModelProto:
    """Passes an input of each type, named after it, to out_TYPE."""
    names = datatypes or list(DATATYPES)
    return build_model(
        [node("Identity", name, f"out_{name}") for name in names],
        {name: (DATATYPES[name], [f"n_{name}"]) for name in names},
        {f"out_{name}": (DATATYPES[name], [f"n_{name}"]) for name in names},
    )


def lookup(width: int = 8) -> onnx.ModelProto:
    """Embeds INT64 ids below 10 and masks them, as a text model begins."""
    ids = (np.int64, ["batch", "sequence"])
    return build_model(
        [
            node("Gather", "table ids", "rows"),
            node("Cast", "mask", "weights", to=onnx.TensorProto.FLOAT),
            node("Unsqueeze", "weights last", "column"),
            node("Mul", "rows column", "embedded"),
        ],
        {"ids": ids, "mask": ids},
        {"embedded": (F32, ["batch", "sequence", width])},
        {**random_inputs(table=[10, width]), "last": np.array([2])},
    )


def tokens(batch: int, length: int, seed: int = 0) -> Tensors:
    """For `lookup` and `attention`."""
    ids = np.random.default_rng(seed).integers(1, 10, (batch, length))
    return {"ids": ids, "mask": np.ones_like(ids)}


def attention() -> onnx.ModelProto:
    """Masked self-attention over what `lookup` embeds, and a masked sum, so that padding changes nothing."""
    model = parse_model(
        """g (int64[batch, sequence] ids, int64[batch, sequence] mask) => (float[] mixed, float[] pooled)
            <int64[1] rows = {1}, float one = {1}, float far = {10000}> {
            x = Gather(table, ids) m = Cast<to = 1>(mask) row = Unsqueeze(m, rows)
            hidden = Sub(row, one) bias = Mul(hidden, far)
            keys = Transpose<perm = [0, 2, 1]>(x) scores = MatMul(x, keys) biased = Add(scores, bias)
            weights = Softmax(biased) mixed = MatMul(weights, x) pooled = MatMul(row, mixed) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(random_inputs(t=[10, 8])["t"], "table"))
    return model


def endless() -> onnx.ModelProto:
    """Loops `n` times."""
    return parse_model(
        """g (int64 n) => (float[] y) <float[1] x = {1}, bool go = {1}> {
            y = Loop(n, go, x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] u) {
                d = Identity(c) u = Neg(v) }> }"""
    )


def heavy(megabytes: int, seed: int = 0) -> onnx.ModelProto:
    """x [1,512] gives y, through that many MiB of weights."""
    return build_model(
        [node("MatMul", "x w", "wide"), node("ReduceMax", "wide", "y")],
        {"x": (F32, [1, 512])},
        {"y": (F32, [1, 1])},
        random_inputs(seed, w=[512, 512 * megabytes]),
    )


def slow(batch: int | str = "batch", steps: int = 4000) -> onnx.ModelProto:
    """Spreads x [batch,1] over 4096 columns and works on them for many steps: minutes at a batch of 4096."""
    chain = [node("Softmax", f"h{i}", f"h{i + 1}") for i in range(steps)]
    return build_model(
        [node("Mul", "x ramp", "h0"), *chain, node("ReduceMax", f"h{steps}", "y", axes=[1])],
        {"x": (F32, [batch, 1])},
        {"y": (F32, [batch, 1])},
        random_inputs(ramp=[1, 4096]),
    )
