"""Starting, listening and signals."""

import json
import signal
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from e2e.helpers import (
    assert_mentions,
    assert_refused,
    begin_post,
    config,
    only_cpus,
    open_socket,
    paused,
    read_reply,
    send_tensors,
)
from support import (
    Reply,
    Server,
    assert_outputs_close,
    hotshape,
    json_request,
    random_inputs,
    reference,
)
from support.process import PATIENCE_SECONDS


def test_it_answers_and_stops_during_a_load(never_ready):
    with Server(never_ready, ready=False) as server:
        assert server.get("/v2/health/live").status == 200
        for path in ["/v2/health/ready", "/v2/models/m/ready", "/v2/models/m"]:
            assert_refused(server.get(path), 503, "still loading")
        assert_refused(server.post("/v2/models/m/infer", {}), 503, "still loading")
        assert server.metric("hotshape_model_ready") == 0


def test_signals_are_left_to_the_loop(dense_file):
    handled = sum(1 << each - 1 for each in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP))
    names = {"hs-worker", "hs-decoder", "hs-compiler", "hs-loader"}

    def threads():
        for path in Path(f"/proc/{server.process.pid}/task").glob("*/status"):
            fields = dict(line.split(":", 1) for line in path.read_text().splitlines())
            yield fields["Name"].strip(), int(fields["SigBlk"], 16)

    with Server(dense_file) as server:
        server.wait_until(lambda: names <= dict(threads()).keys())
        assert {mask & handled for name, mask in threads() if name in names} == {handled}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_an_accepted_request_finishes(dense_file, tmp_path, stop):
    inputs = random_inputs(x=[2000, 4])
    body = json.dumps(json_request(inputs)).encode()
    settings = config(tmp_path, stop_timeout_seconds=3600, idle_timeout_seconds=3600)
    with Server(dense_file, *settings) as server, open_socket(server):
        kept_alive = server.connect()
        kept_alive.connect()
        with begin_post(server, "dense", len(body)) as accepted:
            server.process.send_signal(stop)
            server.wait_for_log("stopping")
            with pytest.raises(ConnectionRefusedError):
                server.get("/v2")
            kept_alive.request("GET", "/v2/health/ready")
            assert_refused(Reply.read(kept_alive.getresponse()), 503, "stopping")

            accepted.sendall(body)
            reply = read_reply(accepted)
        assert_outputs_close(dict(reply.outputs), reference(dense_file, inputs))
        assert reply.headers["Connection"] == "close"
        # The idle connection is still open.
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_requests_that_wait_to_be_accepted_finish(dense_file):
    inputs = random_inputs(x=[1, 4])
    expected = reference(dense_file, inputs)
    with Server(dense_file) as server, ExitStack() as stack:
        with paused(server):
            connections = [stack.enter_context(send_tensors(server, "dense", inputs)) for _ in range(200)]
            server.process.terminate()
        for each in connections:
            assert_outputs_close(dict(read_reply(each).outputs), expected)


def test_a_second_interrupt_does_not_wait(dense_file, tmp_path):
    settings = config(tmp_path, stop_timeout_seconds=3600, idle_timeout_seconds=3600)
    with Server(dense_file, *settings) as server, begin_post(server, "dense", 1):
        server.process.send_signal(signal.SIGINT)
        server.wait_for_log("stopping")
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_a_drain_delay_serves_on_but_is_not_ready(dense_file, tmp_path):
    inputs = random_inputs(x=[2, 4])
    with Server(dense_file, *config(tmp_path, drain_delay_seconds=3600)) as server:
        assert server.post_tensors("dense", inputs).headers["Connection"] != "close"
        server.process.send_signal(signal.SIGTERM)
        server.wait_for_log("no longer ready")
        server.process.send_signal(signal.SIGTERM)
        for path in ["/v2/health/ready", "/v2/models/dense/ready"]:
            assert_refused(server.get(path), 503, "stopping")
        assert server.get("/v2/health/live").status == server.get("/v2/models/dense").status == 200
        reply = server.post_tensors("dense", inputs)
        assert_outputs_close(dict(reply.outputs), reference(dense_file, inputs))
        assert reply.headers["Connection"] == "close"
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_a_drain_delay_ends(dense_file):
    with Server(dense_file, "--drain-delay", 0.25) as server:
        began = time.monotonic()
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(PATIENCE_SECONDS) == 0
        assert time.monotonic() - began > 0.2


def test_a_server_that_was_never_ready_has_no_drain_delay(never_ready):
    with Server(never_ready, "--drain-delay", 3600, ready=False) as server:
        assert server.get("/v2/health/live").status == 200


def test_a_hangup_is_survived(dense_file):
    with Server(dense_file) as server:
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log("SIGHUP")
        assert server.get("/v2/health/ready").status == 200


def test_a_unix_socket(dense_file, tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    with Server(dense_file, listen=f"unix:{path}"):
        assert "in use" in hotshape("serve", dense_file, "--listen", f"unix:{path}", status=1).stderr
        command = ["curl", "--silent", "--noproxy", "*", "--unix-socket", path, "http://localhost/v2/models"]
        assert json.loads(subprocess.check_output(command)) == {"models": ["dense"]}
    assert not path.exists()


def test_another_file_is_not_taken_for_a_stale_socket(dense_file):
    hotshape("serve", dense_file, "--listen", f"unix:{dense_file}", status=1)
    assert dense_file.exists()


def test_ipv6(dense_file):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with Server(dense_file, listen="[::1]:0") as server:
        assert server.address.startswith("[::1]:")
        assert server.get("/v2/health/ready").status == 200


def test_a_port_in_use(server, dense_file):
    result = hotshape("serve", dense_file, "--listen", server.address, status=1)
    assert_mentions(result.stderr, server.address, "in use")


def test_defaults_follow_the_affinity(dense_file):
    with only_cpus(1), Server(dense_file) as server:
        assert "workers 1, threads per worker 1" in server.log


def test_repeated_signals_do_not_spoil_the_exit_status(dense_file):
    with Server(dense_file) as server:
        while server.process.poll() is None:
            server.process.send_signal(signal.SIGTERM)
