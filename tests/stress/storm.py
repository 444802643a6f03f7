"""Good, bad and vanishing clients, all at once, while models are reloaded. The test and the soak share it."""

import gzip
import json
import random
import signal
import socket
import struct
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from e2e import zoo
from e2e.helpers import ADMIN, FOR_EVER, admin_settings, open_socket
from support import (
    Server,
    Tensors,
    assert_outputs_close,
    binary_request,
    build_model,
    json_request,
    node,
    parse_model,
    random_inputs,
    raw_request,
    reference,
    save_model,
)
from support.http2 import Http2, framed
from support.oip import GRPC, Ask, GrpcClient, grpc_answer, grpc_request
from support.process import PATIENCE_SECONDS
from support.recording import recordings

REPORTS = ["/metrics", "/ui/status", "/v2/models/stats", "/v2/models/wide/variants", "/v2/health/ready"]
METHODS = recordings("two_methods")


@dataclass
class Model:
    proto: onnx.ModelProto
    settings: dict[str, Any]
    inputs: Callable[[int], Tensors]


def _wide() -> onnx.ModelProto:
    """Its product is worth several threads, and the example delegate takes the rest."""
    return build_model(
        [node("MatMul", "x w", "xw"), node("Add", "xw x", "sum"), node("Relu", "sum", "y")],
        {"x": (zoo.F32, ["rows", 256])},
        {"y": (zoo.F32, ["rows", 256])},
        random_inputs(w=[256, 256]),
    )


