"""The format of ExecuTorch programs: names, bounds, state, weights beside the file, and what is refused."""

import json
import shutil

import numpy as np
import pytest

from e2e.helpers import assert_mentions, assert_refused
from support import Server, hotshape
from support.recording import FOLDER, recording

TREES = {
    ("_trees", "nested"): (
        ["input_0"],
        ["boxes", "aux.0.0", "aux.0.1", "aux.2", "echo", "fixed", "3", 'é"😀'],
    ),
    ("_trees", "keywords"): (["input_0", "input_1", "scale", "extra.bias"], ["output_0", "1.score"]),
    ("_trees", "lone_dict"): (["a", "b"], ["output_0", "output_1"]),
    ("_trees", "clash"): (["input_0"], ["a.0", "a.0_1"]),
    ("_compact_trees", "forward"): (["input_0"], ["aux.0", "aux.1", "7"]),
}
OTHERS = [("sizes", "view"), ("loops", "scan"), ("state", "count"), ("state_blank", "count")]
WEIGHTS = "_default_external_constant.ptd"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for each in [*TREES, *OTHERS]:
        recording(*each).install(folder)
    with Server(folder, "--workers", 1) as server:
        yield server


def refusal(path):
    return hotshape("check", path, status=1).stderr


def patched(tmp_path, program, replacements):
    data = (FOLDER / program / "model.pte").read_bytes()
    for old, new in replacements.items():
        assert old in data
        data = data.replace(old, new)
    (tmp_path / "model.pte").write_bytes(data)
    return tmp_path / "model.pte"


@pytest.mark.parametrize("method", TREES, ids="-".join)
def test_ports_are_named_by_their_paths(programs, method):
    recorded = recording(*method)
    metadata = programs.get(f"/v2/models/{recorded.name}").json()
    assert tuple([port["name"] for port in metadata[side]] for side in ("inputs", "outputs")) == TREES[method]
    recorded.replay(programs)


def test_a_getter_is_a_method_with_no_inputs(tmp_path):
    folder = recording("_getter").install(tmp_path, {"method": "limits"})
    with Server(folder) as server:
        outputs = server.infer(folder.name, {})
    assert {name: value.item() for name, value in outputs.items()} == {"output_0": 4, "output_1": 0.5}


def test_a_size_above_the_bound_is_refused(programs, tmp_path):
    assert programs.get("/v2/models/sizes-view").json()["inputs"][0]["shape"] == [-1, -1]
    reply = programs.post_tensors("sizes-view", {"input_0": np.zeros((9, 3), np.float32)})
    assert_refused(reply, 400, "size 9 on axis 0", "bound of 8")
    folder = recording("sizes", "view").install(tmp_path, {"shapes": {"input_0": [[8, 3], [9, 3]]}})
    assert_mentions(refusal(folder), "input_0=9x3", "bound of 8")


def test_a_scan_of_no_rows_gives_its_initial_value(programs):
    total, rows = programs.infer("loops-scan", {"input_0": np.zeros((0, 3), np.float32)}).values()
    assert total.tolist() == [0, 0, 0]
    assert rows.shape == (0, 3)


def test_state_with_no_initial_value_is_logged(programs):
    (line,) = [line for line in programs.log.splitlines() if "no initial value" in line]
    assert_mentions(line, "state_blank-count", "(total)", "zeros")


def test_the_format_is_told_by_the_files_bytes(tmp_path):
    hotshape("check", shutil.copy(FOLDER / "inline_constants" / "model.pte", tmp_path / "program.onnx"))
    assert_mentions(refusal(patched(tmp_path, "inline_constants", {b"ET12": b"ET13"})), "not an ExecuTorch")


def test_an_unknown_method_is_told_those_that_exist():
    assert_mentions(refusal(FOLDER / "state" / "model.pte"), 'no method "forward"', "branch, cache, count")


def test_all_unsupported_ops_are_listed(tmp_path):
    path = patched(tmp_path, "inline_constants", {b"aten::addmm": b"mine::addmm", b"permute_": b"shuffle_"})
    assert_mentions(refusal(path), "aten::shuffle_copy.out", "mine::addmm.out")


