"""Fails each allocation of an operation in turn: once, and then for good.

The operation must be done rightly or refused as a shortage, and the next request must work. Under ASan the
server's exit shows that nothing leaked.
"""

import gzip
import http.client
import json
import mmap
import shutil
import signal
import struct
import zlib
from contextlib import contextmanager, suppress
from itertools import count, cycle

import numpy as np
import onnxruntime
import pytest

from e2e import photo_models, table_models, zoo
from e2e.helpers import ADMIN, admin_settings, assert_refused
from e2e.text_cases import CASES as TEXT_CASES
from e2e.text_exports import PLAIN, WIDTH, graph, save_export
from support import (
    BINARY,
    Server,
    assert_outputs_close,
    json_request,
    random_inputs,
    reference,
    save_model,
)
from support.decoders import PAIRS, PassedCaches, decoder
from support.http2 import Http2, framed
from support.huggingface import make_config, save_checkpoint
from support.oip import GRPC, Ask
from support.photos import saved, scene
from support.process import has_asan
from support.questions import Question, ask, assert_agrees
from support.recording import recording
from support.text_folders import dense, save_stages
from support.texts import Text, packed_inputs

NEVER = 2**62
SMALL = random_inputs(x=[2, 4])
PADDED = {
    "dims": {"batch": [2], "sequence": [4]},
    "pad": {"dims": ["sequence"]},
    "batching": {"dim": "batch", "max_size": 2},
    "defaults": {"mask": 1},
    "labels": "labels.txt",
}


class Scarce(Server):
    def __init__(self, folder, lasting, **settings):
        path = folder / "demand"
        path.write_bytes(bytes(24))
        with path.open("r+b") as file:
            self.demand = mmap.mmap(file.fileno(), 24)
        self.lasting = lasting
        super().__init__(
            folder / "models",
            *GRPC,
            *admin_settings(folder, delegates="none", workers=1, threads=1, **settings),
            program=BINARY.parent / "tests" / "stress" / "hotshape",
            env={"SCARCITY": str(path)},
        )

    @contextmanager
    def failing(self, number):
        self.demand[:] = struct.pack("3q", number, NEVER if self.lasting else number, 0)
        try:
            yield
        finally:
            self.demand[:16] = bytes(16)

    def sweep(self, attempt, check=lambda reply: None, afterwards=lambda: None):
        """`attempt` gives a reply, or None. It goes on until one has needed fewer allocations than failed."""
        for number in count(1):
            try:
                with self.failing(number):
                    reply = attempt()
            except (ConnectionError, http.client.IncompleteRead):
                # There may be no memory to take the connection or to word the refusal.
                assert self.lasting or number <= 2, f"allocation {number}\n{self.log[-3000:]}"
                reply = None
            is_last = struct.unpack("3q", self.demand)[2] < number
            assert self.process.poll() is None, f"allocation {number}\n{self.log[-3000:]}"
            if reply and (reply.status == 200 or is_last):
                check(reply)
            elif reply:
                assert_refused(reply, 503, "memory")
            afterwards()
            if is_last:
                assert number > 3
                print(f"{number - 1} faults")
                return

    def load(self, name="m"):
        return self.post(f"/v2/repository/models/{name}/load", b"", ADMIN)


@pytest.fixture(params=["once", "lasting"])
def serve(request, tmp_path):
    (tmp_path / "models").mkdir()
    return lambda **settings: Scarce(tmp_path, request.param == "lasting", **settings)


@pytest.fixture
def home(tmp_path, serve):
    folder = tmp_path / "models" / "m"
    folder.mkdir()
    (folder / "labels.txt").write_text("one\ntwo\n")
    return folder


def answers(model, inputs):
    expected = reference(model, inputs)
    return lambda reply: assert_outputs_close(dict(reply.outputs), expected)


def content(reply):
    """An answer goes uncompressed if there is no memory to compress it."""
    return zlib.decompress(reply.body) if "Content-Encoding" in reply.headers else reply.body


def is_done(reply):
    assert reply.status == 200, reply.error


