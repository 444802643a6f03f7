"""What a bad or unlucky request about texts gets: the cause, in the form of its route's protocol."""

import gzip
import json
import signal
from dataclasses import dataclass

import pytest

from e2e import text_models, zoo
from e2e.helpers import config, occupied, open_socket, waiting
from support import Reply, Server, save_model


@dataclass
class Route:
    protocol: str
    path: str
    model: str
    key: str  # of the list of texts

    def body(self, texts=("sea",), **fields):
        query = {"query": "the"} if self.model == "ranker" else {}
        return {"model": self.model, self.key: texts} | query | fields

    def message(self, reply: Reply, status: int) -> str:
        """Checks the status and the form."""
        answer = reply.json()
        assert reply.status == status, answer
        if self.protocol == "openai":
            assert set(answer["error"]) == {"message", "type", "param", "code"}
            assert answer["error"]["type"] == ("server_error" if status >= 500 else "invalid_request_error")
            return answer["error"]["message"]
        if self.protocol == "cohere":
            assert answer == {"message": answer["detail"], "detail": answer["message"]}
            return answer["message"]
        assert set(answer) == ({"error", "error_type"} if self.protocol == "tei" else {"error"})
        return answer["error"]


OPENAI = Route("openai", "/v1/embeddings", "embedder", "input")
COHERE = Route("cohere", "/v2/rerank", "ranker", "documents")
EMBED = Route("tei", "/embed", "embedder", "inputs")
RERANK = Route("tei", "/models/ranker/rerank", "ranker", "texts")
TASK = Route("hugging face", "/models/classifier", "classifier", "inputs")
ROUTES = [OPENAI, COHERE, EMBED, RERANK, TASK]
each_route = pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.path)


def raw(route, **fields):
    return json.dumps(route.body(**fields)).encode()


# Bodies


@each_route
@pytest.mark.parametrize(
    "broken",
    [
        b"\xff",
        b"\xc3",
        b"\xc0\x80",
        b"\xed\xa0\x80",
        b"\xf4\x90\x80\x80",
        rb"\ud83d",
        rb"\ude00",
        rb"\ud83d\n",
    ],
)
def test_broken_utf8_is_refused_by_its_place(texts, route, broken):
    reply = texts.post(route.path, raw(route, texts=["the", "sea", "X"]).replace(b"X", broken))
    assert route.message(reply, 400).startswith(f"{route.key}[2]: the text is not valid UTF-8")


@each_route
def test_lists_that_are_empty_too_long_or_of_other_things(texts, route):
    cases = [
        ([], ": the list is empty"),
        (["a"] * 2049, "[2048]: a request may have 2048"),
        (["a", None], "[1]: "),
    ]
    for inputs, words in [*cases, (7, ": expected"), (None, ": expected")]:
        assert route.message(texts.post(route.path, route.body(inputs)), 400).startswith(route.key + words)


@each_route
def test_what_is_not_a_json_object(texts, route):
    good = raw(route)
    for body, words in [
        (b"", "empty"),
        (b"[]", "an object"),
        (good[:-1], "not valid JSON"),
        (good + b"x", "nothing more"),
        (good[:-1] + b",}", "trailing comma"),
        (good.replace(b'"', b"'"), "double quotes"),
        (good.replace(b"sea", b"s\nea"), "control character"),
        (good.replace(b"sea", b"\\sea"), "an escape"),
        (good.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(good), "Content-Encoding"),
        (b"[" * 100_000, "max_json_depth"),
        (good[:-1] + b', "model": "other"}', "twice"),
    ]:
        assert words in route.message(texts.post(route.path, body), 400)


@pytest.mark.parametrize(
    ("route", "field", "value"),
    [
        *((route, "instruction", "x") for route in ROUTES),
        *((route, "truncate", "no") for route in ROUTES),
        (OPENAI, "encoding_format", "int8"),
        (OPENAI, "dimensions", 0),
        (OPENAI, "dimensions", 1.5),
        (OPENAI, "model", 7),
        (COHERE, "rank_fields", ["title", "text"]),
        (COHERE, "max_chunks_per_doc", 10),
        (COHERE, "relevant_spans", {}),
        (COHERE, "top_n", -1),
        (EMBED, "truncation_direction", "up"),
        (RERANK, "model", "embedder"),
        (TASK, "normalize", True),
        (TASK, "parameters", {"stride": 2}),
    ],
)
def test_an_option_is_never_ignored(texts, route, field, value):
    reply = texts.post(route.path, route.body(**{field: value}))

    assert route.message(reply, 400).startswith(f'"{field}"')
    if route is OPENAI and field != "instruction":
        assert reply.json()["error"]["param"] == field


@each_route
def test_a_long_text_that_may_not_be_cut(texts, route):
    reply = texts.post(route.path, route.body(["sea", "sea " * 20], truncate=False))
    assert route.message(reply, 422 if route.protocol == "tei" else 400).startswith(f"{route.key}[1]: ")


def test_the_source_of_a_comparison_is_blamed_by_name(texts):
    inputs = {"source_sentence": "sea " * 20, "sentences": ["sea"]}
    assert texts.post("/models/embedder", {"inputs": inputs, "truncate": False}).error.startswith(
        "the source"
    )


def test_tei_has_a_type_for_an_empty_list(texts):
    assert texts.post("/embed", {"inputs": []}).json()["error_type"] == "Empty"
    assert texts.post("/embed", {"inputs": {}}).json()["error_type"] == "Validation"


