"""A tokenizer for each part and setting that the families leave out."""

from collections.abc import Callable, Iterator
from functools import cache

from tokenizer import zoo
from tokenizer.texts import WORDS
from tokenizer.zoo import Part, added, byte_level, metaspace, part, replace, split, tokenizer

BEHAVIORS = ["Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
# The parts that ask what a character is.
CLASSIFYING: dict[str, Callable[[], Part]] = {
    **{
        name: lambda name=name: tokenizer(normalizer=part(name))
        for name in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt")
    },
    "BertNormalizer": lambda: tokenizer(normalizer=zoo.bert_normalizer()),
    "Precompiled": lambda: tokenizer(normalizer=zoo.precompiled()),
    "BertPreTokenizer": lambda: tokenizer(pre_tokenizer=part("BertPreTokenizer")),
    "Whitespace": lambda: tokenizer(pre_tokenizer=part("Whitespace")),
    "Digits": lambda: tokenizer(pre_tokenizer=part("Digits", individual_digits=False)),
    "ByteLevel": lambda: tokenizer(zoo.byte_level_bpe(), pre_tokenizer=byte_level()),
    "regex of categories": lambda: tokenizer(
        pre_tokenizer=split(r"a\p{Lu}|a\p{Ll}.|a[\p{Lo}\p{Lm}]..|a\p{M}|\p{N}|\p{P}.|\p{S}..|\s", "Removed")
    ),
    "regex of words": lambda: tokenizer(pre_tokenizer=split(r"\w+")),
    "regex of words in brackets": lambda: tokenizer(pre_tokenizer=split(r"[^\w\d\s]+")),
    "regex of scripts": lambda: tokenizer(pre_tokenizer=split(r"[\p{Han}\p{Hiragana}\p{Katakana}]+")),
}
REGEXES = [
    r" {2,}",
    r"\s+$",
    r"^ ?",
    r"(?<!\n)^",
    r"\A\S|\S\z|.\Z",
    r"a*",
    r"\b",
    r"\B.",
    r"\W+?\d{,2}",
    r" ?[^(\s|[.,!?…。])]+",
    r"[一-龥\u3040-\x{30ff}]+|[!-/:-@\[\]-]",
    r"(?i)the|(?>t+)(?=h)|\x41",
    r"(?:\r?\n)+(?!\r?\n)",
    r"\p{^L}\P{N}++|{x}",
]
ADDED_TOKENS = [
    added("<l>", lstrip=True),
    added("<r>", rstrip=True),
    added("<both>", lstrip=True, rstrip=True, normalized=True),
    added("the", single_word=True, special=False),
    added("Night", normalized=True, special=False),
    added("Größere", normalized=True, single_word=True, special=False),
    added("<l>x"),
    added("  ", normalized=True, special=False),
    added("aa"),
    added("aaa", special=False),
    added("<r>", rstrip=True, special=False),
    added(""),
]


def normalizers() -> Iterator[Part]:
    yield zoo.bert_normalizer(lowercase=False)
    yield zoo.bert_normalizer(lowercase=False, strip_accents=True, clean_text=False)
    yield zoo.bert_normalizer(strip_accents=False, handle_chinese_chars=False)
    yield from (part("Strip", strip_left=left, strip_right=not left) for left in (False, True))
    yield from (zoo.replace_text(old, new) for old, new in [("''", '"'), ("aa", ""), ("é", "e e")])
    yield from (replace(regex, "<>") for regex in REGEXES)
    yield part("ByteLevel")
    steps = [part("NFKD"), part("StripAccents"), part("Lowercase"), zoo.precompiled(), replace(" {2,}", " ")]
    yield part(
        "Sequence", normalizers=[*steps, part("Strip", strip_left=True, strip_right=True), part("NFC")]
    )


def pre_tokenizers() -> Iterator[Part]:
    for behavior in BEHAVIORS:
        yield part("Punctuation", behavior=behavior)
        yield part("Split", pattern={"String": "aa"}, behavior=behavior, invert=False)
        yield from (split(r"\s|\d*", behavior, invert=invert) for invert in (False, True))
    yield from map(split, REGEXES)
    yield from (
        metaspace(scheme, splits=splits)
        for scheme in ("always", "first", "never")
        for splits in (False, True)
    )
    yield part("Metaspace", replacement="_", add_prefix_space=True)
    yield part("Sequence", pretokenizers=[part("Digits", individual_digits=True), metaspace("first")])
    yield part("Sequence", pretokenizers=[split(r"\p{L}+"), split(r"\p{Lu}|\p{So}")])
    yield part("CharDelimiterSplit", delimiter="é")
    yield part("FixedLength", length=3)


def models() -> Iterator[Part]:
    spaces = part("WhitespaceSplit")
    yield tokenizer(zoo.word_piece(max_input_chars_per_word=4), pre_tokenizer=spaces)
    yield tokenizer(zoo.word_piece(continuing_subword_prefix="", max_input_chars_per_word=1000))
    yield tokenizer(
        part("WordLevel", vocab=zoo.numbered(["?", *WORDS[::2]]), unk_token="?"), pre_tokenizer=spaces
    )
    yield tokenizer(zoo.unigram(), pre_tokenizer=metaspace("first", splits=False), decoder=metaspace("never"))
    yield tokenizer(
        zoo.unigram(["<unk>", *zoo.BYTES[:0xF0]], byte_fallback=True), decoder=part("ByteFallback")
    )
    yield tokenizer(zoo.bpe(WORDS, []), pre_tokenizer=spaces)
    yield tokenizer(zoo.bpe(WORDS, ["?"], prefix="##", unk_token="?"), pre_tokenizer=spaces)
    yield tokenizer(zoo.bpe(WORDS, ["?", *zoo.BYTES[:0xF0]], unk_token="?", byte_fallback=True))
    suffixed = zoo.bpe(WORDS, ["?"], suffix="</w>", unk_token="?", fuse_unk=True)
    yield tokenizer(suffixed, pre_tokenizer=spaces, decoder=part("BPEDecoder", suffix="</w>"))
    # As older files have them: with no type, and with each merge as one string.
    for file in (zoo.bert(), zoo.xlm_roberta(), zoo.roberta()):
        model = {key: value for key, value in file["model"].items() if key != "type"}
        merges = {"merges": [" ".join(merge) for merge in model["merges"]]} if "merges" in model else {}
        yield file | {"model": model | merges}


def post_processors() -> Iterator[Part]:
    yield part("BertProcessing", cls=["<s>", 0], sep=["</s>", 2])
    yield from (byte_level(prefix=prefix) for prefix in (False, True))
    yield zoo.roberta()["post_processor"] | {"add_prefix_space": True}
    yield zoo.template("A:1 two", "B:2 two:3 A", {"two": [1, 2]})


@cache
def all_parts() -> dict[str, Part]:
    spaced = zoo.roberta() | {"pre_tokenizer": byte_level(prefix=True), "added_tokens": ADDED_TOKENS}
    files = {
        "normalizer": [tokenizer(normalizer=each) for each in normalizers()],
        "pre_tokenizer": [tokenizer(pre_tokenizer=each) for each in pre_tokenizers()],
        "model": list(models()),
        "post_processor": [spaced | {"post_processor": each} for each in post_processors()],
        "added_tokens": [
            zoo.bert() | {"added_tokens": ADDED_TOKENS},
            zoo.llama() | {"added_tokens": ADDED_TOKENS},
        ],
    }
    numbered = {f"{role} {index}": file for role, each in files.items() for index, file in enumerate(each)}
    return numbered | {name: make() for name, make in CLASSIFYING.items()}
