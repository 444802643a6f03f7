"""What is the Vulkan delegate's own: its shaders' corners, INT32, its options and its cache.

Servers run under the validation layers, with synchronisation validation, and those must stay silent.
"""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

from conformance.graph import Graph
from conformance.graphs.layers import conv, linear
from delegates.rig import failed_runs, needs_vulkan, vulkan_validated
from support import (
    InferError,
    Server,
    assert_close,
    assert_outputs_close,
    hotshape,
    parse_model,
    reference,
    save_model,
)

pytestmark = needs_vulkan

# Between them, these take every path on any one device.
PROFILES = {
    "mapped": {"delegate": "vulkan", "options": {"memory": "mapped", "operands": "texels"}},
    "staged": {"delegate": "vulkan", "options": {"memory": "staged", "operands": "shared"}},
}
SPECIAL = np.float32([0, -0.0, 1, -1, np.inf, -np.inf, np.nan])


def write_config(folder, **settings):
    path = folder / "hotshape.json"
    path.write_text(json.dumps({"profiles": PROFILES, "cache_folder": "cache", **settings}))
    return path


@contextmanager
def validated(folder, profile, **settings):
    """Serves FOLDER/models."""
    config = write_config(folder, **settings)
    with (
        vulkan_validated() as env,
        Server(folder / "models", "--config", config, "--delegates", profile, env=env) as server,
    ):
        yield server


def answers_on_device(folder, graph, profile="staged"):
    save_model(graph.model(), folder / "models" / "graph.onnx")
    with validated(folder, profile, strict_placement=True) as server:
        answers = server.post_tensors("graph", graph.inputs).outputs
        assert failed_runs(server) == 0
    return [values for _, values in answers]


def reference_answers(folder, graph):
    with Server(folder / "models", "--delegates", "none", env={"HOTSHAPE_ISA": "reference"}) as server:
        return [values for _, values in server.post_tensors("graph", graph.inputs).outputs]


def nodes_of(path, *args):
    report = hotshape("inspect", path, "--json", "--delegates", "vulkan", *args)
    return json.loads(report.stdout)["variants"][0]["nodes"]


# The shaders


def test_functions_are_accurate_element_by_element(tmp_path):
    """The usual tolerance, a share of the largest result, would hide all errors near zero."""
    sizes = np.float32([*np.geomspace(1e-30, 1e30, 300), *np.linspace(0.01, 12, 300)])
    g = Graph(2)
    g.opset = 20
    x = g.feed(np.concatenate([SPECIAL, sizes, -sizes]))
    ops = "Exp Log Sqrt Sin Cos Erf Tanh Sigmoid Softplus Elu Gelu Mish Relu HardSwish Sign Round"
    g.outputs = [g.op(op, x) for op in ops.split()]

    answers = zip(ops.split(), answers_on_device(tmp_path, g), reference_answers(tmp_path, g), strict=True)

    for op, actual, expected in answers:
        np.testing.assert_allclose(
            actual, expected, rtol=3e-5, atol=1e-8 if op in "Sin Cos" else 1e-35, err_msg=op
        )


def test_nan_and_infinities_go_as_on_the_reference_kernels(tmp_path):
    g = Graph(3)
    values = np.float32([*SPECIAL, 2, -3, 0.5])
    column, row = g.feed(values[:, None]), g.feed(values)
    pairs = g.feed(np.stack(np.meshgrid(values, values), -1))
    g.outputs = [
        *(g.op(op, column, row) for op in ("Pow", "Div", "Max", "Min", "Equal", "Less", "GreaterOrEqual")),
        *(g.op(op, pairs, axis=2) for op in ("Softmax", "LogSoftmax", "ArgMax")),
        g.op("ArgMin", pairs, axis=2, select_last_index=1),
        g.op("ReduceMin", pairs, axes=[2]),
        g.op("MaxPool", pairs, kernel_shape=[2]),
        *(g.op("CastLike", row, np.zeros(1, to)) for to in (np.bool_, np.uint8)),
    ]

    for actual, expected in zip(answers_on_device(tmp_path, g), reference_answers(tmp_path, g), strict=True):
        assert_close(actual, expected)


def test_long_lanes_high_ranks_and_small_integers(tmp_path):
    g = Graph(4)
    tenths, eight = g.feed(np.full([1, 1 << 20], 0.1, np.float32)), g.input(2, 3, 2, 3, 2, 3, 2, 3)
    pixels = g.feed(g.random.integers(0, 256, [5, 7]).astype(np.uint8))
    g.outputs = [
        g.op("ReduceMean", tenths),
        g.op("ArgMax", g.input(300, 5, 3), axis=0),
        g.op("Softmax", g.input(2, 40000)),
        g.op("LayerNormalization", g.feed(g.noise([3, 500]) + 1e4), g.noise([500])),
        g.op("Mul", g.op("Transpose", eight), g.input(3, 1, 3, 1, 3, 1, 3, 1)),
        g.op("ReduceSum", eight, [0, 2, 4, 6]),
        g.op("CastLike", g.op("Transpose", pixels), np.zeros(1, np.float32)),
        g.op("Concat", g.feed(np.int16([-300, 5])), g.feed(np.int16([])), np.int16([-1]), axis=0),
    ]

    for actual, expected in zip(answers_on_device(tmp_path, g), reference_answers(tmp_path, g), strict=True):
        assert_close(actual, expected)


