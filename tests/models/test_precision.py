"""Real models that are quantised at load stay close to their FP32 answers."""

import json
import shutil

import numpy as np
import pytest

from e2e.text_cases import recorded
from models.test_text import with_export
from models.texts import EMBED, MINILM, TEXTS, snapshot
from support import Server
from support.questions import Question, ask

LEAST_COSINE = 0.995
SENTENCES = [
    "How do I reset my password?",
    "cheap flights",
    "The cat sat on the windowsill and watched the rain.",
    "Interest rates rose by a quarter of a point, and the markets fell.",
    "Mitochondria make most of the energy that a cell needs.",
    "Add the flour slowly, and stir until there are no lumps.",
    "def add(a, b): return a + b",
    "Yes.",
    "She scored twice in the last ten minutes, but it was not enough to win the cup.",
    "This agreement may be ended by either party with thirty (30) days' written notice.",
]


def in_int8(folder):
    (folder / "model.json").write_text(json.dumps({"precision": "int8"}))
    return folder


def copy_of(name, folder):
    return shutil.copytree(snapshot(name), folder, ignore=shutil.ignore_patterns("onnx"))


def least_cosine(ours, theirs):
    ours, theirs = np.array(ours), np.array(theirs)
    return np.min(np.sum(ours * theirs, 1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1))


@pytest.mark.small
@pytest.mark.parametrize("form", ["safetensors", "onnx"])
def test_minilm_stays_near_the_recorded_vectors(form, tmp_path):
    folder = (
        copy_of(MINILM, tmp_path / "m") if form == "safetensors" else with_export(tmp_path / "m", "model")
    )
    with Server(in_int8(folder)) as server:
        cosine = least_cosine(ask(server, "m", EMBED), recorded()[MINILM][0])

        assert LEAST_COSINE <= cosine < 1 - 1e-6
        # The table of embeddings, which stays FP32, is 47 MB of the file's 91.
        assert server.get("/v2/models/m/variants").json()["weight_bytes"] < 62e6


@pytest.mark.parametrize("name", [MINILM, "intfloat/e5-small-v2", "sentence-transformers/all-mpnet-base-v2"])
def test_sentences_stay_near_their_vectors_in_fp32(name, tmp_path):
    question = Question("embed", [*SENTENCES, *TEXTS])
    with Server(f"fp32={snapshot(name)}", in_int8(copy_of(name, tmp_path / "int8"))) as server:
        assert least_cosine(ask(server, "int8", question), ask(server, "fp32", question)) >= LEAST_COSINE
