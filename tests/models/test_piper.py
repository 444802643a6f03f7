"""The piper voice, whose output's length depends on the data.

The network amplifies rounding: ONNX Runtime's own samples are up to 5e-4 of the peak from those computed in
FP64. So, as for other such models, our error is held to 1.5 times ONNX Runtime's.
"""

from functools import cache

import numpy as np
import pytest

from models.piper import SENTENCES, exact_audio, speech, voice
from support import InferError, assert_close, reference

REQUESTS = [speech(text, pace=pace) for text in SENTENCES for pace in (0.7, 1, 1.3)] + [
    speech(*SENTENCES[2:5])
]


@cache
def peers():
    return [(reference(voice(), inputs)["output"], exact_audio(inputs)) for inputs in REQUESTS]


def test_the_audio_is_as_true_as_onnx_runtimes(serve):
    infer, ratios = serve(voice()), []

    for inputs, (peer, exact) in zip(REQUESTS, peers(), strict=True):
        audio = infer(inputs)["output"]
        assert_close(audio, peer, tolerance=1e-3)
        ratios.append((audio - exact).std() / (peer - exact).std())

    assert np.exp(np.log(ratios).mean()) <= 1.5


@pytest.mark.small
def test_a_sentence_is_spoken(serve):
    inputs = speech(SENTENCES[4])

    assert_close(serve(voice())(inputs)["output"], reference(voice(), inputs)["output"], tolerance=1e-3)


def test_a_long_text_is_spoken(serve):
    inputs = speech(" ".join(SENTENCES[2:] * 3))

    assert_close(serve(voice())(inputs)["output"], reference(voice(), inputs)["output"], tolerance=1e-3)


@pytest.mark.small
def test_with_noise_each_request_sounds_different(serve):
    infer = serve(voice())

    first, second = (infer(speech(SENTENCES[3], noise=0.667))["output"].ravel() for _ in range(2))

    assert not np.array_equal(first[:5000], second[:5000])
    assert all(0.01 < audio.std() < 0.5 for audio in (first, second))


def test_an_empty_nonzero_and_an_exploding_length(serve):
    """The duration's splines take only what lies within 5 of zero, and with this much noise nothing does.

    The duration is then 0 or infinite, as the noise falls.
    """
    infer, inputs = serve(voice()), {"input": np.array([[1]]), "input_lengths": np.array([1])}
    shortest = reference(voice(), inputs | {"scales": np.float32([0, 0, 0])})["output"]
    statuses = set()

    for _ in range(40):
        try:
            assert_close(infer(inputs | {"scales": np.float32([0, 1, 1e9])})["output"], shortest)
            statuses.add(200)
        except InferError as refusal:
            statuses.add(refusal.status)

    assert statuses == {200, 400}
