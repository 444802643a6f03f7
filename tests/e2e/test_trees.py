"""Serving ExecuTorch programs: the structure of requests and answers, bounds, and baked inputs.

The programs are those of fixtures/trees.py.
"""

import json

import numpy as np
import pytest

from e2e.helpers import assert_mentions, assert_refused
from support import Server, assert_close, hotshape
from support.recording import recording, recordings

PROGRAMS = ["trees", "trees_lowered"]
LEAVES = {
    "scores": "scores",
    "boxes": "boxes",
    "aux": ["aux.0", None, "aux.2", "aux.3"],
    "pair": ["pair.0", "pair.1"],
    "counts": ["counts.0", "counts.1"],
}
# What each method returns, with the outputs' names in their places.
TREES = {
    "forward": LEAVES,
    "distinct_heads": ["output_0", "output_1", "output_2"],
    "equal_heads": ["output_0", "output_1", "output_2"],
    "feeds_forward": ["output_0", "output_1"],
    "feeds_backward": ["output_0", "output_1"],
}
LEAVES_PROGRAM = recording("trees")
KEYWORDS = recording("trees", "keywords")
PAIR = recording("trees", "pair")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for each in recordings("trees*"):
        each.install(folder)
    with Server(folder, "--workers", 1) as running:
        yield running


def predict(server, program, **body):
    return server.post(f"/v1/models/{program.name}:predict", body)


def outputs_of(server, program, inputs):
    reply = predict(server, program, inputs=inputs)
    assert reply.status == 200, reply.error
    return reply.json()["outputs"]


def pair_up(names, values):
    """Walks both trees, which must agree in structure and order, and gives each name with its value."""
    if isinstance(names, str):
        return [(names, values)]
    assert type(values) is type(names)
    if isinstance(names, dict):
        assert list(values) == list(names)
        names, values = names.values(), values.values()
    return [leaf for pair in zip(names or [], values or [], strict=True) for leaf in pair_up(*pair)]


def assert_values(values, expected):
    assert_close(np.array(values, expected.dtype), expected)


@pytest.mark.parametrize("method", TREES)
@pytest.mark.parametrize("flavour", PROGRAMS)
def test_outputs_keep_their_order_and_structure_in_every_variant(server, flavour, method):
    program = recording(flavour, method)

    for run in program.runs:
        flat = program.infer(server, run.inputs)
        leaves = pair_up(TREES[method], outputs_of(server, program, run.inputs[0].tolist()))

        assert list(flat) == [name for name, _ in leaves]
        for (name, values), expected in zip(leaves, run.outputs, strict=True):
            assert_close(flat[name], expected)
            assert_values(values, expected)


def test_outputs_can_be_asked_for_by_path(server):
    run = LEAVES_PROGRAM.runs[0]
    wanted = [{"name": "aux.3"}, {"name": "counts.1"}]

    outputs = server.post_tensors(LEAVES_PROGRAM.name, {"input_0": run.inputs[0]}, outputs=wanted).outputs

    assert [(name, x.tolist()) for name, x in outputs] == [("aux.3", run.inputs[0].tolist()), ("counts.1", 2)]


def test_each_prediction_is_a_row_of_the_tree(server):
    heads = recording("trees", "distinct_heads")
    rows = heads.runs[0].inputs[0].tolist()

    predictions = predict(server, heads, instances=rows).json()["predictions"]

    assert predictions == [list(row) for row in zip(*outputs_of(server, heads, rows), strict=True)]
    assert_refused(predict(server, LEAVES_PROGRAM, instances=rows), 400, "does not split", '"counts.0"')


def test_positional_arguments_are_an_array_or_go_by_name(server):
    a, b = (x.tolist() for x in PAIR.runs[0].inputs)
    (expected,) = PAIR.runs[0].outputs

    assert_values(outputs_of(server, PAIR, [a, b]), expected)
    assert_values(outputs_of(server, PAIR, {"input_1": b, "input_0": a}), expected)
    assert_values(predict(server, PAIR, instances=[*zip(a, b, strict=True)]).json()["predictions"], expected)
    assert_refused(predict(server, PAIR, inputs=[a]), 400, '"input_1" is missing')
    assert_refused(predict(server, PAIR, inputs=[a, b, b]), 400, "tuple or list of 2")


def keyword_inputs():
    x, _, up, down, scale = KEYWORDS.runs[0].inputs
    return {"input_0": x, "extra.shifts.0": up, "extra.shifts.1": down, "extra.scale": scale}


def test_keyword_arguments_are_nested_or_go_by_path(server):
    flat = {name: values.tolist() for name, values in keyword_inputs().items()}
    x, up, down, scale = flat.values()
    nested = {"extra": {"scale": scale, "shifts": [up, down]}, "input_0": x}

    for inputs in [flat, nested, nested | {"steps": 3, "unused": None}]:
        assert_values(outputs_of(server, KEYWORDS, inputs), KEYWORDS.runs[0].outputs[0])
    assert_refused(predict(server, KEYWORDS, inputs={"extra": {"scales": 1}}), 400, 'did you mean "scale"')
    assert_refused(predict(server, KEYWORDS, inputs=nested | {"unused": 1}), 400, "None")
    assert_refused(predict(server, KEYWORDS, inputs=nested | {"steps": 4}), 400, '"steps"', "fixed it at 3")


