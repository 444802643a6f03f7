"""hotshape pull: tokens, proxies, certificates, and a hub or a network that misbehaves."""

import os
import pty
import re
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress

import pytest

from e2e.helpers import assert_mentions
from e2e.repositories import WEIGHTS, contents, encoder, visible
from support import BINARY, hotshape
from support.hub import REPOSITORY, Answer, Hub, refusal
from support.process import environment
from support.tls import issue

TOKEN = "hf_dummyTokenOfTheTests"


def is_for_weights(request):
    return request.host == "cdn" and request.file == WEIGHTS


def ranges(hub):
    return [each.headers.get("Range") for each in hub.requests if is_for_weights(each)]


def in_turn(hub, *faults):
    """Each request for the weights meets the next of these, until there are no more."""
    waiting = list(faults)
    hub.meddle = lambda request, answer: (
        waiting.pop(0)(answer) if waiting and is_for_weights(request) else None
    )


def cut(answer):
    answer.cut_at = 20_000


def flip(answer):
    answer.body = bytes([answer.body[0] ^ 1]) + answer.body[1:]


def busy(status):
    return lambda answer: Answer(status, b"busy", {"Retry-After": "0"})


@pytest.mark.parametrize("source", ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HOME", "HOME"])
def test_the_token_goes_to_the_hub_alone(hub, tmp_path, source):
    saved = tmp_path / ".cache/huggingface/token"
    saved.parent.mkdir(parents=True)
    saved.write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    (hub.home / "token").write_text("one-that-must-give-way")
    env = {
        "HF_TOKEN_PATH": {source: str(saved)},
        "HF_HOME": {source: "~/.cache/huggingface", "HOME": str(tmp_path)},
        "HOME": {source: str(tmp_path), "HF_HOME": "", "XDG_CACHE_HOME": ""},
    }.get(source, {source: f" {TOKEN}\n"})

    def list_the_rest_elsewhere(request, answer):
        if "Link" in answer.headers:
            answer.headers["Link"] = answer.headers["Link"].replace(hub.url, hub.cdn_url)

    hub.meddle = list_the_rest_elsewhere
    hub.commit(encoder())
    hub.pull(tmp_path / "name", **env)
    sent = {(each.host, each.headers.get("Authorization")) for each in hub.requests}
    assert sent == {("hub", f"Bearer {TOKEN}"), ("cdn", None)}


def test_the_token_can_be_withheld(hub, tmp_path):
    hub.commit(encoder())
    hub.pull(tmp_path, HF_TOKEN=TOKEN, HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert not any("Authorization" in each.headers for each in hub.requests)


def test_a_renamed_repository_is_followed_with_the_token(hub, tmp_path):
    hub.commit(encoder())
    hub.meddle = lambda request, answer: (
        Answer(307, headers={"Location": request.target.replace("old/name", REPOSITORY)})
        if "old/name" in request.target
        else None
    )
    hotshape("pull", "old/name", tmp_path, env=hub.environment(HF_TOKEN=TOKEN))
    assert contents(tmp_path) == encoder()
    assert all("Authorization" in each.headers for each in hub.requests if each.host == "hub")


@pytest.mark.parametrize(
    ("answer", "token", "words"),
    [
        (refusal(401, "RepoNotFound"), "", ["401", "not found, or is private", "set HF_TOKEN"]),
        (refusal(401, "", f"{TOKEN} has expired"), TOKEN, ["has expired", "check that HF_TOKEN is valid"]),
        (refusal(404, "RepoNotFound"), TOKEN, ["404", "not found"]),
        (refusal(404, "RevisionNotFound"), "", ['no branch, tag or commit "main"']),
        (refusal(401, "GatedRepo"), "", ["gated", "accept its terms", "hf auth login"]),
        (refusal(403, "GatedRepo"), TOKEN, ["gated", "accept its terms"]),
        (refusal(403, "", "no\x1b[2J"), TOKEN, ["403", "access is denied", "no\\x1b[2J"]),
        (Answer(200, b"<html>Sign in to the network</html>"), "", ["does not answer as"]),
        (Answer(200, b'{"sha": "../../x"}'), "", ["names no commit"]),
        (Answer(200, bytes(17 << 20)), "", ["over 16777216 bytes"]),
        (Answer(302, headers={"Location": "/again"}), "", ["redirects"]),
        (Answer(302, headers={"Location": "file:///dev/null"}), "", ["neither HTTP nor HTTPS"]),
        (Answer(204), "", ["answered 204"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_refusal_says_why_and_never_shows_the_token(hub, tmp_path, answer, token, words):
    hub.meddle = lambda *_: answer
    result = hub.pull(tmp_path / "name", status=1, HF_TOKEN=token)
    assert_mentions(result.stderr, REPOSITORY, *words)
    assert TOKEN not in result.stdout + result.stderr and "trying again" not in result.stderr
    assert os.listdir(tmp_path) == []


def test_a_gated_repository_lists_its_files_but_gives_none(hub, tmp_path):
    def gate(request, answer):
        answer.body = re.sub(rb"[0-9a-f]{64}", b"*" * 64, answer.body)
        return refusal(401, "GatedRepo") if request.file else None

    hub.meddle = gate
    for files in (encoder(), {"model.onnx": b"x"}):
        hub.commit(files)
        assert_mentions(hub.pull(tmp_path / "name", status=1).stderr, "gated", "HF_TOKEN")
        assert os.listdir(tmp_path) == []


def test_a_list_that_never_ends_is_refused(hub, tmp_path):
    hub.commit({})
    hub.meddle = lambda request, answer: answer.headers.update(
        Link=f'<{hub.url}{request.target}>; rel="next"'
    )
    assert "over 1000 pages" in hub.pull(tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"HF_HUB_OFFLINE": "True"}, "HF_HUB_OFFLINE"),
        ({"HF_ENDPOINT": "mirror"}, "HF_ENDPOINT must be a URL"),
        ({"HF_HUB_DOWNLOAD_TIMEOUT": "soon"}, "whole number of seconds"),
        ({"HF_TOKEN": f"{TOKEN}\r\nX-Other: 1"}, "HF_TOKEN has a space or another character"),
    ],
)
def test_a_wrong_variable_is_named(hub, tmp_path, env, words):
    result = hub.pull(tmp_path, status=1, **env)
    assert words in result.stderr and TOKEN not in result.stderr
    assert hub.requests == []


def test_being_offline_is_explained_without_the_password(hub, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        result = hub.pull(tmp_path, status=1, HF_ENDPOINT=f"http://user:secret@{address}/")
    assert_mentions(result.stderr, f"cannot reach http://{address}", "HTTPS_PROXY")
    assert "secret" not in result.stderr


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_a_proxy_is_used_unless_the_host_is_exempt(hub, tmp_path, variable):
    """The second host stands in for the proxy, which is sent whole URLs."""
    hub.commit(encoder())
    env = {name: value for name, value in hub.environment().items() if not name.lower().endswith("_proxy")}
    unset = [f"--unset={name}" for name in os.environ if name.lower().endswith("_proxy")]
    for exempt, host in (("other.example", "cdn"), ("127.0.0.1", "hub")):
        command = ["env", *unset, f"{variable}={hub.cdn_url}", f"NO_PROXY={exempt}", BINARY, "pull"]
        subprocess.run([*command, REPOSITORY, tmp_path / host], env=environment(env), check=True)
        listings = [each for each in hub.requests if "/api/" in each.target]
        assert {(each.host, each.target.startswith(hub.url)) for each in listings} == {(host, host == "cdn")}
        hub.requests.clear()


def test_certificates_are_verified_and_encryption_is_never_dropped(hub, tmp_path):
    issue(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    with Hub(hub.home, context) as secure:
        secure.commit(encoder())
        assert_mentions(secure.pull(tmp_path / "a", status=1).stderr, "certificate", "SSL_CERT_FILE")
        for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
            secure.pull(tmp_path / variable, **{variable: str(tmp_path / "cert.pem")})
            assert contents(tmp_path / variable) == encoder()
        secure.cdn_url = hub.url
        result = secure.pull(tmp_path / "b", status=1, SSL_CERT_FILE=str(tmp_path / "cert.pem"))
    assert "not encrypted" in result.stderr and hub.requests == []


def ignore_range(answer):
    return Answer(200, encoder()[WEIGHTS])


def shift_range(answer):
    answer.headers["Content-Range"] = "bytes 5-199999/200000"


REST = "bytes=20000-"


@pytest.mark.parametrize(
    ("faults", "asked"),
    [
        ([cut] * 8, [None, *(f"bytes={20_000 * count}-" for count in range(1, 9))]),
        ([busy(429), busy(503), busy(408)], [None] * 4),
        ([cut, ignore_range], [None, REST]),
        ([cut, busy(416)], [None, REST, None]),
        ([cut, shift_range], [None, REST, None]),
        ([cut, flip], [None, REST, None]),
    ],
    ids=["cuts", "busy", "range ignored", "range refused", "wrong range", "damaged"],
)
def test_a_fault_that_passes_is_outlasted(hub, tmp_path, faults, asked):
    hub.commit(encoder())
    in_turn(hub, *faults)
    assert "secret-signature" not in hub.pull(tmp_path).stderr
    assert contents(tmp_path) == encoder()
    assert ranges(hub) == asked


def test_the_hub_says_how_long_to_wait(hub, tmp_path):
    hub.commit(encoder())
    in_turn(hub, busy(503), lambda _: Answer(429, headers={"RateLimit": '"resolvers";r=0;t=1'}))
    assert re.findall(r"trying again in (\S+) s", hub.pull(tmp_path).stderr) == ["0", "1"]


def test_a_transfer_that_stalls_is_resumed(hub, tmp_path):
    hub.commit(encoder())
    ended = threading.Event()
    in_turn(hub, lambda answer: Answer(200, answer.body, cut_at=1, stalls_until=ended))
    try:
        hub.pull(tmp_path, HF_HUB_DOWNLOAD_TIMEOUT="1")
    finally:
        ended.set()
    assert contents(tmp_path) == encoder() and "bytes=1-" in ranges(hub)


def test_a_pull_that_gave_up_is_resumed_by_the_next(hub, tmp_path):
    hub.commit(encoder())
    in_turn(hub, cut, *[busy(503)] * 6)
    assert_mentions(hub.pull(tmp_path / "name", status=1).stderr, WEIGHTS, "503", "for the next pull")
    assert visible(tmp_path) == []
    earlier = set(hub.fetched())
    assert "resuming from 20.0 kB" in hub.pull(tmp_path / "name").stderr
    assert ranges(hub) == [REST] and earlier & set(hub.fetched()) == {WEIGHTS}
    assert os.listdir(tmp_path) == ["name"] and contents(tmp_path / "name") == encoder()


@pytest.mark.parametrize("name", [WEIGHTS, "tokenizer.json"])
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda body: b"?" + body[1:], "hash"),
        (lambda body: body[:-1], "hash"),
        (lambda body: body * 9, "longer"),
    ],
)
def test_wrong_content_never_reaches_the_folder(hub, tmp_path, name, damage, words):
    hub.commit(encoder(1))
    hub.pull(tmp_path)
    hub.commit(encoder(2))
    hub.meddle = lambda request, answer: (
        Answer(200, damage(answer.body)) if request.file == name and answer.status == 200 else None
    )
    assert_mentions(hub.pull(tmp_path, status=1).stderr.splitlines()[-1], name, words)
    assert {path: content for path, content in contents(tmp_path).items() if path[0] != "."} == encoder(1)


def test_a_terminal_gets_one_line_that_is_redrawn(hub, tmp_path):
    hub.commit(encoder())
    in_turn(hub, lambda answer: time.sleep(0.15))
    screen, terminal = pty.openpty()
    env = environment(hub.environment(TERM="xterm"))
    subprocess.run([BINARY, "pull", REPOSITORY, tmp_path], stderr=terminal, env=env, check=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while more := reader.read(4096):
            shown += more
    assert re.search(rb"\d+%  \S+ k?B of 200\.0 kB, \S+ [kM]?B/s\r\x1b\[K", shown)
