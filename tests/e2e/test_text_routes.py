"""What a good request about texts gets, in each protocol."""

import base64
import gzip
import json
import struct

import numpy as np
import pytest
import tritonclient.http as triton

from e2e import text_models, zoo
from e2e.helpers import reload
from e2e.text_models import (
    CLASS_LOGITS,
    LABELS,
    MAX_TOKENS,
    RANK_LOGITS,
    VECTORS,
    embedding,
    logits,
    sigmoid,
    softmax,
    tokens_of,
    unit,
)
from support import Server, save_model

TEXTS = ["The sea is salty", "", "rivers run in the 字 \U0001f600", "sea\0 is"]
LONG = "rivers " + "the sea " * 20 + "ada"
QUERY, PASSAGES = "the sea", ["rivers run", 'is "salty"\n\0', "ada met", "new york"]
RANKS = np.array([logits(RANK_LOGITS, QUERY, each)[0] for each in PASSAGES])
BEST_FIRST = np.argsort(-RANKS).tolist()


def close(expected):
    return pytest.approx(np.asarray(expected, np.float64), abs=1e-5)


def ask(server, path, **body):
    reply = server.post(path, body)
    assert reply.status == 200, reply.body
    return reply.json()


def embed(server, **body):
    return np.array([each["embedding"] for each in ask(server, "/v1/embeddings", **body)["data"]])


def labelled(scores, labels=LABELS):
    return [{"label": labels[i], "score": pytest.approx(scores[i], abs=1e-5)} for i in np.argsort(-scores)]


# OpenAI


@pytest.mark.parametrize("is_ascii", [True, False])
def test_embeddings(texts, is_ascii):
    """With curl's own Content-Type."""
    body = json.dumps({"model": "embedder", "input": TEXTS, "user": "u"}, ensure_ascii=is_ascii).encode()
    tokens = sum(len(tokens_of(text)) for text in TEXTS)
    answer = texts.post("/v1/embeddings", body, {"Content-Type": "application/x-www-form-urlencoded"}).json()

    assert np.array([each.pop("embedding") for each in answer["data"]]) == close([*map(embedding, TEXTS)])
    assert answer == {
        "object": "list",
        "data": [{"object": "embedding", "index": i} for i in range(len(TEXTS))],
        "model": "embedder",
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


@pytest.mark.parametrize("dimensions", [3, 4, 5])
def test_base64_has_the_same_bits_and_a_shortened_vector_has_unit_length(texts, dimensions):
    """Each size needs other padding."""
    plain = embed(texts, input=TEXTS[0], dimensions=dimensions)
    coded = embed(texts, input=TEXTS[0], dimensions=dimensions, encoding_format="base64")

    assert plain[0] == close(unit(embedding(TEXTS[0])[:dimensions]))
    assert coded[0] == base64.b64encode(plain.astype("<f4").tobytes()).decode()


@pytest.mark.parametrize("path", ["/v1/embeddings", "/embed", "/models/embedder"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"normalize": False}, embedding(LONG)),
        ({"normalize": True, "truncate": True, "dimensions": None, "unknown": None}, unit(embedding(LONG))),
        ({"normalize": False, "dimensions": 2.0}, embedding(LONG)[:2]),
        ({"normalize": False, "prompt_name": "query"}, embedding(f"query {LONG}")),
        ({"normalize": False, "truncation_direction": "Left"}, embedding(" ".join(LONG.split()[-10:]))),
    ],
)
def test_the_options_for_vectors(texts, path, options, expected):
    if path == "/v1/embeddings":
        assert embed(texts, input=[LONG], **options) == close([expected])
    else:
        assert np.array(ask(texts, path, inputs=[LONG], **options)) == close([expected])


def test_token_ids_are_taken_where_a_setting_allows_them(tmp_path):
    first, second = [2, 6, 3], [2, 9, 10, 3]
    with Server(text_models.save_embedder(tmp_path / "m", accept_token_ids=True)) as server:
        assert embed(server, input=first) == close([VECTORS[first].mean(axis=0)])
        assert embed(server, input=[second, "sea"]) == close([VECTORS[second].mean(axis=0), embedding("sea")])


def test_the_most_inputs(texts):
    assert embed(texts, input=TEXTS * 512) == close([*map(embedding, TEXTS)] * 512)


# Finding the model


