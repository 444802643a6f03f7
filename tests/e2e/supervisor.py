"""Stand-ins for systemd's end of the notification socket, and for a thread that hangs."""

import ctypes
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from support import Server

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
WAIT_FOR_THREADS = 0x40000000


class Supervisor:
    """Collects each assignment that the server sends, such as READY=1."""

    def __init__(self, folder: Path) -> None:
        self._path = str(folder / "notify")
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._reader = threading.Thread(target=self._read)
        self._has_caught_up = threading.Semaphore(0)
        self._heard: list[str] = []
        self.env = {"NOTIFY_SOCKET": self._path}

    def __enter__(self) -> Self:
        self._socket.bind(self._path)
        self._reader.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._send(b"")
        self._reader.join()
        self._socket.close()

    def _send(self, message: bytes) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.sendto(message, self._path)

    def _read(self) -> None:
        while message := self._socket.recv(4096):
            if message == b"?":
                self._has_caught_up.release()
            else:
                self._heard += message.decode().split("\n")

    def heard(self, *starts: str) -> list[str]:
        """Of all that has been sent so far, what starts with one of these."""
        self._send(b"?")
        self._has_caught_up.acquire()
        return [each for each in self._heard if each.startswith(starts)]

    def wait_for_more(self, server: Server, start: str, count: int = 1) -> None:
        goal = len(self.heard(start)) + count
        server.wait_until(lambda: len(self.heard(start)) >= goal)


def _ptrace(request: int, thread: int) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    assert libc.ptrace(request, thread, None, None) == 0, os.strerror(ctypes.get_errno())


@contextmanager
def frozen(server: Server, name: str) -> Iterator[None]:
    """Stops the first thread of that name where it is, as a debugger would. The others run on."""

    def threads() -> list[int]:
        names = Path(f"/proc/{server.process.pid}/task").glob("*/comm")
        return [int(path.parent.name) for path in names if path.read_text() == f"{name}\n"]

    server.wait_until(threads)
    thread = min(threads())
    _ptrace(PTRACE_SEIZE, thread)
    _ptrace(PTRACE_INTERRUPT, thread)
    os.waitpid(thread, WAIT_FOR_THREADS)
    try:
        yield
    finally:
        _ptrace(PTRACE_DETACH, thread)
