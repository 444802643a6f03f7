"""What ONNX Runtime cannot vouch for: random numbers, the order of NaNs, and refusals."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support import Server, build_model, node, save_model

COUNT = 100_001


def floats(*shape):
    return np.ones(shape, np.float32)


def one_node(op, inputs, attributes, outputs=1):
    """Every dim is dynamic, so whatever depends on a shape is found by the request."""
    feed = {f"x{i}": np.asarray(data) for i, data in enumerate(inputs)}
    names = [f"y{i}" for i in range(outputs)]
    ports = {name: (data.dtype, [None] * data.ndim) for name, data in feed.items()}
    model = build_model([node(op, " ".join(feed), " ".join(names), **attributes)], ports, {}, opset=29)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    return model, feed


GOOD = {
    "normal": ("RandomNormalLike", [floats(COUNT)], {"mean": 3.0, "scale": 2.0}),
    "seeded": ("RandomNormal", [], {"shape": [COUNT], "seed": 1.5}),
    "uniform": ("RandomUniformLike", [floats(COUNT)], {"low": -1.0, "high": 3.0}),
    "half": ("RandomUniform", [], {"shape": [COUNT], "dtype": TensorProto.FLOAT16}),
    "bernoulli": ("Bernoulli", [np.tile(np.float32([0, 0.3, 1]), (COUNT, 1))], {"dtype": TensorProto.INT8}),
    "multinomial": (
        "Multinomial",
        [np.float32([[np.log(0.1), -np.inf, np.log(0.6), np.log(0.3)], [0, 0, 0, np.inf]]) + 500],
        {"sample_size": COUNT},
    ),
    "dropout": ("Dropout", [floats(COUNT), np.float32(0.2), True], {}, 2),
    "top_k": ("TopK", [np.float32([1, np.nan, -np.inf, -np.nan, np.inf]), [5]], {}, 2),
    "bottom_k": ("TopK", [np.float16([np.nan, 0, -0.0, -1]), [3]], {"largest": 0}, 2),
    "unique": ("Unique", [np.float32([np.nan, 0, -0.0, np.nan, -1])], {}, 4),
    "unique_of_nothing": ("Unique", [floats(0)], {}, 4),
    "mean": (
        "ScatterElements",
        [np.int8([-128, 127, 5]), [0, 0, 1], np.int8([-128, -127, 127])],
        {"reduction": "mean"},
    ),
    "bits": ("BitCast", [np.uint8([0, 1, 2])], {"to": TensorProto.BOOL}),
    "broadcast_sum": ("Einsum", [floats(2, 1), floats(5, 3)], {"equation": "ij,jk"}),
    "capitals_first": ("Einsum", [[[1, 2, 3]]], {"equation": "aB"}),
    "large_det": ("Det", [np.diag([1e300, 1e300, 1e-300, 1e-300])], {}),
}

BAD_REQUESTS = [
    ("ScatterElements", [floats(3), [3], floats(1)], {}, "index 3, at element 0, is out of range"),
    ("ScatterElements", [floats(3), [0, 1], floats(1)], {}, "the updates have shape [1]"),
    ("ScatterElements", [floats(2, 2), [[0, 0, 0]], floats(1, 3)], {}, "do not fit data"),
    ("ScatterND", [floats(3, 2), [[0, -3]], floats(1)], {}, "index -3, at element 1, is out of range"),
    ("ScatterND", [floats(3), [[0, 0]], floats(1)], {}, "do not fit data"),
    ("ScatterND", [floats(3, 2), [[0]], floats(1, 3)], {}, "the indices pick [1,2]"),
    ("TensorScatter", [floats(1, 4, 2), floats(1, 2, 2), [3]], {}, "out of range for a cache of length 4"),
    ("TensorScatter", [floats(1, 4, 2), floats(1, 2, 2), [2**63 - 1]], {}, "out of range"),
    ("TensorScatter", [floats(1, 4, 2), floats(1, 2, 2), [-1]], {"mode": "circular"}, "index -1"),
    ("TensorScatter", [floats(1, 4, 2), floats(1, 5, 2)], {}, "do not fit a cache"),
    ("TensorScatter", [floats(2, 4, 2), floats(2, 1, 2), [0]], {}, "do not fit a cache"),
    ("TopK", [floats(3), [4]], {}, "k is 4, but the axis has 3"),
    ("TopK", [floats(3), [-1]], {}, "k is -1"),
    ("TopK", [floats(3), [1, 1]], {}, "k must be one number"),
    ("Compress", [floats(2), [True, False, True]], {}, "index 2"),
    ("Unique", [floats(2)], {"axis": 1}, "axis 1 is out of range"),
    ("OneHot", [[0], 0, floats(2)], {}, "the depth must be one positive number"),
    ("OneHot", [[0], 2**62, floats(2)], {}, "too "),
    ("OneHot", [[0], 2, floats(2)], {"axis": 2}, "axis 2 is out of range"),
    ("OneHot", [[0], 2, floats(3)], {}, "cannot reshape [3] to [2]"),
    ("EyeLike", [floats(2)], {}, "it must be a matrix"),
    ("Hardmax", [floats(2)], {"axis": 1}, "axis 1 is out of range"),
    ("ReverseSequence", [floats(3, 2), [1, 4]], {}, "sequence 1 has length 4"),
    ("ReverseSequence", [floats(3, 2), [1]], {}, "do not fit data"),
    ("CenterCropPad", [floats(3), [-1]], {}, "size -1 is negative"),
    ("CenterCropPad", [floats(3), [2**63 - 1]], {}, "too large"),
    ("CenterCropPad", [floats(3, 3), [1]], {}, "1 sizes for 2 axes"),
    ("SpaceToDepth", [floats(1, 1, 3, 4)], {"blocksize": 2}, "cannot be cut into blocks of 2"),
    ("CumProd", [floats(3), 1], {}, "axis 1 is out of range"),
    ("Det", [floats(2, 3)], {}, "must be square"),
    ("Multinomial", [floats(2, 0)], {}, "with a class"),
    ("Einsum", [floats(2, 3), floats(4, 2)], {"equation": "ij,jk"}, "axis 0 must have size 3"),
    ("Einsum", [floats(1, 3)], {"equation": "ii"}, "axis 1 must have size 1"),
    ("Einsum", [floats(2, 3)], {"equation": "i"}, "gives it 1 axes"),
    ("Einsum", [floats(*[2] * 5)] * 2, {"equation": "...,abcde"}, "rank 10 is above the limit"),
    ("GroupNormalization", [floats(1, 3, 2), floats(3), floats(3)], {"num_groups": 2}, "3 channels cannot"),
    ("InstanceNormalization", [floats(1, 3, 2), floats(2), floats(3)], {}, "shapes [2] and [3]"),
    ("LRN", [floats(3)], {"size": 1}, "a batch and channels"),
    ("LRN", [floats(1, 3)], {"size": 0}, "must be positive"),
    ("NegativeLogLikelihoodLoss", [floats(1, 3), [3]], {}, "index 3"),
]

NGRAMS = {
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 2,
    "max_skip_count": 0,
    "pool_int64s": [1, 2, 3],
    "ngram_counts": [0, 1],
    "ngram_indexes": [0, 1],
}
BAD_MODELS = [
    ("Einsum", [floats(2)], {"equation": "i.->i"}, "malformed at character 2"),
    ("Einsum", [floats(2)], {"equation": "i->j"}, "is in no operand"),
    ("Einsum", [floats(2)], {"equation": "i->ii"}, "is repeated"),
    ("Einsum", [floats(2)], {"equation": "i,j"}, "has 2 operands, but there are 1"),
    ("Einsum", [floats(2)], {"equation": "," * 32}, "more than 32 operands"),
    ("Einsum", [floats(2)], {}, '"equation" is missing'),
    ("BitCast", [floats(2)], {"to": TensorProto.INT64}, "FP32 cannot be read as INT64"),
    ("BitShift", [[1], [1]], {}, '"direction" is missing'),
    ("ScatterND", [floats(1), [[0]], floats(1)], {"reduction": "median"}, 'unknown value "median"'),
    ("RandomNormal", [], {"shape": [-1]}, "negative size"),
    ("RandomNormalLike", [[1]], {}, "it must be a float"),
    ("LpNormalization", [floats(2)], {"p": 3}, "must be 1 or 2"),
    ("GroupNormalization", [floats(1, 1), floats(1), floats(1)], {"num_groups": 0}, "must be positive"),
    ("ReverseSequence", [floats(1, 1), [1]], {"time_axis": 1}, "one must be 0 and the other 1"),
    ("TfIdfVectorizer", [[1]], NGRAMS | {"ngram_counts": [0, 2]}, "whole 2-grams"),
    ("TfIdfVectorizer", [[1]], NGRAMS | {"ngram_counts": [0, -1]}, "whole 1-grams"),
    ("TfIdfVectorizer", [[1]], NGRAMS | {"ngram_indexes": [0, -1]}, "index -1 is out of range"),
    ("TfIdfVectorizer", [[1]], NGRAMS | {"ngram_indexes": [0]}, "more n-grams than ngram_indexes"),
    ("TfIdfVectorizer", [[1]], NGRAMS | {"max_skip_count": -1}, "is negative"),
]
BAD = [*BAD_REQUESTS, *BAD_MODELS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tensor_ops")
    for name, case in {**GOOD, **{f"bad{number}": case[:3] for number, case in enumerate(BAD)}}.items():
        save_model(one_node(*case)[0], folder / f"{name}.onnx")
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, "--threads", 2, "--workers", 1) as server:
        yield server


def run(server, name, **changes):
    outputs = list(server.infer(name, one_node(*GOOD[name])[1] | changes).values())
    return outputs if len(outputs) > 1 else outputs[0]


def about(expected, deviation=1.0):
    """For the mean of COUNT samples. Chance misses it once in 10^11 runs."""
    return pytest.approx(expected, abs=7 * deviation / np.sqrt(COUNT))


def test_normal_noise_has_its_moments_and_neighbours_are_unrelated(server):
    z = (run(server, "normal").astype(np.float64) - 3) / 2

    assert [z.mean(), (z[1:] * z[:-1]).mean()] == about([0, 0])
    assert (z**2).mean() == about(1, np.sqrt(2))
    assert (z**4).mean() == about(3, np.sqrt(96))


def test_uniform_noise_fills_its_range(server):
    counts, _ = np.histogram(run(server, "uniform"), 4, (-1, 3))

    assert counts.sum() == COUNT
    assert counts / COUNT == about([0.25] * 4, 0.5)


def test_narrow_noise_does_not_round_up_to_one(server):
    assert run(server, "half").max() == np.float16(1 - 2**-11)


def test_each_request_gets_new_numbers(server):
    assert (run(server, "normal") == run(server, "normal")).mean() < 0.01


def test_a_seed_gives_the_same_numbers_on_any_number_of_threads(server, folder):
    with Server(folder / "seeded.onnx", "--threads", 1) as alone:
        np.testing.assert_array_equal(run(alone, "seeded"), run(server, "seeded"))


def test_twin_nodes_draw_different_numbers(tmp_path):
    nodes = [node("RandomUniform", "", name, shape=[8]) for name in "ab"]
    path = save_model(build_model(nodes, {}, dict.fromkeys("ab", (np.float32, [8]))), tmp_path / "twins.onnx")

    with Server(path) as server:
        a, b = server.infer("twins", {}).values()

    assert not np.array_equal(a, b)


def test_bernoulli_follows_its_chances(server):
    never, sometimes, always = run(server, "bernoulli").mean(axis=0)

    assert (never, sometimes, always) == (0, about(0.3, 0.5), 1)


def test_multinomial_follows_its_logits(server):
    mixed, certain = run(server, "multinomial")

    assert np.bincount(mixed) / COUNT == about([0.1, 0, 0.6, 0.3], 0.5)
    assert (set(mixed), set(certain)) == ({0, 2, 3}, {3})


def test_dropout_scales_what_it_keeps_and_can_be_switched_off(server):
    y, kept = run(server, "dropout")

    assert kept.mean() == about(0.8, 0.5)
    np.testing.assert_array_equal(y, kept * np.float32(1.25))
    assert all((output == 1).all() for output in run(server, "dropout", x2=np.array(False)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("top_k", [[np.nan, np.nan, np.inf, 1, -np.inf], [1, 3, 4, 0, 2]]),
        ("bottom_k", [[-1, 0, 0], [3, 1, 2]]),
        ("unique", [[-1, 0, np.nan], [4, 1, 0], [2, 1, 1, 2, 0], [1, 2, 2]]),
        ("unique_of_nothing", [[]] * 4),
        ("mean", [-128, 127, 5]),
        ("bits", [False, True, True]),
        ("capitals_first", [[1], [2], [3]]),
        ("broadcast_sum", [[5] * 3] * 2),
    ],
)
def test_corner_cases(server, name, expected):
    for actual, wanted in zip(run(server, name), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_a_determinant_may_pass_out_of_range_on_the_way(server):
    assert run(server, "large_det") == pytest.approx(1)


@pytest.mark.parametrize(("number", "case"), list(enumerate(BAD)), ids=[f"{c[0]}: {c[3]}" for c in BAD])
def test_what_is_wrong_is_named(server, number, case):
    reply = server.post_tensors(f"bad{number}", one_node(*case[:3])[1])

    assert case[3] in reply.error
    assert reply.status == (400 if number < len(BAD_REQUESTS) else 503)
