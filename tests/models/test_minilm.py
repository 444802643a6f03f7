"""MiniLM in FP32, FP16 and quantised form, from each tool that makes them."""

import numpy as np
import pytest

from models.catalog import token_inputs
from models.minilm import EXACT, ROUNDED, published
from support import assert_outputs_close, reference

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
