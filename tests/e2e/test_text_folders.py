"""Finding Hugging Face folders, what they and their settings say, and reloading them."""

import hashlib
import json
import re
import shutil

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_mentions, assert_refused, reload
from e2e.text_cases import CASES, EMBED, recorded
from support import Server, hotshape, save_model
from support.huggingface import make_config, save_checkpoint
from support.questions import ask, assert_agrees
from support.text_folders import (
    VOCABULARY,
    WIDTH,
    dense,
    edit_json,
    save_classifier,
    save_embedder,
    save_transformer,
    write_json,
)


def assert_embeds_as(server, model, case):
    assert_agrees(ask(server, model, EMBED[0]), recorded()[case][0])


def served(server):
    return {each["name"]: each["version"] for each in server.post("/v2/repository/index", {}).json()}


def platform(server, model):
    return server.get(f"/v2/models/{model}").json()["platform"]


# Finding


def test_a_folder_is_one_model_whatever_its_stages_and_training_left_in_it(tmp_path):
    folder = CASES["dense"][0](tmp_path / "mine")
    for name in ("checkpoint-500", "1000"):
        save_embedder(folder / name)

    for path in (folder, folder / "model.safetensors"):
        with Server(path) as server:
            assert served(server) == {"mine": "1"}
            assert_embeds_as(server, "mine", "dense")


def test_a_repository_may_hold_folders_and_versions(tmp_path):
    save_embedder(tmp_path / "a")
    save_model(zoo.dense(), tmp_path / "b" / "1" / "model.onnx")
    save_embedder(tmp_path / "b" / "2", pooling=["cls"])
    sharded = save_embedder(tmp_path / "c" / "1")
    (sharded / "model.safetensors").unlink()
    save_checkpoint(sharded, make_config(vocab_size=len(VOCABULARY)), shards=2)

    with Server(tmp_path) as server:
        assert served(server) == {"a": "1", "b": "2", "c": "1"}
        for model, case in (("a", "plain"), ("b", "cls"), ("c", "plain")):
            assert_embeds_as(server, model, case)


def test_the_transformer_may_have_a_subfolder(tmp_path):
    folder = save_embedder(tmp_path / "m")
    (folder / "0_Transformer").mkdir()
    for name in (
        "config.json",
        "model.safetensors",
        "vocab.txt",
        "tokenizer_config.json",
        "sentence_bert_config.json",
    ):
        (folder / name).rename(folder / "0_Transformer" / name)
    modules = json.loads((folder / "modules.json").read_text())
    write_json(folder / "modules.json", [modules[0] | {"path": "0_Transformer"}, *modules[1:]])

    with Server(folder) as server:
        assert_embeds_as(server, "m", "plain")


def test_a_snapshot_in_the_cache_is_named_after_its_model(tmp_path):
    home = tmp_path / "models--some-org--tiny-v2"
    snapshot = CASES["dense"][0](home / "snapshots" / "0123abcd")
    (home / "blobs").mkdir()
    for path in [each for each in snapshot.rglob("*") if each.is_file()]:
        path.symlink_to(path.replace(home / "blobs" / hashlib.sha1(path.read_bytes()).hexdigest()))

    with Server(snapshot) as server:
        assert_embeds_as(server, "tiny-v2", "dense")


def test_a_checkpoint_never_takes_an_exports_place(tmp_path):
    save_model(zoo.dense(), save_embedder(tmp_path / "both") / "onnx" / "model.onnx")
    save_model(zoo.dense(), tmp_path / "twin.onnx")
    save_embedder(tmp_path / "twin")
    save_transformer(tmp_path)
    edit_json(save_embedder(tmp_path / "llama") / "config.json", model_type="llama")

    with Server(tmp_path) as server:
        assert served(server).keys() == {"both", "twin"}
        assert {platform(server, "both"), platform(server, "twin")} == {"onnx_onnxv1"}
        assert re.search("llama is skipped: .*ONNX", server.log)
        write_json(tmp_path / "both" / "model.json", {"file": "model.safetensors"})
        reload(server)
        assert_embeds_as(server, "both", "plain")


def test_a_folder_of_pickles_is_told_how_to_convert(tmp_path):
    folder = CASES["dense"][0](tmp_path / "m")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")

    assert_mentions(hotshape("check", folder, status=1).stderr, "save_pretrained", "holds no model")


def test_files_from_windows_are_read_alike(tmp_path):
    folder = CASES["dense"][0](tmp_path / "m")
    for path in [*folder.rglob("*.json"), folder / "vocab.txt"]:
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    with Server(folder) as server:
        assert_embeds_as(server, "m", "dense")


# Settings


def test_settings_say_what_the_folder_does_not_and_override_what_it_does(tmp_path):
    write_json(save_transformer(tmp_path / "bare") / "model.json", {"pooling": "mean", "max_tokens": 48})
    write_json(save_embedder(tmp_path / "other") / "model.json", {"pooling": "cls"})
    write_json(save_embedder(tmp_path / "longer") / "model.json", {"max_tokens": 128})
    write_json(save_classifier(tmp_path / "judge", ["good"]) / "model.json", {"task": "text-classification"})

    with Server(tmp_path) as server:
        for model, case in (("bare", "unnormalized"), ("other", "cls"), ("longer", "no_limit")):
            assert_embeds_as(server, model, case)
        assert "classifier" in server.get("/models/judge/info").json()["model_type"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"max_tokens": 129}, "positions for only 128"),
        ({"max_tokens": 2}, "no room"),
        ({"pooling": "avg"}, "mean"),
        ({"task": "feature_extraction"}, "feature-extraction"),
        ({"task": "text-ranking", "pooling": "cls"}, "only for"),
        ({"task": "text-ranking"}, "one label"),
        ({"task": "token-classification"}, "head"),
    ],
)
def test_settings_that_cannot_work_fail_the_load(tmp_path, settings, words):
    write_json(save_embedder(tmp_path / "m", stages=[]) / "model.json", settings)
    if "task" in settings:
        (tmp_path / "m" / "modules.json").unlink()

    assert words in hotshape("check", tmp_path / "m", status=1).stderr