@pytest.mark.parametrize("name", ["b", "org/b"])
def test_the_body_names_the_model_wherever_it_does_so(tmp_path, name):
    text_models.save_embedder(tmp_path / "a", pooling="cls")
    text_models.save_embedder(tmp_path / "b")
    small = json.dumps({"input": 'sea "model": "a"', "model": name}).encode()
    large = small.replace(b", ", b"," + b" " * 1_000_000)
    bodies = [small, large, b"\xef\xbb\xbf" + small.replace(b', "model"', b', "\\u006dodel"')]

    with Server(tmp_path) as server:
        replies = [server.post("/v1/embeddings", body) for body in bodies]
        replies.append(server.post("/v1/embeddings", gzip.compress(large), {"Content-Encoding": "gzip"}))
        assert {reply.json()["model"] for reply in replies} == {"b"}
        assert len({reply.body for reply in replies}) == 1
        assert np.array(ask(server, "/embed", inputs="sea", model=name)) == close([unit(embedding("sea"))])
        assert server.metric("hotshape_requests_total", model="b", code="200") == 5
        assert server.get(f"/v1/models/{name.replace('/', '%2F')}").json()["id"] == "b"


def test_the_root_follows_reloads(tmp_path):
    text_models.save_embedder(tmp_path / "first")
    save_model(zoo.dense(), tmp_path / "dense.onnx")
    with Server(tmp_path) as server:
        assert np.array(ask(server, "/embed", inputs="sea")) == close([unit(embedding("sea"))])
        assert server.get("/info").json()["model_id"] == "first"
        text_models.save_embedder(tmp_path / "second")
        reload(server)
        for reply in (server.post("/embed", {"inputs": "sea"}), server.get("/info")):
            assert reply.status == 400
            assert reply.error.endswith('the choices are "first", "second"')
        assert server.get("/health").status == 200


def test_a_model_that_loads_on_demand_is_waited_for(tmp_path):
    for name in "abc":
        text_models.save_embedder(tmp_path / name, load="on_demand")
    with Server(tmp_path) as server:
        assert server.get("/models/a/info").json()["task"] == "feature-extraction"
        assert embed(server, model="b", input="sea") == close([embedding("sea")])
        assert embed(server, model="c", input="sea" + " " * 100_000) == close([embedding("sea")])
        assert "3 models could answer" in server.post("/embed", {"inputs": "sea"}).error


# Cohere and Jina


@pytest.mark.parametrize("path", ["/v1/rerank", "/v2/rerank"])
def test_rerank(texts, path):
    answer = ask(texts, path, model="cross/ranker", query=QUERY, documents=PASSAGES)
    tokens = sum(len(tokens_of(QUERY)) + len(tokens_of(each)) - 1 for each in PASSAGES)

    assert sorted(BEST_FIRST) != BEST_FIRST
    assert answer["results"] == [
        {"index": i, "relevance_score": close(sigmoid(RANKS[i]))} for i in BEST_FIRST
    ]
    assert answer["usage"]["total_tokens"] == answer["meta"]["tokens"]["input_tokens"] == tokens


@pytest.mark.parametrize("field", ["text", "title"])
def test_documents_may_be_objects_and_may_come_back(texts, field):
    documents = [{"text": "sea", "other": [1]} | {field: each} for each in PASSAGES]
    options = {"top_n": 9, "return_documents": True} | ({} if field == "text" else {"rank_fields": [field]})
    results = ask(texts, "/v1/rerank", query=QUERY, documents=documents, **options)["results"]

    assert [(each["index"], each["document"]) for each in results] == [
        (i, {"text": PASSAGES[i]}) for i in BEST_FIRST
    ]


def test_top_n_and_cut_documents_and_ties(texts):
    options = {"top_n": 2, "max_tokens_per_doc": 1, "raw_scores": True}
    results = ask(texts, "/v2/rerank", query=QUERY, documents=["ada met", "ada", "ada run"], **options)[
        "results"
    ]

    assert results == [
        {"index": i, "relevance_score": close(logits(RANK_LOGITS, QUERY, "ada")[0])} for i in (0, 1)
    ]


# text-embeddings-inference


@pytest.mark.parametrize("prefix", ["", "/models/embedder", "/models/embedder/versions/1"])
def test_embed_normalises_and_always_gives_a_list(texts, prefix):
    assert np.array(ask(texts, f"{prefix}/embed", inputs=TEXTS[0])) == close([unit(embedding(TEXTS[0]))])


