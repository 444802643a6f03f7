"""Hugging Face folders that are odd, damaged, or ask for what is not built."""

import json
import pickle
import struct

import numpy as np
import pytest

from conformance.encoders import CASES
from e2e.helpers import assert_mentions
from support import assert_outputs_close, hotshape
from support.huggingface import (
    make_config,
    make_weights,
    safetensors_bytes,
    save_checkpoint,
    serve_checkpoints,
)
from support.texts import padded_inputs

QUERY = "encoder.layer.1.attention.self.query.weight"


def refusal(path):
    return hotshape("check", path, status=1).stderr


def outputs_of(path):
    return {
        port["name"]: port["shape"]
        for port in json.loads(hotshape("inspect", path, "--json").stdout)["outputs"]
    }


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "modernbert"}, ['"modernbert"', "xlm-roberta", "optimum-cli export onnx"]),
        ({"model_type": None}, ["model_type", "ONNX"]),
        ({"auto_map": {"AutoModel": "modeling.JinaBertModel"}}, ["auto_map", "ONNX"]),
        ({"quantization_config": {"load_in_8bit": True}}, ["quantization_config", "ONNX"]),
        ({"is_decoder": True}, ["is_decoder", "ONNX"]),
        ({"is_causal": True}, ["is_causal"]),
        ({"add_cross_attention": True}, ["add_cross_attention"]),
        ({"pruned_heads": {"0": [1]}}, ["pruned_heads"]),
        ({"position_embedding_type": "relative_key"}, ["position_embedding_type", "relative_key"]),
        ({"hidden_act": "quick_gelu"}, ["hidden_act", "quick_gelu"]),
        ({"hidden_act": 1}, ["hidden_act"]),
        ({"architectures": ["BertForMultipleChoice"]}, ["BertForMultipleChoice"]),
        ({"architectures": ["BertLMHeadModel"]}, ["BertLMHeadModel"]),
        ({"architectures": "BertModel"}, ["architectures", "list"]),
        ({"architectures": ["BertForSequenceClassification"]}, ['"classifier.weight" is missing']),
        ({"hidden_size": "24"}, ["hidden_size", "whole number"]),
        ({"hidden_size": 10**30}, ["hidden_size", "whole number"]),
        ({"num_attention_heads": 0}, ["num_attention_heads"]),
        ({"num_attention_heads": 5}, ["hidden_size", "multiple"]),
        ({"num_hidden_layers": 2**24}, ['"encoder.layer.2.attention.self.key.weight" is missing']),
        ({"vocab_size": 101}, ["word_embeddings.weight", "[100,24]", "[101,24]"]),
        ({"layer_norm_eps": float("nan")}, ["layer_norm_eps"]),
        ({"model_type": "roberta", "pad_token_id": 99, "max_position_embeddings": 100}, ["no position"]),
        ({"model_type": "roberta", "pad_token_id": -1}, ["pad_token_id"]),
        ({"notes": "x" * (4 << 20)}, ["config.json", "limit"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_config_is_refused_by_name(tmp_path, changes, words):
    config = make_config()
    assert_mentions(refusal(save_checkpoint(tmp_path, config | changes, make_weights(config))), *words)


def test_the_labels_must_be_those_of_the_classifier(tmp_path):
    weights = make_weights(make_config("bert", "ForTokenClassification", labels=3))
    path = save_checkpoint(tmp_path, make_config("bert", "ForTokenClassification", labels=4), weights)
    assert_mentions(refusal(path), "classifier.weight", "[3,24]", "[4,24]")


@pytest.mark.parametrize(
    ("text", "words"),
    [(None, "put the model's config.json"), ("", "JSON"), ("[]", "object"), ('{"a": }', "byte 6")],
)
def test_a_config_that_cannot_be_read(tmp_path, text, words):
    path = save_checkpoint(tmp_path, make_config())
    (tmp_path / "config.json").unlink()
    if text is not None:
        (tmp_path / "config.json").write_text(text)
    assert_mentions(refusal(path), "config.json", words)


def test_a_config_as_people_save_it_gives_the_same_answer(tmp_path):
    case = CASES["bertModel"]
    clean, odd = case.save(tmp_path / "clean"), case.save(tmp_path / "odd")
    harmless = {
        "architectures": ["BertForMaskedLM"],
        "auto_map": {"AutoTokenizer": ["tokenization.Tokenizer", None]},
        "pruned_heads": {},
        "is_decoder": False,
        "quantization_config": None,
        "position_embedding_type": "absolute",
        "pad_token_id": -1,
        "_name_or_path": "C:\\modèles",
    }
    config = {
        key: value for key, value in case.config.items() if key not in ("layer_norm_eps", "type_vocab_size")
    }
    text = '{"hidden_act": "relu",' + json.dumps(config | harmless, indent="\t")[1:] + "\n"
    (odd.parent / "config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    inputs = padded_inputs(case.texts(), 0, has_types=True)
    with serve_checkpoints(tmp_path, {"clean": (clean, {}), "odd": (odd, {})}) as server:
        assert_outputs_close(server.infer("odd", inputs), server.infer("clean", inputs))


@pytest.mark.parametrize(
    "name",
    [
        "bertModel",
        "bertForMaskedLM",
        "bertForQuestionAnswering",
        "no_pooler",
        "robertaForSequenceClassification",
        "robertaForTokenClassification",
        "distilbertForSequenceClassification",
        "distilbertForTokenClassification",
    ],
)
def test_without_architectures_the_tensors_show_the_head(tmp_path, name):
    path = CASES[name].save(tmp_path)
    expected = outputs_of(path)
    config = {
        key: value for key, value in CASES[name].config.items() if key not in ("architectures", "id2label")
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert outputs_of(path) == expected


def test_a_head_that_could_be_either_is_not_guessed(tmp_path):
    config = make_config("bert", "ForTokenClassification")
    path = save_checkpoint(tmp_path, config | {"architectures": None}, make_weights(config))
    assert_mentions(refusal(path), "architectures", "BertForTokenClassification")


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        (None, ["is missing"]),
        (np.zeros((24, 23)), ["[24,23]", "[24,24]"]),
        (np.zeros((24, 24), int), ["I64"]),
    ],
)
def test_a_wrong_tensor_is_named(tmp_path, tensor, words):
    weights = {
        name: each
        for name, each in (make_weights(make_config()) | {QUERY: tensor}).items()
        if each is not None
    }
    assert_mentions(refusal(save_checkpoint(tmp_path, make_config(), weights)), QUERY, *words)


def with_header(text, data=bytes(16)):
    return struct.pack("<Q", len(text)) + text.encode() + data


def entry(**changes):
    return json.dumps({"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes)


WHOLE = safetensors_bytes(make_weights(make_config()))
DAMAGED = {
    "empty": (b"", ["empty"]),
    "short": (b"\1\2\3", ["not a safetensors file"]),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\n", ["not a safetensors file", "git lfs pull"]),
    "pickle": (pickle.dumps({}), ["pickle", "save_pretrained"]),
    "cut_header": (WHOLE[:100], ["header", "cut short"]),
    "cut_data": (WHOLE[:-1], ["output.LayerNorm.bias", "cut short"]),
    "not_json": (with_header("{,}"), ["header", "JSON"]),
    "deep": (with_header('{"a":' + "[" * 100_000), ["header", "JSON"]),
    "huge_header": (with_header("{}".ljust(3 << 20)), ["limit"]),
    "no_dtype": (with_header(f'{{"a": {entry(dtype=None)}}}'), ['"a"', "dtype"]),
    "negative_size": (with_header(f'{{"a": {entry(shape=[-2])}}}'), ['"a"', "shape"]),
    "many_axes": (with_header(f'{{"a": {entry(shape=[1] * 9)}}}'), ['"a"', "shape"]),
    "overflow": (with_header(f'{{"a": {entry(shape=[2**32, 2**32, 2])}}}'), ['"a"']),
    "wrong_size": (with_header(f'{{"a": {entry(shape=[3])}}}'), ['"a"', "8 bytes", "12"]),
    "backwards": (with_header(f'{{"a": {entry(data_offsets=[8, 0])}}}'), ['"a"', "data_offsets"]),
    "one_offset": (with_header(f'{{"a": {entry(data_offsets=[0])}}}'), ['"a"', "data_offsets"]),
    "overlap": (with_header(f'{{"a": {entry()}, "b": {entry(data_offsets=[4, 12])}}}'), ["overlap"]),
    "twice": (with_header(f'{{"a": {entry()}, "a": {entry(data_offsets=[8, 16])}}}'), ['"a"', "twice"]),
    "no_tensors": (with_header("{}", b""), ["word_embeddings.weight", "missing"]),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file(tmp_path, name):
    data, words = DAMAGED[name]
    path = save_checkpoint(tmp_path, make_config())
    path.write_bytes(data)
    assert_mentions(refusal(path), *words)


@pytest.mark.parametrize(
    ("shard", "words"),
    [
        ("absent.safetensors", ["absent.safetensors", "No such file"]),
        ("../other/model.safetensors", ["outside the model's folder"]),
        ("link.safetensors", ["link.safetensors", "outside the model's folder"]),
        ("{other}", ["relative"]),
        ("config.json", ['shard "config.json"', "not a safetensors file"]),
        ("./model-00001-of-00002.safetensors", ["twice"]),
        (None, ["weight_map", QUERY]),
    ],
)
def test_a_wrong_shard(tmp_path, shard, words):
    other = save_checkpoint(tmp_path / "other", make_config())
    index = save_checkpoint(tmp_path / "model", make_config(), shards=2)
    (index.parent / "link.safetensors").symlink_to(other)
    files = json.loads(index.read_text())["weight_map"] | {QUERY: shard and shard.format(other=other)}
    index.write_text(json.dumps({"weight_map": files}))
    assert_mentions(refusal(index), *words)


def test_the_shards_are_limited(tmp_path):
    index = save_checkpoint(tmp_path, make_config(num_hidden_layers=16), shards=256)
    hotshape("check", index)
    assert_mentions(
        refusal(save_checkpoint(tmp_path, make_config(num_hidden_layers=16), shards=257)), "256 shards"
    )


def test_an_unknown_method_lists_the_others(tmp_path):
    save_checkpoint(tmp_path, make_config())
    (tmp_path / "model.json").write_text('{"file": "model.safetensors", "method": "encode"}')
    assert_mentions(refusal(tmp_path), '"encode"', '"encoder"', '"packed"')


@pytest.mark.parametrize("changed", ["config.json", "model-00002-of-00002.safetensors"])
def test_a_change_to_any_file_reloads_the_model(tmp_path, changed):
    case = CASES["bertModel"]
    old = save_checkpoint(tmp_path / "old", case.config, shards=2)
    new = save_checkpoint(
        tmp_path / "new", case.config | {"hidden_act": "relu"}, make_weights(case.config, seed=1), shards=2
    )
    inputs = padded_inputs(case.texts(), 0, has_types=True)
    (tmp_path / "hotshape.json").write_text('{"poll_seconds": 0.05}')
    with serve_checkpoints(tmp_path, {"m": (old, {})}, "--config", tmp_path / "hotshape.json") as server:
        before = server.infer("m", inputs)["last_hidden_state"]
        (new.parent / changed).replace(tmp_path / "served/m" / changed)
        server.wait_until(lambda: not np.allclose(server.infer("m", inputs)["last_hidden_state"], before))
