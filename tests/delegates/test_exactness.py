"""No delegate changes a value that the engine keeps."""

import re
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest

from conformance import exact
from conformance.graph import Graph
from delegates.rig import failed_runs
from support import save_model
from support.matrix import selected

# These are held to FP64's answer, which is closer than ONNX Runtime's own means come.
BEYOND_ONNX_RUNTIME = re.compile(
    r"norm-(?!mvn).*-offset|mean_of_equal_numbers.*|batch_norm_of_a_constant-own"
)
PAIRS = [
    (device, name)
    for device in ("dnnl", "dnnl/avx2", "dnnl/baseline", "vulkan", "onnxruntime")
    for name in exact.EXACT_CASES
    if device != "onnxruntime" or not BEYOND_ONNX_RUNTIME.fullmatch(name)
]


@pytest.fixture(scope="module")
def server_on(request, rig, tmp_path_factory):
    """Gives the one server for a device, which is a delegate and perhaps a cap on its instruction set."""
    repository = exact.save_cases(tmp_path_factory.mktemp("exact"), selected(request, "name"))

    with ExitStack() as stack:

        @cache
        def start(device):
            delegate, _, isa = device.partition("/")
            rig.need(delegate)
            return stack.enter_context(
                rig.serve(repository, "--delegates", delegate, env={"HOTSHAPE_ISA": isa})
            )

        yield start


@pytest.mark.parametrize(("device", "name"), PAIRS)
def test_the_answer_is_exact(server_on, device, name):
    server = server_on(device)
    before = failed_runs(server)

    exact.check(server, name)

    assert failed_runs(server) == before, server.log


def test_vulkan_rounds_quotients_roots_and_powers_correctly(rig, tmp_path):
    """The shaders start from a reciprocal on every driver, as a GPU would."""
    rig.need("vulkan")
    g = Graph(1)
    any_bits = g.random.integers(0, 2**32, [2, 20000], np.uint32).view(np.float32)
    whole = np.arange(1, 4097, dtype=np.float32)
    x, y = np.hstack([any_bits, [whole, whole], [whole * whole, whole]])
    base, exponent = np.hstack(
        [
            np.meshgrid(whole[:60], np.arange(-8, 16) / 2),
            np.reshape([abs(g.noise([12000])) * 9, g.noise([12000]) * 9], [2, -1, 60]),
            np.reshape([1 + g.noise([1200]) * 1e-5, g.noise([1200]) * 2e6], [2, -1, 60]),
        ]
    ).astype(np.float32)
    g.outputs = [g.op("Div", g.feed(x), g.feed(y)), g.op("Sqrt", g.feed(x))]
    g.outputs.append(g.op("Pow", g.feed(base), g.feed(exponent)))
    path = save_model(g.model(), tmp_path / "m.onnx", {"strict_placement": True})

    with rig.serve(path, "--delegates", "vulkan") as server:
        quotients, roots, powers = server.infer("m", g.inputs).values()
        assert failed_runs(server) == 0

    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(quotients, x / y)
        np.testing.assert_array_equal(roots, np.sqrt(x))
        true = np.float_power(base, exponent)
        rounded = true.astype(np.float32)
    np.testing.assert_array_equal(powers[rounded == true], true[rounded == true])
    np.testing.assert_array_max_ulp(powers, rounded, 1)