def test_a_baked_input_is_optional_in_v2(server):
    (expected,) = KEYWORDS.runs[0].outputs

    for extra in [{}, {"steps": np.array(3)}, {"steps": np.array([3])}]:
        assert_close(server.infer(KEYWORDS.name, keyword_inputs() | extra)["output_0"], expected)
    reply = server.post_tensors(KEYWORDS.name, keyword_inputs() | {"steps": np.array(4)})
    assert_refused(reply, 400, '"steps"', "fixed it at 3")


def test_a_baked_input_is_optional_in_run(tmp_path):
    def flags(inputs):
        for name, values in inputs.items():
            np.save(tmp_path / f"{name}.npy", values)
        return [f"--input={name}={tmp_path / name}.npy" for name in inputs]

    model = KEYWORDS.install(tmp_path)

    for extra in [{}, {"steps": np.array(3)}]:
        hotshape("run", model, *flags(keyword_inputs() | extra), "--save", tmp_path)
        assert_close(np.load(tmp_path / "output_0.npy"), KEYWORDS.runs[0].outputs[0])
    refusal = hotshape("run", model, *flags(keyword_inputs() | {"steps": np.array(4)}), status=1).stderr
    assert_mentions(refusal, '"steps"', "fixed it at 3")
    assert "optional: export fixed it at 3" in hotshape("inspect", model).stdout
    hotshape("bench", model, "--seconds", 0.01)


@pytest.mark.parametrize("flavour", PROGRAMS)
def test_a_size_above_the_bound_is_refused(server, flavour, tmp_path):
    program = recording(flavour)
    listing_it = program.install(tmp_path, {"shapes": {"input_0": [[4, 3], [5, 3]]}})

    assert_refused(predict(server, program, inputs=[[1, 2, 3]] * 5), 400, '"input_0"', "size 5", "bound of 4")
    assert_mentions(hotshape("check", listing_it, status=1).stderr, "row 1", "size 5", "bound of 4")


@pytest.mark.parametrize(
    "listing",
    [
        {"shapes": {"left": [[1, 3], [2, 3]], "right": [[1, 3], [2, 3]]}},
        {"axes": {"left": ["n", "width"], "right": ["n", "width"]}, "dims": {"n": [1, 2], "width": [3]}},
        {"axes": {"left": ["n", None], "right": ["n", None]}, "dims": {"n": [1, 2]}},
    ],
    ids=["shapes", "dims", "dims and bounds"],
)
def test_a_program_is_renamed_and_its_shapes_listed(tmp_path, listing):
    model = PAIR.install(tmp_path, {"inputs": ["left", "right"], "outputs": ["difference"], **listing})
    *listed, unlisted = (dict(zip(["left", "right"], run.inputs, strict=True)) for run in PAIR.runs)

    with Server(model) as server:
        for inputs, run in zip(listed, PAIR.runs, strict=False):
            plain = {name: values.tolist() for name, values in inputs.items()}
            assert_close(server.infer(PAIR.name, inputs)["difference"], run.outputs[0])
            assert_values(outputs_of(server, PAIR, plain), run.outputs[0])
        assert_refused(
            server.post_tensors(PAIR.name, unlisted), 400, "left=1x3,right=1x3; left=2x3,right=2x3"
        )
        assert "lower bounds" not in server.log


def test_the_log_says_once_what_a_bounded_program_has_lost(server):
    for run in PAIR.runs:
        PAIR.infer(server, run.inputs)
    notes = [line for line in server.log.splitlines() if "lower bounds" in line]

    assert sum(f'"{PAIR.name}"' in line for line in notes) == 1
    assert not any(KEYWORDS.name in line for line in notes)


def test_a_method_must_exist(tmp_path, dense_file):
    dense_file.with_suffix(".json").write_text('{"method": "encode"}')

    assert_mentions(
        hotshape("check", PAIR.install(tmp_path, {"method": "pear"}), status=1).stderr, "pear", "pair"
    )
    assert_mentions(hotshape("check", dense_file, status=1).stderr, "method", "ExecuTorch")


def test_inspect_shows_bounds_and_structure():
    path = LEAVES_PROGRAM.folder / "model.pte"

    shown = json.loads(hotshape("inspect", path, "--json").stdout)

    assert shown["inputs"][0]["bounds"] == [4, 3]
    assert json.dumps(shown["output_tree"]) == json.dumps(LEAVES)
    assert [variant["name"] for variant in shown["variants"]] == ["input_0=4x3"]
    assert_mentions(hotshape("inspect", path).stdout, "<=4", json.dumps(LEAVES))


def test_an_open_dim_follows_its_like_or_takes_its_bound(tmp_path):
    def benched(*flags):
        report = hotshape("bench", model, "--json", "--seconds", 0.01, *flags).stdout
        return [variant["name"] for variant in json.loads(report)["variants"]]

    model = PAIR.install(tmp_path)

    assert benched() == ["input_0=4x3,input_1=4x3"]
    assert benched("--shape", "input_1=2x3") == ["input_0=2x3,input_1=2x3"]
    assert "ok" in hotshape("check", model).stdout
