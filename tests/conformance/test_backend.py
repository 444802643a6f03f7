"""Each of ONNX's node tests is answered rightly or refused with a reason, and no pass is ever lost."""

import pytest

from conformance.backend import DISPUTED, PASSING, node_cases, refusal, save_all, survey, undisputed
from support import Server, assert_outputs_close, reference

MUST_PASS = set(PASSING.read_text().split())


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return save_all(tmp_path_factory.mktemp("backend"))


@pytest.fixture(scope="module", params=["none", "dnnl"])
def server(request, repository):
    with Server(repository, "--delegates", request.param) as server:
        yield server


@pytest.mark.parametrize("name", sorted(MUST_PASS))
def test_a_listed_case_passes(server, name):
    assert refusal(server, name) is None


def test_every_other_case_is_refused(server):
    passing, wrong = survey(server, (name for name in undisputed() if name not in MUST_PASS))

    assert not wrong, "\n".join(wrong)
    assert not passing, "these pass now: renew the list as conformance/backend.py says"


def test_a_disputed_case_gets_onnx_runtimes_answer(server):
    names = list(filter(DISPUTED.fullmatch, node_cases()))
    assert names
    for name in names:
        case = node_cases()[name]
        assert_outputs_close(server.infer(name, case.inputs), reference(case.model, case.inputs))
