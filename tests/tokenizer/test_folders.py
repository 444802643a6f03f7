"""What a folder's other files do to its tokenizer, and which folders are refused.

tests/models compares the same rules with transformers itself."""

import json

import pytest
from tokenizers import Tokenizer

from tokenizer import zoo
from tokenizer.driver import RefusedError, load
from tokenizer.library import assert_agree, assert_agree_on_seeded_strings
from tokenizer.texts import PROSE
from tokenizer.zoo import added, part, split, tokenizer


def assert_reads_as(folder, file, **options):
    with load(folder, **options) as ours:
        library = Tokenizer.from_str(json.dumps(file))
        assert_agree(ours, library, PROSE)
        assert_agree_on_seeded_strings(ours, library, 100)


def refusal(folder):
    with pytest.raises(RefusedError) as refused, load(folder):
        pass
    return str(refused.value)


def write_vocab(folder, newline="\n", start=""):
    (folder / "vocab.txt").write_text(start + "\n".join(zoo.word_piece()["vocab"]) + "\n", newline=newline)


@pytest.mark.parametrize(("newline", "start"), [("\n", ""), ("\r\n", "\ufeff")])
def test_a_bare_vocab_txt_is_an_uncased_bert(tmp_path, newline, start):
    write_vocab(tmp_path, newline, start)

    assert_reads_as(tmp_path, zoo.bert())
    with load(tmp_path) as ours:
        assert ours.info[:6] == (len(zoo.word_piece()["vocab"]), 0, 1, 2, 3, True)


@pytest.mark.parametrize("has_json", [False, True])
@pytest.mark.parametrize(
    ("settings", "normalizer"),
    [
        ({"do_lower_case": False}, {"lowercase": False}),
        ({"do_lower_case": False, "strip_accents": True}, {"lowercase": False, "strip_accents": True}),
        ({"strip_accents": False}, {"strip_accents": False}),
        ({"tokenize_chinese_chars": False, "model_max_length": 10**30}, {"handle_chinese_chars": False}),
    ],
)
def test_the_settings_of_bert_win(tmp_path, has_json, settings, normalizer):
    write_vocab(tmp_path)
    if has_json:
        zoo.save(tmp_path, zoo.bert(), config={"model_type": "bert"})
    (tmp_path / "tokenizer_config.json").write_text("\ufeff" + json.dumps(settings))

    assert_reads_as(tmp_path, zoo.bert() | {"normalizer": zoo.bert_normalizer(**normalizer)})


def test_a_general_class_takes_the_file_as_it_is(tmp_path):
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "do_lower_case": True}
    zoo.save(tmp_path, zoo.xlm_roberta(), tokenizer_config=settings, config={"model_type": "bert"})

    assert_reads_as(tmp_path, zoo.xlm_roberta())


@pytest.mark.parametrize(
    ("name", "family"), [("Bert", "bert"), ("Roberta", "roberta"), ("XLMRoberta", "xlm_roberta")]
)
def test_a_class_builds_its_own_parts(tmp_path, name, family):
    file = zoo.FAMILIES[family]()
    others = dict.fromkeys(["pre_tokenizer", "post_processor", "decoder"])
    zoo.save(tmp_path, file | others, tokenizer_config={"tokenizer_class": f"{name}TokenizerFast"})

    assert_reads_as(tmp_path, file)


@pytest.mark.parametrize(
    "files",
    [
        {
            "tokenizer_config": {
                "added_tokens_decoder": {"10000": added("<x>"), "9999": {"content": "Apples"}}
            }
        },
        {"added_tokens": {"<x>": 10000, "Apples": 9999}, "special_tokens_map": {"sep_token": "<x>"}},
        {"added_tokens": {"Apples": 9999}, "special_tokens_map": {"pad_token": {"content": "<x>"}}},
    ],
)
def test_tokens_that_other_files_add(tmp_path, files):
    file = zoo.bert()
    zoo.save(tmp_path, file, **files)
    file["added_tokens"] += [added("Apples", normalized=True, special=False), added("<x>")]

    assert_reads_as(tmp_path, file)


def test_text_can_be_lowercased_first(tmp_path):
    lowered = part("Sequence", normalizers=[part("Lowercase"), zoo.precompiled()])

    assert_reads_as(
        zoo.save(tmp_path, zoo.xlm_roberta()), zoo.xlm_roberta() | {"normalizer": lowered}, lowercases=True
    )


def test_escapes_and_white_space_in_the_file_change_nothing(tmp_path):
    text = json.dumps(zoo.roberta(), indent=1, sort_keys=True)
    (tmp_path / "tokenizer.json").write_text("\ufeff" + text, newline="\r\n")

    assert_reads_as(tmp_path, zoo.roberta())


def nested(depth):
    return part("Sequence", normalizers=[nested(depth - 1)] if depth else [])


