"""Text models of any architecture, served from their ONNX file. ONNX Runtime runs each text alone."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e.helpers import assert_refused
from e2e.text_exports import (
    ATTENTION,
    IDS,
    MASKED,
    PLAIN,
    QUANTIZED,
    WIDTH,
    graph,
    save_embedding_export,
    save_export,
)
from support import Server, reference
from support.questions import Question, ask, assert_agrees
from support.text_folders import VOCABULARY, edit_json


def texts_of(lengths):
    """Each letter is one token."""
    random = np.random.default_rng(0)
    return [" ".join(random.choice(VOCABULARY[5:57], length - 2)) for length in lengths]


def run_alone(model, text, second=None):
    parts = [["[CLS]", *text.split(), "[SEP]"], [*second.split(), "[SEP]"] if second else []]
    ids = np.array([[VOCABULARY.index(token) for part in parts for token in part]])
    inputs = {
        "input_ids": ids,
        "attention_mask": np.ones_like(ids),
        "token_type_ids": np.array([[0] * len(parts[0]) + [1] * len(parts[1])]),
        "position_ids": np.arange(ids.size)[None],
        "past_key_values.0.key": np.zeros((1, 0, WIDTH), np.float32),
    }
    outputs = reference(model, {each.name: inputs[each.name] for each in model.graph.input})
    return next(iter(outputs.values()))[0].astype(np.float32)


def assert_embeds(server, model, texts):
    expected = [run_alone(model, text).mean(axis=0).tolist() for text in texts]
    assert_agrees(ask(server, "m", Question("embed", texts)), expected)


def variants(server):
    return [each["name"] for each in server.get("/v2/models/m/variants").json()["variants"]]


def test_every_length_runs_on_a_few_shapes(tmp_path):
    model = graph(PLAIN)

    with Server(save_embedding_export(tmp_path / "m", model)) as server:
        assert_embeds(server, model, texts_of(range(2, 201)))
        tokens, filler = (server.metric(f"hotshape_{name}_total") for name in ("tokens", "filler_tokens"))

        assert len(variants(server)) <= 15
        assert any("input_ids=4x" in name or "input_ids=8x" in name for name in variants(server))
        assert tokens == sum(range(2, 201))
        assert 0 < filler < tokens / 8


@pytest.mark.parametrize(
    "model",
    [
        graph(QUANTIZED),
        graph("x = Gather(table, input_ids) mean = ReduceMean(x, axis) last_hidden_state = Mul(mean, x)"),
        graph("x = Gather(table, input_ids) last_hidden_state = Softmax<axis = 1>(x)", IDS),
    ],
    ids=["quantized", "ignores_mask", "has_no_mask"],
)
def test_a_model_that_padding_or_neighbours_would_change_runs_each_text_alone(tmp_path, model):
    with Server(save_embedding_export(tmp_path / "m", model)) as server, ThreadPoolExecutor(4) as clients:
        list(
            clients.map(lambda length: assert_embeds(server, model, texts_of([length, 16] * 9)), range(3, 11))
        )

        assert server.metric("hotshape_filler_tokens_total") == 0


def test_a_model_whose_rows_mix_is_padded_but_not_batched(tmp_path):
    model = graph("x = Gather(table, input_ids) last_hidden_state = CumSum(x, first)")

    with Server(save_embedding_export(tmp_path / "m", model)) as server:
        assert_embeds(server, model, texts_of([5, 9, 16] * 8))


def test_a_decoder_gets_positions_and_an_empty_cache(tmp_path):
    model = graph(
        f"""e = Gather(table, input_ids) p = Gather(table, position_ids) new = Add(e, p)
            x = Concat<axis = 1>("past_key_values.0.key", new) {ATTENTION}
            last_hidden_state = Cast<to = 10>(mixed)""",
        f'{MASKED}, int64[batch, sequence] position_ids, float[batch, past, 8] "past_key_values.0.key"',
        "float16[batch, sequence, 8] last_hidden_state",
    )
    texts = texts_of([3, 16, 40] * 8)

    with Server(save_embedding_export(tmp_path / "m", model)) as server:
        expected = [run_alone(model, text).mean(axis=0).tolist() for text in texts]
        assert_agrees(ask(server, "m", Question("embed", texts)), expected, 2**-10)  # one step of FP16


def test_an_export_may_pool_by_itself(tmp_path):
    model = graph(
        f"x = Gather(table, input_ids) {ATTENTION} sentence_embedding = Gather<axis = 1>(mixed, first)",
        outputs="float[batch, 8] sentence_embedding",
    )
    texts = texts_of([4, 20])

    with Server(save_export(tmp_path / "m", model)) as server:
        assert_agrees(
            ask(server, "m", Question("embed", texts)), [run_alone(model, each).tolist() for each in texts]
        )


def test_a_classifier_gets_the_types_of_a_pair(tmp_path):
    model = graph(
        f"""e = Gather(table, input_ids) t = Gather(table, token_type_ids) x = Add(e, t) {ATTENTION}
            logits = Gather<axis = 1>(mixed, first)""",
        f"{MASKED}, int64[batch, sequence] token_type_ids",
        "float[batch, 8] logits",
    )
    config = {"architectures": ["NewformerForSequenceClassification"], "num_labels": WIDTH}
    question = Question("classify", [{"text": "a b", "text_pair": "c d e"}], {"function_to_apply": "none"})
    expected = {
        f"LABEL_{index}": score for index, score in enumerate(run_alone(model, "a b", "c d e").tolist())
    }

    with Server(save_export(tmp_path / "m", model, **config)) as server:
        assert_agrees(ask(server, "m", question), [expected])


def test_versions_may_share_the_tokenizer_above_them_and_load_on_demand(tmp_path):
    model = graph(PLAIN)
    folder = save_embedding_export(tmp_path / "m", model, {"load": "on_demand"})
    (folder / "onnx").rename(folder / "7")

    with Server(folder) as server:
        assert_embeds(server, model, texts_of([5, 150] * 9))


def test_texts_do_not_add_to_the_listed_shapes(tmp_path):
    model = graph(PLAIN)
    folder = save_embedding_export(tmp_path / "m", model, {"dims": {"batch": [1], "sequence": [8]}})

    with Server(folder) as server:
        assert_embeds(server, model, texts_of([16]))
        inputs = dict.fromkeys(["input_ids", "attention_mask"], np.ones((1, 16), np.int64))
        assert_refused(server.post_tensors("m", inputs), 400, "no variant matches")


def test_one_text_that_fails_spoils_no_other_request(tmp_path):
    model = graph(PLAIN)
    folder = save_embedding_export(tmp_path / "m", model)
    with (folder / "vocab.txt").open("a") as vocabulary:
        vocabulary.write("unheard\n")

    def check(turn):
        if turn % 2:
            assert_embeds(server, model, texts_of([5]))
        else:
            assert_refused(server.post("/models/m", {"inputs": ["a", "unheard", "b"]}), 400, "inputs[1]")

    with Server(folder, "--workers", 1) as server, ThreadPoolExecutor(8) as clients:
        list(clients.map(check, range(40)))


def test_an_export_whose_text_side_is_unusable_still_serves_tensors(tmp_path):
    fixed = graph(PLAIN, MASKED.replace("sequence", "4"), "float[] last_hidden_state")
    misnamed = graph(PLAIN.replace("last_hidden_state", "y"), outputs="float[] y")
    save_embedding_export(tmp_path / "fixed", fixed)
    save_embedding_export(tmp_path / "misnamed", misnamed)
    save_export(tmp_path / "unpooled", graph(PLAIN))
    (save_embedding_export(tmp_path / "damaged", graph(PLAIN)) / "tokenizer.json").write_text("{")
    edit_json(
        save_embedding_export(tmp_path / "endless", graph(PLAIN)) / "tokenizer_config.json",
        model_max_length=None,
    )
    reasons = {
        "fixed": "dynamic axes",
        "misnamed": '"outputs"',
        "unpooled": '"pooling"',
        "damaged": "tokenizer.json",
        "endless": '"max_tokens"',
    }

    with Server(tmp_path) as server:
        for name, words in reasons.items():
            assert_refused(server.post(f"/models/{name}", {"inputs": "a"}), 400, words)
            assert server.infer(
                name, dict.fromkeys(["input_ids", "attention_mask"], np.ones((1, 4), np.int64))
            )
