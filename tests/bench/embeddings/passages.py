"""Seeded passages of mixed length, cut from the prose of Python's own manual."""

import random
import re
from collections.abc import Sequence
from math import log
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

MAX_TOKENS = 256  # MiniLM's limit, with its two special tokens
MEDIAN_WORDS, SIGMA = 45, 0.85


def make_passages(count: int) -> list[str]:
    """Their lengths are log-normal: most are a few sentences, some are queries, and a few pass the limit."""
    words = re.findall(r"(?<!\S)[A-Za-z]+[.,]?(?!\S)", " ".join(text for _, text in sorted(topics.items())))
    generator = random.Random(0)
    lengths = [round(generator.lognormvariate(log(MEDIAN_WORDS), SIGMA)) + 1 for _ in range(count)]
    starts = [generator.randrange(len(words) - length) for length in lengths]
    return [" ".join(words[start : start + length]) for start, length in zip(starts, lengths, strict=True)]


def token_ends(folder: Path, passages: Sequence[str]) -> list[list[int]]:
    """Where in each passage each token ends, for the tokens that the model reads."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return [[end for _, end in each.offsets] for each in tokenizer.encode_batch(passages)]
