"""On random graphs, safe and unsafe, neither padding nor a neighbour in a batch changes an answer.

The probe is off, so that the proofs alone are on trial. HOTSHAPE_RANDOM_GRAPHS sets their number.
"""

import os

import numpy as np
import pytest

from e2e.growth_graphs import UNSAFE, UNSAFE_ENDS, random_graph, request
from e2e.helpers import read_reply, send_tensors, waiting
from support import Server, assert_outputs_close, reference, save_model

COUNT = int(os.environ.get("HOTSHAPE_RANDOM_GRAPHS", 4 * len(UNSAFE + UNSAFE_ENDS)))
LENGTHS = [7, 12]


def settings(graph, batching):
    return {
        "dims": {"batch": [1, 3], "length": LENGTHS},
        "pad": {"dims": ["length"], "values": {"v0": graph.pad_value}},
        "batching": {"dim": "batch", "max_size": 3} | batching,
        "probe": False,
    }


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The second copy of each model holds a batch until it is full."""
    folder = tmp_path_factory.mktemp("growth")
    for seed in range(COUNT):
        graph = random_graph(seed)
        save_model(graph.model(), folder / f"g{seed}.onnx", settings(graph, {}))
        save_model(graph.model(), folder / f"held{seed}.onnx", settings(graph, {"max_delay_us": 20_000_000}))
    with Server(folder) as running:
        yield running


def withheld(server, model):
    return server.get(f"/v2/models/{model}/variants").json()["withheld"]


def beside(server, model, mine, other):
    """The reply to `mine`, which comes first in the batch if there is one."""
    with send_tensors(server, model, mine) as first:
        if "batching" not in withheld(server, model):
            server.wait_until(lambda: waiting(server, model) == 1)
            # The compiler takes its tasks in turn, so the request has been matched once this is answered.
            withheld(server, model)
        assert server.post_tensors(model, other).status == 200
        return read_reply(first)


@pytest.mark.parametrize("seed", range(COUNT))
def test_padding_changes_no_answer(server, seed):
    graph, random = random_graph(seed), np.random.default_rng(seed)
    model = graph.model()
    for length in range(1, max(LENGTHS) + 1):
        inputs = request(random, 1 + length % 3, length)
        reply = server.post_tensors(f"g{seed}", inputs)
        assert_outputs_close(dict(reply.outputs), reference(model, inputs))
        if graph.is_safe:
            size = next(size for size in LENGTHS if size >= length)
            assert reply.json()["parameters"]["variant"].endswith(f"x{size}"), graph.steps
    if graph.is_safe:
        assert withheld(server, f"g{seed}") == {}


@pytest.mark.parametrize("seed", range(COUNT))
def test_no_neighbour_changes_an_answer(server, seed):
    graph, random = random_graph(seed), np.random.default_rng(seed)
    length = int(random.integers(1, max(LENGTHS) + 1))
    mine = request(random, 1, length)
    first, second = (
        beside(server, f"held{seed}", mine, request(random, 2, length, scale)) for scale in (1, 1e30)
    )
    assert_outputs_close(dict(first.outputs), reference(graph.model(), mine))
    assert first.json()["parameters"]["variant"].startswith("v0=3x") or not graph.is_safe
    assert second.outputs[0][1].tobytes() == first.outputs[0][1].tobytes()
