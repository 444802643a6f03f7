"""Control flow, functions, sequences and late shapes give ONNX Runtime's answers."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from conformance.programs import PROGRAMS, noise
from support import Server, assert_outputs_close, hotshape, parse_model, reference, save_model


def model_of(name):
    return parse_model(PROGRAMS[name].text, PROGRAMS[name].opset)


def expected(name, request):
    return reference(model_of(name), request)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in PROGRAMS:
        model = model_of(name)
        save_model(model, folder / f"{name}.onnx")
        nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in reversed(model.graph.node)]
        del model.graph.node[:]
        model.graph.node.extend(nodes)
        save_model(model, folder / f"{name}_backwards.onnx")
    # So few that stages are evicted while other workers run them.
    (folder.parent / "few.json").write_text(json.dumps({"max_cached_variants": 2}))
    return folder


@pytest.fixture(scope="module", params=["none", "dnnl"])
def server(request, repository):
    config = repository.parent / "few.json"
    with Server(repository, "--delegates", request.param, "--workers", 3, "--config", config) as server:
        yield server


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_answer_is_onnx_runtimes_in_any_order_of_nodes(server, name):
    for request in PROGRAMS[name].requests:
        wanted = expected(name, request)
        assert_outputs_close(server.infer(name, request), wanted)
        assert_outputs_close(server.infer(f"{name}_backwards", request), wanted)


def test_concurrent_requests_share_stages_without_harm(server):
    name = "a_mask_picks_and_puts_back"
    requests = [{"x": noise(4, 6) + np.float32(shift / 10)} for shift in range(-20, 20)]
    wanted = [expected(name, request) for request in requests]

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda request: server.infer(name, request), requests * 5))

    for answer, outputs in zip(answers, wanted * 5, strict=True):
        assert_outputs_close(answer, outputs)


def variant_of(repository, name, shape):
    result = hotshape(
        "inspect", repository / f"{name}.onnx", "--shape", shape, "--json", "--delegates", "dnnl"
    )
    return json.loads(result.stdout)["variants"][0]


@pytest.mark.parametrize(
    ("name", "shape", "output"),
    [
        ("if_on_a_shape", "x=3x1", [3]),
        ("if_on_a_shape", "x=3x2", [3, 2]),
        ("nonzero_of_a_shape_is_not_late", "x=5000", [1, 5000]),
        ("splits_and_joins", "x=2x7", [7, 2]),
    ],
)
def test_what_shapes_alone_decide_is_not_late(repository, name, shape, output):
    variant = variant_of(repository, name, shape)

    assert variant["outputs"][0]["shape"] == output
    assert "late" not in {node.get("kernel") for node in variant["nodes"]}


def test_inspect_marks_what_is_late_and_no_delegate_gets_it(repository):
    variant = variant_of(repository, "a_length_from_data_reaches_convolutions", "x=1x2x1")
    convolutions = [node for node in variant["nodes"] if node["op"] == "Conv"]

    assert variant["outputs"][0]["shape"] == [-1]
    assert [(node["delegate"], node["kernel"]) for node in convolutions] == [("engine", "late")] * 2
    assert "Stage" in hotshape("inspect", repository / "a_mask_picks_and_puts_back.onnx", "--dot").stdout
