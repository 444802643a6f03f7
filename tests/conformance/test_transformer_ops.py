"""What the transformer ops refuse, and the corners that a recipe cannot reach."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from support import InferError, Server, assert_close, build_model, reference, save_model


def noise(*shape):
    return np.random.default_rng([1, *shape]).standard_normal(shape).astype(np.float32)


def ints(*values, dtype=np.int32):
    return np.array(values, dtype)


def case(op, *operands, outputs=1, **attributes):
    """A model of one node, and its inputs. A leading dot means com.microsoft. Scalars become constants."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    given = {name: x for name, x in zip(names, operands, strict=True) if name}
    inputs = {name: x for name, x in given.items() if x.ndim > 0}
    results = {f"y{i}": (operands[0].dtype, None) for i in range(outputs)}
    domain, opset = ("com.microsoft", 17) if op.startswith(".") else ("", 29)
    node = helper.make_node(op.lstrip("."), names, list(results), domain=domain, **attributes)
    ports = {name: (x.dtype, [None] * x.ndim) for name, x in inputs.items()}
    constants = {name: x for name, x in given.items() if name not in inputs}
    return build_model([node], ports, results, constants, opset), inputs


PACKED, SPLIT, TABLE = noise(2, 3, 8), noise(2, 2, 3, 4), noise(6, 2)
QKV, PROJECTION = [PACKED] * 3, [PACKED, noise(8, 24), noise(24)]
HEADS, GROUPS = {"q_num_heads": 2, "kv_num_heads": 2}, {"num_heads": 2, "kv_num_heads": 2}
IDS = ints([0, 1, 2], [3, 4, 5])
TABLES = [noise(6, 4), noise(3, 4), None, noise(4), noise(4)]


def group_query(last, total, *more, **attributes):
    return case(
        ".GroupQueryAttention", *QKV, SPLIT, SPLIT, ints(*last), np.int32(total), *more, **GROUPS | attributes
    )


REFUSED = [
    ("cannot split [2,3,8] into 0 heads", case("Attention", *QKV)),
    ("into 3 heads", case("Attention", *QKV, q_num_heads=3, kv_num_heads=1)),
    ("do not fit together", case("Attention", SPLIT, noise(2, 0, 3, 4), noise(2, 0, 3, 4))),
    ("do not fit together", case("Attention", SPLIT, SPLIT, noise(2, 2, 4, 4))),
    ("does not fit scores", case("Attention", SPLIT, SPLIT, SPLIT, noise(3, 4))),
    ("does not fit scores", case("Attention", SPLIT, SPLIT, SPLIT, noise(1, 1, 1, 3, 3))),
    ("go together", case("Attention", SPLIT, SPLIT, SPLIT, None, SPLIT)),
    ("left_window_size", case("Attention", SPLIT, SPLIT, SPLIT, left_window_size=-2)),
    ("qk_matmul_output_mode", case("Attention", SPLIT, SPLIT, SPLIT, qk_matmul_output_mode=4)),
    ("6 is out of range", case("RotaryEmbedding", SPLIT, TABLE, TABLE, IDS.astype(np.int64) + 1)),
    ("-1 is out of range", case("RotaryEmbedding", SPLIT, TABLE, TABLE, IDS.astype(np.int64) - 1)),
    ("cannot turn 4 of", case("RotaryEmbedding", SPLIT, noise(2, 3, 1), noise(2, 3, 1))),
    ("each token's angles", case("RotaryEmbedding", SPLIT, noise(2, 1, 2), noise(2, 1, 2))),
    ("2 is out of range", case("GroupedMatMul", noise(1, 4), noise(2, 4, 5), ints([2]))),
    ("-1 is out of range", case("GroupedMatMul", noise(2, 4), noise(2, 4, 5), IDS - 1)),
    ("the kernel has shape", case("CausalConvWithState", PACKED, noise(3, 1, 0))),
    ("dilation", case("CausalConvWithState", PACKED, noise(3, 1, 4), dilation=2**62)),
    ("the state has shape", case("CausalConvWithState", PACKED, noise(3, 1, 4), None, noise(2, 3, 2))),
    ("takes a decay and a beta", case("LinearAttention", *QKV, **HEADS)),
    ("the state has shape", case("LinearAttention", *QKV, SPLIT, update_rule="linear", **HEADS)),
    ("decay's width", case("LinearAttention", *QKV, None, noise(2, 3, 3), update_rule="gated", **HEADS)),
    ("shared evenly", case("LinearAttention", *QKV, update_rule="linear", v_num_heads=1, **HEADS)),
    ('"do_rotary" is not supported', case(".Attention", *PROJECTION, num_heads=2, do_rotary=1)),
    ('"novelty" is not supported', case(".Attention", *PROJECTION, num_heads=2, novelty=0)),
    ("must be 0 or 1", case(".Attention", *PROJECTION, num_heads=2, unidirectional=2)),
    ("means nothing", case(".Attention", *PROJECTION, ints(1, 2, 3), num_heads=2)),
    ("do not add up", case(".Attention", *PROJECTION, num_heads=2, qkv_hidden_sizes=[8, 8, 2**62])),
    ("a part of the bias", case(".MultiHeadAttention", *QKV, noise(25), num_heads=2)),
    ('"cache_indirection"', case(".MultiHeadAttention", *QKV, *[None] * 6, IDS, num_heads=2)),
    ('"key" and "value"', case(".MultiHeadAttention", noise(2, 3, 2, 3, 4), num_heads=2)),
    ("out of range", group_query([5, 6], 7)),
    ("-1 is out of range", group_query([5, -1], 6)),
    ("bytes of memory", group_query([5, 5], 2**31 - 1)),
    (
        "from 3 to 3",
        case(
            ".GroupQueryAttention", PACKED, *[noise(2, 0, 8)] * 2, SPLIT, SPLIT, ints(2, 2), ints(3), **GROUPS
        ),
    ),
    ("list of lengths", group_query([5], 6)),
    ('"k_scale"', group_query([5, 5], 6, *[None] * 5, noise(1))),
    ('"sliding_window_cache"', group_query([5, 5], 6, sliding_window_cache=1)),
    ("heads", group_query([5, 5], 6, kv_num_heads=2**62)),
    ("is missing", group_query([5, 5], 6, do_rotary=1)),
    ("6 is out of range", case(".EmbedLayerNormalization", IDS + 1, None, *TABLES)),
    ("3 is out of range", case(".EmbedLayerNormalization", ints([0, 1, 2, 3]), None, *TABLES)),
    ("a scale or a zero point", case(".QEmbedLayerNormalization", IDS, None, *TABLES)),
    ('"Selu"', case(".FusedGemm", noise(2, 3), noise(3, 4), activation="Selu")),
    ("needs 2 parameters", case(".FusedConv", PACKED, noise(3, 3, 1), activation="Clip")),
]

