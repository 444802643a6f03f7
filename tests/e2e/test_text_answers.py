"""Each kind of text model answers as its own library does, and refuses what it cannot answer."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e.helpers import assert_refused, config
from e2e.text_cases import CASES, LONG, TEXTS, recorded
from support import Server, assert_close, hotshape
from support.questions import Question, ask, assert_agrees
from support.text_folders import VOCABULARY, save_embedder, write_json


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text_models")
    for name, (save, _) in CASES.items():
        save(folder / name)
    write_json(save_embedder(folder / "takes_ids") / "model.json", {"accept_token_ids": True})
    return folder


@pytest.fixture(scope="module")
def server(folders):
    with Server(folders) as running:
        yield running


@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_the_librarys(server, name):
    for question, expected in zip(CASES[name][1], recorded()[name], strict=True):
        assert_agrees(ask(server, name, question), expected)


def test_a_named_delegate_gives_the_same_answers(folders, tmp_path):
    names = ["plain", "cls", "reranker", "tagger"]
    with Server(
        *(folders / name for name in names),
        "--delegates",
        "dnnl",
        *config(tmp_path, delegate_small_regions=True),
    ) as server:
        for name in names:
            assert_agrees(ask(server, name, CASES[name][1][0]), recorded()[name][0])


@pytest.mark.parametrize("name", ["plain", "cls", "roberta", "classifier", "tagger"])
def test_no_answer_depends_on_its_neighbours(server, name):
    question, expected = CASES[name][1][0], recorded()[name][0]

    def check(seed):
        random = np.random.default_rng(seed)
        picks = random.integers(0, len(TEXTS), random.choice([1, 2, 3, 70, 200]))
        mixed = Question(question.action, [TEXTS[pick] for pick in picks], question.options)
        assert_agrees(ask(server, name, mixed), [expected[pick] for pick in picks])

    with ThreadPoolExecutor(8) as clients:
        list(clients.map(check, range(24)))


def embed(server, model, inputs, **fields):
    return server.post(f"/models/{model}/embed", {"inputs": inputs, **fields})


def test_a_request_may_have_as_many_texts_as_openai_allows(server):
    vectors = embed(server, "plain", ["the cat", ""] * 1024).json()

    assert_agrees(vectors[::341], (recorded()["plain"][0][:2] * 1024)[::341])
    assert_refused(embed(server, "plain", [""] * 2049), 400, "2048")


def test_a_vector_is_cut_before_the_models_own_normalize(server):
    vectors = ask(server, "plain", Question("embed", TEXTS, {"dimensions": 7}))

    assert_agrees(vectors, recorded()["plain"][1])
    assert_refused(embed(server, "plain", "a", dimensions=25), 422, "25", "only 24")
    assert_refused(embed(server, "truncate_dim", "a", dimensions=11), 422, "only 10")


def test_a_request_may_leave_the_normalize_stage_out(server):
    assert_agrees(embed(server, "plain", TEXTS, normalize=False).json(), recorded()["unnormalized"][0])


def test_a_request_chooses_the_end_to_cut_or_forbids_cutting(server):
    assert_agrees(
        embed(server, "plain", TEXTS, truncation_direction="left").json(), recorded()["cut_left"][0]
    )
    assert_agrees(
        embed(server, "cut_left", TEXTS, truncation_direction="right").json(), recorded()["plain"][0]
    )
    assert embed(server, "plain", ["a " * 46], truncate=False).status == 200
    assert_refused(embed(server, "plain", ["a", "a " * 47], truncate=False), 422, "inputs[1]", "48 tokens")


def test_an_unknown_prompt_is_refused_with_those_that_there_are(server):
    assert_refused(embed(server, "prompts", "a", prompt_name="quarry"), 422, '"quarry"', '"query", "passage"')


def test_token_ids_need_a_setting_and_must_be_in_the_vocabulary(server):
    ids = [VOCABULARY.index(token) for token in ("[CLS]", "the", "cat", "[SEP]")]

    refusal = server.post("/v1/embeddings", {"model": "plain", "input": [ids]})
    assert refusal.status == 400
    assert "check_embedding_ctx_length=False" in refusal.json()["error"]["message"]
    assert_agrees(embed(server, "takes_ids", [ids]).json(), recorded()["plain"][0][:1])
    assert embed(server, "takes_ids", [[len(VOCABULARY) - 1] * 48]).status == 200
    assert_refused(embed(server, "takes_ids", [ids, [len(VOCABULARY)]]), 422, "inputs[1]", "vocabulary")
    assert_refused(embed(server, "takes_ids", [[5] * 49]), 422, "49 token ids", "48")


def test_tokens_are_listed_uncut_and_after_the_prompt(server):
    def tokenize(model, text, **fields):
        return server.post(f"/models/{model}/tokenize", {"inputs": text, **fields}).json()[0]

    tokens = tokenize("prompts", "é cats", prompt_name="query")

    assert [VOCABULARY[each["id"]] for each in tokens] == ["[CLS]", "query", ":", "é", "cat", "##s", "[SEP]"]
    assert [each["text"] for each in tokens] == ["[CLS]", "query", ":", "é", "cat", "s", "[SEP]"]
    assert len(tokenize("plain", LONG, add_special_tokens=False)) == 160


def test_a_request_to_tokenize_has_a_limit(server):
    reply = server.post("/models/plain/tokenize", {"inputs": ["." * 2**19] * 2})

    assert_refused(reply, 413, "inputs[1]", "1048576 tokens")


def test_a_query_counts_once_for_each_passage(folders, tmp_path):
    with Server(folders / "reranker", *config(tmp_path, max_inflated_bytes=100_000)) as server:
        assert server.post("/rerank", {"query": "a " * 500, "texts": [""] * 100}).status == 200
        assert_refused(
            server.post("/rerank", {"query": "a " * 500, "texts": [""] * 101}), 413, "max_inflated_bytes"
        )


def test_the_tensor_routes_work_beside_the_text_routes(server):
    ids = np.array([[VOCABULARY.index(token) for token in ("[CLS]", "the", "cat", "[SEP]")]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    mean = server.infer("unnormalized", inputs)["last_hidden_state"][0].mean(axis=0)

    assert_close(mean, np.array(recorded()["unnormalized"][0][0], np.float32))


def test_run_takes_texts(folders):
    def run(name, *texts):
        return json.loads(hotshape("run", folders / name, *(f"--text={text}" for text in texts)).stdout)

    ranked = sorted(run("reranker", *CASES["reranker"][1][0].texts), key=lambda each: each["index"])

    assert_agrees([run("plain", TEXTS[0])], recorded()["plain"][0][:1])
    assert_agrees(run("plain", *TEXTS), recorded()["plain"][0])
    assert_agrees([each["score"] for each in ranked], recorded()["reranker"][0])
    assert "not UTF-8" in hotshape("run", folders / "plain", "--text", "\udcff", status=1).stderr


def test_inspect_and_check_say_the_task(folders):
    assert "up to 48 tokens, pooling mean, 9 dimensions" in hotshape("inspect", folders / "dense").stdout
    assert "labels bad, so-so, güt" in hotshape("inspect", folders / "classifier").stdout
    assert "ok; a text was run for text-ranking" in hotshape("check", folders / "reranker").stdout
