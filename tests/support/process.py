"""Runs the program under test, which the environment variable HOTSHAPE names."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HOTSHAPE", ROOT / "build" / "hotshape")).resolve()

# Only there so that a hang ends the test.
PATIENCE_SECONDS = 120


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Sanitizers exit with 1 by default, which would pass for the program's own refusal."""
    env = {**os.environ, **(extra or {})}
    for options in ("ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"):
        env[options] = f"{env.get(options, '')}:exitcode=99"
    # GCC 12's leak checker guesses the bounds of a loaded module's thread-local data, and now and then
    # crashes on a wrong guess.
    env["ASAN_OPTIONS"] += ":intercept_tls_get_addr=0"
    # New memory reads as NaN or -1, as a worker's arena does after each run.
    env["ASAN_OPTIONS"] += f":malloc_fill_byte=255:max_malloc_fill_size={1 << 26}"
    return env


def has_asan(program: Path) -> bool:
    return b"__asan_init" in program.read_bytes()


def capped(command: Sequence[str]) -> list[str]:
    """The command, with 1 GiB of memory and a minute of CPU time. ASan reserves terabytes, so it is asked to
    keep the cap itself."""
    if has_asan(Path(command[0])):
        options = f"{environment()['ASAN_OPTIONS']}:hard_rss_limit_mb=1024"
        return ["prlimit", "--cpu=60", "env", f"ASAN_OPTIONS={options}", *command]
    return ["prlimit", "--cpu=60", f"--data={1 << 30}", *command]


def activated(command: Sequence[str], descriptors: Sequence[int]) -> list[str]:
    """A command that becomes the given one, with the descriptors that it inherits moved to 3 and up."""
    aside = " ".join(f"{{copy{i}}}<&{fd}" for i, fd in enumerate(descriptors))
    in_place = " ".join(f"{3 + i}<&$copy{i}" for i in range(len(descriptors)))
    script = f'exec {aside}; LISTEN_PID=$$ LISTEN_FDS={len(descriptors)} exec "$@" {in_place}'
    return ["bash", "-c", script, "bash", *command]


def hotshape(
    *args: object, status: int | None = 0, env: Mapping[str, str] | None = None, program: Path = BINARY
) -> subprocess.CompletedProcess[str]:
    """Runs one command and asserts its exit status. With None, done and failed both pass."""
    result = subprocess.run(
        [str(program), *map(str, args)],
        capture_output=True,
        text=True,
        errors="replace",
        env=environment(env),
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    assert result.returncode in ((0, 1) if status is None else (status,)), result.stderr
    return result