BY_THE_STANDARD = {
    "no queries": case("Attention", noise(2, 2, 0, 4), SPLIT, SPLIT, is_causal=1),
    "no batch": case("Attention", noise(0, 4, 3, 4), *[noise(0, 2, 3, 4)] * 2, is_causal=1),
    "a scale of zero": case("Attention", SPLIT, SPLIT, SPLIT, scale=0.0),
    "a window without end": case("Attention", SPLIT, SPLIT, SPLIT, right_window_size=2**63 - 1),
    "doubles": case("Attention", *[SPLIT.astype(np.float64)] * 3, noise(3, 3) > 0, scale=0.25),
    "no tokens to turn": case("RotaryEmbedding", noise(2, 2, 0, 4), noise(2, 0, 2), noise(2, 0, 2)),
    "few choices": case("GroupedMatMul", noise(2, 4), noise(6, 5, 4), IDS, noise(6, 5), transB=1),
    "many choices": case("GroupedMatMul", noise(2, 4), noise(2, 5, 4), IDS % 2, noise(2, 5), transB=1),
}
BY_ONNX_RUNTIME = {
    "a total length that is sent": case(
        ".GroupQueryAttention",
        *[noise(1, 1, 16)] * 3,
        *[noise(1, 2, 3, 8)] * 2,
        ints(3),
        ints(4),
        outputs=3,
        **GROUPS,
    ),
    "scores": case(".MultiHeadAttention", *QKV, None, ints(2, 3), noise(1, 2, 3, 3), outputs=4, num_heads=2),
    "no past": case(
        ".GroupQueryAttention",
        *[noise(2, 3, 16)] * 3,
        None,
        None,
        ints(2, 2),
        np.int32(3),
        outputs=3,
        **GROUPS,
    ),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transformer_ops")
    cases = {f"refused{i}": each for i, (_, each) in enumerate(REFUSED)} | BY_THE_STANDARD | BY_ONNX_RUNTIME
    for name, (model, _) in cases.items():
        save_model(model, folder / f"{name.replace(' ', '_')}.onnx")
    with Server(folder, "--delegates", "none") as server:
        yield server


@pytest.mark.parametrize("number", range(len(REFUSED)))
def test_a_refusal_names_its_cause(server, number):
    words, (_, inputs) = REFUSED[number]

    with pytest.raises(InferError) as refusal:
        server.infer(f"refused{number}", inputs)

    assert words in str(refusal.value)


@pytest.mark.parametrize("name", BY_THE_STANDARD | BY_ONNX_RUNTIME)
def test_a_corner_gives_the_references_answer(server, name):
    if name in BY_THE_STANDARD:
        model, inputs = BY_THE_STANDARD[name]
        expected = ReferenceEvaluator(model).run(None, inputs)
    else:
        model, inputs = BY_ONNX_RUNTIME[name]
        expected = reference(model, inputs).values()

    outputs = server.infer(name.replace(" ", "_"), inputs)

    for actual, wanted in zip(outputs.values(), expected, strict=True):
        assert_close(actual, wanted)
