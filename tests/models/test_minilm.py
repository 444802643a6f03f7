"""MiniLM in FP32, FP16 and quantised form, from each tool that makes them."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnxruntime
import pytest

from models.catalog import EXPORTERS, exported, token_inputs
from models.minilm import EXACT, ROUNDED, published
from support import Server, assert_close, assert_outputs_close, hotshape, reference

REQUESTS = [token_inputs(batch, tokens) for batch, tokens in [(1, 1), (1, 16), (1, 128), (3, 37)]]


def forms(names):
    """Those that are downloaded as they are need no tool to make them."""
    as_published = ("published", "published-quantized")
    return [pytest.param(name, marks=pytest.mark.small) if name in as_published else name for name in names]


@pytest.mark.parametrize("form", forms(EXACT))
def test_the_answer_is_onnx_runtimes(serve, form):
    path = EXACT[form]()
    infer = serve(path)

    for inputs in REQUESTS:
        assert_outputs_close(infer(inputs), reference(path, inputs))


def embeddings(infer):
    return np.concatenate([infer(inputs)["last_hidden_state"].ravel() for inputs in REQUESTS])


@pytest.mark.parametrize("form", forms(ROUNDED))
def test_rounding_costs_little_more_than_in_onnx_runtime(serve, form):
    path = ROUNDED[form]()
    exact = embeddings(lambda inputs: reference(published(), inputs))
    theirs = embeddings(lambda inputs: reference(path, inputs))

    ours = embeddings(serve(path))

    assert ours.dtype == theirs.dtype
    assert np.linalg.norm(ours - exact) <= 1.5 * np.linalg.norm(theirs - exact)


SETTINGS = {
    "dims": {"batch_size": [1, 4], "sequence_length": [16, 32, 128]},
    "pad": {"dims": ["sequence_length"]},
    "batching": {"dim": "batch_size"},
    "defaults": {"attention_mask": 1, "token_type_ids": 0},
}


def beside(model, folder, settings):
    path = folder / "m.onnx"
    path.symlink_to(model)
    for data in model.parent.glob("*.data"):
        shutil.copy(data, folder)
    path.with_suffix(".json").write_text(json.dumps(settings))
    return path


@pytest.mark.parametrize("probe", [pytest.param({}, marks=pytest.mark.small), {"tolerance": 0.02}, False])
def test_the_quantised_form_is_neither_padded_nor_batched(tmp_path, probe):
    """Its scales come from the whole of each tensor."""
    path = beside(published("model_quantized"), tmp_path, SETTINGS | {"probe": probe})
    hotshape("check", path, status=1)
    requests = [token_inputs(1 + length % 3, length) for length in range(5, 21)]
    with (
        Server(path) as server,
        Server(f"m={published('model_quantized')}") as plain,
        ThreadPoolExecutor(8) as pool,
    ):
        assert set(server.get("/v2/models/m/variants").json()["withheld"]) == {"pad", "batching"}
        for inputs, answer in zip(requests, pool.map(partial(server.infer, "m"), requests), strict=True):
            np.testing.assert_array_equal(
                answer["last_hidden_state"], plain.infer("m", inputs)["last_hidden_state"]
            )


@pytest.mark.parametrize("form", ["published", "optimized", "published-fp16", "optimized-fp16"])
def test_the_other_forms_are_both(tmp_path, form):
    hotshape("check", beside((EXACT | ROUNDED)[form](), tmp_path, SETTINGS))


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_roberta_is_both_with_its_own_pad_value(tmp_path, exporter):
    settings = {
        "dims": {"batch": [1, 4], "tokens": [8, 24]},
        "pad": {"dims": ["tokens"], "values": {"input_ids": 1}},
        "batching": {"dim": "batch"},
    }
    path = beside(exported("roberta", exporter), tmp_path, settings)
    session = onnxruntime.InferenceSession(exported("roberta", exporter))
    with Server(path) as server:
        for length in range(1, 25):
            inputs = {
                name: token_inputs(1 + length % 4, length)[name] for name in ("input_ids", "attention_mask")
            }
            assert_close(server.infer("m", inputs)["last_hidden_state"], session.run(None, inputs)[0])
        assert server.metric("hotshape_compiles_total") == 0


@pytest.mark.small
def test_a_few_listed_lengths_serve_every_length(tmp_path):
    path = beside(published(), tmp_path, SETTINGS)
    requests = [token_inputs(1, length) for length in range(1, 129)]
    with Server(path) as server, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda each: server.infer("m", {"input_ids": each["input_ids"]}), requests))
        assert server.metric("hotshape_compiles_total") == 0
        assert server.metric("hotshape_batch_size_count") < len(requests)
        assert server.post_tensors("m", token_inputs(1, 129)).status == 400
    session = onnxruntime.InferenceSession(path)
    for inputs, answer in zip(requests, answers, strict=True):
        assert_close(answer["last_hidden_state"], session.run(None, inputs)[0])
