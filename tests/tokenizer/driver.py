"""Our tokenizer, through the small program beside this file."""

import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from support import BINARY
from support.process import environment

PROGRAM = BINARY.parent / "tests" / "tokenizer" / "driver"
STATUSES = [
    "OK",
    "INVALID",
    "UNSUPPORTED",
    "NOT_FOUND",
    "TOO_LARGE",
    "NO_MEMORY",
    "IO",
    "UNAVAILABLE",
    "CANCELLED",
]
ENCODE, JOIN, SPELL, MEASURE, LIMIT = range(5)


class RefusedError(Exception):
    """Its text is the status, and then the message."""


class Token(NamedTuple):
    id: int
    start: int  # in bytes
    end: int
    word: int
    type_id: int
    is_special: bool
    is_second: bool


class Info(NamedTuple):
    id_limit: int
    pad_id: int
    unk_id: int
    specials_around_one: int
    specials_around_pair: int
    has_subword_prefix: int
    memory_bytes: int
    load_microseconds: int


@dataclass(frozen=True)
class Options:
    max_tokens: int = 0
    max_second_tokens: int = 0
    cuts_left: bool = False
    cuts_only_second: bool = False
    omits_special_tokens: bool = False
    is_cancelled: bool = False

    def words(self) -> list[int]:
        flags = (self.cuts_left, self.cuts_only_second, self.omits_special_tokens, self.is_cancelled)
        return [sum(flag << bit for bit, flag in enumerate(flags)), self.max_tokens, self.max_second_tokens]


WHOLE = Options()


class Driver:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self.requests, self.answers = process.stdin, process.stdout
        self.info = Info(*struct.unpack("8i", self.receive()))
        self.was_cut = False

    def receive(self) -> bytes:
        status, size = struct.unpack("2I", self.answers.read(8))
        answer = self.answers.read(size)
        if status:
            raise RefusedError(f"{STATUSES[status]}: {answer.decode(errors='replace')}")
        return answer

    def ask(self, operation: int, words: Sequence[int], texts: Sequence[str | bytes] = ()) -> bytes:
        encoded = [text.encode() if isinstance(text, str) else text for text in texts]
        head = [operation, len(words) + len(encoded), *words, *map(len, encoded)]
        self.requests.write(struct.pack(f"{len(head)}I", *head) + b"".join(encoded))
        self.requests.flush()
        return self.receive()

    def encode_plainly(self, *texts: str | bytes, options: Options = WHOLE) -> list[tuple[int, ...]]:
        answer = self.ask(ENCODE, options.words(), texts)
        self.was_cut = any(answer[:4])
        return list(struct.iter_unpack("=4iB2?x", answer[4:]))

    def encode(self, *texts: str | bytes, options: Options = WHOLE) -> list[Token]:
        return list(map(Token._make, self.encode_plainly(*texts, options=options)))

    def join(self, tokens: Sequence[str]) -> str:
        return self.ask(JOIN, [], tokens).decode()

    def spell(self, token_id: int) -> tuple[str, bool]:
        """The token's text, and whether it is special."""
        answer = self.ask(SPELL, [token_id])
        return answer[4:].decode(), any(answer[:4])

    def measure(self, texts: Sequence[str], options: Options = WHOLE) -> tuple[float, int, int]:
        """The CPU seconds that the texts take, their tokens, and the bytes of working memory."""
        microseconds, tokens, kib = struct.unpack("3I", self.ask(MEASURE, options.words(), texts))
        return microseconds / 1e6, tokens, kib << 10

    def limit_memory(self, more_bytes: int) -> None:
        self.ask(LIMIT, [more_bytes])


@contextmanager
def load(folder: Path, *, lowercases: bool = False) -> Iterator[Driver]:
    command = [str(PROGRAM), str(folder), *(["lowercase"] if lowercases else [])]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment()
    ) as process:
        try:
            yield Driver(process)
        finally:
            process.communicate()
            assert process.returncode == 0, "it crashed, or kept some of the memory budget"
