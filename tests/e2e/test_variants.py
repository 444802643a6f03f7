"""What /variants shows of traffic, and the setting that it suggests."""

import json

import pytest

from e2e import zoo
from e2e.helpers import reload
from e2e.zoo import tokens
from support import Server, hotshape, parse_model, random_inputs, save_model


def report(server):
    return server.get("/v2/models/m/variants").json()


def test_it_shows_what_inspect_does_and_the_uses(tmp_path):
    path = save_model(zoo.dense(), tmp_path / "m.onnx", {"dims": {"batch": [1, 2]}, "unlisted": "compile"})
    inspected = json.loads(hotshape("inspect", path, "--json").stdout)
    with Server(path) as server:
        assert (report(server)["unmatched"], report(server)["suggestion"]) == ([], None)
        for shape in ([2, 4], [3, 4], [2, 4], [5, 4], [5, 4], [5, 4], [1, 9], [1, 9]):
            server.post_tensors("m", random_inputs(x=shape))
        shown = report(server)
    assert [(each["name"], each["listed"], each["uses"]) for each in shown["variants"]] == [
        ("x=1x4", True, 0),
        ("x=2x4", True, 2),
        ("x=3x4", False, 1),
        ("x=5x4", False, 3),
    ]
    assert [(each["shapes"]["x"], each["count"]) for each in shown["unmatched"]] == [
        ([5, 4], 3),
        ([1, 9], 2),
        ([3, 4], 1),
    ]
    assert shown["suggestion"] == {"dims": {"batch": [1, 2, 3, 5]}, "unlisted": "compile"}
    assert (shown["inputs"], shown["outputs"]) == (inspected["inputs"], inspected["outputs"])
    assert shown["variants"][1]["nodes"] == inspected["variants"][1]["nodes"]


SQUARE = parse_model("g (float[a, b] x) => (float[] y) { y = MatMul(x, x) }")
UNNAMED = parse_model("g (float[?, 2] x, float[2] w) => (float[] y) { y = Mul(x, w) }")
PADDED = {"dims": {"batch": [1], "sequence": [4]}, "pad": {"dims": ["sequence"]}}


@pytest.mark.parametrize(
    ("model", "settings", "traffic", "expected"),
    [
        (
            zoo.lookup(),
            {},
            [tokens(1, 3), tokens(2, 5)],
            {"dims": {"batch": [1, 2], "sequence": [3, 5]}, "unlisted": "compile"},
        ),
        (
            zoo.lookup(),
            PADDED,
            [tokens(1, length) for length in range(1, 60)],
            {"dims": {"batch": [1], "sequence": [4, 8, 16, 32, 64]}},
        ),
        (SQUARE, {"shapes": {"x": [[2, 2]]}}, [random_inputs(x=[3, 3])], {"shapes": {"x": [[2, 2], [3, 3]]}}),
        (UNNAMED, {}, [random_inputs(x=[3, 2], w=[2])], {"shapes": {"x": [[3, 2]]}, "unlisted": "compile"}),
    ],
    ids=["a grid", "padding", "not every combination runs", "unnamed"],
)
def test_the_suggestion_is_ready_to_paste(tmp_path, model, settings, traffic, expected):
    path = save_model(model, tmp_path / "m.onnx", settings)
    with Server(path) as server:
        for inputs in traffic:
            server.post_tensors("m", inputs)
        assert report(server)["suggestion"] == expected
        path.with_suffix(".json").write_text(json.dumps(settings | expected))
        reload(server)
        for inputs in traffic:
            server.infer("m", inputs)
        assert (report(server)["unmatched"], report(server)["suggestion"]) == ([], None)


def test_a_common_shape_stands_out_of_a_flood(tmp_path):
    with Server(save_model(zoo.dense(), tmp_path / "m.onnx", {"dims": {"batch": [1]}})) as server:
        for rows in range(2, 700):
            server.post_tensors("m", random_inputs(x=[999 if rows > 400 and rows % 3 == 0 else rows, 4]))
        shown = report(server)
    assert shown["unmatched"][0] == {"shapes": {"x": [999, 4]}, "count": 100}
    assert len(shown["unmatched"]) == 20
    assert 999 in shown["suggestion"]["dims"]["batch"]
