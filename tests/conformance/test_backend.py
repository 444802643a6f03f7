"""Each of ONNX's node tests is answered rightly or refused with a reason, and no pass is ever lost."""

import onnx
import pytest

from conformance.backend import (
    DISPUTED,
    PASSING,
    RANDOM,
    node_cases,
    passed_by_onnx_runtime,
    refusal,
    save_cases,
    survey,
    undisputed,
)
from support import Server, assert_outputs_close, reference
from support.matrix import selected
from support.process import ROOT

MUST_PASS = set(PASSING.read_text().split())


@pytest.fixture(scope="module", params=["none", "dnnl"])
def server(request, tmp_path_factory):
    names = [*selected(request, "name", request.param), *(node_cases().keys() - MUST_PASS)]
    repository = save_cases(tmp_path_factory.mktemp("backend"), names)
    with Server(repository, "--delegates", request.param) as server:
        yield server


@pytest.mark.spread("server")
@pytest.mark.parametrize("name", sorted(MUST_PASS))
def test_a_listed_case_passes(server, name):
    assert refusal(server, name) is None


@pytest.mark.spread("server")
def test_every_other_case_is_refused(server):
    passing, wrong = survey(server, (name for name in undisputed() if name not in MUST_PASS))

    assert not wrong, "\n".join(wrong)
    assert not passing, "these pass now: renew the list as conformance/backend.py says"


@pytest.mark.spread("server")
def test_a_disputed_case_gets_onnx_runtimes_answer(server):
    names = list(filter(DISPUTED.fullmatch, node_cases()))
    assert names
    for name in names:
        case = node_cases()[name]
        assert_outputs_close(server.infer(name, case.inputs), reference(case.model, case.inputs))


@pytest.mark.spread("server")
def test_a_random_case_gets_the_right_types_and_shapes(server):
    names = list(filter(RANDOM.fullmatch, node_cases()))
    assert names
    for name in names:
        case = node_cases()[name]
        for actual, expected in zip(server.infer(name, case.inputs).values(), case.outputs, strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)


def test_nearly_all_that_onnx_runtime_passes_is_listed():
    peers = passed_by_onnx_runtime()

    assert len(peers) > 1500
    assert len(peers & MUST_PASS) >= 0.97 * len(peers), sorted(peers - MUST_PASS)


def test_the_manual_accounts_for_every_op_of_the_default_domain():
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("operators.md", "models.md"))
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}

    assert {name for name in names if f"| {name} |" not in manual and f"`{name}`" not in manual} == set()
