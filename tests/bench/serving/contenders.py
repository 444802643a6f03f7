"""Starts each server on loopback, with one model, and stops it."""

import http.client
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.serving.workloads import Request, Workload
from support import BINARY, ROOT, Reply, Server, assert_outputs_close, datatype_of
from support.process import PATIENCE_SECONDS

HERE = Path(__file__).parent
TRITON_PYTHON = ROOT / "build" / "triton" / "bin" / "python"
CPUS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Contender:
    address: str
    pids: Sequence[int]
    grpc_address: str = ""

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address, timeout=PATIENCE_SECONDS)

    def check(self, workload: Workload) -> None:
        connection = self.connect()
        for request, expected in zip(workload.requests, workload.expected, strict=True):
            assert_outputs_close(dict(ask(connection, request).outputs), expected)
        connection.close()


def ask(connection: http.client.HTTPConnection, request: Request) -> Reply:
    connection.request("POST", request.path, request.body, request.headers)
    return Reply.read(connection.getresponse())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(
    command: Sequence[object], port: int, ready: str, env: Mapping[str, str] | None = None
) -> Iterator[int]:
    """Gives the process's id, once it has printed `ready` and listens. Triton does those in that order."""
    environment = {**os.environ, **(env or {})}
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while ready not in (text := Path(log.name).read_text(errors="replace")) or not is_listening(port):
                assert process.poll() is None and time.monotonic() < deadline, text
                time.sleep(0.02)
            yield process.pid
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()


@contextmanager
def hotshape(model: Path, *options: object, program: Path = BINARY) -> Iterator[Contender]:
    with Server(f"m={model}", *options, program=program) as server:
        grpc_address = server.grpc_address if "--grpc-listen" in options else ""
        yield Contender(server.address, [server.process.pid], grpc_address)


@contextmanager
def empty_handler() -> Iterator[Contender]:
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libmicrohttpd"], text=True).split()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-O2", HERE / "empty.c", "-o", f"{folder}/empty", *flags], check=True)
        port = free_port()
        with running([f"{folder}/empty", port], port, "listening") as pid:
            yield Contender(f"127.0.0.1:{port}", [pid])


@contextmanager
def python_server(
    model: Path,
    processes: int,
    threads: int,
    python: object = sys.executable,
    script: str = "python_server.py",
) -> Iterator[Contender]:
    port = free_port()
    command = [python, "-P", HERE / script, model, port, threads]
    with ExitStack() as stack:
        pids = [stack.enter_context(running(command, port, "startup complete")) for _ in range(processes)]
        yield Contender(f"127.0.0.1:{port}", pids)


def in_tritons_python(expression: str) -> str:
    program = f"import importlib.metadata, sys, sysconfig; print({expression})"
    return subprocess.check_output([TRITON_PYTHON, "-c", program], text=True).strip()


def triton_version() -> str | None:
    """Of its wheel, if that is installed."""
    if not any(TRITON_PYTHON.parents[1].glob("lib/*/site-packages/pytriton")):
        return None
    return in_tritons_python("importlib.metadata.version('nvidia-pytriton')")


def triton_config(workload: Workload, instances: int, threads: int) -> str:
    lines = [
        'backend: "python"',
        f"instance_group {{ count: {instances} kind: KIND_CPU }}",
        f'parameters {{ key: "file" value {{ string_value: "{workload.model}" }} }}',
        f'parameters {{ key: "threads" value {{ string_value: "{threads}" }} }}',
    ]
    for kind, tensors in (("input", workload.inputs[0]), ("output", workload.expected[0])):
        for name, values in tensors.items():
            dims = [-1] * values.ndim
            lines.append(f'{kind} {{ name: "{name}" data_type: TYPE_{datatype_of(values)} dims: {dims} }}')
    return "\n".join(lines)


@contextmanager
def triton(workload: Workload, instances: int, threads: int) -> Iterator[Contender]:
    packages = Path(in_tritons_python("sysconfig.get_path('purelib')"))
    home = packages / "pytriton" / "tritonserver"
    stubs = home / "python_backend_stubs" / in_tritons_python("sysconfig.get_python_version()")
    libraries = in_tritons_python("sysconfig.get_config_var('LIBDIR')")
    env = {
        "PYTHONHOME": in_tritons_python("sys.base_prefix"),
        "PYTHONPATH": str(packages),
        "LD_LIBRARY_PATH": f"{libraries}:{packages / 'nvidia_pytriton.libs'}",
    }
    with tempfile.TemporaryDirectory() as name:
        folder, backend = Path(name, "models", "m"), Path(name, "backends", "python")
        backend.mkdir(parents=True)
        for file in [*(home / "backends" / "python").iterdir(), *stubs.iterdir()]:
            (backend / file.name).symlink_to(file)
        (folder / "1").mkdir(parents=True)
        shutil.copy(HERE / "triton_model.py", folder / "1" / "model.py")
        (folder / "config.pbtxt").write_text(triton_config(workload, instances, threads))
        port, grpc_port = free_port(), free_port()
        command = [
            home / "bin" / "tritonserver",
            f"--model-repository={folder.parent}",
            f"--backend-directory={backend.parent}",
            "--backend-config=python,shm-default-byte-size=4194304",
            "--disable-auto-complete-config",
            "--http-address=127.0.0.1",
            f"--http-port={port}",
            "--grpc-address=127.0.0.1",
            f"--grpc-port={grpc_port}",
            "--allow-metrics=false",
        ]
        with running(command, port, "Started HTTPService", env) as pid:
            yield Contender(f"127.0.0.1:{port}", [pid], f"127.0.0.1:{grpc_port}")
