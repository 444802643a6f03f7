"""Seeds for the tokenizer's files and for its texts."""

import json
import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tokenizer import zoo
from tokenizer.parts import ADDED_TOKENS, all_parts
from tokenizer.texts import seeded_text


@cache
def _files() -> list[zoo.Part]:
    return [*(make() for make in zoo.FAMILIES.values()), *all_parts().values()]


def _shrunk(file: zoo.Part) -> zoo.Part:
    """With a tiny vocabulary, so that most changes fall on the other parts."""
    model, tokens = dict(file["model"]), ["[UNK]", "<unk>", "?", "a", "b", "ab", "##a", "##b", "aa", "<0x54>"]
    is_scored = isinstance(model["vocab"], list)
    model["vocab"] = [[token, -1.5] for token in tokens] if is_scored else zoo.numbered(tokens)
    if "merges" in model:
        model |= {"merges": ["a b", ["a", "a"]], "continuing_subword_prefix": None, "unk_token": "?"}
    return file | {"model": model}


def furnish_tokenizers(folder: Path) -> None:
    for index, file in enumerate(_files()):
        zoo.save(folder / "tokens" / str(index), file)
    for name in ("alone", "lines"):
        (folder / "tokenizer" / name).mkdir(parents=True)
    zoo.save(folder / "tokenizer" / "set", _shrunk(zoo.xlm_roberta()))
    for name in ("mapped", "added"):
        zoo.save(folder / "tokenizer" / name, _shrunk(zoo.bert()), config={"model_type": "bert"})


def tokenizer_files() -> Iterator[bytes]:
    newer = {
        "version": "2.0",
        "piece_normalizer": zoo.part("Metaspace", replacement="_", whitespace_match="any_unicode"),
        "pre_tokenizer": zoo.part("Split", pattern={"Regex": {"pattern": r"\w+", "syntax": "fancy_regex"}}),
        "post_processor": zoo.part("TemplateProcessing", single=[{"ids": [1]}, {"seq": "A"}], pair=[]),
    }
    yield from (b"\0" + json.dumps(_shrunk(file)).encode() for file in [*_files(), zoo.roberta() | newer])
    yield b"\1\xef\xbb\xbf[UNK]\r\nthe\n##s \n\n[CLS]"
    settings = {"added_tokens_decoder": dict(enumerate(ADDED_TOKENS)), "extra_special_tokens": {"a": "<a>"}}
    for name in ("XLMRoberta", "Camembert", "T5", "Albert", "DebertaV2", "Bert"):
        named = {"tokenizer_class": f"{name}Tokenizer", "do_lower_case": True, "pad_token": "?"}
        yield b"\2" + json.dumps(settings | named).encode()
    yield b"\3" + json.dumps({"cls_token": ADDED_TOKENS[0], "additional_special_tokens": ["<a>"]}).encode()
    yield b"\4" + json.dumps({"night": 10, "[MASK]": 11}).encode()


def tokenizer_texts() -> Iterator[bytes]:
    rng = random.Random(0)
    for index, file in enumerate(_files()):
        tokens = [token["content"] for token in file["added_tokens"]]
        yield (
            bytes([index, rng.randrange(256)]) + "".join(seeded_text(rng, tokens) for _ in range(3)).encode()
        )
