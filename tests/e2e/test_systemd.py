"""systemd's protocols, with the test in systemd's place. tests/deploy boots the real one."""

import http.client
import json
import os
import re
import select
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from e2e import zoo
from e2e.helpers import (
    ADMIN,
    FOR_EVER,
    assert_mentions,
    assert_refused,
    begin_post,
    config,
    occupied,
    open_socket,
    read_reply,
    reload,
    send_tensors,
    worker_ticks,
)
from e2e.supervisor import Supervisor, frozen
from support import (
    BINARY,
    Reply,
    Server,
    assert_outputs_close,
    hotshape,
    json_request,
    random_inputs,
    reference,
    save_model,
)
from support.process import PATIENCE_SECONDS, activated, environment
from support.tls import issue
from support.traffic import Traffic

INPUTS = random_inputs(x=[2, 4])
PHASES = ("READY", "RELOADING", "STOPPING")
WATCHDOG = {"WATCHDOG_USEC": "200000"}
ONE_THREAD = ["--workers", 1, "--threads", 1]


@pytest.fixture
def systemd(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        yield supervisor


@pytest.fixture
def repository(tmp_path):
    return save_model(zoo.dense(), tmp_path / "models" / "dense.onnx").parent


def assert_right(reply):
    assert_outputs_close(dict(reply.outputs), reference(zoo.dense(), INPUTS))


def wait_for_warm_up(server):
    before = worker_ticks(server)
    server.wait_until(lambda: worker_ticks(server) > before + 10)


# Notifications


def test_each_phase_is_announced(repository, systemd, tmp_path):
    with Server(
        repository, *config(tmp_path, stop_timeout_seconds=1000), ready=False, env=systemd.env
    ) as server:
        server.wait_until(lambda: systemd.heard("READY=1"))
        assert server.get("/v2/health/ready").status == 200
        assert systemd.heard("STATUS") == [
            'STATUS=0 of 1 models ready; loading "dense" version 1',
            "STATUS=1 of 1 models ready",
        ]
        (repository / "bad.onnx").write_text("not a model")
        before = time.monotonic()
        reload(server)
        server.wait_until(lambda: len(systemd.heard("READY=1")) == 2)
        assert before < int(systemd.heard("MONOTONIC_USEC")[0].partition("=")[2]) / 1e6 < time.monotonic()
        assert systemd.heard("STATUS")[-1] == 'STATUS=1 of 2 models ready; failed to load: "bad"'
    assert systemd.heard(*PHASES) == ["READY=1", "RELOADING=1", "READY=1", "STOPPING=1"]
    assert int(systemd.heard("EXTEND_TIMEOUT_USEC")[-1].partition("=")[2]) > 1000e6
    assert not systemd.heard("WATCHDOG")


def test_a_slow_start_asks_for_time_and_is_never_called_ready(never_ready, systemd):
    with Server(never_ready, ready=False, env=systemd.env | WATCHDOG) as server:
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_log("reloading")
        systemd.wait_for_more(server, "EXTEND_TIMEOUT_USEC", 5)
    assert systemd.heard(*PHASES) == ["STOPPING=1"]


def test_a_load_that_stands_still_gets_no_more_time(never_ready, systemd, tmp_path):
    settings = config(tmp_path, request_timeout_seconds=3600)
    with Server(never_ready, *settings, *ONE_THREAD, ready=False, env=systemd.env | WATCHDOG) as server:
        wait_for_warm_up(server)
        with frozen(server, "hs-worker"):
            systemd.wait_for_more(server, "WATCHDOG", 2)
            asked = systemd.heard("EXTEND_TIMEOUT_USEC")
            systemd.wait_for_more(server, "WATCHDOG", 5)
            assert systemd.heard("EXTEND_TIMEOUT_USEC") == asked
        systemd.wait_for_more(server, "EXTEND_TIMEOUT_USEC")


def test_a_start_that_fails_is_never_called_ready(systemd, tmp_path):
    (tmp_path / "bad.onnx").write_text("not a model")
    hotshape("serve", tmp_path / "bad.onnx", "--listen", "127.0.0.1:0", status=1, env=systemd.env)
    assert systemd.heard(*PHASES) == ["STOPPING=1"]


# The watchdog


def assert_silent_until_it_recovers(server, systemd, thread):
    with frozen(server, f"hs-{thread}"):
        server.wait_for_log(f"a {thread} has been stuck")
        beats = systemd.heard("WATCHDOG")
        time.sleep(0.5)
        assert server.get("/v2/health/live").status == 503
        assert systemd.heard("WATCHDOG") == beats
    systemd.wait_for_more(server, "WATCHDOG=1")


def test_one_stuck_worker_silences_the_watchdog(systemd, tmp_path):
    path = save_model(zoo.endless(), tmp_path / "endless.onnx")
    settings = config(tmp_path, request_timeout_seconds=3, workers=2, threads=1)
    with Server(path, *settings, env=systemd.env | WATCHDOG) as server, ExitStack() as clients:
        for _ in range(2):
            clients.enter_context(send_tensors(server, "endless", FOR_EVER))
        wait_for_warm_up(server)
        assert_silent_until_it_recovers(server, systemd, "worker")


def test_a_long_run_is_not_taken_for_stuck(systemd, tmp_path):
    path = save_model(zoo.endless(), tmp_path / "endless.onnx")
    with Server(path, *config(tmp_path, request_timeout_seconds=3600), env=systemd.env | WATCHDOG) as server:
        with occupied(server):
            systemd.wait_for_more(server, "WATCHDOG=1", 15)
        assert "stuck" not in server.log


def test_a_warm_up_may_outlast_a_request_but_not_stand_still(repository, never_ready, systemd, tmp_path):
    settings = config(tmp_path, request_timeout_seconds=0.5)
    with Server(repository, *settings, *ONE_THREAD, env=systemd.env | WATCHDOG) as server:
        never_ready.rename(repository / "slow.onnx")
        server.process.send_signal(signal.SIGHUP)
        wait_for_warm_up(server)
        systemd.wait_for_more(server, "WATCHDOG=1", 25)
        systemd.wait_for_more(server, "EXTEND_TIMEOUT_USEC")
        assert systemd.heard(*PHASES) == ["READY=1", "RELOADING=1"]
        assert_silent_until_it_recovers(server, systemd, "worker")


def test_a_stuck_loop_silences_the_watchdog(dense_file, systemd):
    with Server(dense_file, env=systemd.env | WATCHDOG) as server:
        systemd.wait_for_more(server, "WATCHDOG=1")
        with frozen(server, "hotshape"):
            beats = systemd.heard("WATCHDOG")
            time.sleep(0.5)
            assert systemd.heard("WATCHDOG") == beats
        systemd.wait_for_more(server, "WATCHDOG=1")


# hotshape reload


def test_reload_waits_and_tells_how_it_went(repository, tmp_path):
    env = {"HOTSHAPE_CONTROL": str(tmp_path / "control")}
    with Server(repository, *config(tmp_path), env=env) as server:
        save_model(zoo.dense(), repository / "second.onnx")
        assert hotshape("reload", env=env).stdout == "2 of 2 models ready\n"
        assert_right(server.post_tensors("second", INPUTS))

        (repository / "second.onnx").write_text("not a model")
        assert 'failed to load: "second"' in hotshape("reload", tmp_path / "control", status=1).stderr
        assert_right(server.post_tensors("second", INPUTS))

        (repository / "second.onnx").unlink()
        assert hotshape("reload", env=env).stdout == "1 of 1 models ready\n"
        config(tmp_path, pahts=[])
        assert 'did you mean "paths"' in hotshape("reload", env=env, status=1).stderr
    assert not (tmp_path / "control").exists()
    assert "cannot reach the server" in hotshape("reload", env=env, status=1).stderr
    assert "HOTSHAPE_CONTROL" in hotshape("reload", env={"HOTSHAPE_CONTROL": ""}, status=1).stderr


def test_reload_fails_if_the_keys_cannot_be_read(dense_file, tmp_path):
    env = {"HOTSHAPE_CONTROL": str(tmp_path / "control")}
    (tmp_path / "keys").write_text("key\n")
    with Server(dense_file, *config(tmp_path, keys_file="keys"), env=env):
        (tmp_path / "keys").unlink()
        assert "keys_file" in hotshape("reload", env=env, status=1).stderr
        (tmp_path / "keys").write_text("key\n")
        hotshape("reload", env=env)


def test_reload_hears_of_a_stop(repository, never_ready, tmp_path):
    env = {"HOTSHAPE_CONTROL": str(tmp_path / "control")}
    with Server(repository, env=env) as server:
        never_ready.rename(repository / "slow.onnx")
        asker = subprocess.Popen([BINARY, "reload"], env=environment(env), stderr=subprocess.PIPE, text=True)
        wait_for_warm_up(server)
        assert asker.poll() is None
    assert "the server is stopping" in asker.communicate(timeout=PATIENCE_SECONDS)[1]
    assert asker.returncode == 1


# Socket activation


@pytest.fixture
def held():
    """A socket that outlasts the servers."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def address_of(listening):
    return "{}:{}".format(*listening.getsockname())


def is_readable(connection):
    return bool(select.select([connection], [], [], 0)[0])


def listeners(server):
    return re.findall(r"listening on (.*)", server.log)


@pytest.mark.parametrize("kind", ["ipv6", "path", "abstract"])
def test_passed_sockets_replace_the_default_address(dense_file, held, tmp_path, kind):
    family, place = {
        "ipv6": (socket.AF_INET6, ("::1", 0)),
        "path": (socket.AF_UNIX, f"{tmp_path}/s"),
        "abstract": (socket.AF_UNIX, f"\0{tmp_path}"),
    }[kind]
    try:
        other = socket.create_server(place, family=family)
    except OSError:
        assert kind == "ipv6"
        pytest.skip("this machine has no IPv6 loopback")
    name = f"[::1]:{other.getsockname()[1]}" if kind == "ipv6" else "unix:" + place.replace("\0", "@")
    for _ in range(2):
        with Server(dense_file, listen=None, passed=[held, other]) as server, socket.socket(family) as client:
            assert listeners(server) == [f"{address_of(held)} (from systemd)", f"{name} (from systemd)"]
            assert_right(server.post_tensors("dense", INPUTS))
            client.connect(other.getsockname())
            assert_right(read_reply(send_tensors(server, "dense", INPUTS, over=client)))
    other.close()


def test_listen_adds_to_the_passed_sockets(dense_file, held):
    with Server(dense_file, "--listen", address_of(held), passed=[held]) as server:
        passed, own = listeners(server)
        assert passed == f"{address_of(held)} (from systemd)"
        assert_right(server.at(own).post_tensors("dense", INPUTS))


def refusal(dense_file, passed, *options):
    descriptors = [each.fileno() for each in passed]
    command = activated([str(BINARY), "serve", str(dense_file), *options], descriptors)
    result = subprocess.run(
        command, pass_fds=descriptors, env=environment(), capture_output=True, timeout=PATIENCE_SECONDS
    )
    assert result.returncode == 1
    return result.stderr.decode()


def test_what_cannot_be_listened_on_is_explained(dense_file, held):
    clash = refusal(dense_file, [held], "--listen", f"localhost:{held.getsockname()[1]}")
    assert_mentions(clash, "in use", address_of(held), "hotshape.socket")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
        socket.create_connection(held.getsockname()) as one,
    ):
        assert_mentions(refusal(dense_file, [held, datagrams]), "descriptor 4", "ListenStream=")
        assert_mentions(refusal(dense_file, [one]), "descriptor 3", "Accept=no")
    assert "more than 16" in refusal(dense_file, [held] * 17)


def test_sockets_for_another_process_are_ignored(dense_file):
    with Server(dense_file, env={"LISTEN_PID": "1", "LISTEN_FDS": "1"}) as server:
        assert listeners(server) == [server.address]


@pytest.mark.parametrize("by_name", [True, False])
def test_clients_wait_for_the_models_and_for_the_next_server(
    never_ready, dense_file, held, tmp_path, by_name
):
    with socket.create_server(("127.0.0.1", 0)) as watched:
        env = {"LISTEN_FDNAMES": "hotshape.socket:monitor"} if by_name else {}
        settings = config(tmp_path, monitor_listen=[] if by_name else address_of(watched))
        with Server(
            never_ready, *settings, listen=None, ready=False, passed=[held, watched], env=env
        ) as first:
            client = send_tensors(first, "dense", INPUTS)
            monitor = first.at(address_of(watched))
            assert_refused(monitor.get("/v2/health/ready"), 503, "still loading")
            assert_refused(monitor.get("/v2/models"), 404, "only health and metrics")
    assert not is_readable(client)
    with client, Server(dense_file, listen=None, passed=[held]):
        assert_right(read_reply(client))


def test_a_stop_serves_those_it_accepted_and_leaves_the_rest(dense_file, held):
    body = json.dumps(json_request(INPUTS)).encode()
    with Server(dense_file, listen=None, passed=[held]) as first, open_socket(first) as silent:
        with begin_post(first, "dense", len(body)) as begun:
            first.process.send_signal(signal.SIGTERM)
            first.wait_for_log("stopping")
            late = send_tensors(first, "dense", INPUTS)
            reply = read_reply(send_tensors(first, "dense", INPUTS, over=silent))
            assert_right(reply)
            assert reply.headers["Connection"] == "close"
            begun.sendall(body)
            assert_right(read_reply(begun))
        assert first.process.wait(PATIENCE_SECONDS) == 0
    assert not is_readable(late)
    with late, Server(dense_file, listen=None, passed=[held]):
        assert_right(read_reply(late))


def test_an_idle_connection_does_not_hold_up_a_stop(dense_file, held, tmp_path):
    settings = config(tmp_path, stop_timeout_seconds=3600, idle_timeout_seconds=3600)
    with Server(dense_file, *settings, listen=None, passed=[held]) as server:
        idle = send_tensors(server, "dense", INPUTS)
        assert_right(read_reply(idle))
    idle.close()


def test_restarts_under_load_fail_no_request(dense_file, held):
    restarted = Server(dense_file, *ONE_THREAD, listen=None, passed=[held])
    traffic = Traffic(address_of(held), "dense", INPUTS, reference(dense_file, INPUTS))
    with ExitStack() as last, traffic:
        for _ in range(5):
            with restarted:
                traffic.wait_for_answers()
        last.enter_context(restarted)
        traffic.wait_for_answers()


# Credentials


@pytest.fixture
def credentials(tmp_path):
    folder = tmp_path / "credentials"
    folder.mkdir()
    return folder


def test_keys_and_certificates_come_as_credentials(repository, credentials, held):
    context = issue(credentials)
    (credentials / "cert.pem").rename(credentials / "tls_certificate")
    (credentials / "key.pem").rename(credentials / "tls_key")
    (credentials / "keys_file").write_text("client-key\n")
    (credentials / "admin_keys_file").write_text("admin-key\n")
    env = {"CREDENTIALS_DIRECTORY": str(credentials)}
    with Server(repository, listen=None, passed=[held], env=env) as server:

        def load(headers):
            connection = http.client.HTTPSConnection(server.address, context=context)
            connection.request("POST", "/v2/repository/models/dense/load", None, headers)
            status = Reply.read(connection.getresponse()).status
            connection.close()
            return status

        assert [load({}), load({"Authorization": "Bearer client-key"}), load(ADMIN)] == [401, 403, 200]
        assert "warning" not in server.log


def test_a_credential_completes_the_settings_but_gives_way_to_them(dense_file, credentials, tmp_path):
    env = {"CREDENTIALS_DIRECTORY": str(credentials)}
    issue(tmp_path)
    (tmp_path / "key.pem").rename(credentials / "tls_key")
    assert 'needs "tls_certificate"' in hotshape("check", dense_file, env=env, status=1).stderr
    with Server(dense_file, *config(tmp_path, tls_certificate="cert.pem"), env=env) as server:
        reload(server)
        assert "with TLS" in server.log and "error" not in server.log

    (credentials / "tls_key").unlink()
    (credentials / "keys_file").write_text("other-key\n")
    (tmp_path / "keys").write_text("admin-key\n")
    with Server(dense_file, *config(tmp_path, keys_file="keys"), env=env) as server:
        assert server.request("GET", "/v2", None, ADMIN).status == 200
        assert server.request("GET", "/v2", None, {"Authorization": "Bearer other-key"}).status == 401
        assert '"keys_file" is not used' in server.log


@pytest.mark.parametrize(
    ("name", "meant"),
    [("keys", "keys_file"), ("key_file", "keys_file"), ("tls-certificate", "tls_certificate")],
)
def test_a_misnamed_credential_refuses_the_start(dense_file, credentials, name, meant):
    (credentials / name).write_text("secret\n")
    env = {"CREDENTIALS_DIRECTORY": str(credentials)}
    for command in (["check"], ["serve", "--listen", "127.0.0.1:0"]):
        said = hotshape(*command, dense_file, env=env, status=1).stderr
        assert_mentions(said, f'unknown credential "{name}"', meant, "LoadCredential=")
        assert "listening" not in said


def test_a_credential_may_have_any_name_if_the_settings_use_it(dense_file, credentials):
    (credentials / "clients").write_text("admin-key\n")
    env = {"CREDENTIALS_DIRECTORY": str(credentials)}
    with Server(dense_file, *config(credentials, keys_file="./clients"), env=env) as server:
        assert [server.request("GET", "/v2", None, each).status for each in ({}, ADMIN)] == [401, 200]
        assert "warning" not in server.log


# The journal


def journal_lines(folder, *args, is_journal=True):
    with (folder / "journal").open("w") as journal:
        about = os.fstat(journal.fileno())
        env = environment({"JOURNAL_STREAM": f"{about.st_dev}:{about.st_ino + (not is_journal)}"})
        command = [BINARY, "serve", *args, "--listen", "127.0.0.1:0"]
        assert subprocess.run(command, stderr=journal, env=env, timeout=PATIENCE_SECONDS).returncode == 1
    return (folder / "journal").read_text().splitlines()


def test_the_journal_gets_priorities(repository, tmp_path):
    bad = tmp_path / "bad.onnx"
    bad.write_text("not a model")
    (repository / "empty").mkdir()
    starts = {line.partition(":")[0] for line in journal_lines(tmp_path, repository, bad)}
    assert starts == {"<3>error", "<4>warning", "<6>info"}

    lines = journal_lines(tmp_path, repository, bad, *config(tmp_path, log_format="json"))
    levels = {(line[:3], json.loads(line[3:])["level"]) for line in lines}
    assert levels == {("<3>", "error"), ("<4>", "warning"), ("<6>", "info")}

    assert journal_lines(tmp_path, bad, *config(tmp_path, unknown=1))[0].startswith("<3>error: ")
    assert not any(line.startswith("<") for line in journal_lines(tmp_path, bad, is_journal=False))
