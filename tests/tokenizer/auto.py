"""Holds the tokenizers of folders to transformers' AutoTokenizer: python -m tokenizer.auto COUNT FOLDER..."""

import sys
from pathlib import Path

from transformers import AutoTokenizer

from tokenizer.driver import load
from tokenizer.library import assert_agree, assert_agree_on_seeded_strings


def check(folder: Path, count: int) -> None:
    auto = AutoTokenizer.from_pretrained(folder)
    with load(folder) as ours:
        assert ours.info.pad_id == (-1 if auto.pad_token_id is None else auto.pad_token_id)
        for token in auto.added_tokens_encoder:
            assert_agree(ours, auto.backend_tokenizer, f"{token} a  {token}  b{token.upper()}")
        assert_agree_on_seeded_strings(ours, auto.backend_tokenizer, count)


def main() -> None:
    faults = []
    for folder in sys.argv[2:]:
        try:
            check(Path(folder), int(sys.argv[1]))
        except AssertionError as fault:
            faults.append(f"{folder}: {fault!s:.600}")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
