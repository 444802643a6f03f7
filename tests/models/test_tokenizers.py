"""Published tokenizers beside the `tokenizers` library and transformers, and each part on every character."""

import subprocess

import pytest

from models.catalog import ROOT, TORCH_PYTHON
from models.tokenizer_files import REPOSITORIES, tokenizer_alone, whole_folder
from support import BINARY
from support.process import environment
from tokenizer import zoo
from tokenizer.library import (
    assert_agree,
    assert_agree_on_code_points,
    assert_agree_on_seeded_strings,
    load_both,
)
from tokenizer.parts import CLASSIFYING
from tokenizer.texts import code_points

# The other code points are unassigned or private.
INHABITED = [range(0x34000), range(0xE0000, 0xE1000)]


@pytest.mark.parametrize("repository", REPOSITORIES)
def test_every_code_point(tmp_path, repository):
    with load_both(tokenizer_alone(repository, tmp_path)) as (ours, library):
        assert_agree_on_code_points(ours, library, INHABITED)
        for text in code_points("{0} ", [range(0x34000, 0xE0000), range(0xE1000, 0x110000)]):
            assert_agree(ours, library, text)


@pytest.mark.parametrize("repository", REPOSITORIES)
def test_seeded_strings(tmp_path, repository):
    with load_both(tokenizer_alone(repository, tmp_path)) as (ours, library):
        assert_agree_on_seeded_strings(ours, library, 100_000)


def test_seeded_strings_with_byte_fallback(tmp_path):
    """No small published model has this family."""
    with load_both(zoo.save(tmp_path, zoo.llama())) as (ours, library):
        assert_agree_on_seeded_strings(ours, library, 100_000)


@pytest.mark.parametrize("name", CLASSIFYING)
def test_a_part_on_every_plane_that_has_characters(tmp_path, name):
    with load_both(zoo.save(tmp_path, CLASSIFYING[name]())) as (ours, library):
        assert_agree_on_code_points(ours, library, INHABITED)


def assert_agree_with_transformers(folders, count):
    result = subprocess.run(
        [TORCH_PYTHON, "-m", "tokenizer.auto", str(count), *folders],
        cwd=ROOT / "tests",
        env=environment() | {"HOTSHAPE": str(BINARY), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


def test_published_folders_are_read_as_transformers_reads_them(tmp_path):
    only_vocab = ["dslim/bert-base-NER", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"]
    others = ["intfloat/e5-small-v2", "cross-encoder/ms-marco-MiniLM-L6-v2"]
    folders = [
        whole_folder(each, tmp_path / each.split("/")[1]) for each in REPOSITORIES + only_vocab + others
    ]

    assert_agree_with_transformers(folders, 2000)


def test_each_class_takes_its_settings_as_in_transformers(tmp_path):
    files = {
        "Bert": zoo.bert(),
        "DistilBert": zoo.bert(),
        "MPNet": zoo.bert(["<s>", "<pad>", "</s>", "[UNK]"]),
        "Roberta": zoo.roberta(),
        "GPT2": zoo.modern_bpe(),
        "XLMRoberta": zoo.xlm_roberta(),
        "Camembert": zoo.xlm_roberta(),
        "T5": zoo.xlm_roberta(["<pad>", "</s>", "<unk>", *(f"<extra_id_{index}>" for index in range(100))]),
        "Albert": zoo.xlm_roberta(["<pad>", "<unk>", "[CLS]", "[SEP]", "[MASK]"]),
        "DebertaV2": zoo.xlm_roberta(["[PAD]", "[CLS]", "[SEP]", "[UNK]"]),
        "PreTrained": zoo.llama(),
    }
    night = {"content": "Night", "lstrip": True, "normalized": True, "special": False}
    flags = ["tokenize_chinese_chars", "trim_offsets", "do_lower_case", "add_prefix_space"]
    ways = [
        {"tokenizer_config": {}},
        {"tokenizer_config": dict.fromkeys(flags, False) | {"strip_accents": True, "split_by_punct": True}},
        {"tokenizer_config": dict.fromkeys(flags, True) | {"strip_accents": False, "keep_accents": True}},
        {"tokenizer_config": {"added_tokens_decoder": {"9001": night, "9000": {"content": "ferry"}}}},
        {"tokenizer_config": {"split_special_tokens": True, "image_token": "<image>"}},
        {
            "tokenizer_config": {},
            "special_tokens_map": {
                "mask_token": {"content": "<hide>", "rstrip": True},
                "pad_token": "<fill>",
            },
            "added_tokens": {"Apples": 9000, "<fill>": 9001},
        },
    ]
    folders = []
    for name, file in files.items():
        for index, way in enumerate(ways):
            settings = way["tokenizer_config"] | {"tokenizer_class": f"{name}TokenizerFast"}
            chosen = file | {"normalizer": None} if index == 2 else file
            folders.append(
                zoo.save(tmp_path / f"{name}{index}", chosen, **way | {"tokenizer_config": settings})
            )

    assert_agree_with_transformers(folders, 60)