@pytest.mark.parametrize("ids", [[6, 7], [[6, 7]]])
def test_token_ids_are_refused_with_the_way_out(texts, ids):
    assert "check_embedding_ctx_length" in OPENAI.message(texts.post(OPENAI.path, OPENAI.body(ids)), 400)


# Models


@pytest.mark.parametrize("route", [OPENAI, COHERE, EMBED], ids=lambda route: route.path)
def test_the_wrong_model(texts, server, route):
    assert f'"{route.model}"' in route.message(
        texts.post(route.path, route.body(model=f"{route.model}s")), 404
    )
    assert "token-classification" in route.message(texts.post(route.path, route.body(model="tagger")), 400)
    assert "/v2/models/dense/infer" in route.message(server.post(route.path, route.body(model="dense")), 400)
    assert "none of" in route.message(server.post(route.path, route.body(model=None)), 404)


def test_a_model_that_cannot_answer_says_why_even_at_the_root(tmp_path):
    text_models.save_embedder(tmp_path / "bare" / "m", is_pooled=False)
    save_model(zoo.dense(), tmp_path / "bare" / "dense.onnx")
    (text_models.save_embedder(tmp_path / "broken" / "m") / "model.onnx").write_text("not a model")

    with Server(tmp_path / "bare") as server:
        assert "pooling" in EMBED.message(server.post("/embed", {"inputs": "sea"}), 400)
    with Server(tmp_path / "broken") as server:
        for reply in (server.post("/embed", {"inputs": "sea"}), server.get("/info"), server.get("/health")):
            assert "failed to load" in EMBED.message(reply, 503)
            assert reply.json()["error_type"] == "Unhealthy"


# Before the codec


@pytest.fixture
def repository(tmp_path):
    save_model(zoo.endless(), text_models.save_all(tmp_path / "models") / "endless.onnx")
    return tmp_path / "models"


def test_keys_methods_and_sizes(repository, tmp_path):
    (tmp_path / "keys").write_text("secret")
    key = {"Authorization": "Bearer secret"}
    settings = config(
        tmp_path, keys_file="keys", max_body_bytes=50_000, max_inflated_bytes=100_000, access_log=True
    )

    with Server(repository, *settings) as server:
        for route in ROUTES:
            bomb = gzip.compress(raw(route) + b" " * 100_000)
            assert server.post(route.path, route.body(), key).status == 200
            assert "needs a key" in route.message(server.post(route.path, route.body()), 401)
            assert "POST" in route.message(server.request("GET", route.path, None, key), 405)
            assert "max_body_bytes" in route.message(server.post(route.path, b" " * 50_001, key), 413)
            for body, status in [(bomb, 413), (bomb[:20], 400)]:
                route.message(server.post(route.path, body, key | {"Content-Encoding": "gzip"}), status)
            server.wait_for_log(f'path="{route.path}" status=413')
        assert server.post(OPENAI.path, {}).json()["error"]["code"] == "invalid_api_key"
        assert "needs a key" in EMBED.message(server.get("/info"), 401)
        assert server.get("/health").status == server.get("/models/ranker/health").status == 200
        assert "ranker" not in EMBED.message(server.get("/models/rankers/health"), 404)


def send(server, route, body):
    connection = open_socket(server)
    head = f"POST {route.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    connection.sendall(head.encode() + body)
    return connection


def test_a_full_queue(repository, tmp_path):
    with Server(repository, "--workers", 1, *config(tmp_path, max_queue=0)) as server:
        for route in ROUTES:
            assert server.post(route.path, route.body()).status == 200
            with occupied(server), send(server, route, raw(route)):
                server.wait_until(lambda route=route: waiting(server, route.model) == 1)
                for padding in (0, 100_000):
                    reply = server.post(route.path, raw(route) + b" " * padding)
                    assert "queue is full" in route.message(reply, 429 if route.protocol == "tei" else 503)
                    assert reply.headers["Retry-After"] == "1"
            server.wait_until(lambda route=route: waiting(server, route.model) == 0)


def test_the_deadline(repository, tmp_path):
    with Server(repository, *config(tmp_path, request_timeout_seconds=0.001)) as server:
        for route in ROUTES:
            reply = server.post(route.path, raw(route, texts=["the sea"] * 2048) + b" " * 5_000_000)
            assert "request_timeout_seconds" in route.message(reply, 504)


def test_draining(repository):
    with Server(repository) as server:
        connections = [server.connect() for _ in ROUTES]
        for connection in connections:
            connection.request("GET", "/health")
            connection.getresponse().read()
        with occupied(server):
            server.process.send_signal(signal.SIGTERM)
            server.wait_for_log("stopping")
            for route, connection in zip(ROUTES, connections, strict=True):
                connection.request("POST", route.path, raw(route))
                assert "stopping" in route.message(Reply.read(connection.getresponse()), 503)
                connection.close()
        server.process.wait()


def test_clients_that_leave_while_their_model_is_sought_leave_nothing_behind(repository):
    body = raw(OPENAI) + b" " * 2_000_000
    with Server(repository) as server:
        for _ in range(10):
            send(server, OPENAI, body).close()
        assert server.post(OPENAI.path, body).status == 200
        server.wait_until(lambda: server.metric("hotshape_in_flight_bytes") == 0)
