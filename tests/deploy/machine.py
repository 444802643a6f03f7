"""A throwaway root, booted: its own systemd, processes, cgroups and loopback, on this machine's kernel."""

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from deploy.roots import Root, run
from support.process import PATIENCE_SECONDS

CLONE_NEWNET = 0x40000000
INSIDE = ["env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND=noninteractive"]

# systemd-nspawn takes the kind of hierarchy from /sys/fs/cgroup, so it is shown the unified one whatever this
# machine uses.
BOOT = """
echo $$ >"$1/cgroup.procs" && mount --bind "$2" /sys/fs/cgroup && mount -t tmpfs tmpfs /run &&
exec systemd-nspawn --boot --quiet --directory="$3" --private-network --keep-unit --register=no \
    --link-journal=no --resolv-conf=off --console=read-only
"""


class Machine:
    def __init__(self, root: Root, leader: int) -> None:
        self.root = root
        self._leader = leader

    def _enter(self, command: str) -> list[str]:
        return [
            "nsenter",
            f"--target={self._leader}",
            "--all",
            "--root",
            "--wd",
            *INSIDE,
            "sh",
            "-ec",
            command,
        ]

    def run(self, command: str) -> str:
        """The standard output of a shell command, which must succeed."""
        return run(*self._enter(command)).strip()

    def succeeds(self, command: str) -> bool:
        return subprocess.run(self._enter(command), capture_output=True, check=False).returncode == 0

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.run("journalctl --lines=50")
            time.sleep(0.1)

    def inside(self, path: str) -> str:
        """Reaches a path on any of the machine's mounts."""
        return f"/proc/{self._leader}/root{path}"

    @contextmanager
    def network(self) -> Iterator[None]:
        """Within the block, loopback is the machine's: for this thread, and those that it starts."""
        libc = ctypes.CDLL(None)
        with (
            Path("/proc/thread-self/ns/net").open() as own,
            Path(f"/proc/{self._leader}/ns/net").open() as its,
        ):
            assert libc.setns(its.fileno(), CLONE_NEWNET) == 0
            try:
                yield
            finally:
                libc.setns(own.fileno(), CLONE_NEWNET)


def _remove_cgroup(group: Path) -> None:
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


def _find_leader(nspawn: subprocess.Popen[bytes], group: Path, console: Path) -> int:
    deadline = time.monotonic() + PATIENCE_SECONDS
    members = group / "payload/init.scope/cgroup.procs"
    while not (members.exists() and members.read_text()):
        assert nspawn.poll() is None and time.monotonic() < deadline, console.read_text()
        time.sleep(0.05)
    return int(members.read_text().split()[0])


def _power_off(nspawn: subprocess.Popen[bytes], group: Path) -> None:
    nspawn.send_signal(signal.SIGTERM)
    try:
        nspawn.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        (group / "cgroup.kill").write_text("1")
        nspawn.wait()
        raise


@contextmanager
def booted(root: Root) -> Iterator[Machine]:
    """The root needs the packages systemd-sysv and dbus. It has no network but its loopback."""
    hierarchy = Path(run("findmnt", "--types=cgroup2", "--noheadings", "--output=TARGET").split()[0])
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    console = root.path.parent / "console"
    with ExitStack() as stack:
        group = Path(mkdtemp(prefix="hotshape-test-", dir=hierarchy / own))
        stack.callback(_remove_cgroup, group)
        log = stack.enter_context(console.open("w"))
        command = ["unshare", "--mount", "sh", "-c", BOOT, "sh", *map(str, [group, hierarchy, root.path])]
        nspawn = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        stack.callback(_power_off, nspawn, group)
        machine = Machine(root, _find_leader(nspawn, group, console))
        machine.wait_until(lambda: machine.succeeds("systemctl is-active multi-user.target"))
        yield machine
