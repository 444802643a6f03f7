"""The build under test, installed in a folder of its own, with two more delegates built against that."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnxruntime
import pytest

from support import BINARY, ROOT, Server, hotshape

Node = dict[str, Any]

needs_vulkan = pytest.mark.skipif(
    not (BINARY.parent / "delegates" / "vulkan.so").exists(), reason="this build has no vulkan delegate"
)


def _output_of(*command: object, **env: str) -> str:
    result = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=os.environ | env, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


LAYER_SETTINGS = """
khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
khronos_validation.syncval_shader_accesses_heuristic = true
khronos_validation.report_flags = error,warn,perf,info
khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG
khronos_validation.log_filename = {log}
"""


@contextmanager
def vulkan_validated() -> Iterator[dict[str, str]]:
    """An environment for one process. Once that has ended, the layers must have been on and silent."""
    with TemporaryDirectory() as folder:
        log = Path(folder, "layers.log")
        Path(folder, "vk_layer_settings.txt").write_text(LAYER_SETTINGS.format(log=log))
        # The layers leak some records of their own. They report any Vulkan object that the server leaks.
        Path(folder, "leaks").write_text("leak:libVkLayer_khronos_validation.so\n")
        yield {
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_SETTINGS_PATH": folder,
            "LSAN_OPTIONS": f"suppressions={folder}/leaks:print_suppressions=0",
        }
        text = log.read_text()
    assert re.search(r"Layer Active.*Current Enables:[^\n]*SYNCHRONIZATION_VALIDATION", text, re.DOTALL), text
    assert not re.search("Validation (Error|Warning|Performance)", text), text


class Rig:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        _output_of("make", "--directory", BINARY.parent, "install", f"DESTDIR={folder}")
        self.program = next(folder.rglob("bin/hotshape"))
        self.delegate_folder = Path(f"{folder}{self._ask_pkg_config('--variable=delegatedir')}")
        self._compile(next(folder.rglob("example.c")))
        self._compile(Path(__file__).with_name("unruly.c"), "-iquote", ROOT)

        # The wheel's library has its whole version in its name, and the loader looks for the soname.
        self.onnxruntime = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
        (folder / "libonnxruntime.so.1").symlink_to(self.onnxruntime)
        self.env = {"LD_LIBRARY_PATH": str(folder), "CACHE_DIRECTORY": str(folder / "cache")}

    def _ask_pkg_config(self, question: str, **env: str) -> str:
        path = str(next(self._folder.rglob("pkgconfig")))
        return _output_of("pkg-config", question, "hotshape-delegate", PKG_CONFIG_LIBDIR=path, **env)

    def _compile(self, source: Path, *more: object) -> None:
        flags = self._ask_pkg_config(
            "--cflags", PKG_CONFIG_SYSROOT_DIR=str(self._folder), PKG_CONFIG_ALLOW_SYSTEM_CFLAGS="1"
        )
        sanitizers = re.findall(
            r"^SANITIZER_CFLAGS =(.*)", (BINARY.parent / "Makefile").read_text(), re.MULTILINE
        )
        strict = "-std=c11 -pedantic -Wall -Wextra -Wno-missing-field-initializers -Werror"
        module = self.delegate_folder / f"{source.stem}.so"
        _output_of(
            "cc",
            "-shared",
            "-fPIC",
            *shlex.split(f"{flags} {strict} {sanitizers[0]}"),
            *more,
            source,
            "-o",
            module,
        )

    def need(self, delegates: str) -> None:
        for name in delegates.split(","):
            if not (self.delegate_folder / f"{name}.so").exists():
                pytest.skip(f"this build has no {name} delegate")

    def run(
        self, *args: object, status: int = 0, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return hotshape(*args, status=status, env={**self.env, **(env or {})}, program=self.program)

    def variants(self, model: Path, *args: object) -> list[list[Node]]:
        """The nodes of each listed variant, less the engine's views."""
        variants = json.loads(self.run("inspect", model, "--json", *args).stdout)["variants"]
        return [[node for node in variant["nodes"] if node.get("kernel") != "view"] for variant in variants]

    @contextmanager
    def serve(self, *args: object, env: Mapping[str, str] | None = None) -> Iterator[Server]:
        with ExitStack() as stack:
            env = {**self.env, **(env or {})}
            if any(str(each).startswith("vulkan") for each in args):
                env |= stack.enter_context(vulkan_validated())
            yield stack.enter_context(Server(*args, env=env, program=self.program))


def failed_runs(server: Server) -> float:
    """How many runs the engine has done in a delegate's place."""
    return server.metric("hotshape_fallbacks_total", kind="failed_run")
