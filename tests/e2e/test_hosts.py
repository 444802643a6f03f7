"""Web pages are kept from a loopback listener with no keys, by the headers that a browser sends for them."""

import json
import socket

import pytest

from e2e.helpers import ADMIN, admin_settings, assert_mentions, assert_refused, config, read_reply
from support import Server, hotshape, json_request, random_inputs

INFER = "/v2/models/dense/infer"
BODY = json.dumps(json_request(random_inputs(x=[1, 4]))).encode()
FOREIGN = {"Host": "evil.example:8000", "Origin": "http://evil.example:8000"}


def post(server, **headers):
    """A page may send this type anywhere, with no preflight."""
    return server.post(INFER, BODY, {"Content-Type": "text/plain", **headers})


@pytest.mark.parametrize(
    "host",
    ["localhost", "LocalHost.:8000", "127.0.0.1:1", "127.1", "[::1]:8000", "192.0.2.7", "[2001:DB8::1]:80"],
)
def test_localhost_and_addresses_may_be_called_by_their_own_pages(server, host):
    assert post(server, Host=host).status == post(server, Host=host, Origin=f"http://{host}").status == 200


def test_this_machines_name_may_be_called(server):
    name = socket.gethostname()
    for host in (name, name.upper(), name.split(".")[0]):
        assert post(server, Host=f"{host}:8000", Origin=f"http://{host}:8000").status == 200


@pytest.mark.parametrize(
    "host",
    [
        "evil.example",
        "localhost.evil.example:8000",
        "127.0.0.1.evil.example",
        "evillocalhost",
        "local",
        "localhost@evil.example",
        "localhost:80.evil.example",
        "[::1].evil.example",
        "\xff<b>\x1b",
    ],
)
def test_a_name_that_a_page_has_pointed_here_is_refused(server, host):
    assert_refused(post(server, Host=host), 403, "Host", "allowed_hosts")
    for path in ("/", "/v2/models", "/v2/health/ready", "/metrics", "/ui", "/ui/status"):
        assert_refused(server.request("GET", path, None, {"Host": host}), 403, "allowed_hosts")


@pytest.mark.parametrize(
    "origin",
    [
        "https://evil.example",
        "http://localhost.evil.example",
        "http://192.0.2.7:8000",
        "http://[2001:db8::1]",
        "chrome-extension://abcdef",
        "null",
        "",
    ],
)
def test_a_page_from_elsewhere_is_refused(server, origin):
    runs = server.metric("hotshape_compute_seconds_count")
    refusals = server.metric("hotshape_requests_total", code="403")
    assert_refused(post(server, Origin=origin), 403, "Origin", "allowed_hosts")
    assert server.metric("hotshape_compute_seconds_count") == runs
    assert server.metric("hotshape_requests_total", code="403") == refusals + 1


@pytest.mark.parametrize("origin", ["http://localhost:5173", "https://127.0.0.1", "http://[::1]:3000"])
def test_a_page_from_this_machine_is_served(server, origin):
    assert post(server, Origin=origin).status == 200


def test_allowed_hosts_lets_a_proxy_and_its_pages_in(server, dense_file, tmp_path):
    assert 'add "models.example" to' in post(server, Host="Models.Example:8080").error
    with Server(dense_file, *config(tmp_path, allowed_hosts=["MODELS.example", "192.0.2.7"])) as proxied:
        assert post(proxied, Host="models.example:8080", Origin="https://models.example").status == 200
        assert post(proxied, Origin="https://models.example").status == 200
        assert post(proxied, Origin="http://192.0.2.7").status == 200
        assert post(proxied, Host="sub.models.example").status == post(proxied, **FOREIGN).status == 403


@pytest.mark.parametrize("name", ["https://models.example", "models.example:80", "*", "a, b", "::1"])
def test_allowed_hosts_takes_only_hosts(dense_file, tmp_path, name):
    said = hotshape("check", dense_file, *config(tmp_path, allowed_hosts=[name]), status=1).stderr
    assert_mentions(said, "allowed_hosts", f'"{name}" is not a host', "models.example.com")


def test_keys_take_the_place_of_the_check_but_not_on_the_monitor(dense_file, tmp_path):
    with Server(dense_file, *admin_settings(tmp_path)) as admins_only:
        assert post(admins_only, **FOREIGN).status == 403
    with Server(dense_file, *config(tmp_path, keys_file="admins", monitor_listen="127.0.0.1:0")) as server:
        assert [post(server, **FOREIGN).status, post(server, **FOREIGN, **ADMIN).status] == [401, 200]
        monitor = server.at(server.wait_for_log(r"listening on (\S+) for health")[1])
        assert_refused(monitor.request("GET", "/metrics", None, FOREIGN), 403, "allowed_hosts")
        assert monitor.get("/metrics").status == 200


def test_each_listener_is_judged_by_its_own_address(dense_file, tmp_path):
    """A sidecar proxy reaches a pod's 0.0.0.0 over loopback, with the name of the service."""
    with (
        socket.create_server(("127.0.0.1", 0)) as passed,
        socket.create_server(("0.0.0.0", 0)) as everywhere,
        Server(dense_file, listen=f"unix:{tmp_path}/s", passed=[passed, everywhere]) as server,
        socket.socket(socket.AF_UNIX) as local,
    ):
        for listener, status in [(passed, 403), (everywhere, 200), (passed, 403)]:
            assert post(server.at(f"127.0.0.1:{listener.getsockname()[1]}"), **FOREIGN).status == status
        local.connect(str(tmp_path / "s"))
        local.sendall(b"GET /v2 HTTP/1.1\r\nHost: anything\r\n\r\n")
        assert read_reply(local).status == 200
