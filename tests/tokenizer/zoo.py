"""Small tokenizers of every family. The library's trainers differ from run to run, so they are not used."""

import base64
import json
import random
import struct
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from tokenizers import pre_tokenizers

from tokenizer.texts import AWKWARD, PROSE, WORDS

Part = dict[str, Any]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
BERT_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
# The kind of expression that newer byte-level models split by.
MODERN_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def part(kind: str, **settings: object) -> Part:
    return {"type": kind, **settings}


def split(regex: str, behavior: str = "Isolated", *, invert: bool = False) -> Part:
    return part("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def replace(regex: str, content: str) -> Part:
    return part("Replace", pattern={"Regex": regex}, content=content)


def replace_text(text: str, content: str) -> Part:
    return part("Replace", pattern={"String": text}, content=content)


def metaspace(scheme: str = "always", *, splits: bool = True) -> Part:
    return part("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def byte_level(*, prefix: bool = False, trims: bool = True, splits: bool = True) -> Part:
    return part("ByteLevel", add_prefix_space=prefix, trim_offsets=trims, use_regex=splits)


def bert_normalizer(**settings: object) -> Part:
    usual = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": True}
    return part("BertNormalizer", **usual | settings)


def added(content: str, **flags: bool) -> Part:
    unset = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": 0, "content": content, "special": True} | unset | flags


def template(single: str, pair: str, ids: dict[str, list[int]]) -> Part:
    def items(text: str) -> list[Part]:
        return [
            {"SpecialToken" if name in ids else "Sequence": {"id": name, "type_id": int(type_id or 0)}}
            for name, _, type_id in (item.partition(":") for item in text.split())
        ]

    specials = {name: {"id": name, "ids": each, "tokens": [name] * len(each)} for name, each in ids.items()}
    return part("TemplateProcessing", single=items(single), pair=items(pair), special_tokens=specials)


def numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: index for index, token in enumerate(dict.fromkeys(tokens))}


def pieces(words: Iterable[str]) -> list[str]:
    """Most of the words' short substrings, and runs of one character, whose orders tie."""
    rng = random.Random(1)
    found = {word[at : at + size] for word in words for at in range(len(word)) for size in (1, 2, 3, 6)}
    found |= {c * size for c in "a.-=0" for size in (1, 2, 3, 7)}
    return [piece for piece in sorted(found) if rng.random() < 0.9]


def word_piece(specials: list[str] = BERT_SPECIALS, **settings: object) -> Part:
    found = pieces([*WORDS, *unicodedata.normalize("NFD", PROSE.lower()).split()])
    vocab = numbered([*specials, *found, *(f"##{piece}" for piece in found[::2] + list("aeinrst"))])
    usual = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return part("WordPiece", vocab=vocab, **usual | settings)


def unigram(specials: list[str] = ROBERTA_SPECIALS, **settings: object) -> Part:
    rng = random.Random(2)
    scored = [
        [piece, struct.unpack("f", struct.pack("f", rng.uniform(-14, -6)))[0]]
        for piece in pieces(f"▁{word}" for word in WORDS)
    ]
    unk_id = [token.lower()[1:-1] for token in specials].index("unk")
    return part("Unigram", vocab=[[token, 0.0] for token in specials] + scored, unk_id=unk_id, **settings)


def bpe(words: list[str], first: list[str], prefix: str = "", suffix: str = "", **settings: object) -> Part:
    """Learns 200 merges from the words."""
    spelled = [[word[0], *(prefix + c for c in word[1:])] for word in words]
    spelled = [[*word[:-1], word[-1] + suffix] for word in spelled]
    tokens, merges = [*first, *(symbol for word in spelled for symbol in word)], []
    for _ in range(200):
        left, right = Counter(pair for word in spelled for pair in pairwise(word)).most_common(1)[0][0]
        merges.append([left, right])
        tokens.append(left + right[len(prefix) :])
        for word in spelled:
            for at in range(len(word) - 1):
                if word[at : at + 2] == [left, right]:
                    word[at : at + 2] = tokens[-1:]
    affixes = {"continuing_subword_prefix": prefix or None, "end_of_word_suffix": suffix or None}
    return part("BPE", vocab=numbered(tokens), merges=merges, **affixes, **settings)


@cache
def byte_level_bpe() -> Part:
    words = pre_tokenizers.ByteLevel().pre_tokenize_str(PROSE + "a" * 20 + " " * 20 + "=" * 20)
    return bpe([word for word, _ in words], [*ROBERTA_SPECIALS, *sorted(pre_tokenizers.ByteLevel.alphabet())])


def transparent() -> Part:
    """A token for each byte, which shows all that the parts before it did."""
    return part("BPE", vocab=numbered(BYTES), merges=[], byte_fallback=True)


@cache
def precompiled() -> Part:
    """SentencePiece's normalizer, with NFKC for a few characters, and some deletions."""
    rules = {c: unicodedata.normalize("NFKC", c) for c in [*PROSE, *AWKWARD]}
    rules = {old: new for old, new in rules.items() if old != new}
    rules |= {
        "\t": " ",
        "\r": " ",
        "\x0b": "",
        "\x1c": "",
        "\ufeff": "",
        "\u0600": "",
        "e\u0301": "é",
        "©": "(c)",
    }
    replacements = bytearray()
    units: dict[int, int] = {}
    bases = set()

    def place(position: int, label: int, tails: dict[bytes, str]) -> None:
        labels = sorted({tail[0] if tail else 0 for tail in tails})
        base = next(b for b in count(256) if b not in bases and all(b ^ each not in units for each in labels))
        bases.add(base)
        units.update(dict.fromkeys((base ^ each for each in labels), 0))
        units[position] = label | (b"" in tails) << 8 | (position ^ base) << 10
        if b"" in tails:
            units[base] = 1 << 31 | len(replacements)
            replacements.extend(tails[b""].encode() + b"\0")
        for each in filter(None, labels):
            place(
                base ^ each, each, {tail[1:]: new for tail, new in tails.items() if tail[:1] == bytes([each])}
            )

    place(0, 0, {old.encode(): new for old, new in rules.items()})
    trie = [units.get(position, 0) for position in range((max(units) | 255) + 1)]
    blob = struct.pack(f"<{1 + len(trie)}I", 4 * len(trie), *trie) + replacements
    return part("Precompiled", precompiled_charsmap=base64.b64encode(blob).decode())


def tokenizer(model: Part | None = None, **parts: object) -> Part:
    return {"version": "1.0", "added_tokens": [], **parts, "model": model or transparent()}


def with_specials(model: Part, specials: list[str], **parts: object) -> Part:
    tokens = [added(token, lstrip=token == "<mask>") | {"id": index} for index, token in enumerate(specials)]
    return tokenizer(model, added_tokens=tokens, **parts)


def bert(specials: list[str] = BERT_SPECIALS) -> Part:
    return with_specials(
        word_piece(specials),
        specials,
        normalizer=bert_normalizer(),
        pre_tokenizer=part("BertPreTokenizer"),
        post_processor=template("[CLS] A [SEP]", "[CLS] A [SEP] B:1 [SEP]:1", {"[CLS]": [2], "[SEP]": [3]}),
        decoder=part("WordPiece", prefix="##", cleanup=True),
    )


def xlm_roberta(specials: list[str] = ROBERTA_SPECIALS) -> Part:
    return with_specials(
        unigram(specials),
        specials,
        normalizer=precompiled(),
        pre_tokenizer=part("Sequence", pretokenizers=[part("WhitespaceSplit"), metaspace()]),
        post_processor=template("<s> A </s>", "<s> A </s> </s> B </s>", {"<s>": [0], "</s>": [2]}),
        decoder=metaspace(),
    )


def roberta() -> Part:
    return with_specials(
        byte_level_bpe(),
        ROBERTA_SPECIALS,
        pre_tokenizer=byte_level(),
        post_processor=part(
            "RobertaProcessing", cls=["<s>", 0], sep=["</s>", 2], trim_offsets=True, add_prefix_space=False
        ),
        decoder=byte_level(),
    )


def modern_bpe() -> Part:
    framing = template("<s> A", "<s> A <s>:1 B:1", {"<s>": [0]})
    return roberta() | {
        "model": byte_level_bpe() | {"ignore_merges": True, "merges": byte_level_bpe()["merges"][::2]},
        "normalizer": part("NFC"),
        "pre_tokenizer": part("Sequence", pretokenizers=[split(MODERN_SPLIT), byte_level(splits=False)]),
        "post_processor": part("Sequence", processors=[byte_level(trims=False), framing]),
    }


def llama() -> Part:
    """The whole text is one word."""
    words, first = [*(f"▁{word}" for word in WORDS), "▁" * 20, "a" * 20], [*ROBERTA_SPECIALS, *BYTES]
    unprefix = part("Strip", content=" ", start=1, stop=0)
    return with_specials(
        bpe(words, first, unk_token="<unk>", fuse_unk=True, byte_fallback=True),
        ROBERTA_SPECIALS,
        normalizer=part("Sequence", normalizers=[part("Prepend", prepend="▁"), replace_text(" ", "▁")]),
        post_processor=template("<s> A", "<s> A <s>:1 B:1", {"<s>": [0]}),
        decoder=part(
            "Sequence", decoders=[replace_text("▁", " "), part("ByteFallback"), part("Fuse"), unprefix]
        ),
    )


FAMILIES: dict[str, Callable[[], Part]] = {
    each.__name__: each for each in (bert, xlm_roberta, roberta, modern_bpe, llama)
}


def save(folder: Path, file: Part, **other_files: object) -> Path:
    """Writes tokenizer.json, and NAME.json for each other file."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in {"tokenizer": file, **other_files}.items():
        (folder / f"{name}.json").write_text(json.dumps(content, ensure_ascii=False))
    return folder