REQUESTS = {
    "json": ("/v2/models/m/infer", json_request(SMALL, id="7", outputs=[{"name": "logits"}]), {}),
    "classes": (
        "/v2/models/m/infer",
        json_request(SMALL, outputs=[{"name": "logits", "parameters": {"classification": 2}}]),
        {},
    ),
    # Each of these tokens makes jansson's lexer grow its buffer.
    "long tokens": (
        "/v2/models/m/infer",
        json_request(SMALL, parameters={"a": 10**14, "b": 2.0**-200, "c": "é" * 40}),
        {},
    ),
    "escaped keys": (
        "/v2/models/m/infer",
        json.dumps(json_request(SMALL)).replace('"data"', r'"d\u0061ta"'),
        {},
    ),
    "large": ("/v2/models/m/infer", json_request(random_inputs(x=[4000, 4])), {"Accept-Encoding": "deflate"}),
    "gzip": ("/v2/models/m/infer", json_request(SMALL), {"Content-Encoding": "gzip"}),
    "columns": ("/v1/models/m:predict", {"inputs": {"x": SMALL["x"].tolist()}}, {}),
    "rows": ("/v1/models/m:predict", {"instances": SMALL["x"].tolist()}, {}),
    "index": ("/v2/repository/index", {"ready": True}, {}),
}


@pytest.mark.parametrize("kind", REQUESTS)
def test_a_request(serve, home, kind):
    def attempt():
        """Its white space is new each time, or the server would have its parsed form at hand."""
        text = body if isinstance(body, str) else json.dumps(body)
        data = (text + f"{next(numbers):016b}".replace("0", " ").replace("1", "\t")).encode()
        return server.post(path, gzip.compress(data) if "Content-Encoding" in headers else data, headers)

    def is_as_ever(reply):
        assert (reply.status, content(reply)) == (200, content(usual))

    path, body, headers = REQUESTS[kind]
    numbers = count()
    save_model(zoo.dense(), home / "model.onnx", {"labels": {"logits": "labels.txt"}})
    with serve() as server:
        usual = attempt()
        server.sweep(attempt, is_as_ever, lambda: is_as_ever(attempt()))


@pytest.mark.parametrize(
    ("method", "data"),
    [
        (
            "ModelInfer",
            framed(Ask("m", SMALL, id="7", outputs={"logits": {"classification": 2}}, typed=True)),
        ),
        ("ModelStreamInfer", framed(Ask("m", random_inputs(x=[2000, 4]), id="7")) + framed(Ask("m", {}))),
        ("ModelConfig", framed(b"\x0a\x01m")),
    ],
    ids=["unary", "stream", "config"],
)
def test_a_grpc_call(serve, home, method, data):
    """A shortage may also close the connection, reset the call, or be an error within a stream."""

    def call():
        with Http2(server.grpc_address) as wire:
            begun = wire.begin(method, {"authorization": "Bearer key"})
            wire.send(begun, data, end=True)
            wire.wait_until(lambda: begun.has_ended or wire.is_closed)
        return begun

    def attempt():
        with suppress(ConnectionError):
            made = call()
            for message, expected in zip(made.messages, usual.messages, strict=False):
                assert message == expected or b"memory" in message
            if "grpc-status" in made.fields:
                assert made.outcome[0] == 14 or len(made.messages) == len(usual.messages), made.outcome

    def is_as_ever():
        assert call().messages == usual.messages
        server.wait_until(lambda: server.metric("hotshape_grpc_connections") == 0)

    save_model(zoo.dense(), home / "model.onnx")
    with serve() as server:
        usual = call()
        assert usual.outcome == (0, "")
        is_as_ever()
        server.sweep(attempt, afterwards=is_as_ever)


def test_a_triton_config_is_loaded_again(serve, home):
    def is_as_configured():
        assert list(server.infer("m", random_inputs(x=[1, 2, 2]))) == ["probabilities"]
        assert server.get("/v2/models/m").json()["versions"] == ["1"]

    for version in "12":
        save_model(zoo.dense(), home / version / "net.onnx")
    (home / "config.pbtxt").write_text("""default_model_filename: "net.onnx" max_batch_size: 2
        version_policy { specific { versions: 1 } } parameters { key: "a" value { string_value: "b" } }
        input { name: "x" dims: [2, 2] reshape { shape: 4 } }
        output { name: "probabilities" label_filename: "labels.txt" }""")
    with serve() as server:
        server.sweep(server.load, is_done, is_as_configured)


