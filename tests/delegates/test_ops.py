"""Every delegate gives the reference kernels' answer op by op, and really runs the ops that it claims."""

import pytest

from delegates.claims import CLAIMS, claims
from delegates.ops import CASES, FAMILIES, build_family
from delegates.rig import failed_runs
from support import assert_close, save_model


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    for family in FAMILIES:
        save_model(build_family(family).graph.model(), folder / f"{family}.onnx")
    return folder


def answer_all(server):
    return {name: server.post_tensors(name, build_family(name).graph.inputs).outputs for name in FAMILIES}


@pytest.fixture(scope="module")
def expected(rig, repository):
    with rig.serve(repository, "--delegates", "none", env={"HOTSHAPE_ISA": "reference"}) as server:
        return answer_all(server)


@pytest.fixture(scope="module")
def answers(rig, repository, delegate):
    with rig.serve(repository, "--delegates", delegate) as server:
        yield answer_all(server)
        assert failed_runs(server) == 0, server.log


@pytest.fixture(scope="module")
def placed(rig, repository, delegate):
    return {name: rig.variants(repository / f"{name}.onnx", "--delegates", delegate)[0] for name in FAMILIES}


@pytest.mark.parametrize("name", CASES)
def test_an_op_runs_where_it_is_claimed_and_is_right(delegate, answers, expected, placed, name):
    case = CASES[name]
    family = build_family(case.family)
    position = family.output_of[name]
    _, answer = answers[case.family][position]
    nodes = [node for node in placed[case.family] if node["name"] in family.nodes_of[name]]

    assert_close(answer, expected[case.family][position][1])
    assert_close(answer, family.graph.outputs[position].sample)
    assert not any("failed to compile" in node.get("reason", "") for node in nodes), nodes
    assert all(node["delegate"] == delegate or f"{delegate}: " in node["reason"] for node in nodes), nodes
    if claims(delegate, case.op, case.datatype):
        assert {node["delegate"] for node in nodes if node["op"] == case.op} == {delegate}, nodes


def test_every_claim_has_a_case():
    tried = {(case.datatype, case.op) for case in CASES.values()}
    claimed = {
        (datatype, op) for each in CLAIMS.values() for datatype, ops in each.items() for op in ops.split()
    }

    assert claimed - tried == set()
