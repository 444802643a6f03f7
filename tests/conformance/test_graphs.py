"""Generated graphs give ONNX Runtime's answer, wherever they run and on however many threads."""

import pytest

from conformance.graph import build_case
from conformance.graphs import CASES
from support import Server, assert_close, save_model


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    for number, name in enumerate(CASES):
        save_model(build_case(name).model(), folder / f"case{number}.onnx")
    return folder


@pytest.fixture(scope="module", params=["none-1", "none-2", "dnnl-1", "dnnl-2", "auto-2"])
def server(request, repository):
    delegates, threads = request.param.split("-")
    with Server(repository, "--delegates", delegates, "--threads", threads, "--workers", 1) as server:
        yield server


@pytest.mark.parametrize(("number", "name"), list(enumerate(CASES)), ids=list(CASES))
def test_the_answer_is_onnx_runtimes(server, number, name):
    graph = build_case(name)

    outputs = server.post_tensors(f"case{number}", graph.inputs).outputs

    for (_, actual), expected in zip(outputs, graph.outputs, strict=True):
        assert_close(actual, expected.sample)
