"""The example configuration, with only its addresses changed, in front of three replicas."""

import csv
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from e2e import zoo
from support import ROOT, Server, random_inputs, reference, save_model
from support.process import PATIENCE_SECONDS
from support.traffic import Traffic

EXAMPLE = (ROOT / "packaging/haproxy/haproxy.cfg").read_text()
DRAIN_DELAY = re.search(r'"drain_delay_seconds": (\d+)', EXAMPLE)[1]
HAPROXY = shutil.which("haproxy") or "/usr/sbin/haproxy"
NAMES = ["one", "two", "three"]
INPUTS = random_inputs(x=[8, 4])


class Fleet:
    """Each replica has an address of its own on loopback, so nothing else takes its port between runs."""

    def __init__(self, folder):
        self._folder = folder
        self._model = save_model(zoo.dense(), folder / "dense.onnx")
        self.addresses = {name: f"127.0.0.{11 + i}:0" for i, name in enumerate(NAMES)}
        self.replicas = {}

    @contextmanager
    def replica(self, name):
        options = ["--threads", 1, "--workers", 1, "--drain-delay", DRAIN_DELAY]
        with Server(self._model, *options, listen=self.addresses[name]) as server:
            self.addresses[name], self.replicas[name] = server.address, server
            yield server
            # The test is over, or the replica has stopped already.
            while server.process.poll() is None:
                server.process.send_signal(signal.SIGINT)
                server.wait_until(lambda: "no longer ready" in server.log)

    @contextmanager
    def balancer(self):
        """Gives its address."""
        with socket.create_server(("127.0.0.1", 0)) as front:
            text = re.sub(r"bind \S+:8080", f"bind fd@{front.fileno()}", EXAMPLE)
            text = re.sub(
                r"(?m)^(    server (\w+)) \S+", lambda row: f"{row[1]} {self.addresses[row[2]]}", text
            )
            text = text.replace("\nglobal\n", "\nglobal\n    stats socket unix@./stats\n")
            (self._folder / "haproxy.cfg").write_text(text)
            command = [HAPROXY, "-db", "-dW", "-f", "haproxy.cfg"]
            with subprocess.Popen(command, cwd=self._folder, pass_fds=[front.fileno()]) as haproxy:
                try:
                    yield "{}:{}".format(*front.getsockname())
                finally:
                    haproxy.terminate()

    def statistics(self, name):
        with socket.socket(socket.AF_UNIX) as stats:
            stats.connect(str(self._folder / "stats"))
            stats.sendall(b"show stat\n")
            with stats.makefile() as table:
                return next(row for row in csv.DictReader(table) if row["svname"] == name)


@pytest.fixture
def fleet(tmp_path):
    return Fleet(tmp_path)


def wait_for_share(server):
    server.wait_until(lambda: server.metric("hotshape_requests_total", code="200") >= 20)


def test_the_example_is_valid_as_it_stands():
    subprocess.run([HAPROXY, "-c", "-dW", "-f", ROOT / "packaging/haproxy/haproxy.cfg"], check=True)


def test_a_rolling_restart_fails_no_request(fleet):
    with ExitStack() as replicas:
        for name in NAMES:
            replicas.enter_context(fleet.replica(name))
        with (
            fleet.balancer() as address,
            Traffic(address, "dense", INPUTS, reference(zoo.dense(), INPUTS)) as traffic,
        ):
            for name in NAMES:
                old = fleet.replicas[name]
                wait_for_share(old)
                old.process.send_signal(signal.SIGTERM)
                assert old.process.wait(PATIENCE_SECONDS) == 0
                traffic.wait_for_answers()
                wait_for_share(replicas.enter_context(fleet.replica(name)))
            # No retry hid a failure: HAProxy had stopped choosing each replica before it closed.
            backend = fleet.statistics("BACKEND")
            assert [backend[count] for count in ["wretr", "wredis", "econ", "eresp"]] == ["0"] * 4
            assert all(int(fleet.statistics(name)["chkdown"]) >= 1 for name in NAMES)
            print(traffic.answered, "requests")
