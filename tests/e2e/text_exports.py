"""Tiny text models in ONNX, in folders as Optimum exports them."""

from pathlib import Path

import onnx

from support import parse_model, random_inputs, save_model
from support.text_folders import VOCABULARY, Json, save_stages, save_wordpiece, write_json

WIDTH = 8
IDS = "int64[batch, sequence] input_ids"
MASKED = f"{IDS}, int64[batch, sequence] attention_mask"
ATTENTION = """m = Cast<to = 1>(attention_mask) row = Unsqueeze(m, axis)
    hidden = Sub(row, one) bias = Mul(hidden, far)
    keys = Transpose<perm = [0, 2, 1]>(x) scores = MatMul(x, keys) biased = Add(scores, bias)
    weights = Softmax(biased) mixed = MatMul(weights, x)"""
PLAIN = f"x = Gather(table, input_ids) {ATTENTION} last_hidden_state = Identity(mixed)"
QUANTIZED = f"""e = Gather(table, input_ids) q, scale, zero = DynamicQuantizeLinear(e)
    x = DequantizeLinear(q, scale, zero) {ATTENTION} last_hidden_state = Identity(mixed)"""


def graph(
    body: str, inputs: str = MASKED, outputs: str = "float[batch, sequence, width] last_hidden_state"
) -> onnx.ModelProto:
    model = parse_model(
        f"""g ({inputs}) => ({outputs})
            <int64[1] axis = {{1}}, int64 first = {{0}}, float one = {{1}}, float far = {{10000}}>
            {{ {body} }}"""
    )
    table = random_inputs(table=[len(VOCABULARY), WIDTH])["table"] / 2
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    return model


def save_export(folder: Path, model: onnx.ModelProto, settings: Json | None = None, **config: object) -> Path:
    save_model(model, folder / "onnx" / "model.onnx")
    save_wordpiece(folder, model_max_length=200, tokenizer_class="BertTokenizer")
    write_json(folder / "config.json", {"model_type": "newformer", **config})
    write_json(folder / "model.json", settings or {})
    return folder


def save_embedding_export(folder: Path, model: onnx.ModelProto, settings: Json | None = None) -> Path:
    return save_stages(save_export(folder, model, settings), stages=[], is_new=True, width=WIDTH)
