"""Fills the GPU kit's folder: Hotshape with its libraries, the cases of the ops, and the networks."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from delegates import shader_cases
from delegates.claims import claims
from delegates.ops import FAMILIES, build_family
from gpu_kit.kit.networks import NETWORKS
from gpu_kit.writer import Writer
from support import BINARY, ROOT, binary_request, save_model
from support.wire import HEADER_LENGTH

C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread)\.so")
# Drivers still name these, and an older system's would not work with the kit's C library.
STUBS = ["libdl.so.2", "libpthread.so.0", "librt.so.1"]
# NVIDIA's driver does not start without these, and a container often lacks them.
EGL = ["libEGL.so.1", "libGLdispatch.so.0"]


def _copy_programs(kit: Path) -> None:
    programs = {"hotshape": BINARY, "delegates/vulkan.so": BINARY.parent / "delegates" / "vulkan.so"}
    for folder in ("delegates", "lib", "libc", "egl"):
        (kit / folder).mkdir()
    for name, path in programs.items():
        subprocess.run(["strip", "-o", kit / name, path], check=True)
    listing = subprocess.run(["ldd", *programs.values()], capture_output=True, text=True, check=True).stdout
    libraries = {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}
    (home,) = {path.parent for path in libraries if path.name == "libc.so.6"}
    for path in libraries | {home / name for name in STUBS}:
        place = kit / ("libc" if C_LIBRARY.match(path.name) else "lib")
        # Hotshape looks for its delegates beside the running program, which may be the loader.
        shutil.copy(path, kit / "ld.so" if path.name.startswith("ld-") else place)
    for name in EGL:
        shutil.copy(home / name, kit / "egl")
    (kit / "libc" / "version").write_text(os.confstr("CS_GNU_LIBC_VERSION") or "")


def _write_ops(folder: Path) -> None:
    families = {
        name: build_family(name, lambda case: claims("vulkan", case.op, case.datatype)) for name in FAMILIES
    }
    families |= {name: shader_cases.build_family(name) for name in shader_cases.FAMILIES}
    manifest = {}
    for name, family in families.items():
        save_model(family.graph.model(), folder / f"{name}.onnx")
        body, headers = binary_request(family.graph.inputs)
        (folder / f"{name}.request").write_bytes(body)
        options = shader_cases.OTHER_OPTIONS.get(name, [])
        manifest[name] = {
            "head": int(headers[HEADER_LENGTH]),
            "cases": list(family.output_of),
            "options": options,
        }
    (folder / "manifest.json").write_text(json.dumps(manifest))


def _write_networks(folder: Path) -> None:
    folder.mkdir()
    for name, network in NETWORKS.items():
        writer = Writer(network)
        (folder / f"{name}.onnx").write_bytes(writer.model.SerializeToString())
        (folder / f"{name}.json").write_text(json.dumps(writer.weights))


def make_kit(kit: Path) -> None:
    shutil.copytree(
        Path(__file__).with_name("kit"), kit / "kit", ignore=shutil.ignore_patterns("__pycache__")
    )
    (kit / "__main__.py").write_text("from kit.main import main\n\nraise SystemExit(main())\n")
    shutil.copy(ROOT / "LICENSE", kit)
    _copy_programs(kit)
    _write_ops(kit / "ops")
    _write_networks(kit / "models")
