"""What `hotshape bench` says of where the time goes, and its turns."""

import json
import subprocess

import numpy as np
import onnx
import pytest

from support import BINARY, hotshape, parse_model

LOOP_AND_BRANCH = """
looped (float[8, 64] x, int64 trips, bool squares) => (float[8, 64] y, int64[2, ?] found) {
    start = Relu(x)
    on = Constant<value = bool {1}>()
    turned = Loop(trips, on, start) <
        body = each (int64 i, bool go, float[8, 64] s) => (bool more, float[8, 64] t) {
        more = Identity(go)
        flipped = Transpose(s)
        gram = MatMul(flipped, s)
        mixed = MatMul(s, gram)
        t = Tanh(mixed)
    }>
    y = If(squares) <then_branch = yes () => (float[8, 64] a) { a = Softmax(turned) },
                     else_branch = no () => (float[8, 64] b) { b = Sin(turned) }>
    found = NonZero(y)
}
"""


@pytest.fixture
def looped(tmp_path):
    onnx.save(parse_model(LOOP_AND_BRANCH), tmp_path / "looped.onnx")
    np.save(tmp_path / "trips.npy", np.int64(7))
    return [tmp_path / "looped.onnx", f"--input=trips={tmp_path}/trips.npy", "--seconds", 0]


def test_a_profile_sees_inside_loops_and_branches(looped):
    (variant,) = json.loads(hotshape("bench", *looped, "--profile", "--json").stdout)["variants"]
    steps = [(step["nodes"][0]["op"], step["depth"], step["calls"]) for step in variant["steps"]]
    assert steps[0] == ("Relu", 0, 1)
    assert {("Loop", 0, 1), ("If", 0, 1), ("Softmax", 2, 1), ("NonZero", 0, 1)} <= set(steps)
    assert steps.count(("MatMul", 2, 7)) == 2
    assert "Sin" not in [op for op, _, _ in steps]

    ops = variant["ops"]
    times = [op["mean_ms"] for op in ops]
    assert times == sorted(times, reverse=True)
    assert sum(times) == pytest.approx(sum(step["mean_ms"] for step in variant["steps"]), rel=1e-4)
    (products,) = (op for op in ops if op["op"] == "MatMul")
    assert products["calls"] == 14
    assert products["share_of_peak"] > 0
    assert all("share_of_peak" not in op for op in ops if op["kernel"] == "late")


def test_a_printed_profile_indents_what_is_inside(looped):
    printed = hotshape("bench", *looped, "--profile").stdout
    steps, totals = printed.split("op, in all")
    assert "7      MatMul" in steps
    assert "14  MatMul" in totals


def test_each_line_takes_another_turn(looped):
    command = [BINARY, "bench", *map(str, looped), "--turns"]
    printed = subprocess.run(command, input="\nany text\n", capture_output=True, text=True, check=True).stdout
    assert [float(line) > 0 for line in printed.splitlines()] == [True] * 3
    assert "--turns" in hotshape("bench", *looped, "--turns", "--json", status=2).stderr