@pytest.mark.parametrize(
    "path", ["/v2", "/v2/models/m", "/v2/models/m/config", "/v2/models/m/variants", "/v1/models/m/metadata"]
)
def test_a_question(serve, home, path):
    def is_as_ever(reply):
        assert (reply.status, reply.body) == (200, usual.body)

    save_model(zoo.dense(), home / "model.onnx", {"dims": {"batch": [1]}})
    with serve() as server:
        server.post_tensors("m", SMALL)
        usual = server.get(path)
        server.sweep(lambda: server.get(path), is_as_ever, lambda: is_as_ever(server.get(path)))


@pytest.mark.parametrize("path", ["/metrics", "/v2/models/stats", "/ui/status"])
def test_a_report(serve, home, path):
    save_model(zoo.dense(), home / "model.onnx")
    with serve() as server:
        server.sweep(lambda: server.get(path), is_done, lambda: is_done(server.get(path)))


@pytest.mark.parametrize("model", [zoo.dense(), zoo.for_workers(zoo.dense())], ids=["static", "late"])
def test_a_new_shape(serve, home, model):
    other = random_inputs(x=[3, 4])
    is_right = answers(model, other)
    save_model(model, home / "model.onnx")
    with serve(max_cached_variants=1) as server:
        server.sweep(
            lambda: server.post_tensors("m", SMALL),
            answers(model, SMALL),
            lambda: is_right(server.post_tensors("m", other)),
        )


def test_padding_and_batching(serve, home):
    asked, other = zoo.tokens(1, 3), zoo.tokens(1, 2)
    is_right = answers(zoo.lookup(), other)
    save_model(zoo.lookup(), home / "model.onnx", PADDED)
    with serve(max_cached_variants=1) as server:
        server.sweep(
            lambda: server.post_tensors("m", {"ids": asked["ids"]}),
            answers(zoo.lookup(), asked),
            lambda: is_right(server.post_tensors("m", other)),
        )


def test_a_first_load(serve, home):
    def use_and_unload():
        if server.get("/v2/models/m/ready").status == 200:
            is_right(server.post_tensors("m", inputs))
            is_done(server.post("/v2/repository/models/m/unload", b"", ADMIN))

    inputs = zoo.tokens(1, 3)
    is_right = answers(zoo.lookup(), inputs)
    with serve() as server:
        save_model(zoo.lookup(), home / "model.onnx", PADDED)
        server.sweep(server.load, is_done, use_and_unload)


@pytest.mark.parametrize("program", ["external", "two_methods_lowered"])
def test_a_program_is_loaded_again(serve, tmp_path, program):
    model = recording(program, "forward" if program == "external" else "encode")
    model.install(tmp_path / "models")
    with serve() as server:
        server.sweep(lambda: server.load(model.name), is_done, lambda: model.replay(server))


def test_a_checkpoint_is_loaded_again(serve, home):
    def is_as_ever():
        assert_outputs_close(server.infer("m", inputs), usual)

    index = save_checkpoint(home, make_config("mpnet", num_hidden_layers=1), shards=2)
    (home / "model.json").write_text(json.dumps({"file": index.name, "method": "packed_first"}))
    inputs = packed_inputs([Text(np.arange(5), np.zeros(5))], 8, 2)
    with serve() as server:
        usual = server.infer("m", inputs)
        server.sweep(server.load, is_done, is_as_ever)


@pytest.mark.parametrize("name", ["prompts", "reranker", "tagger"])
def test_texts(serve, home, name):
    def attempt():
        return server.post("/models/m", {"inputs": ["the cat", "New York".ljust(2000)]})

    def is_as_ever(reply):
        is_done(reply)
        assert_agrees(reply.json(), usual.json())

    TEXT_CASES[name][0](home)
    with serve() as server:
        usual = attempt()
        server.sweep(attempt, is_as_ever, lambda: is_as_ever(attempt()))


def test_a_text_model_is_loaded_again(tmp_path):
    def is_as_ever():
        assert_agrees(ask(server, "m", question), usual)

    question = Question("embed", ["the cat"])
    save_stages(save_export(tmp_path / "models" / "m", graph(PLAIN)), stages=[dense(WIDTH, 3)], width=WIDTH)
    with Scarce(tmp_path, lasting=False) as server:
        usual = ask(server, "m", question)
        server.sweep(server.load, is_done, is_as_ever)


