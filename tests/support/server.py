"""A `hotshape serve` process on loopback, and a plain HTTP client for it."""

import copy
import http.client
import json
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from .process import BINARY, PATIENCE_SECONDS, activated, capped, environment
from .wire import HEADER_LENGTH, Array, Tensors, binary_request, read_outputs


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response: http.client.HTTPResponse) -> Self:
        return cls(response.status, response.headers, response.read())

    @property
    def _json_length(self) -> int:
        return int(self.headers.get(HEADER_LENGTH, len(self.body)))

    def json(self) -> Any:
        return json.loads(self.body[: self._json_length].decode())

    @property
    def error(self) -> str:
        assert self.headers["Content-Type"] == "application/json"
        return str(self.json()["error"])

    @property
    def outputs(self) -> list[tuple[str, Array]]:
        if self.status != http.HTTPStatus.OK:
            raise InferError(self.status, self.error)
        return read_outputs(self.json(), self.body[self._json_length :])


class InferError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class Server:
    """Serves while the `with` block lasts. Leaving it demands a clean exit, so a leak fails the test.

    With `ready=False` it is entered as soon as the server listens. It is `passed` sockets as systemd would.
    """

    def __init__(
        self,
        *args: object,
        listen: str | None = "127.0.0.1:0",
        ready: bool = True,
        env: Mapping[str, str] | None = None,
        program: Path = BINARY,
        passed: Sequence[socket.socket] = (),
        is_capped: bool = False,
    ) -> None:
        self._command = [str(program), "serve", *map(str, args), *(["--listen", listen] if listen else [])]
        if is_capped:
            self._command = capped(self._command)
        self._descriptors = [each.fileno() for each in passed]
        if passed:
            self._command = activated(self._command, self._descriptors)
        self._ready = ready
        self._env = environment(env)

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory()
        self._log_path = Path(self._folder.name, "log")
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._env, pass_fds=self._descriptors
            )
        try:
            self.address = self.wait_for_log(r"listening on ([^\s\"]+)")[1]
            if self._ready:
                self.wait_for_log("start-up is complete")
        except BaseException:
            self._dispose()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self.process.send_signal(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(PATIENCE_SECONDS)
            assert self.process.returncode == 0, self.log
        finally:
            self._dispose()

    def _dispose(self) -> None:
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()

    @property
    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            running = self.process.poll() is None
            if condition():
                return
            assert running and time.monotonic() < deadline, self.log
            time.sleep(0.005)

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        self.wait_until(lambda: re.search(pattern, self.log))
        match = re.search(pattern, self.log)
        assert match
        return match

    @cached_property
    def grpc_address(self) -> str:
        return self.wait_for_log(r"listening on (\S+) for gRPC")[1]

    def at(self, address: str) -> Self:
        """A client for another address."""
        other = copy.copy(self)
        other.address = address
        return other

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)

    def request(
        self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        connection = self.connect()
        try:
            connection.request(method, path, body, dict(headers or {}))
            return Reply.read(connection.getresponse())
        finally:
            connection.close()

    def get(self, path: str) -> Reply:
        return self.request("GET", path)

    def post(self, path: str, body: object, headers: Mapping[str, str] | None = None) -> Reply:
        """Sends bytes as they are, and anything else as JSON."""
        return self.request(
            "POST", path, body if isinstance(body, bytes) else json.dumps(body).encode(), headers
        )

    def post_tensors(self, model: str, inputs: Tensors, **fields: Any) -> Reply:
        return self.post(f"/v2/models/{quote(model, safe='')}/infer", *binary_request(inputs, **fields))

    def infer(self, model: str, inputs: Tensors) -> dict[str, Array]:
        """The outputs by name, in the answer's order. Raises InferError for any status but 200."""
        return dict(self.post_tensors(model, inputs).outputs)

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics").body.decode(), re.MULTILINE)
        return sum(float(value) for found, value in samples if all(label in found for label in wanted))
