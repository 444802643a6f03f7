"""Throwaway root file systems, so that packages are installed somewhere other than on this machine.

Each is an overlay on one minimal system of this machine's own release, which is kept in build/roots.
"""

import fcntl
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from support import ROOT

# Only there so that a hang ends the test.
PATIENCE_SECONDS = 1800


def run(*command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """The standard output of a command, which must succeed."""
    result = subprocess.run(
        [*map(str, command)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        cwd=cwd,
        env=env,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert result.returncode == 0, f"{command}\n{result.stdout[-4000:]}\n{result.stderr[-4000:]}"
    return result.stdout


def _mirror(codename: str) -> str:
    """Where this machine gets its own packages."""
    wanted = [f"Release: {codename}", "Component: main", f"Origin: {_release()['ID'].capitalize()}"]
    found = run("apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted).split()
    assert found, f"apt knows no source of {codename}: run apt-get update"
    return found[0]


def _release() -> dict[str, str]:
    return platform.freedesktop_os_release()


def base_root() -> Path:
    """The minimal system. It is made once, and must not be changed."""
    assert os.geteuid() == 0, "these tests mount file systems, so they must be run as root"
    codename = _release()["VERSION_CODENAME"]
    base = ROOT / "build/roots" / codename
    base.parent.mkdir(parents=True, exist_ok=True)
    with (base.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not base.exists():
            partial = base.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            # In a namespace of its own, an interrupted run leaves nothing mounted.
            run(
                "unshare", "--mount", "debootstrap", "--variant=minbase", codename, partial, _mirror(codename)
            )
            for archive in partial.glob("var/cache/apt/archives/*.deb"):
                archive.unlink()
            (partial / "etc/dpkg/dpkg.cfg.d/throwaway").write_text("force-unsafe-io\n")
            partial.rename(base)
    return base.resolve()


class Root:
    """It shares this machine's network, and nothing else."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._has_lists = False

    def __truediv__(self, inside: str) -> Path:
        return self.path / inside.lstrip("/")

    def _enter(self, *namespaces: str) -> list[str]:
        proxies = [f"{name}={value}" for name, value in os.environ.items() if name.lower().endswith("_proxy")]
        env = ["PATH=/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND=noninteractive", "HOME=/root", *proxies]
        return ["env", "-i", *env, "unshare", *namespaces, "--mount", "--mount-proc", f"--root={self.path}"]

    def run(self, *command: object) -> str:
        """No process that the command starts outlives it."""
        return run(*self._enter("--pid", "--kill-child"), *command)

    def install(self, *packages: str | Path, recommended: bool = False) -> str:
        """Installs packages with apt: by name, or from files of this machine."""
        if not self._has_lists:
            self.run("apt-get", "update", "-qq")
            self._has_lists = True
        for file in packages:
            if isinstance(file, Path):
                shutil.copy(file, self / "/var/tmp")
        names = [f"/var/tmp/{each.name}" if isinstance(each, Path) else each for each in packages]
        return self.run("apt-get", "install", "--yes", f"--install-recommends={recommended}", *names)

    def launcher(self, *command: str, user: int = 0, group: int = 0) -> Path:
        """A script on this machine that becomes the command inside, with the script's arguments added."""
        script = self.path.parent / "launch"
        words = [*self._enter(), f"--setuid={user}", f"--setgid={group}", *command]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        script.chmod(0o755)
        return script


@contextmanager
def throwaway_root(lower: Path | None = None) -> Iterator[Root]:
    """Changes are kept in memory until the block ends. By default it starts as the minimal system."""
    with ExitStack() as stack:
        top = Path(stack.enter_context(TemporaryDirectory()))
        run("mount", "-t", "tmpfs", "tmpfs", top)
        stack.callback(run, "umount", "--lazy", top)
        for name in ("upper", "work", "root"):
            (top / name).mkdir(mode=0o755)
        options = f"lowerdir={lower or base_root()},upperdir={top}/upper,workdir={top}/work"
        run("mount", "-t", "overlay", "-o", options, "overlay", top / "root")
        for name in ("hosts", "resolv.conf"):
            (top / "root/etc" / name).write_bytes(Path("/etc", name).read_bytes())
        yield Root(top / "root")


if __name__ == "__main__":
    base_root()
