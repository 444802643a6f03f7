"""Each of ONNX's node tests is answered rightly or refused with a reason, and no pass is ever lost."""

import pytest

from conformance.backend import PASSING, node_cases, refusal, save_all
from support import Server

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
    answered = [name for name in node_cases() if name not in MUST_PASS and refusal(server, name) is None]
    assert not answered, "these pass now: renew the list as conformance/backend.py says"
