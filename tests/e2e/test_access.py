"""Keys, TLS and listeners."""

import http.client
import signal
import socket
import ssl

import pytest

from e2e import zoo
from e2e.helpers import (
    FOR_EVER,
    assert_mentions,
    assert_refused,
    begin_post,
    config,
    open_socket,
    read_reply,
    reload,
    send_tensors,
    waiting,
)
from support import (
    Reply,
    Server,
    assert_outputs_close,
    binary_request,
    hotshape,
    random_inputs,
    reference,
    save_model,
)
from support.tls import issue

LOAD = "/v2/repository/models/dense/load"
OPEN_ROUTES = ["/", "/v2/health/live", "/v2/health/ready", "/v2/models/dense/ready"]
CLOSED_ROUTES = [
    "/v2",
    "/v2/models",
    "/v2/models/dense/config",
    "/v1/models/dense",
    "/metrics",
    "/openapi.json",
]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def status(server, key, path="/v2"):
    return server.request("POST" if path == LOAD else "GET", path, None, bearer(key) if key else {}).status


@pytest.fixture
def keyed(dense_file, tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbffirst\r\n# a remark\r\n\r\n  second=/+ \r\n")
    (tmp_path / "admins").write_text("boss")
    settings = config(
        tmp_path, keys_file="keys", admin_keys_file="admins", monitor_listen="127.0.0.1:0", access_log=True
    )
    with Server(dense_file, *settings) as server:
        yield server


# Keys


def test_all_but_health_needs_a_key(keyed):
    assert [status(keyed, None, path) for path in OPEN_ROUTES] == [200] * len(OPEN_ROUTES)
    for path in CLOSED_ROUTES:
        assert [status(keyed, key, path) for key in (None, "first", "second=/+", "boss")] == [
            401,
            200,
            200,
            200,
        ]
    assert [status(keyed, key) for key in ("firs", "firstx", "FIRST", "# a remark", " ")] == [401] * 5
    assert keyed.request("GET", "/v2", None, {"authorization": "bearer  first"}).status == 200
    assert keyed.get("/v2").headers["WWW-Authenticate"] == "Bearer"
    assert not any(key in keyed.log for key in ("first", "boss"))


def test_a_strangers_body_is_not_read(keyed):
    with open_socket(keyed) as connection:
        connection.sendall(
            b"POST /v2/models/dense/infer HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n\r\n"
        )
        assert_refused(read_reply(connection), 401, "Authorization: Bearer")
    body, headers = binary_request(random_inputs(x=[1 << 18, 4]))
    assert_refused(keyed.post("/v2/models/dense/infer", body, headers | bearer("wrong")), 401)
    assert keyed.post("/v2/models/dense/infer", body, headers | bearer("first")).status == 200


def test_health_tells_a_stranger_no_names(keyed):
    assert "dense" not in keyed.get("/v2/models/dens/ready").error
    assert "dense" in keyed.request("GET", "/v2/models/dens/ready", None, bearer("first")).error


def test_loading_needs_an_admin_key(keyed, server, dense_file, tmp_path):
    assert [status(keyed, key, LOAD) for key in (None, "wrong", "first", "boss")] == [401, 401, 403, 200]
    for action in ("load", "unload"):
        reply = server.post(f"/v2/repository/models/dense/{action}", {}, bearer("boss"))
        assert_refused(reply, 403, "admin_keys_file")
    with Server(dense_file, *config(tmp_path, admin_keys_file="admins")) as admins_only:
        assert [status(admins_only, None), status(admins_only, None, LOAD)] == [200, 401]


def test_keys_are_read_again_on_a_hangup(keyed, tmp_path):
    (tmp_path / "keys").write_text("third\n")
    reload(keyed)
    assert [status(keyed, key) for key in ("first", "third")] == [401, 200]
    (tmp_path / "keys").write_text("")
    reload(keyed)
    assert [status(keyed, key) for key in (None, " ", "third", "boss")] == [401, 401, 401, 200]


def test_a_file_whose_last_key_is_commented_out_admits_nobody(keyed, dense_file, tmp_path):
    def assert_closed(server):
        for path in ("/v2", LOAD):
            assert [status(server, key, path) for key in (None, "first", "boss", "#boss")] == [401] * 4
        assert_mentions(server.log, "keys holds no key", "admins holds no key", "admits nobody")

    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbf# first\r\n\r\n")
    (tmp_path / "admins").write_text("#boss")
    reload(keyed)
    assert_closed(keyed)
    with Server(dense_file, "--config", tmp_path / "hotshape.json") as restarted:
        assert_closed(restarted)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"a\nuser secret\n", "line 2"),
        ("k".encode("utf-16"), "UTF-16"),
    ],
)
@pytest.mark.parametrize("command", [["check"], ["serve", "--listen", "127.0.0.1:0"]])
def test_a_bad_keys_file_stops_the_start(dense_file, tmp_path, content, words, command):
    if content:
        (tmp_path / "keys").write_bytes(content)
    said = hotshape(*command, dense_file, *config(tmp_path, keys_file="keys"), status=1).stderr
    assert_mentions(said, "keys_file", words)
    assert "secret" not in said


