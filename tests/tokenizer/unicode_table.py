"""Writes the tokenizers' table of characters, by asking the `tokenizers` library about each one.

The library takes its classes from five Rust and C libraries, whose Unicode versions range from 8 to 17. So no
one version's data would agree with it. Grapheme classes come from the release of `regex` that has Unicode 17,
as the library's graphemes do. Run this from tests/:

    ../build/venv/bin/pip install --target ../build/regex regex==2025.11.3
    PYTHONPATH=../build/regex ../build/venv/bin/python -m tokenizer.unicode_table
"""

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

import regex
import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

TABLE = Path(__file__).parents[2] / "daemon/pipelines/text/tokenizer/unicode_table.inc"
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
ALL = "".join(CHARACTERS)
# That of PCRE2 10.40 and utf8proc 2.7, the oldest that are supported.
OLDEST_UNICODE = "14.0.0"
CATEGORIES = "Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co Cn"
SCRIPTS = "Han Latin Cyrillic Arabic Hiragana Katakana Hangul Devanagari Common"
GRAPHEME_CLASSES = {
    "CONTROL": r"[\p{GCB=Control}\r\n]",
    "EXTEND": r"\p{GCB=Extend}",
    "CONJUNCT_EXTEND": r"\p{InCB=Extend}",
    "LINKER": r"\p{InCB=Linker}",
    "CONSONANT": r"\p{InCB=Consonant}",
    "JOINER": r"\p{GCB=ZWJ}",
    "SPACING_MARK": r"\p{GCB=SpacingMark}",
    "PREPEND": r"\p{GCB=Prepend}",
    "REGIONAL": r"\p{GCB=Regional_Indicator}",
    "PICTOGRAPH": r"\p{Extended_Pictographic}",
    "LEADING_JAMO": r"\p{GCB=L}",
    "VOWEL_JAMO": r"\p{GCB=V}",
    "TRAILING_JAMO": r"\p{GCB=T}",
    "SYLLABLE": r"[\p{GCB=LV}\p{GCB=LVT}]",
}


def where(test: Callable[[str], object]) -> set[str]:
    return set(filter(test, CHARACTERS))


def with_property(name: str) -> set[str]:
    """As the library's engine for regular expressions sees it."""
    return set(normalizers.Replace(Regex(rf"\P{{{name}}}+"), "").normalize_str(ALL))


def bert(*, clean_text: bool = False, strip_accents: bool = False) -> Callable[[str], str]:
    return normalizers.BertNormalizer(clean_text, False, strip_accents, False).normalize_str


def find_classes(lowercase: dict[str, str]) -> dict[str, set[str]]:
    clean, strip_accents = bert(clean_text=True), bert(strip_accents=True)
    nfd, nfkd, nfc = (form().normalize_str for form in (normalizers.NFD, normalizers.NFKD, normalizers.NFC))
    strip_marks = normalizers.StripAccents().normalize_str
    spaces = pre_tokenizers.WhitespaceSplit().pre_tokenize_str
    punctuation = pre_tokenizers.Punctuation("removed").pre_tokenize_str
    digits = pre_tokenizers.Digits(individual_digits=True).pre_tokenize_str
    words = pre_tokenizers.Whitespace().pre_tokenize_str
    decomposing = where(lambda c: nfd(c) != c)
    last_mark = "\u0345"  # it alone has the highest combining class
    return {
        "SPACE": where(lambda c: not spaces(c)),
        "CONTROL": where(lambda c: not clean(c)),
        "PUNCTUATION": where(lambda c: not punctuation(c)),
        "NUMERIC": where(lambda c: len(digits(c + c)) == 2),
        "WORD": where(lambda c: words("a" + c)[0][0] != "a"),
        "NONSPACING": where(lambda c: not strip_accents(c)) - decomposing,
        "MARK": where(lambda c: not strip_marks(c)),
        "DECOMPOSES": decomposing,
        "DECOMPOSES_LOOSELY": where(lambda c: nfkd(c) != c),
        "REORDERS": where(lambda c: nfd(last_mark + c) == c + last_mark) - decomposing,
        "COMPOSES": {part for c in decomposing if nfc(c) == c for part in nfd(c)[1:]},
        "HAS_LOWERCASE": set(lowercase),
        "REGEX_LETTER": with_property("L"),
        "REGEX_NUMBER": with_property("N"),
        "REGEX_UNASSIGNED": with_property("Cn"),
    }


