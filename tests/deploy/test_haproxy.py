"""The example configuration, with only its addresses changed, in front of three replicas."""

import csv
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

from e2e import zoo
from support import ROOT, Server, random_inputs, reference, save_model
from support.decoders import PAIRS, running_total
from support.oip import GrpcClient, HttpClient
from support.process import PATIENCE_SECONDS
from support.sequences import Sequence
from support.traffic import GrpcTraffic, Traffic

EXAMPLE = (ROOT / "packaging/haproxy/haproxy.cfg").read_text()
DRAIN_DELAY = re.search(r'"drain_delay_seconds": (\d+)', EXAMPLE)[1]
HAPROXY = shutil.which("haproxy") or "/usr/sbin/haproxy"
NAMES = ["one", "two", "three"]
INPUTS = random_inputs(x=[8, 4])


class Fleet:
    """Each replica has an address of its own on loopback, so nothing else takes its port between runs."""

    def __init__(self, folder, model):
        self._folder = folder
        self._model = model
        self.addresses = {name: f"127.0.0.{11 + i}:0" for i, name in enumerate(NAMES)}
        self.grpc_addresses = dict(self.addresses)
        self.replicas = {}

    @contextmanager
    def replica(self, name):
        options = [
            "--threads",
            1,
            "--workers",
            1,
            "--drain-delay",
            DRAIN_DELAY,
            "--grpc-listen",
            self.grpc_addresses[name],
        ]
        with Server(self._model, *options, listen=self.addresses[name]) as server:
            self.addresses[name], self.replicas[name] = server.address, server
            self.grpc_addresses[name] = server.grpc_address
            yield server
            # The test is over, or the replica has stopped already.
            while server.process.poll() is None:
                server.process.send_signal(signal.SIGINT)
                server.wait_until(lambda: "no longer ready" in server.log)

    @contextmanager
    def balancer(self, text=EXAMPLE):
        """Gives its addresses for HTTP and for gRPC."""
        with socket.create_server(("127.0.0.1", 0)) as front, socket.create_server(("127.0.0.1", 0)) as other:
            for port, listening, replicas in [(0, front, self.addresses), (1, other, self.grpc_addresses)]:
                text = re.sub(rf"bind \S+:808{port}", f"bind fd@{listening.fileno()}", text)
                for name in NAMES:
                    text = re.sub(rf"server {name} 10\S+:800{port}", f"server {name} {replicas[name]}", text)
            text = text.replace("\nglobal\n", "\nglobal\n    stats socket unix@./stats\n")
            (self._folder / "haproxy.cfg").write_text(text)
            command = [HAPROXY, "-db", "-dW", "-f", "haproxy.cfg"]
            with subprocess.Popen(
                command, cwd=self._folder, pass_fds=[front.fileno(), other.fileno()]
            ) as haproxy:
                try:
                    yield ["{}:{}".format(*each.getsockname()) for each in (front, other)]
                finally:
                    haproxy.terminate()

    def statistics(self, name, backend="replicas"):
        with socket.socket(socket.AF_UNIX) as stats:
            stats.connect(str(self._folder / "stats"))
            stats.sendall(b"show stat\n")
            with stats.makefile() as table:
                return next(
                    row
                    for row in csv.DictReader(table)
                    if (row["# pxname"], row["svname"]) == (backend, name)
                )


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path, save_model(zoo.dense(), tmp_path / "dense.onnx"))


def wait_for_share(server):
    def has_had_both():
        calls = server.metric("hotshape_grpc_calls_total", code="OK")
        return min(calls, server.metric("hotshape_requests_total", code="200") - calls) >= 20

    server.wait_until(has_had_both)


def test_the_example_is_valid_as_it_stands():
    subprocess.run([HAPROXY, "-c", "-dW", "-f", ROOT / "packaging/haproxy/haproxy.cfg"], check=True)


def test_a_rolling_restart_fails_no_request(fleet):
    with ExitStack() as replicas:
        for name in NAMES:
            replicas.enter_context(fleet.replica(name))
        with (
            fleet.balancer() as (address, grpc_address),
            Traffic(address, "dense", INPUTS, reference(zoo.dense(), INPUTS)) as traffic,
            GrpcTraffic(grpc_address, "dense", INPUTS, reference(zoo.dense(), INPUTS)) as calls,
        ):
            for name in NAMES:
                old = fleet.replicas[name]
                wait_for_share(old)
                old.process.send_signal(signal.SIGTERM)
                assert old.process.wait(PATIENCE_SECONDS) == 0
                traffic.wait_for_answers()
                calls.wait_for_answers()
                wait_for_share(replicas.enter_context(fleet.replica(name)))
            # No retry hid a failure: HAProxy had stopped choosing each replica before it closed.
            for backend in (fleet.statistics("BACKEND", each) for each in ("replicas", "grpc_replicas")):
                assert [backend[count] for count in ["wretr", "wredis", "econ", "eresp"]] == ["0"] * 4
            assert all(int(fleet.statistics(name)["chkdown"]) >= 1 for name in NAMES)
            print(traffic.answered, "requests and", calls.answered, "calls")


def test_the_manual_keeps_each_sequence_on_one_replica(tmp_path):
    (lines,) = re.findall(r"```\n(balance .*?)\n```", (ROOT / "docs" / "sequences.md").read_text(), re.DOTALL)
    fleet = Fleet(tmp_path, save_model(running_total(), tmp_path / "total.onnx", PAIRS))

    with ExitStack() as stack:
        replicas = [stack.enter_context(fleet.replica(name)) for name in NAMES]
        address, grpc_address = stack.enter_context(
            fleet.balancer(EXAMPLE.replace("balance leastconn", lines))
        )
        for number in range(1, 41):
            header = {"X-Sequence": f"caller-{number}"}
            client = (
                HttpClient(replicas[0].at(address), header)
                if number % 2
                else GrpcClient(grpc_address, header)
            )
            with client:
                sequence = Sequence(client, "total", number)
                assert [sequence({"x": np.ones(1, np.float32)})["y"] for _ in range(4)] == [1, 2, 3, 4]
        assert all(each.metric("hotshape_sequences") > 0 for each in replicas)
