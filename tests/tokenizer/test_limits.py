"""Texts that are broken, very long, or made to be slow."""

import pytest

from tokenizer import zoo
from tokenizer.driver import Options, RefusedError, load
from tokenizer.library import assert_agree, load_both
from tokenizer.texts import ENGLISH, PROSE, SLOW_TEXTS


@pytest.mark.parametrize(
    "broken", [b"\xff", b"\xc3", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\x80"]
)
def test_broken_utf8_is_refused_even_where_it_would_be_cut(tmp_path, broken):
    with load(zoo.save(tmp_path, zoo.bert())) as ours:
        with pytest.raises(RefusedError, match="INVALID: the text is not valid UTF-8 at byte 2000"):
            ours.encode(b"a " * 1000 + broken, options=Options(max_tokens=4))
        with pytest.raises(RefusedError, match="INVALID: the second text is not valid UTF-8 at byte 0"):
            ours.encode("a", broken + b"a")


def test_a_limit_must_hold_the_special_tokens(tmp_path):
    with (
        load(zoo.save(tmp_path, zoo.bert())) as ours,
        pytest.raises(RefusedError, match="the 3 special tokens"),
    ):
        ours.encode("a", "b", options=Options(max_tokens=2))


@pytest.mark.parametrize(
    "model", [zoo.unigram() | {"unk_id": None}, zoo.bpe(PROSE.split(), [], unk_token="<unk>")]
)
def test_a_missing_unknown_token_fails_only_the_text_that_needs_it(tmp_path, model):
    with load_both(zoo.save(tmp_path, zoo.tokenizer(model))) as (ours, library):
        assert_agree(ours, library, "a")
        with pytest.raises(RefusedError, match="no unknown token"):
            ours.encode("a\u2603")


@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_it_can_be_cancelled(tmp_path, family):
    with (
        load(zoo.save(tmp_path, zoo.FAMILIES[family]())) as ours,
        pytest.raises(RefusedError, match="CANCELLED"),
    ):
        ours.encode(ENGLISH, options=Options(is_cancelled=True))


@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_a_long_text_is_left_early(tmp_path, family):
    """Working memory shows how much was read. Chinese has no spaces to stop at."""
    # To a byte-level tokenizer's regular expression, it would be one match without its commas.
    clause = "夜里的渡轮很晚才离开" + "、" * (family in ("roberta", "modern_bpe"))
    with load(zoo.save(tmp_path, zoo.FAMILIES[family]())) as ours:
        for text in (PROSE * 2000, clause * 60_000):
            _, tokens, memory = ours.measure([text], Options(max_tokens=512))

            assert tokens == 512
            assert memory < 400_000


@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_texts_that_are_made_to_be_slow(tmp_path, family):
    """At this size, quadratic time would take minutes. `./dev bench tokenizers` measures the growth."""
    with load_both(zoo.save(tmp_path, zoo.FAMILIES[family]())) as (ours, library):
        for unit in SLOW_TEXTS.values():
            text = "a" + unit * (250_000 // len(unit.encode())) + "a"

            assert ours.measure([text], Options(max_tokens=512, cuts_left=True))[2] < 100 * 250_000
            assert_agree(ours, library, "a" + unit * 300 + "a")


@pytest.mark.parametrize(
    ("regex", "text"),
    [(r"\s+$", " " * 100_000 + "a"), (r"(a|a)*b", "a" * 99), (r"(a+)+b", "a" * 99)],
    ids=range(3),
)
def test_a_slow_regular_expression_is_stopped(tmp_path, regex, text):
    with load_both(zoo.save(tmp_path, zoo.tokenizer(pre_tokenizer=zoo.split(regex)))) as (ours, library):
        with pytest.raises(RefusedError, match=r"TOO_LARGE: .* too many steps"):
            ours.encode(text)
        assert_agree(ours, library, "aab  ")


def test_a_regular_expression_may_backtrack_far(tmp_path):
    with load_both(zoo.save(tmp_path, zoo.tokenizer(pre_tokenizer=zoo.split(r"(?:\r?\n)+")))) as (
        ours,
        library,
    ):
        assert_agree(ours, library, "a" + "\r\n" * 5000 + "a")


def test_rules_cannot_grow_a_text_without_limit(tmp_path):
    growing = zoo.part("Sequence", normalizers=[zoo.replace_text("a", "a" * 10)] * 30)
    with load(zoo.save(tmp_path, zoo.tokenizer(normalizer=growing))) as ours:
        with pytest.raises(RefusedError, match=r"TOO_LARGE: .* longer than"):
            ours.encode("a")
        assert len(ours.encode("b")) == 1


@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_working_memory_counts_against_the_budget(tmp_path, family):
    """Each shortage is an error, and leaves the encoding fit for use."""
    text, shortages = PROSE * 5 + "a" * 500 + "\u0323\u0301" * 100, 0
    with load_both(zoo.save(tmp_path, zoo.FAMILIES[family]())) as (ours, library):
        for more in (0, *(1 << bit for bit in range(8, 24) for _ in range(3))):
            ours.limit_memory(more)
            try:
                assert_agree(ours, library, text)
                break
            except RefusedError as refusal:
                shortages += str(refusal).startswith("NO_MEMORY")
        else:
            pytest.fail("no budget was enough")

    assert shortages > 10
