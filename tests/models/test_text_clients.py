"""The clients of the routes for text, unmodified. They are here since they take long to install."""

import asyncio
import socket

import numpy as np
import pytest

from e2e import text_models
from e2e.helpers import config
from e2e.text_models import CLASS_LOGITS, LABELS, RANK_LOGITS, embedding, logits, sigmoid, softmax, unit
from support import Server, assert_close

pytestmark = pytest.mark.small

KEY = "dummy"
QUERY, TEXTS = "the sea", ["rivers run", "the 字 is salty", "ada met", "new york"]
VECTORS = np.array([embedding(text) for text in TEXTS])
SCORES = sigmoid(np.array([logits(RANK_LOGITS, QUERY, text)[0] for text in TEXTS]))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clients")
    (folder / "keys").write_text(KEY)
    with Server(text_models.save_all(folder / "models"), *config(folder, keys_file="keys")) as server:
        yield f"http://{server.address}"


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """A client is imported after this, and fails its test if it so much as looks another host up."""
    strangers, look_up = [], socket.getaddrinfo

    def guarded(host, *args, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strangers.append(host)
            raise OSError(f"{host} is not the server")
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    yield
    assert strangers == []


def assert_near(values, expected):
    assert_close(np.array(values, np.float32), np.array(expected, np.float32))


def test_openai(url):
    import openai

    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        for options in ({}, {"encoding_format": "float"}):
            answer = client.embeddings.create(model="org/embedder", input=TEXTS, **options)
            assert_near([each.embedding for each in answer.data], VECTORS)
            assert answer.usage.total_tokens == 18
        short = client.embeddings.create(model="embedder", input=TEXTS[0], dimensions=2)
        assert_near(short.data[0].embedding, unit(VECTORS[0, :2]))
        assert sorted(each.id for each in client.models.list()) == [
            "classifier",
            "embedder",
            "ranker",
            "tagger",
        ]
        assert client.models.retrieve("org/embedder").id == "embedder"

        with pytest.raises(openai.NotFoundError) as caught:
            client.embeddings.create(model="absent", input="sea")
        assert caught.value.code == "model_not_found"
        with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length") as caught:
            client.embeddings.create(model="embedder", input=[[6, 7]])
        assert caught.value.param == "input"
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").embeddings.create(model="embedder", input="sea")


@pytest.mark.parametrize("kind", ["Client", "ClientV2"])
def test_cohere(url, kind):
    import cohere

    client = getattr(cohere, kind)(KEY, base_url=url)
    results = client.rerank(model="ranker", query=QUERY, documents=TEXTS, top_n=3).results
    best = np.argsort(-SCORES)[:3].tolist()

    assert [each.index for each in results] == best
    assert_near([each.relevance_score for each in results], SCORES[best])
    with pytest.raises(cohere.BadRequestError, match="the list is empty"):
        client.rerank(model="ranker", query=QUERY, documents=[])
    if kind == "Client":
        answer = client.rerank(
            query=QUERY, documents=[{"text": text} for text in TEXTS], return_documents=True
        )
        assert answer.results[0].document.text == TEXTS[best[0]]


def test_hugging_face(url):
    from huggingface_hub import InferenceClient
    from huggingface_hub.errors import BadRequestError

    embedder, classifier, tagger = (
        InferenceClient(model=f"{url}/models/{name}", token=KEY)
        for name in ("embedder", "classifier", "tagger")
    )
    scores = softmax(logits(CLASS_LOGITS, QUERY))
    [label] = classifier.text_classification(QUERY, top_k=1)
    entities = tagger.token_classification("字 Ada in New York")

    assert_near(embedder.feature_extraction(TEXTS[0]), VECTORS[0])
    assert_near(embedder.feature_extraction(TEXTS, normalize=True, truncate=True), [*map(unit, VECTORS)])
    assert_near(
        embedder.sentence_similarity(QUERY, TEXTS), [unit(embedding(QUERY)) @ unit(v) for v in VECTORS]
    )
    assert (label.label, label.score) == (LABELS[scores.argmax()], pytest.approx(scores.max(), abs=1e-5))
    assert [(each.entity_group, each.start, each.end) for each in entities] == [("PER", 2, 5), ("LOC", 9, 17)]
    endpoint = InferenceClient(model=f"{url}/models/embedder", token=KEY, provider="hf-inference")
    assert endpoint.health_check()
    assert endpoint.get_endpoint_info()["model_id"] == "embedder"
    with pytest.raises(BadRequestError, match='"stride" is not supported'):
        tagger.token_classification("ada", stride=2)


def test_langchain(url):
    from langchain_openai import OpenAIEmbeddings

    model = OpenAIEmbeddings(
        model="embedder", base_url=f"{url}/v1", api_key=KEY, check_embedding_ctx_length=False
    )

    assert_near(model.embed_documents(TEXTS * 300), [*VECTORS] * 300)
    assert_near(asyncio.run(model.aembed_query(TEXTS[0])), VECTORS[0])


def test_llamaindex(url):
    from llama_index.embeddings.openai_like import OpenAILikeEmbedding
    from llama_index.embeddings.text_embeddings_inference import TextEmbeddingsInference

    model = OpenAILikeEmbedding(model_name="embedder", api_base=f"{url}/v1", api_key=KEY)
    assert_near(model.get_text_embedding_batch(TEXTS), VECTORS)
    for base in (url, f"{url}/models/embedder"):
        model = TextEmbeddingsInference(model_name="embedder", base_url=base, auth_token=KEY)
        assert_near(model.get_text_embedding_batch(TEXTS), [*map(unit, VECTORS)])
        assert_near(model.get_query_embedding(QUERY), unit(embedding(QUERY)))