def test_tei_rerank(texts):
    assert ask(texts, "/rerank", query=QUERY, texts=PASSAGES) == [
        {"index": i, "score": close(sigmoid(RANKS[i]))} for i in BEST_FIRST
    ]
    assert ask(texts, "/rerank", query=QUERY, texts=PASSAGES, raw_scores=True, return_text=True) == [
        {"index": i, "score": close(RANKS[i]), "text": PASSAGES[i]} for i in BEST_FIRST
    ]


def test_predict_tells_a_pair_from_a_batch(texts):
    path = "/models/classifier/predict"
    sea, run, both = (logits(CLASS_LOGITS, *each) for each in (["sea"], ["run"], ["sea", "run"]))

    assert ask(texts, path, inputs="sea") == labelled(softmax(sea))
    assert ask(texts, path, inputs=["sea"], raw_scores=True) == labelled(sea)
    assert ask(texts, path, inputs=["sea", "run"]) == labelled(softmax(both))
    assert ask(texts, path, inputs=[["sea"], ["run"], ["sea", "run"]]) == [
        labelled(softmax(each)) for each in (sea, run, both)
    ]
    assert ask(texts, "/models/ranker/predict", inputs=[QUERY, PASSAGES[0]]) == labelled(
        sigmoid(RANKS[:1]), ["LABEL_0"]
    )


def test_tokenize_counts_bytes_and_cuts_nothing(texts):
    path = "/models/embedder/tokenize"
    special = {"special": True, "start": None, "stop": None}
    pieces = [(17, "字", 0, 3), (6, "Sea", 4, 7), (18, "s", 7, 8)]
    tokens = [{"id": n, "text": text, "special": False, "start": a, "stop": b} for n, text, a, b in pieces]

    assert ask(texts, path, inputs="字 Seas") == [
        [{"id": 2, "text": "[CLS]"} | special, *tokens, {"id": 3, "text": "[SEP]"} | special]
    ]
    assert ask(texts, path, inputs=["", "字 Seas"], add_special_tokens=False) == [[], tokens]
    assert len(ask(texts, path, inputs=LONG, prompt_name="query")[0]) == len(LONG.split()) + 3


def test_info(texts):
    infos = {name: texts.get(f"/models/{name}/info").json() for name in ("embedder", "ranker", "classifier")}

    assert {info["max_input_length"] for info in infos.values()} == {MAX_TOKENS}
    assert infos["embedder"]["model_type"] == {"embedding": {"pooling": "mean"}}
    assert list(infos["ranker"]["model_type"]) == ["reranker"]
    assert infos["classifier"]["model_type"]["classifier"] == {
        "id2label": {str(i): label for i, label in enumerate(LABELS)},
        "label2id": {label: i for i, label in enumerate(LABELS)},
    }


# Hugging Face


def test_feature_extraction_and_similarity(texts):
    inputs = {"sentences": TEXTS, "source_sentence": QUERY}

    assert np.array(ask(texts, "/models/embedder", inputs=QUERY, options={"wait_for_model": True})) == close(
        embedding(QUERY)
    )
    assert np.array(ask(texts, "/models/embedder", inputs=LONG, parameters={"max_length": 3})) == close(
        embedding("rivers")
    )
    assert ask(texts, "/models/embedder", inputs=inputs) == close(
        [unit(embedding(QUERY)) @ unit(embedding(each)) for each in TEXTS]
    )


def test_text_classification(texts):
    path, pair = "/models/classifier", {"text": "sea", "text_pair": "run"}
    sea, both = logits(CLASS_LOGITS, "sea"), logits(CLASS_LOGITS, "sea", "run")

    assert ask(texts, path, inputs="sea") == [labelled(softmax(sea))]
    assert ask(texts, path, inputs=pair, function_to_apply="none") == [labelled(both)]
    assert ask(
        texts, path, inputs=["sea", pair], parameters={"top_k": 2, "function_to_apply": "sigmoid"}
    ) == [labelled(sigmoid(each))[:2] for each in (sea, both)]


def test_text_ranking(texts):
    path, inputs = "/models/ranker", {"query": QUERY, "texts": PASSAGES}
    ranking = [{"index": i, "score": close(sigmoid(RANKS[i]))} for i in BEST_FIRST]

    assert ask(texts, path, inputs=inputs) == ask(texts, path, **inputs) == ranking
    assert ask(texts, path, inputs={"source_sentence": QUERY, "sentences": PASSAGES}) == close(sigmoid(RANKS))
    assert ask(texts, path, inputs=[[QUERY, PASSAGES[0]]]) == [labelled(sigmoid(RANKS[:1]), ["LABEL_0"])]


