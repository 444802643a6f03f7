"""Texts for tokenizers: prose in many scripts, seeded awkward strings, and every code point."""

# ruff: noqa: RUF001
import random
from collections.abc import Iterator, Sequence

ENGLISH = (
    "The night ferry left at 9:45, and nobody on deck could say why it's always late. We'd packed 12 crates "
    "of apples, two maps (one useless) and a well-worn radio. \"Don't worry,\" the captain said; they'll "
    "reach the northern harbour before dawn, unless the weather changes. Tickets cost $18.50 each!\n"
)
SCRIPTS = [
    "Le bateau de nuit est déjà parti, où êtes-vous donc ? Größere Fähren fahren später über die Straße. ",
    "Ночной паром отошёл поздно, и никто не знал почему. Το νυχτερινό πλοίο έφυγε αργά, ΟΔΥΣΣΕΥΣ. ",
    "夜里的渡轮很晚才离开，没有人知道为什么。夜のフェリーは遅れて出発しました。ｶﾞｲﾄﾞは１２人です。",
    "밤 배는 늦게 떠났고 아무도 이유를 몰랐다. Chuyến phà đêm đã rời bến muộn. İstanbul'a ılık rüzgâr. ",
    "غادرت العبّارةُ الليلية متأخرة. הַמַּעְבֹּרֶת יצאה מאוחר. रात की नौका क्यों देर से चली, ज़रा बताइए। ",
    "เรือข้ามฟากกลางคืนออกช้ามาก 👩\u200d👩\u200d👧 🇳🇴🇯🇵 ❤\ufe0f 👍🏽 ½ ﬁn № ™ ",
]
PROSE = ENGLISH + "".join(SCRIPTS)
WORDS = PROSE.split()
# What some part treats specially: spaces, controls, marks that reorder or compose, and parts of graphemes.
AWKWARD = [
    *" \t\n\r\0\x0b\x1c\x7f\x85\xa0\xad\u1680\u180e\u2003\u200b\u200c\u200d\u2028\u3000\ufeff\ufffd▁Ġ",
    *"\u0300\u0301\u0307\u0308\u0323\u0327\u0334\u0344\u0345\u05b0\u093c\u094d\u0f73\u3099\ufe0f\u0600",
    *"\u1100\u1161\u11a7\u11a8\uac00\uac01\u0958\u0915\u09c7\u09be\u0b47\u0b57©ªİıſΣẛÅǅﬃﷺ㍿\uf900²٣Ⅷ_'#<>[]",
    *[
        "  ",
        "   ",
        "\r\n",
        "\n\n",
        " \n",
        "'s",
        "'LL",
        "'re",
        "n't",
        " .",
        "##",
        "``",
        "''",
        "1234567",
        "<0x41>",
    ],
]
# Each is repeated, to make a text that would take a careless tokenizer quadratic time.
SLOW_TEXTS = {
    "one word": "a",
    "spaces": " ",
    "spaces and line breaks": " \n",
    "combining marks": "\u0301\u0323",
    "added tokens": " <mask>[MASK]",
    "starts of added tokens": "<mas[MAS",
    "unknown characters": "\U0001f9ff",
    "flags": "\U0001f1f3",
}
BLOCKS = [(0x20, 0x7F), (0, 0x800), (0x800, 0x3400), (0xA000, 0xD800), (0xF900, 0x20000), (0x20000, 0x110000)]


def fragment(rng: random.Random, tokens: Sequence[str]) -> str:
    kind = rng.random()
    if kind < 0.4:
        return rng.choice(WORDS) + rng.choice(["", " ", " "])
    if kind < 0.7:
        return rng.choice(AWKWARD)
    if kind < 0.8 and tokens:
        token = rng.choice(tokens)
        return rng.choice([token, token, f" {token} ", token.upper(), token[:-1]])
    if kind < 0.85:
        return rng.choice([*AWKWARD, *"a.-=0"]) * rng.choice([2, 3, 5, 20, 101])
    return chr(rng.randrange(*rng.choice(BLOCKS)))


def seeded_text(rng: random.Random, tokens: Sequence[str] = ()) -> str:
    """`tokens` are mixed in, whole and damaged."""
    return "".join(fragment(rng, tokens) for _ in range(rng.choice([0, 1, 2, 3, 5, 8, 13, 21, 60])))


def code_points(pattern: str, ranges: Sequence[range]) -> Iterator[str]:
    """Texts in which each code point takes the place of the pattern's {0}."""
    codes = [code for each in ranges for code in each if not 0xD800 <= code <= 0xDFFF]
    for start in range(0, len(codes), 1024):
        yield "".join(pattern.format(chr(code)) for code in codes[start : start + 1024])