PHOTOS = {"inputs": [photo_models.b64(saved(scene(30, 20), kind)) for kind in ("JPEG", "PNG", "WEBP")]}
TASKS = {
    "labels": (photo_models.classifier(), {"preprocessor_config": photo_models.VIT}, "/models/m", PHOTOS),
    "boxes": (photo_models.yolo(), {}, "/models/m", PHOTOS),
    "records": (table_models.payments(), {}, "/v1/models/m:predict", {"instances": [table_models.RECORD]}),
}


@pytest.mark.parametrize("name", TASKS)
def test_photos_and_records(tmp_path, name):
    def attempt():
        return server.post(path, body)

    def is_as_ever(reply):
        assert (reply.status, reply.body) == (200, usual.body)

    model, files, path, body = TASKS[name]
    photo_models.save_folder(tmp_path / "models" / "m", model, **files)
    with Scarce(tmp_path, lasting=False) as server:
        usual = attempt()
        server.sweep(attempt, is_as_ever, lambda: is_as_ever(attempt()))
        server.sweep(server.load, is_done, lambda: is_as_ever(attempt()))


def test_a_hangup(serve, home, tmp_path):
    """The model has changed each time. It serves as it was or as it is, and is never removed."""

    def count_reloads():
        return server.log.count("the reload is")  # complete, or given up

    def change_and_reload():
        shutil.copy(next(files), home / "model.onnx")
        before = count_reloads()
        server.process.send_signal(signal.SIGHUP)
        server.wait_until(lambda: count_reloads() > before)

    def serves_one_of_them():
        logits = server.infer("m", SMALL)["logits"]
        assert any(np.allclose(logits, each, atol=1e-5) for each in expected)

    paths = [save_model(zoo.dense(2, seed), tmp_path / f"{seed}.onnx") for seed in range(2)]
    files, expected = cycle(paths), [reference(path, SMALL)["logits"] for path in paths]
    shutil.copy(next(files), home / "model.onnx")
    with serve() as server:
        server.sweep(change_and_reload, afterwards=serves_one_of_them)


@pytest.mark.skipif(not has_asan(BINARY), reason="it is ASan that looks for leaks")
def test_a_leak_would_be_noticed(tmp_path):
    save_model(zoo.dense(), tmp_path / "models" / "m.onnx")
    with (
        pytest.raises(AssertionError, match="LeakSanitizer"),
        Scarce(tmp_path, lasting=False) as server,
        server.failing(-1),
    ):
        is_done(server.post_tensors("m", SMALL))


def test_a_sequence_is_as_it_was_after_a_shortage(serve, home):
    """Each attempt is the token for which the caches grow. If that has failed, it is sent again."""

    def send(inputs, **flags):
        return server.post_tensors(
            "m", inputs, parameters={"sequence_id": 1, "binary_data_output": True, **flags}
        )

    def afterwards():
        nonlocal is_answered
        if not is_answered:
            check(send(token))
        assert_outputs_close(dict(send(token).outputs), after)
        is_answered = False
        is_done(send(prompt, sequence_start=True))

    def check(reply):
        nonlocal is_answered
        assert_outputs_close(dict(reply.outputs), expected)
        is_answered = True

    prompt, token = ({"input_ids": np.ones((1, count), np.int64)} for count in (64, 1))
    passing = PassedCaches(onnxruntime.InferenceSession(decoder("masked").SerializeToString()))
    _, expected, after = map(passing, [prompt, token, token])
    is_answered = False
    save_model(decoder("masked"), home / "model.onnx", PAIRS)
    with serve() as server:
        is_done(send(prompt, sequence_start=True))
        afterwards()
        server.sweep(lambda: send(token), check, afterwards)


def test_the_first_request_of_a_decoder(serve, home):
    prompt = {"input_ids": np.ones((1, 2), np.int64)}
    expected = PassedCaches(onnxruntime.InferenceSession(decoder("unmasked").SerializeToString()))(prompt)
    parameters = {"sequence_id": 1, "sequence_start": True, "sequence_end": True}
    save_model(decoder("unmasked"), home / "model.onnx", PAIRS)
    with serve() as server:
        server.sweep(
            lambda: server.post_tensors("m", prompt, parameters=parameters),
            lambda reply: assert_outputs_close(dict(reply.outputs), expected),
        )
