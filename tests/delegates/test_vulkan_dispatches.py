"""What the Vulkan delegate makes of a graph: its shaders' corners under the validation layers, the
dispatches that it spares, and the memory that its weights take."""

import json
import re
from contextlib import contextmanager

import numpy as np
import pytest

from conformance.graph import Graph
from delegates import shader_cases
from delegates.drivers import FaultyDriver, dispatches
from delegates.rig import failed_runs, needs_vulkan, vulkan_validated
from support import Server, assert_close, hotshape, parse_model, save_model

pytestmark = needs_vulkan

# What a discrete GPU gets.
AS_A_GPU = {"memory": "staged", "operands": "shared"}


def write_config(folder, **options):
    settings = {
        "profiles": {"vulkan": {"options": options}},
        "cache_folder": "cache",
        "strict_placement": True,
    }
    (folder / "hotshape.json").write_text(json.dumps(settings))
    return "--config", folder / "hotshape.json"


@contextmanager
def checked(folder, graph, names, **options):
    path = save_model(graph.model(), folder / "m.onnx")
    with (
        vulkan_validated() as env,
        Server(path, *write_config(folder, **options), "--delegates", "vulkan", env=env) as server,
    ):
        answers = server.post_tensors("m", graph.inputs).outputs
        for name, (_, answer), expected in zip(names, answers, graph.outputs, strict=True):
            try:
                assert_close(answer, expected.sample)
            except AssertionError as error:
                raise AssertionError(name) from error
        assert failed_runs(server) == 0
        yield server


def check_family(folder, family, **options):
    cases = shader_cases.build_family(family)
    with checked(folder, cases.graph, cases.output_of, **options):
        pass


@pytest.mark.parametrize("family", shader_cases.FAMILIES)
def test_the_corners_of_the_shaders(tmp_path, family):
    check_family(tmp_path, family, **({} if family == "tiles" else AS_A_GPU))


@pytest.mark.spread("tile")
@pytest.mark.parametrize("tile", shader_cases.TILES[:-2])
def test_products_with_a_small_tile(tmp_path, tile):
    check_family(tmp_path, "tiles", tiles=tile, **AS_A_GPU)


@pytest.mark.spread("tile")
@pytest.mark.parametrize("tile", shader_cases.TILES[-2:])
def test_products_with_two_quads_to_a_row(tmp_path, tile):
    check_family(tmp_path, "tiles", tiles=tile, **AS_A_GPU)


def test_those_are_all_the_tiles(tmp_path):
    path = save_model(shader_cases.build_family("tiles").graph.model(), tmp_path / "m.onnx")

    message = hotshape(
        "check", path, *write_config(tmp_path, tiles="best"), "--delegates", "vulkan", status=1
    ).stderr

    assert re.findall(r'"(\d+x\d+)"', message) == shader_cases.TILES


def ops_of(folder, family, name):
    """The op and shader of each dispatch that one case needs."""
    cases = shader_cases.build_family(family)
    model = cases.graph.model()
    kept = model.graph.output[cases.output_of[name]]
    del model.graph.output[:]
    model.graph.output.append(kept)
    driver = FaultyDriver(folder)
    driver.behave("idle")
    return [each.split(",")[0] for each in dispatches(save_model(model, folder / "m.onnx"), env=driver.env)]


@pytest.mark.parametrize(
    ("family", "name", "expected"),
    [
        ("attention", "70 by 131 by 64", ["Attention: attention"]),
        ("attention", "scaled apart", ["Mul: map_reals", "Attention: attention"]),
        ("views", "chain", ["Mul: map_reals", "Add: map_reals", "Tanh: map_reals"]),
        ("views", "right of a product", ["MatMul: copy", "MatMul: 16x5x12 of 6 terms"]),
        ("small_weights", "4-bit table", ["Gather: table"]),
        ("small_weights", "table from -8 to 7", ["Gather: table"]),
    ],
)
def test_what_needs_no_dispatch_gets_none(tmp_path, family, name, expected):
    assert ops_of(tmp_path, family, name) == expected


@pytest.mark.parametrize(("form", "bits"), [("FP32", 32), ("FP16", 16), ("8 bits", 8), ("4 bits", 6)])
def test_weights_keep_their_size_on_the_device(tmp_path, form, bits):
    """A block of 32 codes of 4 bits also has a scale and a zero point, of 32 bits each."""
    g, shape = Graph(1), [1024, 2048]
    g.opset = 21
    weights = {
        "FP32": lambda: g.noise(shape),
        "FP16": lambda: shader_cases.halves(g, shape),
        "8 bits": lambda: shader_cases.quantized(g, shape, 1, 256),
        "4 bits": lambda: shader_cases.quantized(g, shape, 0, 16, block=32),
    }[form]()
    g.outputs = [g.op("MatMul", g.input(1, 1024), weights)]

    with checked(tmp_path, g, [form]) as server:
        held = server.metric("hotshape_device_memory_bytes")

    assert 1 <= held / (np.prod(shape) * bits / 8) < 1.2


def test_timings_are_measured_once_and_kept(tmp_path):
    path = save_model(parse_model("m (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    driver = FaultyDriver(tmp_path)
    driver.behave("idle")

    def start():
        arguments = *write_config(tmp_path, tiles="timed"), "--delegates", "vulkan"
        with Server(path, *arguments, env=driver.env) as server:
            return server.log

    assert "timed its tiles" in start()
    (kept,) = (tmp_path / "cache").glob("*.tiles")
    assert "timed its tiles" not in start()
    kept.write_bytes(kept.read_bytes()[:-1])
    assert re.search("damaged.*timed its tiles", start(), re.DOTALL)
