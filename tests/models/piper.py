"""The piper voice en_US-ljspeech-medium, sentences for it, and the same network in FP64."""

# ruff: noqa: RUF001

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from models.catalog import Inputs
from support.wire import Array

REPOSITORY = "rhasspy/piper-voices"
FILE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"

# Model-written transcriptions, in the manner of eSpeak's.
SENTENCES = [
    "",
    "ˈoʊ",
    "həlˈoʊ wˈɜːld.",
    "ðə sˈɜːvɚ ɪz ɹˈɛdi.",
    "hˌaʊ lˈɔŋ wɪl ðɪs sˈɛntəns bˈiː?",
    "ˈɛvɹi ɹᵻkwˈɛst ɡˈɛts ɪts ˈoʊn ˈænsɚ, ɪnðɪ ˈɔːɹdɚ ðæt ɪt ˈæskt fɔːɹ.",
    "ðə tɹˈeɪn lˈɛft ðə stˈeɪʃən æt sˈɛvən, ænd baɪ nˈuːn wiː kʊd sˈiː ðə mˈaʊntɪnz bᵻhˌaɪnd ðə lˈeɪk, "
    "stˈɪl kˈʌvɚd ɪn snˈoʊ.",
]


def voice() -> Path:
    """A link in the Hugging Face cache."""
    return Path(hf_hub_download(REPOSITORY, FILE))


@cache
def _phoneme_ids() -> dict[str, list[int]]:
    return dict(json.loads(Path(hf_hub_download(REPOSITORY, f"{FILE}.json")).read_bytes())["phoneme_id_map"])


def speech(*sentences: str, noise: float = 0, pace: float = 1) -> Inputs:
    """As piper sends them: between marks for start and end, and with a blank after each phoneme."""
    rows = [[_phoneme_ids()[each][0] for each in "_".join(f"^{text}$")] for text in sentences]
    lengths = [len(row) for row in rows]
    return {
        "input": np.array([row + [0] * (max(lengths) - len(row)) for row in rows], np.int64),
        "input_lengths": np.array(lengths, np.int64),
        "scales": np.array([noise, pace, noise], np.float32),
    }


# ONNX's evaluator takes minutes over these two. Here they do no more than the voice needs.


class Conv(OpRun):
    def _run(self, x: Array, w: Array, bias: Array | None = None, **given: Any) -> tuple[Array]:
        padded, dilation = np.pad(x, [(0, 0), (0, 0), given["pads"]]), given["dilations"][0]
        length = padded.shape[2] - dilation * (w.shape[2] - 1)
        product = np.matmul if given["group"] == 1 else np.multiply
        taps = [product(w[:, :, i], padded[:, :, i * dilation :][:, :, :length]) for i in range(w.shape[2])]
        return (np.sum(taps, axis=0) + (0 if bias is None else bias[:, None]),)


class ConvTranspose(OpRun):
    def _run(self, x: Array, w: Array, bias: Array, **given: Any) -> tuple[Array]:
        stride, (before, after) = given["strides"][0], given["pads"]
        span = (x.shape[2] - 1) * stride + 1
        y = np.zeros((x.shape[0], w.shape[1], span + w.shape[2] - 1))
        for i in range(w.shape[2]):
            y[:, :, i : i + span : stride] += w[:, :, i].T @ x
        return (y[:, :, before:-after] + bias[:, None],)


@cache
def _evaluator() -> ReferenceEvaluator:
    model = onnx.load(voice())
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in (*model.graph.initializer, *(each.t for each in attributes if each.HasField("t"))):
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(float), tensor.name))
    for attribute in attributes:
        if attribute.name in ("to", "dtype") and attribute.i == onnx.TensorProto.FLOAT:
            attribute.i = onnx.TensorProto.DOUBLE
    return ReferenceEvaluator(model, new_ops=[Conv, ConvTranspose])


def exact_audio(inputs: Inputs) -> Array:
    results: Any = _evaluator().run(None, inputs | {"scales": inputs["scales"].astype(float)})
    return np.asarray(results[0])
