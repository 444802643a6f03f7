"""Generated graphs give ONNX Runtime's answer, wherever they run and on however many threads."""

import pytest

from conformance.graph import build_case
from conformance.graphs import CASES
from support import Server, assert_close, save_model
from support.matrix import selected

MODEL_NAMES = {name: f"case{number}" for number, name in enumerate(CASES)}


@pytest.fixture(scope="module", params=["none-1", "none-2", "dnnl-1", "dnnl-2", "auto-2"])
def server(request, tmp_path_factory):
    repository = tmp_path_factory.mktemp("graphs")
    for name in selected(request, "name", request.param):
        save_model(build_case(name).model(), repository / f"{MODEL_NAMES[name]}.onnx")
    delegates, threads = request.param.split("-")
    with Server(repository, "--delegates", delegates, "--threads", threads, "--workers", 1) as server:
        yield server


@pytest.mark.spread("server")
@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_onnx_runtimes(server, name):
    graph = build_case(name)

    outputs = server.post_tensors(MODEL_NAMES[name], graph.inputs).outputs

    for (_, actual), expected in zip(outputs, graph.outputs, strict=True):
        assert_close(actual, expected.sample)
