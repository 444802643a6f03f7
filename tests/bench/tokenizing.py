"""Tokenizers beside the `tokenizers` library, on one thread and in CPU time."""

import random
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from tokenizers import Tokenizer

from bench.report import progress, table
from models.tokenizer_files import REPOSITORIES, tokenizer_alone
from tokenizer.driver import Driver, Options, load
from tokenizer.library import load_both
from tokenizer.texts import SCRIPTS, SLOW_TEXTS

LICENSES = Path("/usr/share/common-licenses")
FAMILIES = [REPOSITORIES[index] for index in (0, 4, 6)]


def english() -> list[str]:
    """The paragraphs of the licences that Debian ships."""
    whole = "\n\n".join(path.read_text() for path in sorted(LICENSES.iterdir()) if not path.is_symlink())
    return [" ".join(paragraph.split()) for paragraph in whole.split("\n\n") if len(paragraph) > 100]


def mixed() -> list[str]:
    rng, words = random.Random(0), "".join(SCRIPTS).split()
    return [" ".join(rng.choices(words, k=40)) for _ in range(400)]


def least_seconds(work: Callable[[], object], rounds: int) -> float:
    times = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def speeds(ours: Driver, library: Tokenizer, texts: list[str], rounds: int) -> list[str]:
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    own = min(ours.measure(texts)[0] for _ in range(rounds))
    theirs = least_seconds(lambda: library.encode_batch(texts), rounds)
    return [f"{megabytes / own:.1f}", f"{megabytes / theirs:.1f}"]


def speed_row(repository: str, rounds: int) -> list[str]:
    progress(repository)
    with TemporaryDirectory() as name, load_both(tokenizer_alone(repository, Path(name))) as (ours, library):
        library.no_padding()
        library.no_truncation()
        their_load = least_seconds(partial(Tokenizer.from_file, f"{name}/tokenizer.json"), 1)
        return [
            repository.split("/")[1],
            *speeds(ours, library, english(), rounds),
            *speeds(ours, library, mixed(), rounds),
            f"{ours.info.load_microseconds / 1e3:.0f}",
            f"{their_load * 1e3:.0f}",
            f"{ours.info.memory_bytes / 1e6:.1f}",
        ]


def growth_column(repository: str) -> list[str]:
    progress(f"{repository} on slow texts")
    cells = []
    with TemporaryDirectory() as name, load(tokenizer_alone(repository, Path(name))) as ours:
        for unit in SLOW_TEXTS.values():
            texts = (unit * (size // len(unit.encode())) for size in (1_000_000, 10_000_000))
            small, large = (ours.measure([text], Options(512, cuts_left=True)) for text in texts)
            cells.append(f"{large[0]:.2f} s, {large[0] / small[0]:.0f}x, {large[2] / 1e6:.0f} MB")
    return cells


def report(rounds: int) -> str:
    header = [
        "Tokenizer",
        "English, MB/s",
        "Library",
        "Mixed scripts, MB/s",
        "Library",
        "Load, ms",
        "Library",
    ]
    speed = table([*header, "Memory, MB"], [speed_row(repository, rounds) for repository in REPOSITORIES])
    growth = table(
        ["10 MB of", *(repository.split("/")[1] for repository in FAMILIES)],
        zip(SLOW_TEXTS, *map(growth_column, FAMILIES), strict=True),
    )
    return (
        f"Passages with their offsets, beside tokenizers {version('tokenizers')}.\n\n{speed}\n\n"
        "Texts that are made to be slow, read to their end: the time, its ratio to the time for 1 MB, "
        f"and the working memory.\n\n{growth}"
    )