def test_a_loop_is_right_up_to_lavapipes_limit_and_declined_past_it(tmp_path):
    text = "total (int64[n] x) => (int64[1] y) { y = ReduceSum(x) }"
    path = save_model(parse_model(text), tmp_path / "models" / "total.onnx")

    with validated(tmp_path, "mapped") as server:
        for count in (65000, 70000):
            assert server.infer("total", {"x": np.ones(count, np.int64)})["y"] == count

    lavapipe = "--config", write_config(tmp_path, profiles={"vulkan": {"options": {"device": "llvmpipe"}}})
    assert nodes_of(path, "--shape", "x=65000", *lavapipe)[0]["delegate"] == "vulkan"
    assert "would loop" in nodes_of(path, "--shape", "x=70000", *lavapipe)[0]["reason"]


# Integers

INTEGERS = {
    "add": "y = Add(a, b)",
    "sub": "y = Sub(a, b)",
    "mul": "product = Mul(a, b) y = Div(product, b)",
    "div": "y = Div(a, b)",
    "mod": "y = Mod(a, b)",
    "neg": "least = Min(a, b) y = Neg(least)",
    "sum": "both = Concat<axis = 0>(a, b) y = ReduceSum(both)",
    "cast": "x = Cast<to = 1>(a) z = Cast<to = 1>(b) product = Mul(x, z) y = Cast<to = 7>(product)",
    "pick": "table = Constant<value_ints = [10, 20, 30]>() at = Add(a, b) y = Gather(table, at)",
}
MOST, LEAST = 2**31 - 1, -(2**31)


@pytest.fixture(scope="module")
def integers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("integers")
    for name, body in INTEGERS.items():
        model = parse_model(f"{name} (int64[1] a, int64[1] b) => (int64[1] y) {{ {body} }}")
        save_model(model, folder / "models" / f"{name}.onnx")
    with validated(folder, "staged", strict_placement=True) as server:
        yield server


def calculate(server, name, a, b):
    return server.infer(name, {"a": np.int64([a]), "b": np.int64([b])})["y"].item()


@pytest.mark.parametrize(
    ("name", "a", "b", "expected", "fits"),
    [
        ("add", MOST - 1, 1, MOST, True),
        ("add", MOST, 1, MOST + 1, False),
        ("add", 2**32 + 5, -(2**32), 5, False),
        ("sub", LEAST + 1, 1, LEAST, True),
        ("sub", LEAST, 1, LEAST - 1, False),
        ("mul", -(2**15), 2**16, -(2**15), True),
        ("mul", 2**16, 2**16, 2**16, False),
        ("div", -7, 2, -3, True),
        ("div", LEAST, -1, -LEAST, False),
        ("mod", -7, 3, 2, True),
        ("mod", 7, LEAST, 7 + LEAST, True),
        ("neg", LEAST, 0, -LEAST, False),
        ("sum", MOST, -1, MOST - 1, True),
        ("sum", MOST, MOST, 2 * MOST, False),
        ("cast", 2**15, -(2**15), -(2**30), True),
        ("cast", 2**15, 2**16, 2**31, False),
        ("pick", -4, 1, 10, True),
    ],
)
def test_what_does_not_fit_int32_is_done_again_on_the_engine(integers, name, a, b, expected, fits):
    before = failed_runs(integers)

    assert calculate(integers, name, a, b) == expected
    assert failed_runs(integers) - before == (not fits)


@pytest.mark.parametrize(
    ("name", "a", "b", "message"),
    [
        ("pick", 3, 0, "index 3 is out of range"),
        ("pick", -4, 0, "index -4 is out of range"),
        ("pick", MOST, 0, f"index {MOST} is out of range"),
        ("pick", LEAST, LEAST, f"index {2 * LEAST}"),  # it would wrap to 0
        ("pick", 2**32, 1, f"index {2**32 + 1}"),
        ("div", 1, 0, "division by zero"),
    ],
)
def test_bad_data_fails_that_request_alone(integers, name, a, b, message):
    with pytest.raises(InferError, match=f"400: .*{message}"):
        calculate(integers, name, a, b)

    before = failed_runs(integers)
    assert calculate(integers, name, 1, 1) == {"pick": 30, "div": 1}[name]
    assert failed_runs(integers) == before


def test_a_neighbour_that_does_not_fit_leaves_my_row_on_the_device(tmp_path):
    batching = {"batching": {"dim": "n", "max_size": 2, "max_delay_us": 60_000_000}}
    model = parse_model("g (int64[n] x) => (int64[n] y) { y = Neg(x) }")
    save_model(model, tmp_path / "models" / "m.onnx", batching)

    with validated(tmp_path, "mapped") as server, ThreadPoolExecutor(2) as pool:
        replies = list(pool.map(server.post_tensors, "mm", [{"x": np.int64([each])} for each in (5, 2**40)]))
        assert failed_runs(server) == 1

    assert [reply.outputs[0][1].tolist() for reply in replies] == [[-5], [-(2**40)]]
    assert [reply.json()["parameters"]["variant"] for reply in replies] == ["x=1", "x=1"]


