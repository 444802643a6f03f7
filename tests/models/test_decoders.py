"""Real decoders, a token at a time, with their caches in the server."""

import re
import subprocess
import sys
from functools import partial

import numpy as np
import onnxruntime
import pytest
from tokenizers import Tokenizer

from e2e.helpers import refused
from models import decoders
from models.catalog import exported
from support import ROOT, Server
from support.decoders import PassedCaches
from support.oip import GRPC, GrpcClient
from support.sequences import Sequence

EXACT = [
    *(
        pytest.param(network, partial(exported, network, exporter), id=f"{network}-{exporter}")
        for network, exporter in [
            ("distilgpt2", "torchscript"),
            ("distilgpt2", "dynamo"),
            ("smollm2", "torchscript"),
            ("whisper_decoder", "torchscript"),
        ]
    ),
    *(
        pytest.param(network, partial(decoders.optimum_program, network, kernels), id=f"{network}-{kernels}")
        for network, kernels in [("distilgpt2", "aten"), ("smollm2", "custom")]
    ),
]


def generate(step, inputs, count):
    picked = []
    for _ in range(count):
        tokens = next(iter(step(inputs).values()))[:, -1:].argmax(2)
        inputs = inputs | {"input_ids": tokens}
        picked.append(tokens.item())
    return picked


@pytest.mark.parametrize(("network", "model"), EXACT)
def test_greedy_tokens_are_those_of_transformers(tmp_path, network, model):
    inputs, expected = decoders.greedy(network)

    with Server(decoders.install(model(), tmp_path), *GRPC) as server, GrpcClient.of(server) as client:
        assert generate(Sequence(client, "decoder"), inputs, len(expected)) == expected
        # The prompt, and one token at each capacity.
        assert server.metric("hotshape_compiles_total") <= 4


@pytest.mark.parametrize("network", decoders.REPOSITORIES)
def test_greedy_tokens_in_four_bits_are_those_of_onnx_runtime(tmp_path, network):
    """Rounding the weights changes the text, so the reference has to run the same file."""
    path = decoders.four_bits(network, 0)
    inputs, picked = decoders.greedy(network)
    expected = generate(PassedCaches(onnxruntime.InferenceSession(path)), inputs, len(picked))

    with Server(decoders.install(path, tmp_path), *GRPC) as server, GrpcClient.of(server) as client:
        assert generate(Sequence(client, "decoder"), inputs, len(picked)) == expected
        assert server.metric("hotshape_compiles_total") <= 4


@pytest.mark.parametrize(
    ("network", "model", "most"),
    [
        ("distilgpt2", partial(exported, "distilgpt2", "torchscript"), 1024),
        ("distilgpt2", partial(decoders.optimum_program, "distilgpt2", "aten"), 1024),
        ("smollm2", partial(decoders.optimum_program, "smollm2", "custom"), 1024),
        ("whisper_decoder", partial(exported, "whisper_decoder", "torchscript"), 448),
    ],
)
def test_a_model_that_has_run_out_of_positions_says_that_the_sequence_is_full(tmp_path, network, model, most):
    inputs, _ = decoders.greedy(network)

    with Server(decoders.install(model(), tmp_path), *GRPC) as server, GrpcClient.of(server) as client:
        sequence = Sequence(client, "decoder")
        for count in (most // 2, most // 2 - 1):
            sequence(inputs | {"input_ids": np.ones((1, count), np.int64)})
        with refused(400, "is full", f"holds {most - 1} tokens"):
            sequence(inputs | {"input_ids": np.ones((1, 2), np.int64)})
        sequence(inputs | {"input_ids": np.ones((1, 1), np.int64)})
        with refused(400, "is full", f"holds {most} tokens"):
            sequence(inputs | {"input_ids": np.ones((1, 1), np.int64)})


def test_the_manual_generates_text(tmp_path):
    page = (ROOT / "docs" / "sequences.md").read_text()
    (script,) = [each for each in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "Tokenizer" in each]
    home = decoders.install(exported("smollm2", "torchscript"), tmp_path)
    expected = Tokenizer.from_pretrained(decoders.REPOSITORIES["smollm2"]).decode(
        decoders.greedy("smollm2")[1][:20]
    )

    with Server(f"smollm2={home}") as server:
        command = [sys.executable, "-c", script.replace("localhost:8000", server.address)]
        assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == expected + "\n"
