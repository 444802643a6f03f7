"""Variants count against the budget, and a run is charged only for the tensors that it stores."""

import json

import numpy as np
import pytest

from e2e.helpers import assert_refused, config
from support import Server, assert_close, build_model, hotshape, node, parse_model, save_model
from support.process import BINARY, has_asan

F32 = np.float32
HEADS, TOKENS, DEPTH = 12, 1024, 8
PORT = f"float[1,{HEADS},n,{DEPTH}]"
# What each adds to the scores. The scores would take 48 MiB, and a mask for each query 4 MiB.
BIASES = {
    "keys": "bias = Mul(hidden, low)",
    "queries": """shape = Concat<axis = 0>(one, one, n, n) wide = Expand(hidden, shape)
        is_hidden = Cast<to = 9>(wide) bias = Where(is_hidden, low, wide)""",
    "heads": """shape = Concat<axis = 0>(one, heads, n, n) wide = Expand(hidden, shape)
        bias = Mul(wide, low)""",
}


def attention(bias, outputs=f"{PORT} y"):
    return parse_model(f"""g ({PORT} x, float[1,1,1,n] hidden) => ({outputs})
        <float low = {{-10000}}, int64[1] one = {{1}}, int64[1] heads = {{{HEADS}}}> {{
        n = Shape<start = 3>(hidden) {bias}
        keys = Transpose<perm = [0, 1, 3, 2]>(x) scores = MatMul(x, keys) biased = Add(scores, bias)
        weights = Softmax(biased) y = MatMul(weights, x) }}""")


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attention")
    for name, bias in BIASES.items():
        save_model(attention(bias), folder / "models" / f"{name}.onnx")
    both = f"{PORT} y, float[1,{HEADS},n,n] weights"
    save_model(attention(BIASES["keys"], both), folder / "models" / "shown.onnx")
    with Server(folder / "models", "--threads", 2, *config(folder, max_run_bytes=3 << 20)) as server:
        yield server


def attention_inputs():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1, HEADS, TOKENS, DEPTH), F32)
    return {"x": x, "hidden": (rng.random((1, 1, 1, TOKENS)) < 0.3).astype(F32)}


@pytest.mark.parametrize("name", BIASES)
def test_scores_and_repeated_masks_need_no_memory(tight, name):
    inputs = attention_inputs()
    x = inputs["x"]
    scores = x @ x.swapaxes(2, 3) - 10000 * inputs["hidden"]
    weights = np.exp(scores - scores.max(-1, keepdims=True))

    assert_close(tight.infer(name, inputs)["y"], weights @ x / weights.sum(-1, keepdims=True))


def test_scores_that_are_an_output_do(tight):
    assert_refused(tight.post_tensors("shown", attention_inputs()), 413, str(3 << 20))


def deep_model(layers):
    nodes = []
    for i in range(layers):
        nodes += [node("MatMul", f"x{i} w{i}", f"p{i}"), node("Sin", f"p{i}", f"x{i + 1}")]
    weights = {f"w{i}": np.eye(4, dtype=F32) for i in range(layers)}
    return build_model(nodes, {"x0": (F32, ["n", 4])}, {f"x{layers}": (F32, ["n", 4])}, weights)


@pytest.mark.skipif(has_asan(BINARY), reason="ASan keeps freed memory on purpose")
def test_many_models_and_shapes_stay_within_the_budget(tmp_path):
    budget = 16 << 20
    for i in range(4):
        save_model(deep_model(320), tmp_path / "models" / f"m{i}.onnx")
    with Server(tmp_path / "models", *config(tmp_path, max_memory_bytes=budget)) as server:
        idle = server.metric("process_resident_memory_bytes") - server.metric("hotshape_memory_used_bytes")
        for rows in range(1, 81):
            for i in range(4):
                server.infer(f"m{i}", {"x0": np.zeros((rows, 4), F32)})

        assert budget / 5 < server.metric("hotshape_memory_used_bytes") < budget / 2
        assert server.metric("process_resident_memory_bytes") < idle + 1.15 * budget


@pytest.mark.parametrize(
    ("rows", "is_strict", "place"),
    [(512, False, "dnnl"), (1 << 16, False, "engine"), (1 << 16, True, "dnnl")],
)
def test_a_product_too_long_to_wait_for_runs_where_it_can_be_cancelled(tmp_path, rows, is_strict, place):
    weights = {"w": np.ones((1024, 1024), F32)}
    model = build_model([node("MatMul", "x w", "y")], {"x": (F32, [rows, 1024])}, {"y": (F32, None)}, weights)
    path = save_model(model, tmp_path / "m.onnx", {"delegates": ["dnnl"], "strict_placement": is_strict})

    shown = json.loads(hotshape("inspect", path, "--json", "--threads", 2).stdout)

    assert shown["variants"][0]["nodes"][0]["delegate"] == place
