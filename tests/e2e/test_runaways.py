"""Data that steers a model wrong fails its own request, within the limits, and the next request is served."""

import json

import numpy as np
import pytest

from support import Server, hotshape, parse_model, save_model

MEMORY_LIMIT = 64 << 20


def loop(body, outputs="y"):
    """A loop over `v` that ends after `n` trips. The body makes `u` of it, and may make a row to stack."""
    stacked = ", float[] row" if "row" in body else ""
    return f"""g (int64 n) => (float[] y) <float[1] x = {{1}}, bool go = {{1}}, int64 three = {{3}}> {{
        {outputs} = Loop(n, go, x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] u{stacked}) {{
            d = Identity(c) {body} }}> }}"""


MODELS = {
    "endless": loop("u = Neg(v)"),
    "doubling": loop("u = Concat<axis = 0>(v, v)"),
    "hoarding": loop("u = Neg(v) s = Constant<value_ints = [9999]>() row = Expand(v, s)", "last, y"),
    "ragged": loop("u = Concat<axis = 0>(v, x) row = Identity(u)", "last, y"),
    "dividing": loop("k = Sub(three, i) q = Div(i, k) u = Cast<to = 1>(q)"),
    "filling": """g (int64 n) => (float[] y) <int64[1] two = {2}> {
        s = Expand(n, two) y = ConstantOfShape(s) }""",
    "counting": "g (int64 n) => (int64[] y) <int64 zero = {0}, int64 one = {1}> { y = Range(zero, n, one) }",
    "reading": """g (int64 n) => (int64[] y) {
        s = SequenceConstruct(n, n) y = SequenceAt(s, n) }""",
    "inserting": """g (int64 n) => (int64[] y) {
        s = SequenceConstruct(n, n) t = SequenceInsert(s, n, n)
        y = ConcatFromSequence<axis = 0, new_axis = 1>(t) }""",
    "undecided": """g (int64 n) => (int64[] y) <int64[1] one = {1}> {
        s = Reshape(n, one)
        c = ConstantOfShape<value = bool[1] {1}>(s)
        y = If(c) <then_branch = a () => (int64 r) { r = Neg(n) },
                   else_branch = b () => (int64 r) { r = Abs(n) }> }""",
}
FOR_EVER = 2**63 - 1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runaways")
    for name, text in MODELS.items():
        save_model(parse_model(text), folder / "models" / f"{name}.onnx")
    (folder / "tight.json").write_text(json.dumps({"max_run_bytes": MEMORY_LIMIT}))
    (folder / "hasty.json").write_text(json.dumps({"request_timeout_seconds": 0.5}))
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(
        folder / "models", "--config", folder / "tight.json", "--workers", 1, is_capped=True
    ) as server:
        yield server


def ask(server, name, n):
    return server.post_tensors(name, {"n": np.array(n, np.int64)})


@pytest.mark.parametrize(
    ("name", "n", "status", "words"),
    [
        ("doubling", FOR_EVER, 413, str(MEMORY_LIMIT)),
        ("hoarding", FOR_EVER, 413, str(MEMORY_LIMIT)),
        ("filling", 1 << 20, 413, str(MEMORY_LIMIT)),
        ("filling", 1 << 40, 400, "too large"),
        ("filling", -3, 400, "negative"),
        ("counting", 1 << 40, 413, str(MEMORY_LIMIT)),
        ("ragged", 2, 400, "trip 1: output 1 has shape [3], which does not fit its stack of [1,2]"),
        ("dividing", 9, 400, 'trip 3: node "q" (Div): integer division by zero'),
        ("reading", 2, 400, "out of range"),
        ("reading", -3, 400, "out of range"),
        ("inserting", 3, 400, "out of range"),
        ("inserting", -3, 400, "out of range"),
        ("inserting", -FOR_EVER - 1, 400, "out of range"),
        ("undecided", 2, 400, "the condition has shape [2]; it must have one element"),
    ],
)
def test_the_request_fails_with_its_cause(server, name, n, status, words):
    reply = ask(server, name, n)

    assert (reply.status, words in reply.error) == (status, True), reply.error
    assert ask(server, name, 1).status == 200


def test_a_loop_that_does_not_end_gives_its_worker_back(folder):
    with Server(folder / "models/endless.onnx", "--config", folder / "hasty.json", "--workers", 1) as server:
        assert ask(server, "endless", FOR_EVER).status == 504
        server.wait_until(lambda: ask(server, "endless", 3).status == 200)


def test_the_run_command_has_the_same_limit(folder, tmp_path):
    np.save(tmp_path / "n.npy", np.int64(FOR_EVER))

    result = hotshape(
        "run",
        folder / "models/endless.onnx",
        "--input",
        f"n={tmp_path}/n.npy",
        "--config",
        folder / "hasty.json",
        status=1,
    )

    assert "the run passed its time limit of 0.5 s" in result.stderr


def test_made_up_inputs_cannot_keep_a_model_from_loading(tmp_path):
    text = """g (bool go) => (bool y) {
        y = Loop("", go, go) <body = b (int64 i, bool c, bool v) => (bool d, bool u) {
            d = Identity(c) u = Not(v) }> }"""

    with Server(save_model(parse_model(text), tmp_path / "spinning.onnx")) as server:
        assert not server.infer("spinning", {"go": np.array(False)})["y"]
