"""MiniLM in FP32, FP16 and quantised form, from each tool that makes them."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

from models.catalog import token_inputs
from models.minilm import EXACT, ROUNDED, published
from support import Server, assert_close, assert_outputs_close, hotshape, reference

REQUESTS = [token_inputs(batch, tokens) for batch, tokens in [(1, 1), (1, 16), (1, 128), (3, 37)]]


@pytest.mark.parametrize("form", EXACT)
def test_the_answer_is_onnx_runtimes(serve, form):
    path = EXACT[form]()
    infer = serve(path)

    for inputs in REQUESTS:
        assert_outputs_close(infer(inputs), reference(path, inputs))


def embeddings(infer):
    return np.concatenate([infer(inputs)["last_hidden_state"].ravel() for inputs in REQUESTS])


@pytest.mark.parametrize("form", ROUNDED)
def test_rounding_costs_little_more_than_in_onnx_runtime(serve, form):
    path = ROUNDED[form]()
    exact = embeddings(lambda inputs: reference(published(), inputs))
    theirs = embeddings(lambda inputs: reference(path, inputs))

    ours = embeddings(serve(path))

    assert ours.dtype == theirs.dtype
    assert np.linalg.norm(ours - exact) <= 1.5 * np.linalg.norm(theirs - exact)


def test_the_quantised_form_is_padded_only_with_a_wider_tolerance(tmp_path):
    settings = {
        "dims": {"batch_size": [1, 4], "sequence_length": [16, 128]},
        "pad": {"dims": ["sequence_length"]},
    }
    (tmp_path / "m.onnx").symlink_to(published("model_quantized"))
    for probe, status in [({}, 1), ({"tolerance": 0.02}, 0)]:
        (tmp_path / "m.json").write_text(json.dumps(settings | {"probe": probe}))
        hotshape("check", tmp_path, status=status)


def test_a_few_listed_lengths_serve_every_length(tmp_path):
    settings = {
        "dims": {"batch_size": [1, 4], "sequence_length": [16, 32, 128]},
        "pad": {"dims": ["sequence_length"]},
        "batching": {"dim": "batch_size"},
        "defaults": {"attention_mask": 1, "token_type_ids": 0},
    }
    path = tmp_path / "m.onnx"
    path.symlink_to(published())
    path.with_suffix(".json").write_text(json.dumps(settings))
    requests = [token_inputs(1, length) for length in range(1, 129)]
    with Server(path) as server, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda each: server.infer("m", {"input_ids": each["input_ids"]}), requests))
        assert server.metric("hotshape_compiles_total") == 0
        assert server.metric("hotshape_batch_size_count") < len(requests)
        assert server.post_tensors("m", token_inputs(1, 129)).status == 400
    session = onnxruntime.InferenceSession(path)
    for inputs, answer in zip(requests, answers, strict=True):
        assert_close(answer["last_hidden_state"], session.run(None, inputs)[0])