def test_token_classification_counts_code_points(texts):
    path, text = "/models/tagger", "\U0001f600 字 Ada in New York"
    score = close(softmax(np.array([4, 0, 0, 0]))[0])
    ada = {"score": score, "word": "ada", "start": text.index("Ada"), "end": text.index(" in")}
    york = {
        "entity_group": "LOC",
        "score": score,
        "word": "new york",
        "start": text.index("New"),
        "end": len(text),
    }

    assert ask(texts, path, inputs=text) == [ada | {"entity_group": "PER"}, york]
    assert ask(texts, path, inputs=["the", text], ignore_labels=["O", "PER"]) == [[], [york]]
    assert ask(texts, path, inputs=text, aggregation_strategy="none")[0] == ada | {
        "entity": "B-PER",
        "index": 3,
    }
    assert [each["entity_group"] for each in ask(texts, path, inputs="the ada", ignore_labels=[])] == [
        "O",
        "PER",
    ]


# The Open Inference Protocol


def infer(server, model, strings, is_binary, **options):
    values = np.array(strings, object)
    text = triton.InferInput("text", values.shape, "BYTES").set_data_from_numpy(values, is_binary)
    with triton.InferenceServerClient(server.address) as client:
        return client.infer(model, [text], **options)


@pytest.mark.parametrize("is_binary", [True, False])
def test_tritonclient_sends_bytes(texts, is_binary):
    pairs = [[QUERY, each] for each in PASSAGES]
    wanted = [triton.InferRequestedOutput("embedding", is_binary)]
    classes = [triton.InferRequestedOutput("scores", is_binary, class_count=1)]
    vectors = [*map(embedding, TEXTS)]

    assert infer(texts, "embedder", TEXTS, is_binary).as_numpy("embedding") == close(vectors)
    answer = infer(
        texts,
        "embedder",
        [[each] for each in TEXTS],
        is_binary,
        outputs=wanted,
        request_id="7",
        parameters={"normalize": True, "other": 1},
    )
    assert answer.as_numpy("embedding") == close([*map(unit, vectors)])
    assert answer.get_response()["id"] == "7"
    assert infer(texts, "ranker", pairs, is_binary).as_numpy("scores") == close(sigmoid(RANKS)[:, None])

    scores = softmax(logits(CLASS_LOGITS, QUERY))
    [[best]] = infer(texts, "classifier", [QUERY], is_binary, outputs=classes).as_numpy("scores")
    score, index, label = (best.decode() if is_binary else best).split(":")
    assert (float(score), int(index), label) == (
        close(scores.max()),
        scores.argmax(),
        LABELS[scores.argmax()],
    )


@pytest.mark.parametrize(
    ("changes", "binary", "words"),
    [
        ({"data": ["a"]}, b"", "needs 2 elements, but it has 1"),
        ({"data": ["a", "b", "c"]}, b"", "more than the 2 elements"),
        ({"data": ["a", 1]}, b"", "text[1]: expected a string"),
        ({"data": ["a", "\udc00"]}, b"", "text[1]: the text is not valid UTF-8"),
        ({"data": [], "shape": [0]}, b"", "empty"),
        ({"data": [], "shape": [2**62]}, b"", "may have 2048 inputs"),
        ({"data": ["a", "b"], "shape": [1, 2]}, b"", "[N] or [N,1]"),
        ({}, b"", 'either "data" or'),
        ({}, struct.pack("<I1sI1s", 1, b"a", 1, b"\xff"), "text[1]: the text is not valid UTF-8"),
        ({}, struct.pack("<I1sI1s", 1, b"a", 2**32 - 1, b"b"), "text[1]: it runs past the end"),
        ({}, b"\0\0", "text[0]: it runs past the end"),
        ({"parameters": {"binary_data_size": 9}}, b"\0" * 8, "8 bytes follow"),
        ({"name": "texts", "data": ["a", "b"]}, b"", 'send only "text"'),
    ],
)
def test_bad_bytes(texts, changes, binary, words):
    size = {"parameters": {"binary_data_size": len(binary)}} if binary else {}
    head = json.dumps(
        {"inputs": [{"name": "text", "datatype": "BYTES", "shape": [2]} | size | changes]}
    ).encode()
    reply = texts.post(
        "/v2/models/embedder/infer", head + binary, {"Inference-Header-Content-Length": len(head)}
    )

    assert reply.status == 400
    assert words in reply.error
