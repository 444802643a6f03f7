"""Hugging Face encoders, from safetensors, give transformers' answers by every method."""

import numpy as np
import pytest

from conformance.encoders import ANSWERS, CASES, WIDE
from support import assert_close
from support.huggingface import make_config, make_weights, save_checkpoint, serve_checkpoints
from support.texts import Text, packed_inputs, padded_inputs, without_padding

METHODS = ["forward", "encoder", "packed", "packed_encoder", "packed_first"]
TOKENS, SLOTS = 150, 5


def every_method(files, **settings):
    return {
        f"{name}.{method}": (path, {"method": method, **settings})
        for name, path in files.items()
        for method in METHODS + ["masked_lm"] * (name in CASES and CASES[name].head == "ForMaskedLM")
    }


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    return {name: case.save(folder / name) for name, case in CASES.items()}


@pytest.fixture(scope="module")
def server(files, tmp_path_factory):
    with serve_checkpoints(tmp_path_factory.mktemp("server"), every_method(files), "--threads", 2) as running:
        yield running


def expected_outputs(name, method):
    with np.load(ANSWERS) as recorded:
        answers = {key.split("/")[1]: recorded[key] for key in recorded if key.startswith(f"{name}/")}
    hidden = answers.pop("last_hidden_state")
    if method == "packed_first":
        return {"first_hidden_state": hidden[np.cumsum([0, *CASES[name].lengths[:-1]])]}
    has_head = method in ("forward", "packed") and CASES[name].head not in ("Model", "ForMaskedLM")
    return answers if has_head or method == "masked_lm" else {"last_hidden_state": hidden}


def check_padded(server, name, method):
    case, expected = CASES[name], expected_outputs(name, method)
    texts = case.texts()
    outputs = server.infer(
        f"{name}.{method}", padded_inputs(texts, case.config["pad_token_id"], case.has_types)
    )
    assert list(outputs) == list(expected)
    for key, output in outputs.items():
        is_per_text = case.is_per_text and key == "logits"
        assert_close(output if is_per_text else without_padding(output, texts), expected[key])


def check_packed(server, name, method):
    expected = expected_outputs(name, method)
    outputs = server.infer(f"{name}.{method}", packed_inputs(CASES[name].texts(), TOKENS, SLOTS))
    assert list(outputs) == list(expected)
    for key, output in outputs.items():
        used = len(expected[key])
        assert_close(output[:used], expected[key])
        assert not output[used:].any()


def check_every_method(server, name):
    for method in METHODS:
        (check_packed if method.startswith("packed") else check_padded)(server, name, method)
    if CASES[name].head == "ForMaskedLM":
        check_padded(server, name, "masked_lm")


@pytest.mark.parametrize("name", CASES)
def test_every_method_equals_transformers(server, name):
    check_every_method(server, name)


SAMPLE = ["bertForTokenClassification", "roberta_longest", "mpnet_longest", "mpnet_long_classifier", "wide"]


@pytest.mark.parametrize("isa", ["reference", "baseline", "avx2"])
def test_other_kernels(files, tmp_path, isa):
    with serve_checkpoints(
        tmp_path, every_method({name: files[name] for name in SAMPLE}), env={"HOTSHAPE_ISA": isa}
    ) as server:
        for name in SAMPLE:
            check_every_method(server, name)


@pytest.mark.parametrize("delegate", ["dnnl", "vulkan"])
def test_a_delegate_does_the_products(files, tmp_path, delegate):
    with serve_checkpoints(
        tmp_path, every_method({name: files[name] for name in SAMPLE}, delegates=[delegate])
    ) as server:
        for name in SAMPLE:
            check_every_method(server, name)
        for method in ("forward", "packed"):
            nodes = server.get(f"/v2/models/wide.{method}/variants").json()["variants"][0]["nodes"]
            assert {node["delegate"] for node in nodes if "MatMul" in node["op"]} == {delegate}


@pytest.mark.parametrize("family", ["bert", "roberta", "distilbert", "mpnet"])
@pytest.mark.parametrize("head", ["Model", "ForSequenceClassification", "ForQuestionAnswering"])
def test_padding_and_batching_are_proved(files, tmp_path, family, head):
    name = family + head
    case = CASES[name]
    settings = {
        "dims": {"batch_size": [1, 4], "sequence_length": [16, 32]},
        "pad": {"dims": ["sequence_length"], "values": {"input_ids": case.config["pad_token_id"]}},
        "batching": {"dim": "batch_size"},
    }
    with serve_checkpoints(tmp_path, {f"{name}.forward": (files[name], settings)}) as server:
        check_padded(server, name, "forward")
        report = server.get(f"/v2/models/{name}.forward/variants").json()
        assert report["withheld"] == {}
        assert [each["name"].split(",")[0] for each in report["variants"] if each["uses"]] == [
            "input_ids=4x16"
        ]


def random_texts(random, lengths):
    return [Text(random.integers(4, 100, n), np.zeros(n, int)) for n in lengths]