def test_another_back_end_is_refused_by_name():
    assert_mentions(refusal(FOLDER / "_other_backend" / "model.pte"), "EthosUBackend", "XnnpackPartitioner")


def test_a_view_of_the_wrong_tensor_is_refused():
    assert_mentions(refusal(FOLDER / "_misplaced_view" / "model.pte"), "instruction 1", "miscompiled")


@pytest.mark.parametrize(("size", "place"), [(100, "its header"), (-1, "segment 0")])
def test_a_file_that_is_cut_short_says_where(tmp_path, size, place):
    (tmp_path / "m.pte").write_bytes((FOLDER / "two_methods" / "model.pte").read_bytes()[:size])
    assert_mentions(refusal(tmp_path / "m.pte"), place, "cut short")


@pytest.fixture
def external(tmp_path):
    return recording("external").install(tmp_path)


def other_weights(folder):
    data = (folder / WEIGHTS).read_bytes()
    return data[:-8] + bytes(8)


def test_missing_weights_are_asked_for(external):
    (external / WEIGHTS).unlink()
    assert_mentions(refusal(external), 'weight "layer.', ".ptd")


def test_damaged_weights_are_named(external):
    (external / WEIGHTS).write_bytes((external / WEIGHTS).read_bytes()[:-1])
    assert_mentions(refusal(external), WEIGHTS, "cut short")


def test_weights_may_not_lie_outside_the_folder(external, tmp_path):
    (external / WEIGHTS).symlink_to((external / WEIGHTS).rename(tmp_path / "outside.ptd"))
    assert_mentions(refusal(external), WEIGHTS, "outside the model's folder")


def test_the_programs_namesake_decides_between_files_of_weights(external):
    (external / "junk.ptd").write_text("not weights")
    shutil.copy(external / WEIGHTS, external / "twin.ptd")
    hotshape("check", external)
    (external / "another.ptd").write_bytes(other_weights(external))
    assert_mentions(refusal(external), "another.ptd", "differ")
    (external / WEIGHTS).rename(external / "model.ptd")
    with Server(external) as server:
        recording("external").replay(server)


@pytest.mark.parametrize("owner", ["v1.pte", "v1.PTE"])
def test_another_programs_weights_are_never_taken(external, owner):
    """Programs that differ only in their weights have the same bytes, and in a cache are one file."""
    (external / "model.pte").rename(external / "blob")
    (external / WEIGHTS).rename(external / "v1.ptd")
    for name in (owner, "v2.pte"):
        (external / name).symlink_to("blob")

    hotshape("check", external / owner)
    assert_mentions(refusal(external / "v2.pte"), "v1.ptd", f"belongs to {owner}", "v2.ptd")


@pytest.mark.parametrize("link", ["model.pte", "model.ptd"])
def test_a_link_shares_another_programs_weights(external, link):
    shutil.copy(external / "model.pte", external / "v1.pte")
    (external / WEIGHTS).rename(external / "v1.ptd")
    (external / link).unlink(missing_ok=True)
    (external / link).symlink_to(link.replace("model", "v1"))
    with Server(external) as server:
        recording("external").replay(server)


@pytest.mark.parametrize("delegates", ["none", "dnnl"])
@pytest.mark.parametrize("program", ["two_methods", "two_methods_lowered"])
def test_methods_side_by_side_hold_one_copy_of_the_weights(tmp_path, program, delegates):
    methods = [recording(program, method) for method in ("encode", "decode")]
    settings = tmp_path / "hotshape.json"

    def weight_bytes(served):
        settings.write_text(json.dumps({"models": {each.name: {"method": each.method} for each in served}}))
        paths = [f"{each.name}={each.folder / 'model.pte'}" for each in served]
        with Server(*paths, "--config", settings, "--delegates", delegates) as server:
            for each in served:
                each.replay(server)
            return sum(server.metric("hotshape_weight_bytes", model=each.name) for each in served)

    assert weight_bytes(methods) < 1.1 * weight_bytes(methods[:1])
