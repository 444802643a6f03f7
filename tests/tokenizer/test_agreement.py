"""Ids, offsets, words and types are those of the `tokenizers` library."""

import json
import random
import subprocess

import pytest

from support import ROOT
from tokenizer import zoo
from tokenizer.driver import Options, load
from tokenizer.library import (
    assert_agree,
    assert_agree_on_code_points,
    assert_agree_on_seeded_strings,
    expected,
    load_both,
)
from tokenizer.parts import CLASSIFYING, all_parts
from tokenizer.texts import ENGLISH, PROSE, seeded_text

# tests/models tries every code point. These are the first scripts, and a sample that meets every later block.
SOME_CODE_POINTS = [range(0x400), range(0x400, 0x20000, 31), range(0x20000, 0x110000, 1999)]
NEWER_PYTHON = ROOT / "build" / "tools" / "tokenizers" / "bin" / "python"


@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_a_family(tmp_path, family):
    with load_both(zoo.save(tmp_path, zoo.FAMILIES[family]())) as (ours, library):
        assert_agree(ours, library, PROSE)
        assert_agree_on_seeded_strings(ours, library, 600)

        assert ours.info.id_limit == library.get_vocab_size()
        specials = library.get_added_tokens_decoder()
        for token_id in range(0, ours.info.id_limit, 3):
            assert ours.spell(token_id) == (library.id_to_token(token_id), token_id in specials)


@pytest.mark.parametrize("name", all_parts())
def test_a_part(tmp_path, name):
    with load_both(zoo.save(tmp_path, all_parts()[name])) as (ours, library):
        assert_agree_on_seeded_strings(ours, library, 100)


@pytest.mark.parametrize("name", CLASSIFYING)
def test_a_part_sees_characters_as_the_library_does(tmp_path, name):
    with load_both(zoo.save(tmp_path, CLASSIFYING[name]())) as (ours, library):
        assert_agree_on_code_points(ours, library, SOME_CODE_POINTS)


@pytest.mark.parametrize("form", ["NFC", "NFKD"])
def test_a_long_run_of_marks_is_sorted(tmp_path, form):
    marks = random.Random(0).choices("\u0301\u0308\u0323\u0327\u0334\u0344\u0345\u05b0", k=300)
    with load_both(zoo.save(tmp_path, CLASSIFYING[form]())) as (ours, library):
        assert_agree(ours, library, "".join([*marks[:40], "e", *marks, "e"]))


def test_unigram_breaks_ties_as_the_library_does(tmp_path):
    """A run of one character can be cut in many orders, whose sums differ only by rounding."""
    with load_both(zoo.save(tmp_path, zoo.xlm_roberta())) as (ours, library):
        for start in ("", "night", "The"):
            assert_agree(ours, library, " ".join(start + c * size for c in "a.-=0" for size in range(40)))


@pytest.mark.parametrize("family", zoo.FAMILIES)
def test_the_longer_of_two_long_texts_gets_the_odd_token(tmp_path, family):
    with load_both(zoo.save(tmp_path, zoo.FAMILIES[family]())) as (ours, library):
        for first, second in [("", ""), ("", " a"), (" a", ""), (ENGLISH * 9, ""), ("", ENGLISH * 9)]:
            for limit in (20, 21):
                assert_agree(ours, library, ENGLISH + first, ENGLISH + second, options=Options(limit))


def test_it_says_whether_anything_was_cut(tmp_path):
    with load(zoo.save(tmp_path, zoo.bert())) as ours:
        for texts in ([ENGLISH], [ENGLISH, PROSE]):
            count = len(ours.encode(*texts))
            for limit in (count - 1, count):
                assert len(ours.encode(*texts, options=Options(limit))) == limit
                assert ours.was_cut == (limit < count)


@pytest.mark.parametrize("cuts_left", [False, True])
def test_the_second_text_has_a_limit_of_its_own(tmp_path, cuts_left):
    with load_both(zoo.save(tmp_path, zoo.bert())) as (ours, library):
        for limit in (0, 8, 9):
            found = ours.encode("a a a a", "0 " * 500, options=Options(limit, 3, cuts_left))
            assert found == expected(library, ("a a a a", "0 0 0"), Options(limit, 0, cuts_left))
            assert ours.was_cut == (limit > 0)


@pytest.mark.parametrize("family", [*zoo.FAMILIES, "prefix space", "Metaspace"])
def test_version_2_of_the_file(tmp_path, family):
    """Version 1 of the library writes it, and gives ids and types but no offsets."""
    files = {
        "prefix space": lambda: zoo.roberta() | {"pre_tokenizer": zoo.byte_level(prefix=True)},
        "Metaspace": lambda: zoo.xlm_roberta() | {"pre_tokenizer": zoo.metaspace("first")},
    }
    rng = random.Random(0)
    specials = zoo.BERT_SPECIALS + zoo.ROBERTA_SPECIALS
    inputs = [[seeded_text(rng, specials) for _ in range(1 + index % 2)] for index in range(300)]
    script = """if True:
        import json, sys, tokenizers
        tokenizers.Tokenizer.from_file(sys.argv[1]).save(sys.argv[1])
        encode = tokenizers.Tokenizer.from_file(sys.argv[1]).compile().encode
        encodings = [encode(texts if texts[1:] else texts[0]) for texts in json.load(sys.stdin)]
        print(json.dumps([list(zip(each.ids, each.type_ids)) for each in encodings]))"""
    path = zoo.save(tmp_path, (zoo.FAMILIES | files)[family]()) / "tokenizer.json"

    wanted = subprocess.check_output([NEWER_PYTHON, "-c", script, path], input=json.dumps(inputs), text=True)

    assert json.loads(path.read_text())["version"] == "2.0"
    with load(tmp_path) as ours:
        for texts, tokens in zip(inputs, json.loads(wanted), strict=True):
            assert [[token.id, token.type_id] for token in ours.encode(*texts)] == tokens, ascii(texts)