@pytest.mark.parametrize("name", ["robertaModel", "mpnetModel", "mpnetForSequenceClassification", "wide"])
def test_packed_texts_of_any_lengths_equal_those_run_alone(server, name):
    case, random = CASES[name], np.random.default_rng(0)
    for lengths in [[128, 128, 44], [1] * 8, [0, 7, 0, 0, 49], *random.integers(1, 38, (6, 8))]:
        texts = random_texts(random, lengths)
        [packed] = server.infer(f"{name}.packed", packed_inputs(texts, 300, 8)).values()
        for index, text in enumerate(texts):
            if len(text.ids) > 0:
                [alone] = server.infer(f"{name}.forward", padded_inputs([text], 0, case.has_types)).values()
                start = sum(lengths[:index])
                assert_close(
                    packed[index] if case.is_per_text else packed[start : start + len(text.ids)], alone[0]
                )


@pytest.mark.parametrize("poison", [np.nan, np.inf, 3e38])
@pytest.mark.parametrize("settings", [{}, {"delegates": ["dnnl"]}], ids=["engine", "dnnl"])
def test_a_neighbour_or_filler_that_is_not_finite_changes_nothing(tmp_path, poison, settings):
    config = make_config("mpnet", **WIDE)
    weights = make_weights(config)
    weights["embeddings.word_embeddings.weight"][0] = poison  # the filler's id too
    texts = random_texts(np.random.default_rng(0), [5, 9, 20])
    clean = packed_inputs(texts, 64, 4)
    texts[1].ids[3] = 0
    models = every_method({"model": save_checkpoint(tmp_path / "model", config, weights)}, **settings)
    with serve_checkpoints(tmp_path, models) as server:
        for method, spoilt in [("packed", slice(5, 14)), ("packed_first", slice(1, 2))]:
            [before] = server.infer(f"model.{method}", clean).values()
            [after] = server.infer(f"model.{method}", packed_inputs(texts, 64, 4)).values()
            assert np.isfinite(before).all()
            assert not np.array_equal(before[spoilt], after[spoilt])
            assert np.array_equal(np.delete(before, spoilt, 0), np.delete(after, spoilt, 0))


def test_no_texts_at_all(server):
    for method in ("packed", "packed_first"):
        [output] = server.infer(
            f"bertModel.{method}", packed_inputs(random_texts(np.random.default_rng(0), [0]), 8, 2)
        ).values()
        assert not output.any()


@pytest.mark.parametrize(
    ("port", "values", "words"),
    [
        ("lengths", [3, -1], "length 1 is -1; it must be from 0 to 128"),
        ("lengths", [129], "length 0 is 129"),
        ("lengths", [2**31 - 1] * 2, "length 0 is"),
        ("lengths", [100, 51], "add up to more than the 150 tokens"),
        ("input_ids", [100], "word_embeddings"),
        ("input_ids", [-1], "word_embeddings"),
        ("token_type_ids", [2], "token_type_embeddings"),
    ],
)
def test_packed_inputs_are_checked(server, port, values, words):
    inputs = packed_inputs(CASES["bertModel"].texts(), TOKENS, SLOTS)
    inputs[port][: len(values)] = values
    reply = server.post_tensors("bertModel.packed", inputs)
    assert reply.status == 400
    assert words in reply.error


@pytest.mark.parametrize(
    ("family", "words"), [("bert", "too long"), ("roberta", "position_embeddings"), ("mpnet", "too long")]
)
def test_a_text_beyond_the_positions_is_refused(server, family, words):
    texts = random_texts(np.random.default_rng(0), [129])
    reply = server.post_tensors(f"{family}Model.forward", padded_inputs(texts, 0, family == "bert"))
    assert reply.status == 400
    assert words in reply.error


def test_the_methods_share_one_copy_of_the_weights(tmp_path):
    config = make_config(hidden_size=192, intermediate_size=384)
    path = save_checkpoint(tmp_path / "model", config)
    texts = random_texts(np.random.default_rng(0), [5])
    with serve_checkpoints(tmp_path, every_method({"model": path})) as server:
        for method in METHODS:
            is_packed = method.startswith("packed")
            server.infer(
                f"model.{method}", packed_inputs(texts, 8, 2) if is_packed else padded_inputs(texts, 0, True)
            )
        held = sum(
            server.get(f"/v2/models/model.{method}/variants").json()["weight_bytes"] for method in METHODS
        )
    assert 0.9 < held / path.stat().st_size < 1.05


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("bertForTokenClassification", ["bert", "token-classification", "0", "100", "24", "2", "128"]),
        ("xlm-robertaForMaskedLM", ["xlm-roberta", "none", "1", "100", "24", "0", "128"]),
        ("other_pad_id", ["xlm-roberta", "none", "3", "100", "24", "0", "126"]),
    ],
)
def test_properties(server, name, expected):
    keys = [
        "model_type",
        "head",
        "pad_token_id",
        "vocab_size",
        "hidden_size",
        "type_vocab_size",
        "max_tokens",
    ]
    parameters = server.get(f"/v2/models/{name}.packed/config").json()["parameters"]
    assert [parameters[key]["string_value"] for key in keys] == expected
