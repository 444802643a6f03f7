"""The log, the access log and request ids."""

import json
import os
import re
import subprocess

import pytest

from e2e.helpers import config, open_socket, read_reply, reload
from support import BINARY, Server, hotshape, random_inputs
from support.process import PATIENCE_SECONDS, environment

ODD_REQUEST = (
    b'GET /v2/models/a"\\%0a\x1b\xff HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: q" \\ \x1b[0m\xff\r\n\r\n'
)


def test_a_request_id_is_carried_through_or_made_up(server):
    given = {"X-Request-Id": "trace-7"}
    for reply in (
        server.post("/v2/models/dense/infer", {}, given),
        server.request("GET", "/nowhere", None, given),
    ):
        assert reply.headers["X-Request-Id"] == "trace-7"
    assert (
        len({server.post_tensors("dense", random_inputs(x=[1, 4])).headers["X-Request-Id"] for _ in range(3)})
        == 3
    )
    assert (
        server.request("GET", "/v2", None, {"X-Request-Id": "x" * 9999}).headers["X-Request-Id"] == "x" * 200
    )


def send_odd_request(server):
    with open_socket(server) as connection:
        connection.sendall(ODD_REQUEST)
        assert read_reply(connection).headers["X-Request-Id"] == 'q" \\ ?[0m?'


def test_json_logs(dense_file, tmp_path):
    with Server(f'a"\\b={dense_file}', *config(tmp_path, log_format="json", access_log=True)) as server:
        send_odd_request(server)
        server.wait_for_log(r'"access".*\n')
        *events, access = map(json.loads, server.log.splitlines())
    assert all(re.fullmatch(r"\d{4}-.*T.*Z", each["time"]) and each["level"] == "info" for each in events)
    assert any('model "a"\\b" version 1 is ready' in each["message"] for each in events)
    assert (access["request_id"], access["path"]) == ('q" \\ ?[0m?', '/v2/models/a"\\%0a\\x1b\\xff')
    assert (access["peer"], access["method"], access["status"], access["received"]) == (
        "127.0.0.1",
        "GET",
        404,
        0,
    )


def test_the_access_log_has_a_file_of_its_own_that_can_be_rotated(dense_file, tmp_path):
    path = tmp_path / "access.log"
    with Server(dense_file, *config(tmp_path, access_log=path.name, log_level="info")) as server:
        send_odd_request(server)
        server.wait_until(path.read_text)
        rotated = path.rename(tmp_path / "access.1")
        reload(server)
        sent = len(server.post("/v1/models/dense:predict", b'{"inputs": [[1, 2, 3, 4]]}').body)
        assert "access:" not in server.log
    assert r' access: request_id="q\" \\ ?[0m?" peer="127.0.0.1" method="GET" ' in rotated.read_text()
    assert r' path="/v2/models/a\"\\%0a\x1b\xff" status=404 ' in rotated.read_text()
    assert re.fullmatch(rf"\S+ access: .* status=200 received=26 sent={sent} ms=[\d.]+\n", path.read_text())


def test_the_level_filters_events(tmp_path):
    (tmp_path / "m.onnx").write_bytes(b"\xff")
    result = hotshape(
        "serve",
        tmp_path / "m.onnx",
        "--listen",
        "127.0.0.1:0",
        *config(tmp_path, log_level="error"),
        status=1,
    )
    assert {line.split()[1] for line in result.stderr.splitlines()} == {"error:"}


def flood_until_lines_are_dropped(server):
    def flood():
        for _ in range(500):
            connection.request("GET", "/v2/models/" + "x" * 250, headers={"X-Request-Id": "y" * 200})
            assert connection.getresponse().read()
        return server.metric("hotshape_dropped_log_lines_total")

    connection = server.connect()
    server.wait_until(flood)
    connection.close()


def test_a_full_disk_drops_lines_and_counts_them(dense_file, tmp_path):
    with Server(dense_file, *config(tmp_path, access_log="/dev/full")) as server:
        flood_until_lines_are_dropped(server)


@pytest.mark.parametrize("reader", ["stuck", "gone"])
def test_a_blocked_pipe_stalls_neither_serving_nor_stopping(server, dense_file, tmp_path, reader):
    command = [BINARY, "serve", dense_file, "--listen", "127.0.0.1:0", *config(tmp_path, access_log=True)]
    read_end, write_end = os.pipe()
    with open(read_end) as log, subprocess.Popen(command, stderr=write_end, env=environment()) as process:
        os.close(write_end)
        try:
            address = next(line.split()[-1] for line in log if "listening on" in line)
            if reader == "gone":
                log.close()
            flood_until_lines_are_dropped(server.at(address))
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.kill()
