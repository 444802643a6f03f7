"""Which axes of an ExecuTorch program's inputs may be smaller than their bounds."""

import json

import numpy as np
import pytest

from e2e.helpers import assert_mentions, assert_refused
from support import Server, hotshape
from support.recording import recording, recordings

SHOWN = ["read", "tied", "kept", "alone", "beside", "product", "masked", "sliced"]
UNSEEN = recording("_axes", "unseen")


def ones(*shapes):
    return {f"input_{index}": np.ones(shape, np.float32) for index, shape in enumerate(shapes)}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("axes")
    for each in recordings("_axes"):
        each.install(folder)
    with Server(folder, "--workers", 1) as server:
        yield server


@pytest.mark.parametrize("method", [*SHOWN, "fixed", "mapped"])
def test_the_first_axis_and_those_that_the_program_shows_may_vary(programs, method):
    recording("_axes", method).replay(programs)


@pytest.mark.parametrize(
    ("method", "shapes", "words"),
    [
        ("fixed", [(1, 5, 4)], ["size 5 on axis 1", "10", '"axes": {"input_0": [null, "input_0_1", null]}']),
        ("mapped", [(1, 5, 4)], ["size 5 on axis 1"]),
        ("read", [(1, 5, 3)], ["size 3 on axis 2"]),
        ("tied", [(1, 5, 3)] * 2, ["size 3 on axis 2"]),
        ("kept", [(1, 5, 3)], ["size 3 on axis 2"]),
        ("fixed_product", [(1, 5), (5, 4)], ['input "input_0" has size 5 on axis 1']),
        ("sliced", [(1, 5), (1, 5)], ['input "input_0" has size 5 on axis 1']),
        ("beside", [(1, 5, 4)] * 3, ['input "input_1" has size 5 on axis 1']),
    ],
)
def test_an_axis_that_export_fixed_keeps_its_size(programs, method, shapes, words):
    assert_refused(programs.post_tensors(f"_axes-{method}", ones(*shapes)), 400, *words)


def test_the_refusal_gives_the_setting_that_lifts_it(programs, tmp_path):
    reply = programs.post_tensors(UNSEEN.name, ones((1, 5, 4), (1, 5, 4)))
    assert_refused(reply, 400, "axis 1")
    settings = json.loads("{" + reply.error[reply.error.index('"axes"') :] + "}")

    with Server(UNSEEN.install(tmp_path, settings)) as server:
        UNSEEN.replay(server)
        reply = server.post_tensors(UNSEEN.name, ones((1, 5, 3), (1, 5, 3)))
    assert_refused(reply, 400, '"input_1": [null, "input_1_1", "input_1_2"]')


@pytest.mark.parametrize(
    "settings",
    [
        {"shapes": {name: [[2, 10, 4], [1, 5, 4]] for name in ("input_0", "input_1")}},
        {"shapes": {name: [[3, 7, 4]] for name in ("input_0", "input_1")}, "unlisted": "compile"},
        {
            "axes": {name: ["b", "t", None] for name in ("input_0", "input_1")},
            "dims": {"b": [1, 2], "t": [5, 10]},
        },
    ],
    ids=["shapes", "unlisted", "dims"],
)
def test_a_list_says_that_an_axis_varies(tmp_path, settings):
    with Server(UNSEEN.install(tmp_path, settings)) as server:
        UNSEEN.replay(server)


def test_the_commands_know_which_axes_are_fixed(tmp_path):
    folder = recording("_axes", "fixed").install(tmp_path)
    np.save(tmp_path / "x.npy", np.ones((1, 5, 4), np.float32))

    assert "[<=4, 10, 4]" in hotshape("inspect", folder).stdout
    assert_mentions(
        hotshape("run", folder, "--input", tmp_path / "x.npy", status=1).stderr, "axis 1", '"axes"'
    )