def find_stand_ins() -> dict[str, str]:
    """For each character of which an old PCRE2 has the wrong idea, a near one that is of the same kind."""
    category = {c: name for name in CATEGORIES.split() for c in with_property(name)}
    script = {c: name for name in SCRIPTS.split() for c in with_property(name)}
    recent = where(lambda c: category[c] != unicodedata.category(c))
    settled = defaultdict(list)
    for c in CHARACTERS:
        if c not in recent:
            settled[category[c], len(c.encode())].append(c)

    stand_ins: dict[str, str] = {}
    for c in sorted(recent):
        before = chr(ord(c) - 1)
        if before in recent and (category[before], script.get(before)) == (category[c], script.get(c)):
            stand_ins[c] = stand_ins[before]
        else:
            alike = settled[category[c], len(c.encode())]
            stand_ins[c] = min(alike, key=lambda s: (script.get(s) != script.get(c), abs(ord(s) - ord(c))))
    return stand_ins


def runs(values: dict[str, int]) -> Iterable[str]:
    rows: list[list[int]] = []
    for c, value in sorted(values.items()):
        if rows and rows[-1][1:] == [ord(c) - 1, value]:
            rows[-1][1] += 1
        else:
            rows.append([ord(c), ord(c), value])
    return (f"{{{first:#x},{last:#x},{value:#x}}}" for first, last, value in rows)


def array(declaration: str, items: Iterable[str]) -> str:
    body = textwrap.fill(", ".join(items) + ",", 110, initial_indent="    ", subsequent_indent="    ")
    return f"\n{declaration} = {{\n{body}\n}};\n"


def main() -> None:
    assert unicodedata.unidata_version == OLDEST_UNICODE, "run this with Python 3.11"
    assert version("regex") == "2025.11.3"
    lower = normalizers.Lowercase().normalize_str
    lowercase = {c: lower(c) for c in CHARACTERS if lower(c) != c}
    stand_ins = find_stand_ins()
    classes = find_classes(lowercase) | {"REGEX_RECENT": set(stand_ins)}
    grapheme = {c: name for name, rule in GRAPHEME_CLASSES.items() for c in regex.findall(rule, ALL)}

    kinds: dict[str, int] = {}
    ranges: list[tuple[int, int]] = []
    for c in CHARACTERS:
        names = [name for name, members in classes.items() if c in members]
        names += [f"BREAK({grapheme[c]})"] if c in grapheme else []
        kind = kinds.setdefault(" | ".join(names) or "0", len(kinds))
        if not ranges or ranges[-1][1] != kind or ord(c) <= 0x80:
            ranges.append((ord(c), kind))
    assert len(kinds) <= 256

    text = f"/* Made by tests/tokenizer/unicode_table.py from tokenizers {tokenizers.__version__}. */\n\n"
    text += "".join(f"#define {name} HS_CHAR_{name}\n" for name in classes)
    text += "#define BREAK(name) (HS_GRAPHEME_##name << HS_CHAR_GRAPHEME_SHIFT)\n"
    text += "\nconst uint32_t hs_char_kinds[] = {\n" + "".join(f"    {kind},\n" for kind in kinds) + "};\n"
    text += array("const uint32_t hs_char_ranges[]", (f"{first << 8 | kind:#x}" for first, kind in ranges))
    newer = {c: ord(small) - ord(c) for c, small in lowercase.items() if small != c.lower()}
    text += array("static const exception lowercase_distances[]", runs(newer))
    text += array("static const exception stand_ins[]", runs({c: ord(s) for c, s in stand_ins.items()}))
    TABLE.write_text(text)


if __name__ == "__main__":
    main()
