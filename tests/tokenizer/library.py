"""Holds our tokenizer to the `tokenizers` library."""

import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from tokenizers import Tokenizer

from tokenizer.driver import WHOLE, Driver, Options, RefusedError, Token, load
from tokenizer.texts import code_points, seeded_text

os.environ["TOKENIZERS_PARALLELISM"] = "false"


def expected(library: Tokenizer, texts: tuple[str, ...], options: Options) -> list[tuple[int, ...]]:
    """The fields of each Token, in plain tuples, which are much quicker to make."""
    library.no_padding()
    library.no_truncation()
    if options.max_tokens:
        library.enable_truncation(
            options.max_tokens,
            strategy="only_second" if options.cuts_only_second else "longest_first",
            direction="left" if options.cuts_left else "right",
        )
    encoding = library.encode(
        texts[0], texts[1] if texts[1:] else None, False, not options.omits_special_tokens
    )
    places = [[0, *accumulate(map(len, map(str.encode, text)))] for text in texts]
    columns = (encoding.ids, encoding.offsets, encoding.word_ids, encoding.type_ids, encoding.sequence_ids)
    return [
        (token_id, 0, 0, -1, type_id, True, False)
        if word is None or side is None
        else (token_id, places[side][start], places[side][end], word, type_id, False, side == 1)
        for token_id, (start, end), word, type_id, side in zip(*columns, strict=True)
    ]


def assert_agree(ours: Driver, library: Tokenizer, *texts: str, options: Options = WHOLE) -> None:
    try:
        found = ours.encode_plainly(*texts, options=options)
    except RefusedError as refusal:
        if "no room for the second" not in str(refusal):
            raise
        first = expected(library, texts[:1], Options(omits_special_tokens=True))
        specials = 0 if options.omits_special_tokens else library.num_special_tokens_to_add(is_pair=True)
        assert len(first) + specials >= options.max_tokens
        return
    wanted = expected(library, texts, options)
    if found != wanted:
        at = next((i for i, pair in enumerate(zip(found, wanted, strict=False)) if pair[0] != pair[1]), -1)
        token = Token._make((wanted or found)[at])
        near = texts[token.is_second].encode()[max(token.start - 12, 0) : token.end + 12]
        raise AssertionError(
            f"near {near.decode(errors='ignore')!a}, token {at} is {found[at:][:1]} and not {wanted[at:][:1]}"
            f" for {texts!a:.2000} with {options}"
        )


def seeded_options(rng: random.Random, special_count: int, *, is_pair: bool) -> Options:
    return Options(
        max_tokens=rng.choice([0, special_count + rng.choice([0, 1, 2, 3, 4, 7, 12, 31])]),
        cuts_left=rng.random() < 0.25,
        cuts_only_second=is_pair and rng.random() < 0.25,
        omits_special_tokens=rng.random() < 0.1,
    )


def assert_agree_on_seeded_strings(ours: Driver, library: Tokenizer, count: int, seed: int = 0) -> None:
    """Alone and in pairs, whole and cut. What the decoder makes of their tokens is compared too."""
    rng = random.Random(seed)
    added = [token.content for _, token in sorted(library.get_added_tokens_decoder().items())]
    for _ in range(count):
        is_pair = rng.random() < 0.25
        texts = [seeded_text(rng, added) for _ in range(1 + is_pair)]
        options = seeded_options(rng, library.num_special_tokens_to_add(is_pair), is_pair=is_pair)
        if is_pair and options.max_tokens:
            # The library also makes every pair of the pieces that it cuts off.
            texts = [text[: 4 * options.max_tokens] for text in texts]
        assert_agree(ours, library, *texts, options=options)
        if rng.random() < 0.1:
            library.no_truncation()
            tokens = library.encode(texts[0]).tokens[rng.randrange(3) :][: rng.randrange(1, 40)] or [""]
            assert ours.join(tokens) == (
                library.decoder.decode(tokens) if library.decoder else " ".join(tokens)
            )


@contextmanager
def load_both(folder: Path) -> Iterator[tuple[Driver, Tokenizer]]:
    with load(folder) as ours:
        yield ours, Tokenizer.from_file(str(folder / "tokenizer.json"))


def assert_agree_on_code_points(ours: Driver, library: Tokenizer, ranges: Sequence[range]) -> None:
    """Each comes between a letter and a mark, and after a character that normalizers replace."""
    for text in code_points("a{0}\u0323 ª{0} ", ranges):
        assert_agree(ours, library, text)
