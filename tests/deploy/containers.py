"""Builds the container image with buildah, and runs it as an engine would: there is no engine to ask."""

import ctypes
import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support import ROOT, Server

from .roots import Root, base_root, run, throwaway_root

CLONE_NEWNET = 0x40000000


@dataclass
class Image:
    files: Path
    config: dict[str, Any]

    @contextmanager
    def container(self) -> Iterator[Root]:
        """Its files, with what an engine adds to them."""
        with throwaway_root(self.files) as root:
            (root / "proc").mkdir(exist_ok=True)
            (root / "dev").mkdir(exist_ok=True)
            for name, minor in (("null", 3), ("urandom", 9)):
                os.mknod(root / f"dev/{name}", stat.S_IFCHR, os.makedev(1, minor))
                (root / f"dev/{name}").chmod(0o666)
            yield root

    @contextmanager
    def serve(self, root: Root, args: list[str] | None = None) -> Iterator[Server]:
        """Runs it as its own user, on a read-only root and a network that has only loopback."""
        user, group = map(int, self.config["User"].split(":"))
        run("mount", "-o", "remount,bind,ro", root.path)
        launcher = root.launcher(*self.config["Entrypoint"], user=user, group=group)
        with _private_network(), _Verbatim([str(launcher), *(args or self.config["Cmd"])]) as server:
            yield server


class _Verbatim(Server):
    def __init__(self, command: list[str]) -> None:
        super().__init__()
        self._command = command


@contextmanager
def _private_network() -> Iterator[None]:
    """For this thread and the processes that it starts. Any port is free there, and none can be reached."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as original:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            run("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


def build_image(storage: Path) -> Image:
    """The base is the minimal system rather than a registry's image. Optimising would only take longer."""

    def buildah(*args: object) -> str:
        places = ["--root", storage / "root", "--runroot", storage / "run", "--storage-driver", "vfs"]
        return run("buildah", *places, *args, cwd=ROOT).strip()

    base = buildah("from", "scratch")
    buildah("add", base, base_root(), "/")
    buildah("commit", "--rm", base, "localhost/base")
    buildah(
        *("build", "--file", "packaging/container/Containerfile", "--tag", "localhost/hotshape"),
        *("--build-arg", "BASE=localhost/base", "--build-arg", "CFLAGS=-O0"),
        *("--isolation", "chroot", "--pull-never", "."),
    )
    config = json.loads(buildah("inspect", "--type", "image", "localhost/hotshape"))["OCIv1"]["config"]
    return Image(Path(buildah("mount", buildah("from", "--pull-never", "localhost/hotshape"))), config)
