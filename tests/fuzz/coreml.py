"""Seeds for the target "coreml": whole packages, and each function of the models in the programs."""

import json
from collections.abc import Iterator
from pathlib import Path

from support.recording import FOLDER, PACKAGES, segments

HOME = "Data/com.apple.CoreML"
FILES = ["Manifest.json", f"{HOME}/model.mlmodel", f"{HOME}/weights/weight.bin"]
PROGRAM, FUNCTIONS = 502, 2


def furnish_coreml(folder: Path) -> None:
    (folder / "coreml" / "model.mlpackage" / HOME / "weights").mkdir(parents=True)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Of a message whose other fields are varints, which are left out."""
    at = 0

    def varint() -> int:
        nonlocal at
        at += 1
        return message[at - 1] if message[at - 1] < 128 else message[at - 1] - 128 + (varint() << 7)

    while at < len(message):
        tag, length = varint(), varint()
        if tag & 7 == 2:
            at += length
            yield tag >> 3, message[at - length : at]


def _seeds(manifest: bytes, specification: bytes, weights: bytes) -> Iterator[bytes]:
    model = dict(_fields(specification))
    program = model.pop(PROGRAM)
    rest = b"".join(_field(*each) for each in model.items())
    for _, function in _fields(program):
        settings = json.dumps({"method": dict(_fields(function))[1].decode()}).encode()
        alone = rest + _field(PROGRAM, _field(FUNCTIONS, function))
        yield b"".join(_field(*each) for each in enumerate([manifest, alone, weights, settings], 1))


def _unpack(blob: bytes) -> list[bytes]:
    nodes = json.JSONDecoder().raw_decode(blob[::-1].decode("latin-1"))[0]["nodes"]
    regions = {node["name"]: node.get("dataRegion") for node in nodes}
    found = [regions.get(Path(name).name) for name in FILES]
    return [blob[each["offset"] :][: each["size"]] if each else b"" for each in found]


def coreml() -> Iterator[bytes]:
    for package in sorted(PACKAGES.glob("*/model.mlpackage")):
        yield from _seeds(
            *((package / name).read_bytes() if (package / name).exists() else b"" for name in FILES)
        )
    for path in sorted(FOLDER.glob("*coreml*/model.pte")):
        program = path.read_bytes()
        for start, end in segments(program):
            if program[start:end].endswith(b'"sedon"{'):
                yield from _seeds(*_unpack(program[start:end]))