@pytest.mark.parametrize(
    ("file", "status", "words"),
    [
        (tokenizer(version="3.0"), "UNSUPPORTED", 'version "3.0"'),
        (tokenizer(normalizer=part("Rot13")), "UNSUPPORTED", 'normalizer "Rot13"'),
        (tokenizer(pre_tokenizer=part("UnicodeScripts")), "UNSUPPORTED", 'pre-tokenizer "UnicodeScripts"'),
        (tokenizer(post_processor=part("Odd")), "UNSUPPORTED", 'post-processor "Odd"'),
        (tokenizer(decoder=part("CTC")), "UNSUPPORTED", 'decoder "CTC"'),
        (tokenizer(part("Morph", vocab={})), "UNSUPPORTED", 'model "Morph"'),
        (tokenizer(zoo.transparent() | {"dropout": 0.1}), "UNSUPPORTED", '"dropout"'),
        (tokenizer(pre_tokenizer=split("a", "Sideways")), "UNSUPPORTED", 'behavior "Sideways"'),
        *(
            (tokenizer(pre_tokenizer=split(regex)), "UNSUPPORTED", "regular expression")
            for regex in (
                r"(a)\1",
                r"[a-z&&[^e]]",
                r"a{1,2}+",
                r"\h",
                r"(?m).",
                r"[[:alpha:]]",
                r"\p{Alnum}",
                "(",
            )
        ),
        (tokenizer(added_tokens=[added(" ", rstrip=True)]), "UNSUPPORTED", '"rstrip"'),
        (tokenizer(post_processor=zoo.template("A A", "A B", {})), "UNSUPPORTED", "repeats a text"),
        (tokenizer(normalizer=part("Strip", strip_left="yes")), "INVALID", "strip_left"),
        (tokenizer(normalizer=part("Precompiled", precompiled_charsmap="AAAB")), "INVALID", "damaged"),
        (tokenizer(zoo.word_piece(unk_token="<none>")), "INVALID", '"<none>" is not in the vocabulary'),
        (tokenizer(zoo.unigram() | {"unk_id": 99999}), "INVALID", '"unk_id" is 99999'),
        (tokenizer(part("BPE", vocab={"a": 0}, merges=["a a"])), "INVALID", '"aa" is not in the vocabulary'),
        (tokenizer(part("BPE", vocab={"a": -1}, merges=[])), "INVALID", "item 0"),
        (tokenizer(part("BPE", vocab={"a": 0, "b": "1"}, merges=[])), "INVALID", "item 1: expected a number"),
        (tokenizer(part("BPE", merges=[])), "INVALID", 'no "vocab"'),
        (tokenizer(part("BPE", vocab={"a": 1 << 22}, merges=[])), "TOO_LARGE", "4194304 token ids"),
        (tokenizer(added_tokens=[added("a" * 4097)]), "TOO_LARGE", "4096 bytes"),
        (tokenizer(normalizer=part("Sequence", normalizers=[part("NFC")] * 33)), "TOO_LARGE", "32 steps"),
        (tokenizer(normalizer=nested(8)), "TOO_LARGE", "8 deep"),
    ],
)
def test_a_file_is_refused_by_name(tmp_path, file, status, words):
    message = refusal(zoo.save(tmp_path, file))

    assert message.startswith(f"{status}: tokenizer.json: ")
    assert words in message


def test_a_fault_in_the_syntax_is_located(tmp_path):
    text = json.dumps({"model": zoo.byte_level_bpe(), "version": None}, indent=1).replace(
        'n": null', 'n": nil'
    )
    (tmp_path / "tokenizer.json").write_text(text)

    assert f"tokenizer.json: line {text[: text.index(': nil')].count(chr(10)) + 1}," in refusal(tmp_path)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    text = json.dumps(zoo.roberta()).encode()
    for size in (0, 100, len(text) // 2, len(text) - 1):
        (tmp_path / "tokenizer.json").write_bytes(text[:size])

        assert refusal(tmp_path).startswith("INVALID: tokenizer.json: line 1")


def test_a_folder_without_a_tokenizer(tmp_path):
    assert refusal(tmp_path).startswith("NOT_FOUND: the folder has neither tokenizer.json nor vocab.txt")


def test_a_vocab_txt_that_is_not_utf8(tmp_path):
    (tmp_path / "vocab.txt").write_bytes("[UNK]\ncafé\n".encode("latin-1"))

    assert refusal(tmp_path) == "INVALID: vocab.txt: line 2, column 4: it is not UTF-8"


def test_a_vocab_txt_of_another_class(tmp_path):
    write_vocab(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "BertJapaneseTokenizer"}')

    assert 'class "BertJapaneseTokenizer" is not supported' in refusal(tmp_path)


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    write_vocab(tmp_path)
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "vocab.txt").symlink_to(tmp_path / "vocab.txt")

    assert refusal(tmp_path / "model").startswith("INVALID: vocab.txt: ")
