"""A language model whose key-value cache goes out with each answer and comes back with the next request."""

import numpy as np
import pytest

from models.catalog import EXPORTERS, exported
from support import assert_outputs_close, reference

LAYERS, HEADS, HEAD_SIZE = 6, 12, 64
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]
PAD = 50256
# "The quick brown fox jumps over the", and "Hello, my name is" padded on the left.
PROMPTS = np.array([[464, 2068, 7586, 21831, 18045, 625, 262], [PAD, PAD, 15496, 11, 616, 1438, 318]])


def request(tokens, mask, caches):
    positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :]
    past = {f"past.{name}": cache for name, cache in zip(CACHES, caches, strict=True)}
    return {"input_ids": tokens, "attention_mask": mask, "position_ids": positions, **past}


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_greedy_decoding_from_an_empty_cache_follows_onnx_runtime(serve, exporter, batch):
    path = exported("distilgpt2", exporter)
    infer = serve(path)
    tokens = PROMPTS[:batch]
    mask = (tokens != PAD).astype(np.int64)
    our_caches = their_caches = [np.zeros((batch, HEADS, 0, HEAD_SIZE), np.float32)] * len(CACHES)

    for _ in range(4):
        ours, theirs = (
            infer(request(tokens, mask, our_caches)),
            reference(path, request(tokens, mask, their_caches)),
        )

        assert_outputs_close(ours, theirs)
        tokens = ours["logits"][:, -1:].argmax(2)
        np.testing.assert_array_equal(tokens, theirs["logits"][:, -1:].argmax(2))
        mask = np.c_[mask, np.ones_like(tokens)]
        our_caches, their_caches = ([each[f"present.{name}"] for name in CACHES] for each in (ours, theirs))
