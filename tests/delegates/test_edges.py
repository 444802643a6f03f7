"""Placement cannot break a model: awkward MatMuls, edges and outputs, under every delegate."""

import numpy as np
import pytest

from conformance.graph import build_case
from conformance.graphs import CASES
from delegates.claims import claims
from delegates.rig import failed_runs
from support import (
    InferError,
    assert_close,
    assert_outputs_close,
    parse_model,
    random_inputs,
    reference,
    save_model,
)

# The ten MatMuls with dynamic dims, each with its mirror image.
DYNAMIC = [name for name in CASES if name.startswith("partly_dynamic_matmul")]
VECTORS = ["matmul-[7]-[7]", "matmul-[7]-[3,7,5]", "matmul-[2,3,7]-[7]"]
EMPTY = ["matmul-[0,4]-[4,3]", "matmul-[3,0]-[0,5]"]
OUTPUTS = [
    "heads_of_one_shape-[2,0,1]",
    "outputs_that_feed_each_other-[2,1,0]",
    "repeated_constant_and_passed_through",
    "views_of_one_value",
]
GRAPHS = DYNAMIC + VECTORS + EMPTY + OUTPUTS

MODELS = {
    # A cache that is empty at first goes into a region, and what NonZero finds may be empty too.
    "cache": """m (float[n, 8] past, float[2, 8] x, float[8, 8] w) => (float[?, 8] y, float[n, 8] same) {
        fresh = MatMul(x, w)  all = Concat<axis = 0>(past, fresh)  z = MatMul(all, w)  y = Relu(z)
        same = Relu(past) }""",
    "late": """m (float[1, 6] x, float[6, 6] w) => (float[1, 1] y) <int64[1] flat = {6}> {
        r = Relu(x)  h = MatMul(r, w)  v = Reshape(h, flat)  [find] at = NonZero(v)
        row = Gather(v, at)  column = Transpose(row)  [product] y = MatMul(row, column) }""",
    "pick": """m (float[5, 4] table, int64[3] at) => (float[3, 4] y) {
        r = Relu(table)  y = Gather(r, at) }""",
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edges")
    for number, name in enumerate(GRAPHS):
        graph = build_case(name)
        settings = {"shapes": {key: [list(data.shape)] for key, data in graph.inputs.items()}}
        save_model(graph.model(), folder / f"case{number}.onnx", settings)
    for name, text in MODELS.items():
        save_model(parse_model(text), folder / f"{name}.onnx")
    return folder


@pytest.fixture(scope="module")
def server(rig, repository, delegate):
    with rig.serve(repository, "--delegates", delegate) as server:
        yield server
        assert failed_runs(server) == 0, server.log
        assert server.metric("hotshape_fallbacks_total", kind="failed_compile") == 0


def test_there_are_ten_matmuls_and_their_mirror_images():
    assert len(DYNAMIC) == 20


@pytest.mark.parametrize(("number", "name"), list(enumerate(GRAPHS)), ids=GRAPHS)
def test_the_answer_is_right_and_matmuls_are_delegated(server, delegate, number, name):
    graph = build_case(name)

    outputs = server.post_tensors(f"case{number}", graph.inputs).outputs

    for (_, actual), expected in zip(outputs, graph.outputs, strict=True):
        assert_close(actual, expected.sample)
    if name in DYNAMIC:
        fallbacks = server.metric("hotshape_fallbacks_total", model=f"case{number}")
        assert (fallbacks == 0) == claims(delegate, "MatMul", "FP32")


@pytest.mark.parametrize("length", [0, 3])
def test_a_tensor_at_a_regions_edge_may_be_empty(server, length):
    inputs = random_inputs(past=[length, 8], x=[2, 8], w=[8, 8])

    assert_outputs_close(server.infer("cache", inputs), reference(parse_model(MODELS["cache"]), inputs))


@pytest.mark.parametrize("x", [[1, -2, 3, 4, -5, 6], [0] * 6])
def test_a_matmul_whose_k_depends_on_the_data_is_right(server, x):
    inputs = {"x": np.array([x], np.float32), "w": np.eye(6, dtype=np.float32)}

    assert server.infer("late", inputs)["y"].item() == sum(each * each for each in x if each > 0)
    assert server.metric("hotshape_fallbacks_total", model="late", kind="late_shape") == 4


def test_such_a_matmul_stays_on_the_engine_and_inspect_says_why(rig, repository, delegate):
    [nodes] = rig.variants(repository / "late.onnx", "--delegates", delegate)
    product = next(node for node in nodes if node["name"] == "product")

    assert product["delegate"] == "engine"
    assert product["reason"] == 'late shape: it depends on the data, through node "find" (NonZero)'
    assert any(node["delegate"] == delegate for node in nodes)


def test_an_index_out_of_range_is_the_clients_fault_and_leaves_the_device_in_use(rig, repository, delegate):
    table = random_inputs(table=[5, 4])["table"]

    with rig.serve(repository / "pick.onnx", "--delegates", delegate) as server:
        for index in (5, -6, 2**32 + 1):
            with pytest.raises(InferError, match=r"^400: .*out of range"):
                server.infer("pick", {"table": table, "at": np.array([0, index, 1])})
        before = failed_runs(server)
        answer = server.infer("pick", {"table": table, "at": np.array([4, -5, 1])})

        assert_close(answer["y"], np.maximum(table[[4, 0, 1]], 0))
        assert failed_runs(server) == before


def test_a_position_is_checked_wherever_its_lookup_runs(rig, tmp_path, delegate):
    """Unlike Gather's indices, positions may not count from the end."""
    text = """m (float[1, 1, 3, 4] x, float[5, 2] cos, float[5, 2] sin, int64[1, 3] at) => (float[] y) {
        r = Relu(x)  y = RotaryEmbedding(r, cos, sin, at) }"""
    model, tables = parse_model(text, 23), random_inputs(x=[1, 1, 3, 4], cos=[5, 2], sin=[5, 2])
    path = save_model(model, tmp_path / "turn.onnx")
    [nodes] = rig.variants(path, "--delegates", delegate)
    [check] = (node for node in nodes if node["op"] == "Within")
    assert (check["delegate"] == delegate) == (delegate in ("onnxruntime", "vulkan"))

    with rig.serve(path, "--delegates", delegate) as server:
        for position in (5, -1, 2**32 + 1):
            with pytest.raises(InferError, match=r"^400: .*out of range"):
                server.infer("turn", {**tables, "at": np.array([[0, position, 1]])})
        before, inputs = failed_runs(server), {**tables, "at": np.array([[4, 0, 2]])}

        assert_outputs_close(server.infer("turn", inputs), reference(model, inputs))
        assert failed_runs(server) == before
