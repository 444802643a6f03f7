"""Runs the kit's copy of Hotshape."""

import ctypes.util
import http.client
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .wire import Tensor, decode

KIT = Path(__file__).resolve().parents[1]
PATIENCE_SECONDS = 300


class KitError(Exception):
    pass


def _version(text: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", text)[:2]]


def _command() -> list[str]:
    """A GPU's driver needs a C library as new as the system's, and Hotshape one as new as the kit's."""
    libraries = [str(KIT / "lib"), *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))]
    if not ctypes.util.find_library("EGL"):
        libraries.append(str(KIT / "egl"))
    if _version(os.confstr("CS_GNU_LIBC_VERSION") or "") >= _version((KIT / "libc" / "version").read_text()):
        return ["env", f"LD_LIBRARY_PATH={':'.join(libraries)}", str(KIT / "hotshape")]
    return [
        str(KIT / "ld.so"),
        "--library-path",
        ":".join([str(KIT / "libc"), *libraries]),
        str(KIT / "hotshape"),
    ]


class Server:
    def __init__(self, address: str, log: str) -> None:
        self._address, self.log = address, log

    def _ask(self, path: str, body: bytes | None = None, head_length: int = 0) -> tuple[bytes, int]:
        name = "Inference-Header-Content-Length"
        with closing(http.client.HTTPConnection(self._address, timeout=PATIENCE_SECONDS)) as connection:
            connection.request(
                "POST" if body else "GET", path, body, {name: str(head_length)} if body else {}
            )
            response = connection.getresponse()
            answer = response.read()
        if response.status != http.HTTPStatus.OK:
            raise KitError(f"{path} gave {response.status}: {answer.decode(errors='replace')}")
        return answer, int(response.headers.get(name, len(answer)))

    def infer(self, model: str, body: bytes, head_length: int) -> list[Tensor]:
        outputs = decode(*self._ask(f"/v2/models/{model}/infer", body, head_length))
        repeated = rf'^hotshape_fallbacks_total{{model="{model}".*"failed_run"}} [1-9]'
        if re.search(repeated, self._ask("/metrics")[0].decode(), re.MULTILINE):
            raise KitError(f"the device failed to run {model}, and the engine answered in its place")
        return outputs


class Hotshape:
    """With the delegate's `options`, and with its cache in `folder`."""

    def __init__(self, folder: Path, options: Mapping[str, str]) -> None:
        self._folder, self._options = folder, options
        self.has_named_device = "device" in options

    def _arguments(self, delegates: str, options: Mapping[str, str]) -> list[str]:
        settings = {
            "profiles": {"vulkan": {"options": {**self._options, **options}}},
            "cache_folder": "cache",
            "strict_placement": True,
            "request_timeout_seconds": PATIENCE_SECONDS,
            "workers": 1,
        }
        path = self._folder / "hotshape.json"
        path.write_text(json.dumps(settings))
        return ["--config", str(path), "--delegates", delegates]

    def bench(self, model: Path, *more: str) -> Any:
        command = [*_command(), "bench", str(model), "--json", *more, *self._arguments("vulkan", {})]
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False
        )
        if result.returncode != 0:
            raise KitError(result.stderr)
        return json.loads(result.stdout)["variants"]

    @contextmanager
    def serve(self, models: Path, delegates: str, isa: str = "", **options: str) -> Iterator[Server]:
        command = [*_command(), "serve", str(models), "--listen", "127.0.0.1:0"]
        path, due = self._folder / "log", time.monotonic() + PATIENCE_SECONDS
        with path.open("wb") as file:
            process = subprocess.Popen(
                [*command, *self._arguments(delegates, options)],
                stderr=file,
                env={**os.environ, "HOTSHAPE_ISA": isa},
            )
        try:
            while "start-up is complete" not in (log := path.read_text(errors="replace")):
                if process.poll() is not None or time.monotonic() > due:
                    raise KitError(f"the server did not start:\n{path.read_text(errors='replace')}")
                time.sleep(0.02)
            yield Server(re.findall(r"listening on (\S+)", log)[0], log)
        finally:
            process.terminate()
            try:
                process.wait(20)
            except subprocess.TimeoutExpired:
                process.kill()
