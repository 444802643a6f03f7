"""Every delegate gives the reference kernels' answer op by op, and really runs the ops that it claims."""

import json
from functools import cache

import pytest

from delegates.claims import CLAIMS, claims
from delegates.ops import CASES, FAMILIES, build_family
from support import Server, assert_close, hotshape, save_model


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ops")
    for family in FAMILIES:
        save_model(build_family(family).graph.model(), folder / f"{family}.onnx")
    return folder


def answer_all(server):
    return {name: server.post_tensors(name, build_family(name).graph.inputs).outputs for name in FAMILIES}


@pytest.fixture(scope="module")
def expected(repository):
    with Server(repository, "--delegates", "none", env={"HOTSHAPE_ISA": "reference"}) as server:
        return answer_all(server)


@pytest.fixture(scope="module")
def answers(repository, delegate):
    with Server(repository, "--delegates", delegate) as server:
        answers = answer_all(server)
        assert server.metric("hotshape_fallbacks_total", kind="failed_run") == 0, server.log
    return answers


@cache
def placed_nodes(path, delegate):
    return json.loads(hotshape("inspect", path, "--json", "--delegates", delegate).stdout)["variants"][0][
        "nodes"
    ]


@pytest.mark.parametrize("name", CASES)
def test_an_op_runs_where_it_is_claimed_and_is_right(repository, delegate, answers, expected, name):
    case = CASES[name]
    family = build_family(case.family)
    position = family.output_of[name]
    nodes = [
        node
        for node in placed_nodes(repository / f"{case.family}.onnx", delegate)
        if node["name"] in family.nodes_of[name]
    ]

    assert_close(answers[case.family][position][1], expected[case.family][position][1])
    assert_close(answers[case.family][position][1], family.graph.outputs[position].sample)
    assert not any("failed to compile" in node.get("reason", "") for node in nodes), nodes
    if claims(delegate, case.op, case.datatype):
        assert {node["delegate"] for node in nodes if node["op"] == case.op} == {delegate}, nodes
    for node in nodes:
        assert node["delegate"] == delegate or node["kernel"] == "view" or f"{delegate}: " in node["reason"]


def test_every_claim_has_a_case():
    tried = {(case.datatype, case.op) for case in CASES.values()}
    claimed = {
        (datatype, op) for each in CLAIMS.values() for datatype, ops in each.items() for op in ops.split()
    }

    assert claimed - tried == set()
