"""Real text models, as they are published, beside sentence-transformers and transformers."""

import json
import os
import shutil
import subprocess
from dataclasses import asdict

import pytest

from e2e.text_cases import recorded
from models.catalog import ROOT, TORCH_PYTHON
from models.minilm import published
from models.texts import EMBED, LONG, MINILM, SHORT, TEXTS, snapshot
from support import Server
from support.questions import Question, ask, assert_agrees

RANK = [Question("rank", ["Who took the ferry?", SHORT[0], *TEXTS[2:]]), Question("rank", [LONG[0], *LONG])]
CLASSIFY = [Question("classify", TEXTS), Question("classify", [{"text": SHORT[0], "text_pair": LONG[0]}])]
TAG = [
    Question("tag", TEXTS if strategy == "simple" else SHORT, {"aggregation_strategy": strategy})
    for strategy in ("none", "simple", "first", "average", "max")
]
PUBLISHED = {
    MINILM: [EMBED],
    "sentence-transformers/all-mpnet-base-v2": [EMBED],
    "intfloat/e5-small-v2": [EMBED],
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": [EMBED],
    "cross-encoder/ms-marco-MiniLM-L6-v2": RANK,
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": CLASSIFY,
    "dslim/bert-base-NER": TAG,
}


def with_pytorch(module, *arguments, text=""):
    env = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([TORCH_PYTHON, "-m", module, *arguments], input=text, text=True, env=env, check=True)


def assert_answers_as_its_library(folder, questions, scratch):
    answers = scratch / "answers.json"
    with_pytorch("fixtures.texts", folder, answers, text=json.dumps([asdict(each) for each in questions]))
    with Server(f"m={folder}") as server:
        for question, expected in zip(questions, json.loads(answers.read_text()), strict=True):
            assert_agrees(ask(server, "m", question), expected)


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_model_answers_as_its_library(name, tmp_path):
    assert_answers_as_its_library(snapshot(name), PUBLISHED[name], tmp_path)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    with_pytorch("models.pytorch.sentence_models", folder)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("name", ["dense", "roberta", "reranker"])
def test_a_newly_saved_model_answers_as_its_library(saved, name, tmp_path):
    questions = RANK if name == "reranker" else [EMBED, Question("embed", SHORT, {"prompt_name": "query"})]

    assert_answers_as_its_library(saved / name, questions, tmp_path)


@pytest.mark.small
def test_minilm_gives_the_recorded_vectors():
    with Server(f"m={snapshot(MINILM)}") as server:
        assert_agrees(ask(server, "m", EMBED), recorded()[MINILM][0])


def with_export(folder, name):
    shutil.copytree(snapshot(MINILM), folder, ignore=shutil.ignore_patterns("*.safetensors", "onnx"))
    (folder / "model.onnx").symlink_to(published(name))
    return folder


@pytest.mark.small
def test_minilms_export_gives_them_too(tmp_path):
    with Server(with_export(tmp_path / "m", "model")) as server:
        vectors = ask(server, "m", Question("embed", [*TEXTS, *SHORT * 7]))

        assert_agrees(vectors, [*recorded()[MINILM][0], *recorded()[MINILM][0][: len(SHORT)] * 7])
        assert server.metric("hotshape_filler_tokens_total") > 0


@pytest.mark.small
def test_in_a_quantised_export_no_text_changes_another(tmp_path):
    with Server(with_export(tmp_path / "m", "model_quantized")) as server:
        alone = [ask(server, "m", Question("embed", [text]))[0] for text in SHORT]

        assert ask(server, "m", Question("embed", SHORT * 8)) == alone * 8
        assert server.metric("hotshape_filler_tokens_total") == 0
