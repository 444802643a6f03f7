"""How real networks would meet a GPU. The driver leaves their dispatches out, and they are only counted."""

import json
import math
import re

import pytest

from delegates.drivers import FaultyDriver, dispatches
from gpu_kit.kit.networks import NETWORKS
from gpu_kit.kit.noise import write_weights
from gpu_kit.writer import Writer
from models.catalog import obtain, token_inputs
from support import Server

pytestmark = pytest.mark.small


@pytest.fixture
def driver(tmp_path):
    driver = FaultyDriver(tmp_path)
    driver.behave("idle")
    return driver


def starved_products(names):
    products = [re.search(r"(\d+)x(\d+)x(\d+) of \d+ terms.* (\d+) workgroups", name) for name in names]
    sizes = {found.string: [int(each) for each in found.groups()] for found in products if found}
    assert sizes
    return [
        name
        for name, (*results, workgroups) in sizes.items()
        if workgroups < 64 and math.prod(results) >= 4096
    ]


def test_a_new_length_of_minilm_builds_no_pipeline(driver):
    with Server(f"m={obtain('minilm')}", "--delegates", "vulkan", env=driver.env) as server:
        server.infer("m", token_inputs(1, 16))
        built = driver.count("pipeline")
        for batch, length in [(1, 1), (1, 2), (1, 17), (1, 64), (3, 31), (1, 512), (32, 128)]:
            server.infer("m", token_inputs(batch, length))

        assert server.metric("hotshape_compiles_total") >= 7
        assert server.metric("hotshape_fallbacks_total") == 0
        assert driver.count("pipeline") == built > 0


@pytest.mark.parametrize("shape", ["1x16", "3x37"])
def test_minilm_has_few_dispatches_and_no_copy(driver, shape):
    shapes = [f"--shape={name}={shape}" for name in token_inputs(1, 1)]

    names = dispatches(obtain("minilm"), *shapes, env=driver.env)

    assert len(names) <= 60
    assert [name for name in names if "copy" in name] == starved_products(names) == []


@pytest.mark.parametrize("name", NETWORKS)
def test_no_product_of_the_kits_networks_starves_a_gpu(tmp_path, driver, name):
    writer = Writer(NETWORKS[name])
    (tmp_path / "model.onnx").write_bytes(writer.model.SerializeToString())
    (tmp_path / "model.json").write_text(json.dumps({"dims": {"batch": [1]}, "strict_placement": True}))
    write_weights(tmp_path / "weights", writer.weights)

    names = dispatches(tmp_path, env=driver.env)
    (tmp_path / "weights").unlink()

    assert starved_products(names) == []