# What a folder may not say


def edited(file, **changes):
    return lambda folder: edit_json(folder / file, **changes)


def with_stage(index, **changes):
    def edit(folder):
        modules = json.loads((folder / "modules.json").read_text())
        modules[index] |= changes
        write_json(folder / "modules.json", modules)

    return edit


def without(file):
    return lambda folder: (folder / file).unlink()


UNSUPPORTED = {
    '"pooling"': without("modules.json"),
    "how to pool": without("1_Pooling/config.json"),
    "tokenizer.json": without("vocab.txt"),
    "pickles": without("2_Dense/model.safetensors"),
    "StaticEmbedding": with_stage(0, type="sentence_transformers.models.StaticEmbedding"),
    "WordWeights": with_stage(1, type="sentence_transformers.models.WordWeights"),
    "Router": with_stage(2, type="sentence_transformers.models.Router"),
    "custom_st.Transformer": with_stage(0, type="custom_st.Transformer"),
    "Softplus": edited("2_Dense/config.json", activation_function="torch.nn.modules.activation.Softplus"),
    "token_embeddings": edited("2_Dense/config.json", module_input_name="token_embeddings"),
    "SparseEncoder": edited("config_sentence_transformers.json", model_type="SparseEncoder"),
    "fill-mask": edited("sentence_bert_config.json", transformer_task="fill-mask"),
    "pooler_output": edited(
        "sentence_bert_config.json", modality_config={"text": {"method_output_name": "pooler_output"}}
    ),
    "chat template": edited("sentence_bert_config.json", modality_config={"message": {}}),
    "processing_kwargs": edited("sentence_bert_config.json", processing_kwargs={"text": {"max_length": 9}}),
}


def test_what_is_not_built_or_not_said_is_refused_by_name_and_tensors_are_served(tmp_path):
    ids = np.ones((1, 3), np.int64)
    for index, edit in enumerate(UNSUPPORTED.values()):
        edit(save_embedder(tmp_path / f"m{index}", stages=[dense(WIDTH, 5)]))

    with Server(tmp_path) as server:
        for index, words in enumerate(UNSUPPORTED):
            assert_refused(server.post(f"/models/m{index}", {"inputs": "a"}), 400, words)
            assert server.infer(
                f"m{index}", dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], ids)
            )
    assert "texts are refused" in hotshape("check", tmp_path / "m0").stdout
    assert "how to pool" in hotshape("inspect", tmp_path / "m0").stdout


def linked_outside(folder):
    (folder / "modules.json").symlink_to((folder / "modules.json").rename(folder.parent / "elsewhere.json"))


DAMAGED = {
    "modules.json: line 1": lambda folder: (folder / "modules.json").write_text("[{"),
    "expected a list": lambda folder: (folder / "modules.json").write_text("{}"),
    "leaves the model's folder": with_stage(1, path="../m/1_Pooling"),
    "outside the model's folder": linked_outside,
    'pooling mode "middle"': edited("1_Pooling/config.json", pooling_mode="middle"),
    "true or false": edited("1_Pooling/config.json", include_prompt="no"),
    "takes vectors of 24 elements, but gets 48": edited("1_Pooling/config.json", pooling_mode_cls_token=True),
    "linear.weight": edited("2_Dense/config.json", out_features=6),
    "1 to 65536": edited("2_Dense/config.json", in_features=2**62),
    "default_prompt_name": edited("config_sentence_transformers.json", default_prompt_name="lost"),
}


@pytest.mark.parametrize("words", DAMAGED)
def test_a_damaged_file_fails_the_load(tmp_path, words):
    DAMAGED[words](save_embedder(tmp_path / "m", stages=[dense(WIDTH, 5)]))

    assert words in hotshape("check", tmp_path / "m", status=1).stderr


# Reloading


def test_a_change_to_any_file_that_is_read_reloads_the_model(tmp_path):
    folder = CASES["dense"][0](tmp_path / "m")
    files = [path for path in folder.rglob("*") if path.is_file()]

    with Server(folder) as server:
        reload(server)
        for loads, path in enumerate(files, 1):
            assert server.metric("hotshape_loads_total", outcome="loaded") == loads
            path.write_bytes(path.read_bytes())
            reload(server)
        assert server.metric("hotshape_loads_total", outcome="loaded") == len(files) + 1


def test_a_recipe_may_arrive_later_and_a_damaged_one_leaves_the_old_serving(tmp_path):
    folder = save_transformer(tmp_path / "m")

    with Server(folder) as server:
        shutil.copytree(
            save_embedder(tmp_path / "whole"),
            folder,
            dirs_exist_ok=True,
            ignore=shutil.ignore_patterns("model.safetensors", "config.json"),
        )
        shutil.copytree(tmp_path / "whole" / "1_Pooling", folder / "1_Pooling", dirs_exist_ok=True)
        reload(server)
        assert_embeds_as(server, "m", "plain")
        (folder / "modules.json").write_text("[")
        reload(server)
        assert_embeds_as(server, "m", "plain")
