"""Enumerated shapes: listing, matching, refusing, and compiling on demand."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_mentions, assert_refused, config
from support import (
    Server,
    assert_outputs_close,
    build_model,
    hotshape,
    node,
    random_inputs,
    reference,
    save_model,
)

F32 = zoo.F32
ROWS = [{"x": x, "y": y} for x, y in zip(*zoo.PAIR_ROWS.values(), strict=True)]
NAMES = ["x=3x5x10,y=3x11", "x=4x6x10,y=5x11", "x=1x1x10,y=1x11"]


def variants(path, *flags):
    return json.loads(hotshape("inspect", path, "--json", *flags).stdout)["variants"]


def names(path):
    return [variant["name"] for variant in variants(path)]


@pytest.mark.parametrize(("row", "name"), list(zip(ROWS, NAMES, strict=True)))
def test_every_row_matches_the_reference(server, row, name):
    inputs = random_inputs(**row)
    reply = server.post_tensors("pair", inputs)
    assert_outputs_close(dict(reply.outputs), reference(zoo.pair(), inputs))
    assert reply.json()["parameters"]["variant"] == name


@pytest.mark.parametrize(("x", "y"), [([3, 5, 10], [5, 11]), ([2, 5, 10], [3, 11])])
def test_mixed_and_unlisted_shapes_are_told_the_rows(server, x, y):
    assert_refused(server.post_tensors("pair", random_inputs(x=x, y=y)), 400, *NAMES)


def test_concurrent_requests_to_different_variants_do_not_interfere(server):
    cases = [random_inputs(seed, **ROWS[seed % len(ROWS)]) for seed in range(12)]
    expected = [reference(zoo.pair(), inputs) for inputs in cases]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda inputs: server.infer("pair", inputs), cases * 20)
        for answer, wanted in zip(answers, expected * 20, strict=True):
            assert_outputs_close(answer, wanted)


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ([[3, 5, 10], [4, 6, 10]], [[3, 11]], ['"x" has 2 rows', '"y" has 1']),
        ([[3, 5, 10], [4, 10]], [[3, 11], [5, 11]], ["row 1", "4x10"]),
        ([[3, -5, 10]], [[3, 11]], ["row 0", 'input "x"', "-5"]),
        ([[3, 5, 10]], [[3, 12]], ["row 0", "3x12"]),
        ([[2**40, 5, 10]], [[3, 11]], ["row 0", "1099511627776"]),
        ([[3, 5, 10]] * 2, [[3, 11]] * 2, ["row 1", "x=3x5x10,y=3x11"]),
        ([[3, 5, 10]], None, ['"y"', "needs a list"]),
        ([3, 5, 10], [[3, 11]], ['input "x"', "a list of shapes"]),
        ([], [], ['input "x"', "a list of shapes"]),
    ],
)
def test_a_bad_row_fails_the_load(tmp_path, x, y, words):
    shapes = {"x": x} if y is None else {"x": x, "y": y}
    path = save_model(zoo.pair(), tmp_path / "pair.onnx", {"shapes": shapes})
    assert_mentions(hotshape("check", path, status=1).stderr, "pair.json", *words)


@pytest.mark.parametrize("inner", ["k", "other"])
def test_a_row_that_does_not_infer_fails_the_load(tmp_path, inner):
    """Whether or not the file says that the two dims are one."""
    model = build_model(
        [node("MatMul", "a b", "y")], {"a": (F32, [3, "k"]), "b": (F32, [inner, 5])}, {"y": (F32, [3, 5])}
    )
    path = save_model(model, tmp_path / "m.onnx", {"shapes": {"a": [[3, 2], [3, 2]], "b": [[2, 5], [3, 5]]}})
    assert_mentions(hotshape("check", path, status=1).stderr, "row 1", "a=3x2,b=3x5")


def test_an_empty_axis_may_be_listed(tmp_path):
    model = build_model(
        [node("Concat", "past new", "present", axis=0)],
        {"past": (F32, ["length", 4]), "new": (F32, [1, 4])},
        {"present": (F32, [None, 4])},
    )
    inputs = random_inputs(past=[0, 4], new=[1, 4])
    with Server(save_model(model, tmp_path / "m.onnx", {"shapes": {"past": [[0, 4], [1, 4]]}})) as server:
        assert_outputs_close(server.infer("m", inputs), reference(model, inputs))


def test_dims_make_every_combination(tmp_path):
    path = save_model(zoo.lookup(), tmp_path / "m.onnx", {"dims": {"batch": [1, 4], "sequence": [1, 2, 16]}})
    assert names(path) == [f"ids={b}x{s},mask={b}x{s}" for b in (1, 4) for s in (1, 2, 16)]
    with Server(path) as server:
        for shape in [(1, 1), (4, 16)]:
            inputs = {
                "ids": np.random.default_rng(0).integers(10, size=shape),
                "mask": np.ones(shape, np.int64),
            }
            assert_outputs_close(server.infer("m", inputs), reference(path, inputs))
        assert server.metric("hotshape_compiles_total") == 0


def test_axes_name_what_the_file_does_not(tmp_path):
    model = build_model([node("Relu", "x", "y")], {"x": (F32, [None, "a + b", "old"])}, {"y": (F32, None)})
    dims = {"n": [2], "a + b": [3], "new": [4, 5]}
    assert names(
        save_model(model, tmp_path / "m.onnx", {"axes": {"x": ["n", None, "new"]}, "dims": dims})
    ) == [
        "x=2x3x4",
        "x=2x3x5",
    ]
    path = save_model(model, tmp_path / "m.onnx", {"dims": {"a + b": [3], "old": [4]}})
    assert_mentions(hotshape("check", path, status=1).stderr, 'axis 0 of input "x"', '"axes"')


def test_a_static_model_is_listed_without_settings(tmp_path):
    with Server(save_model(zoo.dense(batch=2), tmp_path / "m.onnx")) as server:
        assert server.post_tensors("m", random_inputs(x=[2, 4])).status == 200
        assert_refused(server.post_tensors("m", random_inputs(x=[3, 4])), 400, "3", "2")
        assert server.metric("hotshape_compiles_total") == 0


def test_racing_requests_share_one_compile(tmp_path):
    path = save_model(zoo.slow(steps=1000), tmp_path / "m.onnx")
    with Server(path, "--workers", 4, "--threads", 1) as server, ThreadPoolExecutor(8) as pool:
        for batch in (1, 2):
            replies = pool.map(server.post_tensors, ["m"] * 8, [random_inputs(x=[batch, 1])] * 8)
            assert [reply.status for reply in replies] == [200] * 8
            assert server.metric("hotshape_compiles_total") == batch


def test_the_cache_is_bounded_and_spares_listed_variants(tmp_path):
    path = save_model(zoo.dense(), tmp_path / "m.onnx", {"dims": {"batch": [1]}, "unlisted": "compile"})
    with Server(path, *config(tmp_path, max_cached_variants=2)) as server:
        for batch, compiles in [(2, 1), (3, 2), (2, 2), (4, 3), (1, 3), (2, 3), (3, 4)]:
            inputs = random_inputs(x=[batch, 4])
            assert_outputs_close(server.infer("m", inputs), reference(path, inputs))
            assert server.metric("hotshape_compiles_total") == compiles


@pytest.mark.parametrize("delegates", ["none", "dnnl"])
def test_weights_are_held_once(tmp_path, delegates):
    weights = random_inputs(w=[512, 512])
    model = build_model([node("MatMul", "x w", "y")], {"x": (F32, ["n", 512])}, {"y": (F32, None)}, weights)
    path = save_model(model, tmp_path / "m.onnx", {"dims": {"n": list(range(1, 13))}})
    held = json.loads(hotshape("inspect", path, "--json", "--delegates", delegates).stdout)["weight_bytes"]
    assert 1 <= held / weights["w"].nbytes < 1.5


def test_each_partition_gets_its_variants_shapes(tmp_path):
    """Only the engine takes Sin, and the Reshape to [b*t, c] gives the second region a shape no input has."""
    model = build_model(
        [
            node("MatMul", "x w1", "first"),
            node("Sin", "first", "waved"),
            node("Reshape", "waved rows", "flat"),
            node("MatMul", "flat w2", "y"),
        ],
        {"x": (F32, ["b", "t", 8])},
        {"y": (F32, [None, 5])},
        {**random_inputs(w1=[8, 16], w2=[16, 5]), "rows": np.array([-1, 16])},
    )
    shapes = [[1, 1, 8], [2, 3, 8], [4, 7, 8]]
    path = save_model(model, tmp_path / "m.onnx", {"shapes": {"x": shapes}})

    for (b, t, _), variant in zip(shapes, variants(path, "--delegates", "dnnl"), strict=True):
        placed = [(n["op"], n["delegate"], n["shape"]) for n in variant["nodes"] if n["op"] != "Reshape"]
        assert placed == [
            ("MatMul", "dnnl", [b, t, 16]),
            ("Sin", "engine", [b, t, 16]),
            ("MatMul", "dnnl", [b * t, 5]),
        ]
        assert all(n["reason"] for n in variant["nodes"] if n["op"] == "Sin")
    with Server(path, "--delegates", "dnnl") as server:
        for shape in shapes * 2:
            inputs = random_inputs(x=shape)
            assert_outputs_close(server.infer("m", inputs), reference(model, inputs))


def test_a_warm_up_that_dislikes_its_data_does_not_fail_the_load(tmp_path):
    """The made-up index is 1, and the table has one row."""
    table = random_inputs(table=[1, 3])
    model = build_model([node("Gather", "table i", "y")], {"i": (np.int64, [1])}, {"y": (F32, [1, 3])}, table)
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        assert_outputs_close(server.infer("m", {"i": np.array([0])}), {"y": table["table"]})
