"""The Open Inference Protocol and Triton's extensions. Each test runs over HTTP and over gRPC."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e import photo_models, table_models, text_models, zoo
from e2e.helpers import ADMIN, FOR_EVER, admin_settings, config, extremes, occupied, refused, waiting
from support import (
    DATATYPES,
    Server,
    assert_close,
    assert_outputs_close,
    random_inputs,
    reference,
    save_model,
)
from support.oip import CONTENTS, GRPC, Ask
from support.photos import saved, scene

ODD_NAME = 'odd "name"+é'
X = random_inputs(x=[2, 4])
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"


@pytest.fixture
def client(server, transport):
    with transport.of(server) as connected:
        yield connected


# Describing


def test_health(client):
    assert client.is_live() and client.is_ready()
    assert client.is_ready("dense") and client.is_ready(ODD_NAME, "3")
    assert not client.is_ready("absent") and not client.is_ready("dense", "2")


def test_a_server_that_is_loading_is_live_but_not_ready(never_ready, transport):
    with Server(never_ready, *GRPC, ready=False) as server, transport.of(server) as client:
        assert client.is_live()
        assert not client.is_ready() and not client.is_ready("m")
        with refused(503, "loading"):
            client.ask(Ask("m", X))


def test_metadata(client):
    assert client.describe()["name"] == "hotshape"
    assert "model_repository" in client.describe()["extensions"]
    assert client.describe(ODD_NAME) == {
        "name": ODD_NAME,
        "versions": ["3"],
        "platform": "onnx_onnxv1",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 4]}],
        "outputs": [
            {"name": "logits", "datatype": "FP32", "shape": [-1, 3]},
            {"name": "probabilities", "datatype": "FP32", "shape": [-1, 3]},
        ],
    }
    scalar = client.config("scale", "1")["input"][1]
    assert (scalar["data_type"], scalar["dims"], scalar["reshape"]) == ("TYPE_FP32", [1], {"shape": []})


@pytest.mark.parametrize(
    ("name", "version", "hint"), [("Dense", "", 'did you mean "dense"'), ("dense", "2", "version 1")]
)
def test_not_found(client, name, version, hint):
    for call in (client.describe, client.config, lambda *names: client.ask(Ask(name, X, version))):
        with refused(404, hint):
            call(name, version)


@pytest.mark.parametrize("kind", ["system", "cuda"])
def test_shared_memory_can_be_cleared_but_not_used(client, kind):
    client.unregister(kind)
    client.unregister(kind, "input")
    assert client.regions(kind) == []
    with refused((400, 501), "shared memory is not supported"):
        client.register(kind, "input")
    with refused(400, "shared_memory_region"):
        client.ask(Ask("dense", X, outputs={"logits": {"shared_memory_region": "output"}}))


# Inference


@pytest.mark.parametrize("coding", [None, "gzip", "deflate"])
@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("rows", [1, 3000])
def test_an_answer(client, rows, typed, coding):
    inputs = random_inputs(x=[rows, 4])
    answer = client.ask(Ask(ODD_NAME, inputs, id='a"\0é', typed=typed, coding=coding))

    assert_outputs_close(answer.outputs, reference(zoo.dense(), inputs))
    assert (answer.model, answer.version, answer.id) == (ODD_NAME, "3", 'a"\0é')
    assert answer.parameters == {"variant": f"x={rows}x4"}


def assert_echoed(answer, inputs):
    outputs = {name: (values.dtype, values.tobytes()) for name, values in answer.outputs.items()}
    assert outputs == {f"out_{name}": (values.dtype, values.tobytes()) for name, values in inputs.items()}


@pytest.mark.parametrize("repeats", [0, 1, 2001])
def test_every_datatype_comes_back_bit_for_bit(client, repeats):
    """The odd lengths leave most tensors misaligned. The longest are sent from where the model wrote them."""
    inputs = {name: np.tile(extremes(dtype), repeats) for name, dtype in DATATYPES.items()}
    assert_echoed(client.ask(Ask("echo", inputs)), inputs)


def test_every_typed_value_comes_back_bit_for_bit(tmp_path, transport):
    inputs = {name: extremes(DATATYPES[name]) for name in CONTENTS if name != "BYTES"}
    model = save_model(zoo.echo(list(inputs)), tmp_path / "m.onnx")
    with Server(model, *GRPC) as server, transport.of(server) as client:
        assert_echoed(client.ask(Ask("m", inputs, typed=True)), inputs)


def test_a_large_tensor_round_trips(client):
    inputs = random_inputs(FP32=[5_000_000])
    assert_echoed(client.ask(Ask("echo32", inputs)), inputs)


def test_outputs_come_as_requested(client):
    expected = reference(zoo.dense(), X)
    for wanted in (["probabilities", "logits"], ["logits"]):
        answer = client.ask(Ask("dense", X, outputs={name: {} for name in wanted}))
        assert_outputs_close(answer.outputs, {name: expected[name] for name in wanted})


def test_classes(client):
    answer = client.ask(Ask("dense", X, outputs={"logits": {"classification": 2}}))
    found = [[int(each.split(":")[1]) for each in row] for row in answer.outputs["logits"]]
    assert found == np.argsort(-reference(zoo.dense(), X)["logits"])[:, :2].tolist()


@pytest.mark.parametrize("shape", [(), (1,)])
def test_scalars(client, shape):
    inputs = {"factor": np.full(shape, 2, np.float32), "x": np.array([1, 3], np.float32)}
    assert [each.tolist() for each in client.ask(Ask("scale", inputs)).outputs.values()] == [[2, 6], -2]


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (Ask("dense", {}), ['input "x" is missing']),
        (Ask("dense", {"X": X["x"]}), ['did you mean "x"']),
        (Ask("dense", {"x": X["x"].astype(np.float64)}), ["the datatype is FP64", "takes FP32"]),
        (Ask("dense", random_inputs(x=[2, 5])), ['"x"', "[2,5]"]),
        (Ask("dense", X, outputs={"logit": {}}), ['did you mean "logits"']),
        (Ask("dense", X, outputs={"logits": {"classification": -1}}), ["a number of classes"]),
        (Ask("dense", X, parameters={"timeout": "soon"}), ["microseconds"]),
        (Ask("lookup", {"ids": np.array([[10]]), "mask": np.array([[1]])}), ["index 10"]),
    ],
)
def test_a_bad_request(client, ask, words):
    with refused(400, *words):
        client.ask(ask)


# BYTES


@pytest.mark.parametrize("typed", [False, True])
def test_strings(tmp_path, transport, typed):
    words = np.array([["Oslo", "", "東京"], ["a\0b", "Oslo", "x" * 9000]], object)
    model = save_model(table_models.words(), tmp_path / "m.onnx")
    with Server(model, *GRPC) as server, transport.of(server) as client:
        assert client.ask(Ask("m", {"x": words}, typed=typed)).outputs["y"].tolist() == words.tolist()


@pytest.mark.parametrize("typed", [False, True])
def test_texts(texts, transport, typed):
    sentences = ["the sea is salty", "rivers run 字"]
    inputs = {"text": np.array(sentences, object)}
    with transport.of(texts) as client:
        plain = client.ask(Ask("embedder", inputs, typed=typed)).outputs
        unit = client.ask(Ask("embedder", inputs, typed=typed, parameters={"normalize": True})).outputs
        best = client.ask(Ask("classifier", inputs, typed=typed, outputs={"scores": {"classification": 1}}))
        with refused(400, 'or send only "text"'):
            client.ask(Ask("embedder", {"texts": inputs["text"]}))

    vectors = np.array([text_models.embedding(each) for each in sentences])
    assert_outputs_close(plain, {"embedding": vectors})
    assert_close(unit["embedding"], np.array(list(map(text_models.unit, vectors))))
    assert [each.split(":", 2)[2] for (each,) in best.outputs["scores"]] == [
        text_models.LABELS[text_models.logits(text_models.CLASS_LOGITS, each).argmax()] for each in sentences
    ]


@pytest.mark.parametrize("coding", [None, "gzip"])
def test_photos(tmp_path, transport, coding):
    photos = [scene(photo_models.SIDE, photo_models.SIDE, seed) for seed in range(3)]
    pixels = np.array(photos, np.float32).transpose(0, 3, 1, 2) / 127.5 - 1
    files = np.array([saved(each, "PNG") for each in photos], object)
    photo_models.save_folder(tmp_path, photo_models.classifier(), preprocessor_config=photo_models.VIT)
    with Server(f"m={tmp_path}", *GRPC) as server, transport.of(server) as client:
        answer = client.ask(Ask("m", {"image": files}, parameters={"raw_scores": True}, coding=coding))
    assert_close(
        answer.outputs["scores"], reference(photo_models.classifier(), {"pixel_values": pixels})["logits"]
    )


# The server's own rules


def test_requests_are_batched_and_counted(tmp_path, transport):
    def ask(seed):
        inputs = random_inputs(seed, x=[1, 4])
        assert_outputs_close(client.ask(Ask("m", inputs)).outputs, reference(zoo.dense(), inputs))

    settings = {
        "batching": {"dim": "batch", "max_size": 4, "max_delay_us": 60_000_000},
        "dims": {"batch": [4]},
    }
    model = save_model(zoo.dense(), tmp_path / "m.onnx", settings)
    with Server(model, *GRPC) as server, transport.of(server) as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(4)))
        with refused(400):
            client.ask(Ask("m", {}))
        (counted,) = client.statistics("m")
        assert client.statistics() == [counted]
        assert (counted["name"], counted["inference_count"], counted["execution_count"]) == ("m", 4, 1)
        assert [counted["inference_stats"][each]["count"] for each in ("success", "fail")] == [4, 1]
        assert [each["batch_size"] for each in counted["batch_stats"]] == [4]
        assert [server.metric("hotshape_requests_total", code=code) for code in ("200", "400")] == [4, 1]


def test_limits(tmp_path, transport):
    for name, model in (("endless", zoo.endless()), ("dense", zoo.dense())):
        save_model(model, tmp_path / "models" / f"{name}.onnx")
    settings = config(tmp_path, workers=1, max_queue=0, max_body_bytes=10_000)
    with Server(tmp_path / "models", *GRPC, *settings) as server, transport.of(server) as client:
        with refused(413, "max_body_bytes"):
            client.ask(Ask("dense", random_inputs(x=[700, 4])))
        with refused(413, "max_inflated_bytes"):
            client.ask(Ask("dense", {"x": np.zeros((700, 4), np.float32)}, coding="gzip"))
        with refused(504, '"timeout" parameter'):
            client.ask(Ask("endless", FOR_EVER, parameters={"timeout": 1000}))
        with occupied(server), refused(503, "max_queue"):
            client.ask(Ask("endless", FOR_EVER))
        server.wait_until(lambda: waiting(server, "endless") == 0)
        assert len(client.ask(Ask("dense", random_inputs(x=[600, 4]))).outputs["logits"]) == 600


def test_a_model_loads_on_demand(dense_file, tmp_path, transport):
    settings = config(tmp_path, load="on_demand", idle_unload_seconds=0.001)
    with Server(dense_file, *GRPC, *settings) as server, transport.of(server) as client:
        assert client.describe("dense")["inputs"][0]["name"] == "x"
        for coding in (None, "gzip"):
            server.wait_until(lambda: not server.post("/v2/repository/index", b"").json()[0]["loaded"])
            assert_outputs_close(
                client.ask(Ask("dense", X, coding=coding)).outputs, reference(zoo.dense(), X)
            )


def test_the_repository(dense_file, tmp_path, transport):
    row = {"name": "dense", "version": "1"}
    with (
        Server(dense_file, *GRPC, *admin_settings(tmp_path)) as server,
        transport.of(server, ADMIN) as client,
    ):
        client.unload("dense")
        assert not client.is_ready("dense") and client.index(ready=True) == []
        assert client.index() == [row | {"state": "UNAVAILABLE", "reason": "unloaded"}]
        with refused(400, '"config" is not supported'):
            client.load("dense", config="{}")
        with refused(404, "absent"):
            client.load("absent")
        client.load("dense")
        assert client.index(ready=True) == [row | {"state": "READY", "reason": ""}]


def test_keys(dense_file, tmp_path, transport):
    (tmp_path / "keys").write_text("client-key\n")
    with Server(dense_file, *GRPC, *admin_settings(tmp_path, keys_file="keys")) as server:
        for headers, words in [({}, "needs a key"), ({"Authorization": "Bearer other"}, "not one that")]:
            with transport.of(server, headers) as stranger:
                assert stranger.is_live() and stranger.is_ready() and stranger.is_ready("dense")
                for call in (stranger.describe, stranger.index, lambda: stranger.ask(Ask("dense", X))):
                    with refused(401, words):
                        call()
        with transport.of(server, {"Authorization": "Bearer client-key"}) as client:
            assert client.ask(Ask("dense", X)).model == "dense"
            with refused(403, "admin key"):
                client.unload("dense")


def test_the_access_log_has_the_trace(dense_file, tmp_path, transport):
    parent = "00f067aa0ba902b7"
    cases = {
        f"00-{TRACE}-{parent}-01": TRACE,
        f"cc-{TRACE}-{parent}-00-more": TRACE,
        f"00-{TRACE}-{parent}-01-more": None,
        f"ff-{TRACE}-{parent}-01": None,
        f"00-{TRACE.upper()}-{parent}-01": None,
        f"00-{'0' * 32}-{parent}-01": None,
        f"00-{TRACE}-{'0' * 16}-01": None,
        f"00-{TRACE}": None,
    }
    with Server(dense_file, *GRPC, *config(tmp_path, access_log=True, log_format="json")) as server:
        for traceparent in cases:
            with transport.of(server, {"traceparent": traceparent, "X-Request-Id": traceparent}) as client:
                client.ask(Ask("dense", X))
        server.wait_until(lambda: server.log.count('"access"') == len(cases) and server.log.endswith("\n"))
        lines = [each for each in map(json.loads, server.log.splitlines()) if "request_id" in each]

    assert {each["request_id"]: each.get("trace_id") for each in lines} == cases
    assert {(each["peer"], each["method"], each["status"]) for each in lines} == {("127.0.0.1", "POST", 200)}
    assert all(each["received"] > 32 and each["sent"] > 48 for each in lines)
