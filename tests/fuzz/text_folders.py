"""The models and the seeds of text_folders.c."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from e2e.text_cases import CASES
from support.text_folders import write_json

MODELS = ["residual", "normalize_first", "prompt_left_out", "new_cross_encoder", "multi_label", "tagger"]


def furnish_text_folders(work: Path) -> list[Path]:
    """Returns the files that an input may stand in for."""
    home = work / "text_folders"
    for name in MODELS:
        CASES[name][0](home / name)
    write_json(home / MODELS[0] / "model.json", {"pooling": "last", "max_tokens": 5})
    files = sorted([*home.rglob("*.json"), *home.glob("*/*/model.safetensors")])
    (home / "files.txt").write_text("".join(f"{path.relative_to(home)}\n" for path in files))
    return files


def text_folders() -> Iterator[bytes]:
    with TemporaryDirectory() as work:
        for index, path in enumerate(furnish_text_folders(Path(work))):
            yield bytes([index]) + path.read_bytes()