def _sifted() -> onnx.ModelProto:
    """Its runs compile a stage for each count of positive values, and read weights that compiles read too."""
    model = parse_model(
        """g (float[n, 1] x) => (float[] doubled, float[] highest, float[] copy) <float zero = {0}> {
            positive = Greater(x, zero) where = NonZero(positive) kept = Gather(x, where)
            doubled = Add(kept, kept) spread = Add(x, w) highest = ReduceMax(spread) copy = Identity(w) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(random_inputs(w=[1100])["w"], "w"))
    return model


MODELS = {
    "quick": Model(zoo.dense(), {}, lambda n: random_inputs(n, x=[1 + n % 3, 4])),
    "late": Model(zoo.for_workers(zoo.dense()), {}, lambda n: random_inputs(n, x=[1 + n, 4])),
    "wide": Model(_wide(), {}, lambda n: random_inputs(n, x=[1 + 4 * n, 256])),
    "sifted": Model(_sifted(), {}, lambda n: random_inputs(n, x=[1 + n, 1])),
    "joined": Model(
        zoo.attention(),
        {
            "dims": {"batch": [2, 8], "sequence": [4, 16]},
            "pad": {"dims": ["sequence"]},
            "batching": {"dim": "batch", "max_size": 8, "max_delay_us": 2000},
        },
        lambda n: zoo.tokens(1 + n % 3, 1 + n % 16, n),
    ),
}


@cache
def _case(model: str, number: int) -> tuple[Tensors, Tensors]:
    inputs = MODELS[model].inputs(number)
    return inputs, reference(MODELS[model].proto, inputs)


def furnish(folder: Path, **settings: Any) -> list[object]:
    """Writes the models and the settings, and gives the server's arguments."""
    for name, model in MODELS.items():
        save_model(model.proto, folder / "models" / f"{name}.onnx", model.settings)
    for name, proto in (("endless", zoo.endless()), ("fleeting", zoo.dense())):
        save_model(proto, folder / "models" / f"{name}.onnx")
    # Methods share their weights only if they are read from the same file.
    for each in METHODS:
        (folder / "models" / f"{each.name}.pte").symlink_to(each.folder / "model.pte")
        (folder / "models" / f"{each.name}.json").write_text(json.dumps({"method": each.method}))
    usual = {"max_cached_variants": 4, "access_log": "/dev/null", "poll_seconds": 0.2, "log_level": "info"}
    return [folder / "models", *GRPC, *admin_settings(folder, **usual | settings)]


class Storm:
    def __init__(self, server: Server, folder: Path) -> None:
        self.server, self.folder = server, folder
        self.done: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._grpc = GrpcClient.of(server)

    def close(self) -> None:
        self._grpc.channel.close()

    def _pick(self, dice: random.Random) -> tuple[str, Tensors, Tensors]:
        model = dice.choice(list(MODELS))
        return model, *_case(model, dice.randrange(40))

    def ask(self, dice: random.Random) -> None:
        model, inputs, expected = self._pick(dice)
        body, headers = binary_request(inputs)
        if model != "wide" and dice.random() < 0.5:
            body, headers = json.dumps(json_request(inputs)).encode(), {}
        if dice.random() < 0.2:
            body, headers = gzip.compress(body, 0), {**headers, "Content-Encoding": "gzip"}
        reply = self.server.post(f"/v2/models/{model}/infer", body, headers)
        assert_outputs_close(dict(reply.outputs), expected)

    def call(self, dice: random.Random) -> None:
        model, inputs, expected = self._pick(dice)
        ask = Ask(model, inputs, typed=dice.random() < 0.3, coding=dice.choice([None, None, "gzip"]))
        assert_outputs_close(self._grpc.ask(ask).outputs, expected)

    def stream(self, dice: random.Random) -> None:
        """It may be cancelled before all its answers have come."""
        cases = [self._pick(dice) for _ in range(dice.randint(1, 6))]
        requests = [grpc_request(Ask(model, inputs)) for model, inputs, _ in cases]
        answers = self._grpc.stub.ModelStreamInfer(iter(requests), timeout=PATIENCE_SECONDS)
        for _, _, expected in cases[: dice.choice([1, len(cases)])]:
            assert_outputs_close(grpc_answer(next(answers).infer_response).outputs, expected)
        answers.cancel()

    def abandon(self, dice: random.Random) -> None:
        """Damages, resets or leaves gRPC calls, at any point."""
        with Http2(self.server.grpc_address, reads=False) as wire:
            for _ in range(dice.randint(1, 4)):
                model, inputs, _ = ("endless", FOR_EVER, {}) if dice.random() < 0.1 else self._pick(dice)
                data = bytearray(framed(Ask(model, inputs))[:15_000])
                data[dice.randrange(60) % len(data)] ^= dice.choice([0, 0, dice.randrange(256)])
                deadline = {"grpc-timeout": f"{dice.randint(1, 3000)}u"} if dice.random() < 0.3 else {}
                call = wire.begin(dice.choice(["ModelInfer", "ModelStreamInfer"]), deadline)
                wire.send(call, bytes(data), end=dice.random() < 0.7)
                if dice.random() < 0.3:
                    wire.h2.reset_stream(call.id, 8)
            if dice.random() < 0.5:
                wire.settle()

    def poison(self, dice: random.Random) -> None:
        """Leaves NaN in a worker's memory, or fails a batch that others are in."""
        self.server.infer("wide", {"x": np.full((dice.randint(1, 200), 256), np.nan, np.float32)})
        inputs = zoo.tokens(1, dice.randint(1, 16))
        assert self.server.post_tensors("joined", {**inputs, "ids": inputs["ids"] + 10}).status == 400

    def garble(self, dice: random.Random) -> None:
        model, inputs, _ = self._pick(dice)
        body, headers = binary_request(inputs)
        damaged = bytearray(body)
        damaged[dice.randrange(200) % len(body)] = dice.randrange(256)
        assert self.server.post(f"/v2/models/{model}/infer", bytes(damaged), headers).status in (200, 400)

    def vanish(self, dice: random.Random) -> None:
        model, inputs, _ = ("endless", FOR_EVER, {}) if dice.random() < 0.1 else self._pick(dice)
        request = raw_request(model, inputs)
        with open_socket(self.server) as connection:
            if dice.random() < 0.5:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.sendall(request[: dice.choice([len(request), dice.randrange(len(request))])])

    def hurry(self, dice: random.Random) -> None:
        model, inputs, _ = ("endless", FOR_EVER, {}) if dice.random() < 0.2 else self._pick(dice)
        reply = self.server.post_tensors(model, inputs, parameters={"timeout": dice.randint(1, 3000)})
        assert reply.status in (200, 504), reply.error

    def watch(self, dice: random.Random) -> None:
        assert self.server.get(dice.choice(REPORTS)).status == 200

    def browse(self, dice: random.Random) -> None:
        """Compiling threads make these reports, and the refused shape gives them a listing to suggest."""
        assert self.server.post_tensors("joined", zoo.tokens(1, dice.randint(17, 40))).status == 400
        assert self.server.post("/v2/repository/index", b"").status == 200
        page = f"/ui/models/{dice.choice(list(MODELS))}"
        outline = self.server.get(page)
        assert outline.status == 200 or "not in memory" in outline.error, outline.error
        for variant in outline.json().get("variants", [])[:2]:
            reply = self.server.get(f"{page}/variants/{variant['id']}")
            assert reply.status in (200, 404) or "not in memory" in reply.error, reply.error

    def share(self, dice: random.Random) -> None:
        """One method is run, and perhaps loaded anew, while another reads the same weights."""
        method = dice.choice(METHODS)
        if dice.random() < 0.3:
            assert self.server.post(f"/v2/repository/models/{method.name}/load", b"", ADMIN).status == 200
        method.replay(self.server)

    def reload(self, dice: random.Random) -> None:
        model = dice.choice(list(MODELS))
        if dice.random() < 0.5:
            reply = self.server.post(f"/v2/repository/models/{model}/load", b"", ADMIN)
            assert reply.status == 200 or "changed" in reply.error, reply.error
        else:
            (self.folder / "models" / f"{model}.onnx").touch()
            self.server.process.send_signal(signal.SIGHUP)

    def flicker(self, dice: random.Random) -> None:
        path = f"/v2/repository/models/fleeting/{dice.choice(['load', 'unload'])}"
        reply = self.server.post(path, b"", ADMIN)
        assert reply.status in (200, 404) or "was unloaded before" in reply.error, reply.error
        assert self.server.post_tensors("fleeting", _case("quick", 0)[0]).status in (200, 404, 503)

    def client(self, seed: int, goes_on: Callable[[], bool]) -> None:
        dice = random.Random(seed)
        acts = {self.ask: 40, self.call: 20, self.stream: 3, self.abandon: 6}
        acts |= {self.poison: 5, self.garble: 8, self.vanish: 10, self.hurry: 5}
        acts |= {self.watch: 6, self.browse: 3, self.share: 4, self.reload: 3, self.flicker: 3}
        while goes_on():
            (act,) = dice.choices(list(acts), list(acts.values()))
            act(dice)
            with self._lock:
                self.done[act.__name__] += 1

    def rage(self, clients: int, goes_on: Callable[[], bool]) -> None:
        """Raises the first client's failure, if any has had a wrong answer."""
        with ThreadPoolExecutor(clients) as pool:
            first_seed = self.done.total()
            list(pool.map(lambda seed: self.client(seed, goes_on), range(first_seed, first_seed + clients)))