def test_a_constant_that_does_not_fit_keeps_its_node_on_the_engine(tmp_path):
    text = "big (int64[2] x) => (int64[2] y) <int64 c = {4294967296}> { n = Neg(x) y = Add(n, c) }"
    path = save_model(parse_model(text), tmp_path / "models" / "big.onnx")

    with validated(tmp_path, "mapped") as server:
        assert server.infer("big", {"x": np.int64([1, -1])})["y"].tolist() == [2**32 - 1, 2**32 + 1]

    assert [(node["delegate"], node.get("reason")) for node in nodes_of(path)] == [
        ("vulkan", None),
        ("engine", "vulkan: the constant 4294967296 does not fit INT32"),
    ]


# Whole models


def painter():
    """Tokens become an image, so INT64 and a kept pixel shuffle meet in one region."""
    g = Graph(5)
    tokens = g.feed(np.zeros([1, 4, 4], np.int64), ["batch", 4, 4])
    x = g.op("Gather", g.noise([20, 8]), g.op("Add", tokens, np.int64(1)))
    x = g.op("Transpose", g.op("Add", linear(g, x, 8), x), perm=[0, 3, 1, 2])
    g.outputs = [
        g.op("DepthToSpace", conv(g, x, 12), blocksize=2, mode="CRD"),
        g.op("Equal", tokens, np.int64(3)),
    ]
    return g.model(), tokens.name


def test_pixel_shuffle_is_whole_after_the_narrow_pass(tmp_path):
    path = save_model(painter()[0], tmp_path / "painter.onnx")

    trace = hotshape("inspect", path, "--delegates", "vulkan", env={"HOTSHAPE_TRACE": "1"}).stderr

    (region,) = trace.split("# a region after the narrow pass")[1:]
    assert re.search(r"= Add\(.*: INT32.*= DepthToSpace\(", region, re.DOTALL)
    assert {node["delegate"] for node in nodes_of(path)} == {"vulkan"}


@pytest.mark.parametrize("profile", PROFILES)
def test_workers_share_variants_while_they_are_evicted(tmp_path, profile):
    model, name = painter()
    save_model(model, tmp_path / "models" / "painter.onnx")
    random = np.random.default_rng(6)
    requests = [{name: random.integers(0, 19, [batch, 4, 4])} for batch in [1, 1, 2, 2, 1, 9, 9, 9, 2] * 2]
    settings = {"workers": 3, "threads": 1, "max_cached_variants": 2, "strict_placement": True}

    with validated(tmp_path, profile, **settings) as server, ThreadPoolExecutor(4) as clients:
        answers = list(clients.map(lambda inputs: server.infer("painter", inputs), requests))
        assert failed_runs(server) == 0

    for inputs, answer in zip(requests, answers, strict=True):
        assert_outputs_close(answer, reference(model, inputs))


# Options, and the cache


@pytest.fixture
def check(tmp_path):
    """Loads a small model under a profile with these options, and gives the log."""
    path = save_model(parse_model("neg (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "neg.onnx")

    def run(status=0, env=None, cache_folder="cache", **options):
        config = write_config(
            tmp_path,
            profiles={"vulkan": {"options": {"tiles": "untimed", **options}}},
            cache_folder=cache_folder,
        )
        return hotshape(
            "check", path, "--config", config, "--delegates", "vulkan", status=status, env=env
        ).stderr

    return run


def test_a_device_is_chosen_by_index_or_by_part_of_its_name(check):
    name = re.search(r'there is no device "63"; there is 0 "([^"]+)"', check(status=1, device=63))[1]

    assert f'using "{name}"' in check(device=0)
    assert f'using "{name}"' in check(device=name[1:].upper())
    assert 'there is no device "abacus"' in check(status=1, device="abacus")


def test_a_wrong_option_or_a_missing_driver_is_an_error(check, tmp_path):
    assert 'it must be "staged" or "mapped"' in check(status=1, memory="fast")
    nowhere = str(tmp_path / "none.json")
    assert "no Vulkan driver" in check(
        status=1, env={"VK_ICD_FILENAMES": nowhere, "VK_DRIVER_FILES": nowhere}
    )


def test_the_pipeline_cache_is_kept_and_a_damaged_one_is_replaced(check, tmp_path):
    check()
    (path,) = (tmp_path / "cache").iterdir()
    whole, inode = path.read_bytes(), path.stat().st_ino

    assert "damaged" not in check()
    assert path.stat().st_ino == inode
    for damaged in (b"", whole[:-1], whole[:20] + bytes([whole[20] ^ 1]) + whole[21:]):
        path.write_bytes(damaged)
        assert "damaged" in check()
        assert len(path.read_bytes()) == len(whole)
    path.unlink()
    path.mkdir()
    assert "cannot write" in check()
    assert list((tmp_path / "cache").iterdir()) == [path]
