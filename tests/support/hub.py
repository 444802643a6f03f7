"""A stand-in for Hugging Face's hub on loopback, with a second host that large files are redirected to."""

import hashlib
import json
import re
import ssl
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, quote, unquote, urlsplit

from .process import hotshape

REPOSITORY = "org/name"
PAGE_SIZE = 7
# Whatever of these the machine has set must not reach the program under test.
UNSET = ["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "HF_HUB_DOWNLOAD_TIMEOUT"]
UNSET += ["HF_HUB_DISABLE_IMPLICIT_TOKEN", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]

Files = Mapping[str, bytes]


@dataclass
class Request:
    host: str  # "hub" or "cdn"
    target: str
    headers: Mapping[str, str]

    @property
    def file(self) -> str | None:
        found = re.search(r"/resolve/\w+/(.*)", urlsplit(self.target).path)
        return unquote(found[1]) if found else None


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut_at: int | None = None  # only so many bytes are sent
    stalls_until: threading.Event | None = None  # before the connection is cut


def is_in_lfs(path: str) -> bool:
    return not path.endswith((".json", ".txt", ".md"))


def tree_entry(path: str, content: bytes) -> dict[str, Any]:
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": blob}
    if not is_in_lfs(path):
        return entry
    # Git holds only a pointer to such a file.
    lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
    return entry | {"oid": hashlib.sha1(path.encode()).hexdigest(), "lfs": lfs}


def refusal(status: int, code: str, message: str = "refused") -> Answer:
    return Answer(status, b'{"error": "refused"}', {"X-Error-Code": code, "X-Error-Message": message})


class Hub:
    """It has one repository. `meddle` sees each answer before it is sent, and may change or replace it."""

    def __init__(self, home: Path, tls: ssl.SSLContext | None = None) -> None:
        self.home = home
        self.commits: dict[str, Files] = {}
        self.branches: dict[str, str] = {}
        self.requests: list[Request] = []
        self.meddle: Callable[[Request, Answer], Answer | None] = lambda request, answer: None
        self._tls = tls
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self.url, self.cdn_url = self._start("hub"), self._start("cdn")
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def commit(self, files: Files, branch: str = "main") -> str:
        commit = hashlib.sha1(b"%d" % len(self.commits)).hexdigest()
        self.commits[commit], self.branches[branch] = dict(files), commit
        return commit

    def fetched(self) -> list[str]:
        """The files that have been asked for since the last call."""
        requests, self.requests = self.requests, []
        return sorted(each.file for each in requests if each.file and each.host == "hub")

    def environment(self, **changes: str) -> dict[str, str]:
        proxies = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]
        blank = dict.fromkeys([*UNSET, *proxies, *map(str.upper, proxies)], "")
        return blank | {"HF_ENDPOINT": self.url, "HF_HOME": str(self.home)} | changes

    def pull(self, *args: object, status: int = 0, **env: str) -> subprocess.CompletedProcess[str]:
        return hotshape("pull", REPOSITORY, *args, status=status, env=self.environment(**env))

    def _answer(self, request: Request) -> Answer:
        url = urlsplit(request.target)
        if found := re.fullmatch(f"/api/models/{REPOSITORY}/revision/([^/]+)", url.path):
            commit = self.branches.get(unquote(found[1]), found[1])
            if commit not in self.commits:
                return refusal(404, "RevisionNotFound")
            return Answer(200, json.dumps({"id": REPOSITORY, "sha": commit}).encode())
        if found := re.fullmatch(rf"/api/models/{REPOSITORY}/tree/(\w+)", url.path):
            return self._list(found[1], int(parse_qs(url.query).get("cursor", ["0"])[0]))
        if (found := re.match(rf"/{REPOSITORY}/resolve/(\w+)/", url.path)) and request.file:
            if request.host == "hub" and is_in_lfs(request.file):
                target = f"{self.cdn_url}{found[0]}{quote(request.file)}?signature=secret-signature"
                return Answer(302, b"Found", {"Location": target})
            return self._send(self.commits[found[1]][request.file], request.headers.get("Range"))
        return refusal(401, "RepoNotFound", "Invalid username or password.")

    def _list(self, commit: str, start: int) -> Answer:
        entries = [tree_entry(*each) for each in self.commits[commit].items()]
        entries.append({"type": "directory", "path": "onnx", "size": 0, "oid": commit})
        answer = Answer(200, json.dumps(entries[start : start + PAGE_SIZE]).encode())
        if start + PAGE_SIZE < len(entries):
            rest = f"{self.url}/api/models/{REPOSITORY}/tree/{commit}?cursor={start + PAGE_SIZE}"
            answer.headers["Link"] = f'<{self.url}/first>; rel="first", <{rest}>; rel="next"'
        return answer

    @staticmethod
    def _send(content: bytes, wanted: str | None) -> Answer:
        if not wanted:
            return Answer(200, content)
        start = int(wanted.removeprefix("bytes=").removesuffix("-"))
        return Answer(
            206, content[start:], {"Content-Range": f"bytes {start}-{len(content) - 1}/{len(content)}"}
        )

    def _start(self, host: str) -> str:
        hub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                request = Request(host, self.path, dict(self.headers))
                hub.requests.append(request)
                answer = hub._answer(request)
                answer = hub.meddle(request, answer) or answer
                self.close_connection = answer.cut_at is not None
                self.send_response(answer.status)
                for name, value in {"Content-Length": str(len(answer.body)), **answer.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.body[: answer.cut_at])
                if answer.stalls_until:
                    answer.stalls_until.wait()

            def handle(self) -> None:
                with suppress(OSError):  # the client may hang up at any point
                    super().handle()

            def log_message(self, *args: object) -> None:
                pass

        server = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if self._tls:
            server.socket = self._tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{server.server_port}"
