"""The system around the server fails it: descriptors run out, and files change while they are read."""

import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import ADMIN, admin_settings, open_socket, read_reply, send_tensors
from support import (
    Reply,
    Server,
    assert_outputs_close,
    build_model,
    node,
    random_inputs,
    reference,
    save_model,
)
from support.recording import recording

SMALL = random_inputs(x=[1, 4])


@contextmanager
def spare_descriptors(server, count):
    """The limit is on a descriptor's number, so it is set to that of the first one too many."""
    pid = server.process.pid
    used = {int(name) for name in os.listdir(f"/proc/{pid}/fd")}
    limit = [number for number in range(len(used) + count + 1) if number not in used][count]
    _, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, hard))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (hard, hard))


def test_clients_wait_their_turn_when_descriptors_run_out(tmp_path):
    expected = reference(zoo.dense(), SMALL)
    with Server(save_model(zoo.dense(), tmp_path / "m.onnx")) as server, ExitStack() as stack:
        with spare_descriptors(server, 3):
            clients = [stack.enter_context(open_socket(server)) for _ in range(12)]
            server.wait_for_log("cannot accept connections for now")
            for client in clients:
                assert_outputs_close(
                    dict(read_reply(send_tensors(server, "m", SMALL, client)).outputs), expected
                )
                client.close()
        assert_outputs_close(server.infer("m", SMALL), expected)


def test_a_reload_without_descriptors_keeps_the_old_model(tmp_path):
    def load():
        admin.request("POST", f"/v2/repository/models/{model.name}/load", b"", ADMIN)
        return Reply.read(admin.getresponse())

    model = recording("external")
    model.install(tmp_path / "models")
    with Server(tmp_path / "models", *admin_settings(tmp_path, delegates="none")) as server:
        admin = server.connect()
        assert load().status == 200
        statuses = []
        for spare in range(8):
            server.wait_until(lambda: server.metric("hotshape_connections") == 2)
            with spare_descriptors(server, spare):
                reply = load()
            assert reply.status == 200 or "Too many open files" in reply.error, reply.error
            statuses.append(reply.status)
            model.replay(server)
        admin.close()
    assert statuses[0] != 200 and statuses[-1] == 200


def constant_layers(value):
    """Half of one such model and half of another give an answer that is neither's."""
    weights = {f"w{i}": np.full((256, 256), value / 256, np.float32) for i in range(8)}
    layers = [node("MatMul", f"h{i} w{i}", f"h{i + 1}") for i in range(8)]
    return build_model(layers, {"h0": (zoo.F32, [1, 256])}, {"h8": (zoo.F32, [1, 256])}, weights)


@pytest.mark.parametrize("truncates", [False, True])
def test_a_model_that_is_rewritten_while_it_loads_is_served_whole_or_not_at_all(tmp_path, truncates):
    """Between two writes the file is one version or the other. During a write it is neither."""

    def rewrite():
        with path.open("r+b", buffering=0) as file:
            while not done.wait(0.002):
                contents.reverse()
                if truncates:
                    file.truncate(0)
                os.pwrite(file.fileno(), contents[0], 0)

    path, done = save_model(constant_layers(1), tmp_path / "models" / "m.onnx"), threading.Event()
    contents = [constant_layers(value).SerializeToString() for value in (1, 2)]
    with Server(path.parent, *admin_settings(tmp_path)) as server, ThreadPoolExecutor(1) as pool:
        writer, refusals = pool.submit(rewrite), []
        try:
            for _ in range(100):
                reply = server.post("/v2/repository/models/m/load", b"", ADMIN)
                if reply.status != 200:
                    refusals.append(reply.status)
                assert set(server.infer("m", {"h0": np.ones((1, 256), np.float32)})["h8"].flat) in (
                    {1},
                    {256},
                )
        finally:
            done.set()
        writer.result()
        assert refusals and 500 not in refusals
        assert server.post("/v2/repository/models/m/load", b"", ADMIN).status == 200