# Listeners


def test_the_monitoring_address_has_health_and_metrics_alone(keyed):
    monitor = keyed.at(keyed.wait_for_log(r"listening on (\S+) for health")[1])
    assert [status(monitor, None, path) for path in [*OPEN_ROUTES, "/metrics"]] == [200] * 5
    for path in ("/v2/models", "/v2/models/dense/variants", LOAD):
        assert status(monitor, "boss", path) == 404
    assert_refused(monitor.post_tensors("dense", random_inputs(x=[1, 4])), 404, "only health and metrics")


def test_the_monitoring_address_shows_a_stop(dense_file, tmp_path):
    with (
        Server(dense_file, *config(tmp_path, monitor_listen="127.0.0.1:0")) as server,
        begin_post(server, "dense", 1),
    ):
        server.process.send_signal(signal.SIGTERM)
        server.wait_for_log("stopping")
        monitor = server.at(server.wait_for_log(r"listening on (\S+) for health")[1])
        assert_refused(monitor.get("/v2/health/ready"), 503, "stopping")
        assert monitor.get("/v2/health/live").status == 200


def test_several_listeners_and_the_flag_over_the_file(dense_file, tmp_path):
    flags = [
        *config(tmp_path, listen=f"unix:{tmp_path}/unused"),
        "--listen",
        "127.0.0.1:0",
        "--listen",
        f"unix:{tmp_path}/s",
    ]
    with Server(dense_file, *flags) as server, socket.socket(socket.AF_UNIX) as local:
        last = server.wait_for_log(r"(?s)unix:.*listening on (\S+)")[1]
        assert last != server.address
        assert server.get("/v2").status == server.at(last).get("/v2").status == 200
        local.connect(str(tmp_path / "s"))
        local.sendall(b"GET /v2 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert read_reply(local).status == 200
        assert not (tmp_path / "unused").exists()


# TLS


def secure_get(connection):
    connection.request("GET", "/v2")
    return Reply.read(connection.getresponse()).status


TLS = {"tls_certificate": "cert.pem", "tls_key": "key.pem"}


def test_tls(dense_file, tmp_path):
    context, inputs = issue(tmp_path), random_inputs(x=[100_000, 4])
    with Server(dense_file, *config(tmp_path, **TLS)) as server:
        connection = http.client.HTTPSConnection(server.address, context=context)
        for _ in range(2):
            connection.request("POST", "/v2/models/dense/infer", *binary_request(inputs))
            assert_outputs_close(
                dict(Reply.read(connection.getresponse()).outputs), reference(zoo.dense(), inputs)
            )
        connection.close()
        with pytest.raises((OSError, http.client.HTTPException)):
            server.get("/v2")


def test_a_certificate_is_read_again_on_a_hangup(dense_file, tmp_path):
    def connect(context):
        return http.client.HTTPSConnection(server.address, context=context)

    old = issue(tmp_path)
    old_key = (tmp_path / "key.pem").read_bytes()
    with Server(dense_file, *config(tmp_path, **TLS)) as server:
        before = connect(old)
        assert secure_get(before) == 200
        new = issue(tmp_path)
        reload(server)
        assert secure_get(before) == secure_get(connect(new)) == 200
        with pytest.raises(ssl.SSLCertVerificationError):
            secure_get(connect(old))

        (tmp_path / "key.pem").write_bytes(old_key)
        reload(server)
        assert secure_get(connect(new)) == 200
        assert_mentions(server.log, "do not match", "stays in force")
    assert "cert.pem" in hotshape("check", dense_file, *config(tmp_path, **TLS), status=1).stderr


def test_a_client_that_leaves_is_noticed_under_tls(tmp_path):
    context = issue(tmp_path)
    path = save_model(zoo.endless(), tmp_path / "endless.onnx")
    with Server(path, *config(tmp_path, **TLS, monitor_listen="127.0.0.1:0")) as server:
        monitor = server.at(server.wait_for_log(r"listening on (\S+) for health")[1])
        with context.wrap_socket(open_socket(server), server_hostname="127.0.0.1") as connection:
            send_tensors(server, "endless", FOR_EVER, over=connection)
            server.wait_until(lambda: waiting(monitor, "endless") == 1)
        server.wait_until(lambda: waiting(monitor, "endless") == 0)
        assert monitor.metric("hotshape_requests_total", code="499") == 1
