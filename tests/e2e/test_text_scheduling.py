"""How texts share the workers, and what ends a request about texts early."""

import json

import pytest

from e2e.helpers import assert_refused, config, open_socket, read_reply, reload, waiting
from e2e.text_cases import EMBED, TEXTS, recorded
from support import Server
from support.questions import ask, assert_agrees
from support.text_folders import edit_json, save_embedder, save_stages, save_transformer

MANY = ["a " * 126] * 2048


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """MANY takes it over a teraflop, and one text a few milliseconds."""
    folder = tmp_path_factory.mktemp("slow") / "m"
    save_transformer(folder, hidden_size=96, intermediate_size=4096, num_hidden_layers=4)
    return save_stages(folder, width=96, transformer={"max_seq_length": 128})


def send_texts(server, texts):
    body = json.dumps({"inputs": texts}).encode()
    connection = open_socket(server)
    connection.sendall(
        b"POST /models/m HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    )
    return connection


def texts_run(server):
    return server.metric("hotshape_texts_total")


@pytest.mark.parametrize("options", [[], ["--workers", 1], ["--workers", 3, "--threads", 1]])
def test_a_large_request_holds_up_no_other_and_stops_when_its_client_leaves(slow, options):
    with Server(slow, *options) as server:
        with send_texts(server, MANY):
            server.wait_until(lambda: texts_run(server) > 0)
            for texts in (["a query"], MANY[:10]):
                assert len(server.post("/models/m", {"inputs": texts}).json()) == len(texts)
            assert texts_run(server) < len(MANY) / 2
        server.wait_until(lambda: waiting(server, "m") == 0)

        assert texts_run(server) < len(MANY)
        assert server.metric("hotshape_requests_total", code="499") == 1


def test_a_deadline_ends_the_work_and_gives_its_memory_back(slow, tmp_path):
    with Server(slow, "--workers", 1, *config(tmp_path, request_timeout_seconds=0.3)) as server:
        levels = []
        for _ in range(3):
            assert_refused(server.post("/models/m", {"inputs": MANY}), 504, "request_timeout_seconds")
            server.wait_until(lambda: waiting(server, "m") == 0)
            levels.append(server.metric("hotshape_memory_used_bytes"))

        assert texts_run(server) < len(MANY)
        assert levels[2] - levels[1] < len(MANY) * 128 * 4


def test_a_full_queue_refuses_texts(slow, tmp_path):
    with Server(slow, "--workers", 1, *config(tmp_path, max_queue=1)) as server:
        with send_texts(server, MANY), send_texts(server, MANY):
            server.wait_until(lambda: waiting(server, "m") == 2)
            assert_refused(server.post("/models/m", {"inputs": "a"}), 503, "max_queue")
        server.wait_until(lambda: waiting(server, "m") == 0)
        assert server.post("/models/m", {"inputs": "a"}).status == 200


def test_results_count_against_the_memory_budget(tmp_path):
    labels = [f"L{index}" for index in range(1000)]
    folder = save_transformer(tmp_path / "m", head="ForTokenClassification", labels=labels)

    with Server(folder, *config(tmp_path, max_memory_bytes=100 << 20)) as server:
        assert_refused(server.post("/models/m", {"inputs": MANY}), 503, "memory")
        assert server.post("/models/m", {"inputs": MANY[:2]}).status == 200


def test_a_request_ends_on_the_model_that_it_began_on(tmp_path):
    folder = tmp_path / "m"
    save_stages(save_transformer(folder, hidden_size=96, intermediate_size=4096), width=96)

    with Server(folder) as server, send_texts(server, MANY[:120]) as connection:
        server.wait_until(lambda: texts_run(server) > 0)
        edit_json(folder / "config_sentence_transformers.json", truncate_dim=5)
        reload(server)

        assert len(server.post("/models/m", {"inputs": "a"}).json()) == 5
        assert {len(vector) for vector in read_reply(connection).json()} == {96}


def test_texts_and_tokens_are_counted(tmp_path):
    with Server(save_embedder(tmp_path / "m")) as server:
        lengths = [len(each) for each in server.post("/tokenize", {"inputs": TEXTS}).json()]
        assert_agrees(ask(server, "m", EMBED[0]), recorded()["plain"][0])
        server.wait_until(lambda: texts_run(server) == len(TEXTS))
        [statistics] = server.get("/v2/models/m/stats").json()["model_stats"]

        assert server.metric("hotshape_tokens_total") == sum(min(length, 48) for length in lengths)
        assert server.metric("hotshape_truncated_texts_total") == 1
        assert server.metric("hotshape_filler_tokens_total") > 0
        assert server.metric("hotshape_batch_size_sum") == statistics["inference_count"] == len(TEXTS)
        assert server.metric("hotshape_compute_seconds_count") == 1
        assert server.metric("hotshape_requests_total", code="200") == 2
