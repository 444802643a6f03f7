"""No optimisation changes a value, on any instruction set; and ordinary networks keep their optimisations."""

import json

import numpy as np
import pytest

from conformance import exact
from conformance.graph import Graph
from support import Server, assert_close, hotshape, save_model
from support.matrix import selected


def layers(g, x):
    """Each kernel that may choose its arithmetic by the data, on two images."""
    small = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    tokens = g.op("Reshape", small, [2, 32, -1])
    scores = g.op("MatMul", g.op("Mul", tokens, 0.1), g.op("Transpose", tokens, perm=[0, 2, 1]))
    return [
        *(exact.conv(g, each, g.weights(32, 32, 3, 3), g.noise([32])) for each in (x, small)),
        g.op("LayerNormalization", x, g.noise([28])),
        g.op("MatMul", g.op("Softmax", scores), tokens),
        g.op("Relu", g.op("MatMul", tokens, g.weights(196, 9))),
        g.op("Sin", x),
    ]


@pytest.fixture(scope="module")
def neighbours():
    g = Graph(1)
    g.outputs = layers(g, g.input(2, 32, 28, 28))
    return g


@pytest.fixture(scope="module", params=["", "avx2", "baseline"], ids=lambda isa: isa or "widest")
def server(request, tmp_path_factory, neighbours):
    repository = exact.save_cases(tmp_path_factory.mktemp("exact"), selected(request, "name", request.param))
    save_model(neighbours.model(), repository / "neighbours.onnx")
    with Server(repository, "--delegates", "none", env={"HOTSHAPE_ISA": request.param}) as server:
        yield server


@pytest.mark.spread("server")
@pytest.mark.parametrize("name", exact.EXACT_CASES)
def test_the_answer_is_exact(server, name):
    exact.check(server, name)


@pytest.mark.spread("server")
@pytest.mark.parametrize("other", [np.nan, np.inf, 3e38, 1e4])
@pytest.mark.parametrize("row", [0, 1])
def test_a_rows_bits_owe_nothing_to_its_neighbour(server, neighbours, row, other):
    ((name, x),) = neighbours.inputs.items()
    changed = x.copy()
    changed[1 - row] = other

    before, after = (server.infer("neighbours", {name: each}) for each in (x, changed))

    for port, values in before.items():
        assert values[row].tobytes() == after[port][row].tobytes(), port


def nodes_of(graph, folder):
    path = save_model(graph.model(), folder / "model.onnx")
    return json.loads(hotshape("inspect", path, "--json", "--delegates", "none").stdout)["variants"][0][
        "nodes"
    ]


@pytest.mark.parametrize("side", exact.SIDES)
def test_extreme_pixels_meet_winograd(side, tmp_path):
    graph, _ = exact.build(f"conv_of_an_extreme_pixel-{side}-nan")

    assert {node["kernel"] for node in nodes_of(graph, tmp_path) if node["op"] == "Conv"} == {"winograd"}


@pytest.mark.parametrize("reader", exact.READERS)
def test_learned_layers_keep_winograd_and_their_fusions(reader, tmp_path):
    g = Graph(2)
    x = y = g.input(1, 32, 16, 16)
    for bias in (None, g.noise([32])):
        y = exact.conv(g, y, g.weights(32, 32, 3, 3), bias)
        y = g.op("BatchNormalization", y, *(g.noise([32]) for _ in range(3)), abs(g.noise([32])))
        y = g.op("Relu", y if bias is None else g.op("Add", y, x))
    g.outputs = [exact.READERS[reader](g, y)]

    nodes = nodes_of(g, tmp_path)

    assert [node["kernel"] for node in nodes if node["op"] == "Conv"] == ["winograd"] * 2
    assert not {"Mul", "Relu"} & {node["op"] for node in nodes}


def test_a_norm_that_is_spelled_with_a_power_is_raised(tmp_path):
    graph, _ = exact.build("norm-power-offset")

    assert [node["op"] for node in nodes_of(graph, tmp_path)] == ["LayerNormalization"]


@pytest.mark.parametrize("layer", ["MatMul", "Conv", "ConvTranspose"])
@pytest.mark.parametrize("others", [0.5, 1e-12])
def test_subnormal_weights_are_zeros_only_beside_ordinary_ones(layer, others, tmp_path):
    g = Graph(3)
    weights = np.float32(others * g.weights(70, 70))
    weights[5, :] = weights[:, 5] = 3e-39
    if layer == "MatMul":
        g.outputs = [g.op(layer, g.feed(np.ones([1, 70], np.float32)), weights)]
    else:
        g.outputs = [g.op(layer, g.feed(np.ones([1, 70, 1], np.float32)), weights[..., None])]
    expected = g.outputs[0].sample

    with Server(save_model(g.model(), tmp_path / "model.onnx"), "--delegates", "none") as server:
        (actual,) = server.infer("model", g.inputs).values()

    assert_close(actual, expected)
    assert expected.flat[5] > 0
    assert actual.flat[5] == pytest.approx(0 if others == 0.5 else expected.flat[5], rel=1e-4, abs=0)
