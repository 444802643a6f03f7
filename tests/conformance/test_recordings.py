"""Every recorded ExecuTorch program gives eager PyTorch's results through the daemon."""

import pytest

from support import Server
from support.recording import recordings

# A name that starts with "_" marks a program with a test of its own, such as one that must be refused.
RECORDINGS = [each for each in recordings() if not each.folder.name.startswith("_")]
# These have state, or a dynamic axis that they do not show. The rest must need no settings.
WITH_SETTINGS = {each.name for each in [*recordings("state*"), *recordings("llama_*")]} | {
    "aten_in_place-cache",
    *(f"xnnpack-{method}" for method in ("products", "maxima", "convolutions", "conv1d")),
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for each in RECORDINGS:
        each.install(folder, each.settings_for_runs if each.name in WITH_SETTINGS else {})
    return folder


@pytest.fixture(scope="module", params=["none", "dnnl"])
def server(request, repository):
    with Server(repository, "--delegates", request.param, "--workers", 1) as server:
        yield server


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda each: each.name)
def test_the_answer_is_eager_pytorchs(server, recording):
    recording.replay(server)
