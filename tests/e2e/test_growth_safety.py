"""Models that padding or batching would change are served without that setting, and say why."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest.mock import ANY

import numpy as np
import pytest
from onnx import numpy_helper

from e2e import zoo
from e2e.helpers import assert_mentions, assert_refused
from support import (
    Server,
    assert_close,
    assert_outputs_close,
    hotshape,
    parse_model,
    random_inputs,
    read_outputs,
    reference,
    save_model,
)

# A batch is held for a moment, so that requests that are sent together would be joined.
BATCHING = {"batching": {"dim": "n", "max_size": 2, "max_delay_us": 200_000}}
PADDING = {"dims": {"t": [64]}, "pad": {"dims": ["t"]}}
# No setting of the probe may let a wrong answer through.
PROBES = [{}, {"probe": {"tolerance": 0.02}}, {"probe": False}]


def graph(inputs, body, constants="", output="float[] y", **weights):
    declared = f"<{constants}>" if constants else ""
    model = parse_model(f"g ({inputs}) => ({output}) {declared} {{ {body} }}", opset=17)
    model.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in random_inputs(**weights).items()
    )
    return model


def withheld(server, model="m"):
    return server.get(f"/v2/models/{model}/variants").json()["withheld"]


def variant_of(reply):
    return reply.json()["parameters"]["variant"]


def rows(*values, dtype=np.float32):
    return [{"x": np.array([each], dtype)} for each in values]


def assert_right(server, model, inputs):
    reply = server.post_tensors("m", inputs)
    assert_outputs_close(dict(reply.outputs), reference(model, inputs))
    return variant_of(reply)


# Batching

ROWS = "float[n, 2] x"
MIXERS = {
    "a maximum of bytes": (
        graph("uint8[n, 2] x", "f = Cast<to = 1>(x) most = ReduceMax(f) y = Div(f, most)"),
        rows([10, 20], [1, 200], dtype=np.uint8),
        "(ReduceMax)",
    ),
    "an output with no batch axis": (
        graph("int64[n, 2] x", "y = ReduceMax<keepdims = 0>(x)", output="int64 y"),
        rows([1, 2], [70, 3], dtype=np.int64),
        "(ReduceMax)",
    ),
    "a scale that the rows share": (
        graph("float[n, 64] x", "q, s, z = DynamicQuantizeLinear(x) y = DequantizeLinear(q, s, z)"),
        [random_inputs(x=[1, 64]), {"x": 1000 * random_inputs(1, x=[1, 64])["x"]}],
        "(Reduce",
    ),
    "a softmax": (graph(ROWS, "y = Softmax<axis = 0>(x)"), rows([1, 2], [3, 4]), "(Softmax)"),
    "a mean": (graph(ROWS, "y = ReduceMean<axes = [0]>(x)"), rows([1, 2], [3, 4]), "(ReduceMean)"),
    "rows that move": (graph(ROWS, "y = Concat<axis = 0>(x, x)"), rows([1, 2], [3, 4]), "(Concat)"),
    "a rare branch": (
        graph(
            ROWS,
            "most = ReduceMax(x) rare = Greater(most, far) y = Where(rare, most, x)",
            "float far = {1e6}",
        ),
        rows([1, 2], [3, 4e6]),
        "(ReduceMax)",
    ),
    "zero times the others": (
        graph(ROWS, "all = ReduceSum(x) none = Mul(all, zero) y = Add(x, none)", "float zero = {0}"),
        rows([1, 2], [np.nan, 4]),
        "(ReduceSum)",
    ),
    "every row with every row": (
        graph(ROWS, "u = Transpose(x) y = MatMul(x, u)"),
        rows([1, 2], [3, 4]),
        "[1,1] for one row and [2,2] for two",
    ),
    "a rank that changes": (graph(ROWS, "y = Squeeze(x)"), rows([1, 2], [3, 4]), "does not split into rows"),
    "a late shape": (
        graph(ROWS, "y = NonZero(x)", output="int64[] y"),
        rows([1, 0], [3, 4]),
        "depends on data",
    ),
}


@pytest.mark.parametrize("probe", PROBES, ids=str)
@pytest.mark.parametrize("case", MIXERS)
def test_a_model_that_mixes_rows_is_served_singly(tmp_path, case, probe):
    model, requests, reason = MIXERS[case]
    path = save_model(model, tmp_path / "m.onnx", BATCHING | probe)
    with Server(path) as server, ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(assert_right, server, model), requests))
        assert reason in withheld(server)["batching"]
        assert_mentions(server.log, '"batching" could change its answers', reason)
        assert server.metric("hotshape_setting_withheld", setting="batching") == 1
        assert server.get("/v2/models/m/config").json()["max_batch_size"] == 0
    checked = hotshape("check", path, status=1)
    assert '"batching" is withheld' in checked.stdout and reason in checked.stderr


def test_what_filler_rows_would_have_served_runs_on_its_exact_shape(tmp_path):
    model = MIXERS["a mean"][0]
    with Server(save_model(model, tmp_path / "m.onnx", BATCHING | {"dims": {"n": [4]}})) as server:
        assert assert_right(server, model, random_inputs(x=[3, 2])) == "x=3x2"
        assert_refused(server.post_tensors("m", random_inputs(x=[5, 2])), 400, "no variant matches")


def test_a_batch_size_that_was_not_tried_at_load_is_proved_when_it_comes(tmp_path):
    """Rows are rolled by a third of their number, which for one or two is not at all."""
    model = graph(
        ROWS,
        "s = Shape(x) count = Gather(s, zero) by = Div(count, three) all = Range(zero, count, one) "
        "moved = Add(all, by) at = Mod(moved, count) y = Gather(x, at)",
        "int64 zero = {0}, int64 one = {1}, int64 three = {3}",
    )
    settings = {"batching": {"dim": "n", "max_size": 3, "max_delay_us": 60_000_000}}
    with Server(save_model(model, tmp_path / "m.onnx", settings)) as server, ThreadPoolExecutor(3) as pool:
        assert withheld(server) == {}
        names = list(pool.map(partial(assert_right, server, model), rows([1, 2], [3, 4], [5, 6])))
        assert names == ["x=1x2"] * 3
        assert "[3,2]" in withheld(server)["batching"]


IMAGES = "float[n, 2, 4, 4] x"
KEEPERS = {
    "the last token of each row, by a flat index": graph(
        "float[n, 5, 3] x",
        "score = ReduceSum<keepdims = 0>(x, last) at = ArgMax<axis = 1, keepdims = 0>(score) s = Shape(x) "
        "count = Gather(s, zero) all = Range(zero, count, one) starts = Mul(all, five) "
        "index = Add(at, starts) flat = Flatten<axis = 2>(x) y = Gather(flat, index)",
        "int64[1] last = {2}, int64 zero = {0}, int64 one = {1}, int64 five = {5}",
    ),
    "the same, by coordinates": graph(
        "float[n, 5, 3] x",
        "score = ReduceSum<keepdims = 0>(x, last) at = ArgMax<axis = 1>(score) s = Shape(x) "
        "count = Gather(s, zero) all = Range(zero, count, one) column = Unsqueeze(all, second) "
        "index = Concat<axis = 1>(column, at) y = GatherND(x, index)",
        "int64[1] last = {2}, int64[1] second = {1}, int64 zero = {0}, int64 one = {1}",
    ),
    "an assignment to a slice": graph(
        "float[n, 3] x",
        "s = Shape(x) count = Gather(s, zero) all = Range(zero, count, one) column = Unsqueeze(all, second) "
        "ones = Mul(column, zero) index = Concat<axis = 1>(column, ones) "
        "v = ReduceMax<axes = [1], keepdims = 0>(x) y = ScatterND(x, index, v)",
        "int64[1] second = {1}, int64 zero = {0}, int64 one = {1}",
    ),
    "sorting and scattering": graph(
        "float[n, 6] x",
        "best, at = TopK(x, two) u = ScatterElements<axis = 1>(x, at, best) "
        "y = GatherElements<axis = 1>(u, at)",
        "int64[1] two = {2}",
    ),
    "warping": graph(
        IMAGES, "grid = Transpose<perm = [0, 2, 3, 1]>(x) near = Tanh(grid) y = GridSample(x, near)"
    ),
    "pools and norms": graph(
        IMAGES,
        "a = InstanceNormalization(x, w, w) b = AveragePool<kernel_shape = [3, 3], ceil_mode = 1, "
        "strides = [2, 2], count_include_pad = 1>(a) c = LRN<size = 3>(b) y = GlobalMaxPool(c)",
        w=[2],
    ),
    "both ways in time": graph(
        "float[5, n, 3] x",
        'all, y = GRU<hidden_size = 2, direction = "bidirectional">(x, w, r)',
        w=[2, 6, 3],
        r=[2, 6, 2],
    ),
    "a spectrogram": graph(
        "float[n, 32, 1] x", "y = STFT(x, four, , eight)", "int64 four = {4}, int64 eight = {8}"
    ),
    "determinants": graph(IMAGES, "y = Det(x)"),
    "a fixed scale": graph(
        "float[n, 3] x",
        "q = QuantizeLinear<axis = 1>(x, s) y = DequantizeLinear<axis = 1>(q, s)",
        "float[3] s = {0.01, 0.02, 0.03}",
    ),
    "a product by subscripts": graph("float[n, 3, 2] x", 'y = Einsum<equation = "bij,bkj->bik">(x, x)'),
}


@pytest.mark.parametrize("case", KEEPERS)
def test_a_model_that_keeps_rows_apart_is_batched(tmp_path, case):
    model = KEEPERS[case]
    shape = [each.dim_value or 1 for each in model.graph.input[0].type.tensor_type.shape.dim]
    settings = {"dims": {"n": [1, 3]}, "batching": {"dim": "n", "max_size": 3, "max_delay_us": 60_000_000}}
    with Server(save_model(model, tmp_path / "m.onnx", settings)) as server, ThreadPoolExecutor(3) as pool:
        assert withheld(server) == {}
        list(pool.map(partial(assert_right, server, model), [random_inputs(i, x=shape) for i in range(3)]))
        assert server.metric("hotshape_batch_size_count") == 1


# Padding

STEPS = "float[t, 4] x"
LENGTHS = "float[t, 4] x, int64[1] lengths"
BY_LENGTHS = (
    "s = Shape(x) count = Gather(s, zero) all = Range(zero, count, one) seen = Less(all, lengths) "
    "column = Unsqueeze(seen, second) mask = Cast<to = 1>(column) "
)
INTEGERS = "int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}"


def steps(length):
    return random_inputs(length, x=[length, 4])


def with_lengths(length):
    return steps(length) | {"lengths": np.array([length])}


CHANGED = {
    "a mean with no mask": (
        graph("int64[t] x", "e = Gather(table, x) y = ReduceMean<axes = [0]>(e)", table=[9, 4]),
        {"pad": {"dims": ["t"], "values": {"x": 1}}},
        lambda length: {"x": np.arange(length) % 9},
    ),
    "windows that move with the length": (
        graph("float[1, 1, t] x", 'y = Conv<strides = [4], auto_pad = "SAME_UPPER">(x, w)', w=[1, 1, 4]),
        {},
        lambda length: random_inputs(length, x=[1, 1, length]),
    ),
    "a window before the mask of lengths": (
        graph(
            LENGTHS,
            BY_LENGTHS
            + "lifted = Exp(x) wide = Unsqueeze(lifted, first) tall = Transpose<perm = [0, 2, 1]>(wide) "
            "c = Conv<pads = [0, 2]>(tall, w) back = Transpose<perm = [0, 2, 1]>(c) y = Mul(back, mask)",
            INTEGERS,
            w=[4, 4, 3],
        ),
        {},
        with_lengths,
    ),
    "a mean beside a huge filler": (
        graph(
            STEPS, "m = ReduceMean<axes = [0]>(x) y = Concat<axis = 1>(m, far)", "float[1, 1] far = {-1e9}"
        ),
        {},
        steps,
    ),
    "a softmax": (graph(STEPS, "y = Softmax<axis = 0>(x)"), {}, steps),
    "a product": (graph(STEPS, "y = ReduceProd<axes = [0]>(x)"), {}, steps),
    "a copy after the end": (graph(STEPS, "y = Concat<axis = 0>(x, x)"), {}, steps),
    "the length itself": (graph(STEPS, "s = Shape(x) y = Cast<to = 1>(s)"), {}, steps),
    "a late shape": (graph(STEPS, "y = NonZero(x)", output="int64[] y"), {}, steps),
}


@pytest.mark.parametrize("probe", PROBES, ids=str)
@pytest.mark.parametrize("case", CHANGED)
def test_a_model_that_padding_changes_runs_on_exact_shapes(tmp_path, case, probe):
    model, settings, request = CHANGED[case]
    path = save_model(model, tmp_path / "m.onnx", PADDING | settings | probe)
    with Server(path) as server:
        for length in range(4, 65) if not probe else (5, 30):
            reply, expected = server.post_tensors("m", request(length)), reference(model, request(length))
            # Each element by itself, so that a huge one hides nothing.
            np.testing.assert_allclose(reply.outputs[0][1], expected["y"], rtol=1e-4, atol=1e-4)
        assert_refused(server.post_tensors("m", request(65)), 400, "no variant matches")
        assert withheld(server) == {"pad": ANY}
        assert withheld(server)["pad"] in server.log
    assert '"pad" is withheld' in hotshape("check", path, status=1).stdout


def test_a_length_that_was_not_tried_at_load_is_proved_when_it_comes(tmp_path):
    model = graph(
        STEPS,
        "s = Shape(x) count = Gather(s, zero) odd = Equal(count, rare) f = Cast<to = 1>(odd) y = Add(x, f)",
        "int64 zero = {0}, int64 rare = {333}",
    )
    path = save_model(model, tmp_path / "m.onnx", PADDING | {"dims": {"t": [1000]}})
    with Server(path) as server:
        assert withheld(server) == {}
        assert [assert_right(server, model, steps(each)) for each in (333, 334)] == ["x=333x4", "x=1000x4"]
        assert "[333,4]" in withheld(server)["pad"]


def test_batching_outlives_padding(tmp_path):
    model = graph("float[n, t] x", "y = ReduceMean<axes = [1]>(x)")
    batching = {"batching": {"dim": "n", "max_size": 2, "max_delay_us": 60_000_000}}
    path = save_model(model, tmp_path / "m.onnx", PADDING | batching | {"dims": {"n": [1, 2], "t": [8]}})
    with Server(path) as server, ThreadPoolExecutor(2) as pool:
        assert withheld(server) == {"pad": ANY}
        requests = [random_inputs(i, x=[1, 5]) for i in range(2)]
        assert list(pool.map(partial(assert_right, server, model), requests)) == ["x=2x5"] * 2


def test_the_probe_finds_what_exact_arithmetic_hides(tmp_path):
    """The proof takes zero times anything to be zero. Here the padding makes it zero times infinity."""
    model = graph(
        "float[t] x, float[t] mask",
        "a = Abs(x) wide = CumSum(a, zero) lone = Div(wide, a) kept = Mul(lone, mask) y = ReduceSum(kept)",
        "int64 zero = {0}",
    )
    assert (
        "the probe measured"
        in hotshape("check", save_model(model, tmp_path / "m.onnx", PADDING), status=1).stderr
    )
    with Server(save_model(model, tmp_path / "m.onnx", PADDING | {"probe": False})) as server:
        inputs = random_inputs(x=[5]) | {"mask": np.ones(5, np.float32)}
        assert assert_right(server, model, inputs) == "x=5,mask=5"


# What a proof takes for granted of the data

WITH_LENGTHS = {
    "a masked sum": graph(
        LENGTHS, BY_LENGTHS + "e = Exp(x) kept = Mul(e, mask) y = ReduceSum(kept, first)", INTEGERS
    ),
    "the last step": graph(LENGTHS, "at = Sub(lengths, one) y = Gather(x, at)", INTEGERS),
    "a reversal": graph(LENGTHS, "u = Unsqueeze(x, second) y = ReverseSequence(u, lengths)", INTEGERS),
    "an LSTM": graph(
        LENGTHS,
        "u = Unsqueeze(x, second) short = Cast<to = 6>(lengths) "
        'all, y = LSTM<hidden_size = 2, direction = "bidirectional">(u, w, r, , short)',
        INTEGERS,
        w=[2, 8, 4],
        r=[2, 8, 2],
    ),
}


@pytest.mark.parametrize("case", WITH_LENGTHS)
def test_lengths_are_padded_only_while_they_stay_within_the_request(tmp_path, case):
    model = WITH_LENGTHS[case]
    with Server(save_model(model, tmp_path / "m.onnx", PADDING)) as server:
        for length in (1, 4, 9):
            assert assert_right(server, model, steps(9) | {"lengths": np.array([length])}).startswith(
                "x=64x4"
            )
        beyond = steps(9) | {"lengths": np.array([12])}
        if case == "a masked sum":
            assert assert_right(server, model, beyond).startswith("x=9x4")
        else:
            assert_refused(server.post_tensors("m", beyond), 400, "1")
        assert withheld(server) == {}


def test_a_position_that_counts_from_the_end_is_not_padded(tmp_path):
    model = graph("float[t, 4] x, int64 at", "y = Gather(x, at)")
    with Server(save_model(model, tmp_path / "m.onnx", PADDING)) as server:
        names = [assert_right(server, model, steps(9) | {"at": np.array(at)}) for at in (0, 8, -1)]
        assert [name.split(",")[0] for name in names] == ["x=64x4", "x=64x4", "x=9x4"]
        assert_refused(server.post_tensors("m", steps(9) | {"at": np.array(9)}), 400, "9")


@pytest.mark.parametrize("batching", [{}, {"batching": {"dim": "batch"}}])
def test_a_mask_that_hides_everything_is_not_padded(tmp_path, batching):
    """Its softmax would be spread over the padding too."""
    settings = {"dims": {"batch": [2], "sequence": [8]}, "pad": {"dims": ["sequence"]}} | batching
    inputs = zoo.tokens(2, 5) | {"mask": np.array([[1, 1, 0, 1, 0], [0, 0, 0, 0, 0]])}
    path = save_model(zoo.attention(), tmp_path / "m.onnx", settings)
    with Server(path) as server:
        reply = server.post_tensors("m", inputs)
        assert variant_of(reply) == "ids=2x5,mask=2x5"
        assert_close(reply.outputs[0][1], reference(zoo.attention(), inputs)["mixed"], tolerance=1e-3)
    for name, values in inputs.items():
        np.save(tmp_path / f"{name}.npy", values)
    options = [f"--input={name}={tmp_path}/{name}.npy" for name in inputs]
    answer = json.loads(hotshape("run", path, *options, "--json").stdout)
    assert_outputs_close(dict(read_outputs(answer, b"")), dict(reply.outputs))


IS_ONE = "one = Constant<value = int64 {1}>() seen = Equal(mask, one) "
# Each makes `seen` from the mask, and has a value other than 0 that it hides.
MASKS = {
    "equal to one": (IS_ONE, 2),
    "above zero": ("seen = Greater(mask, none) ", -1),
    # As ONNX Runtime's EmbedLayerNormalization and Attention do it.
    "within the count of ones": (
        IS_ONE.replace("seen", "ones") + "terms = Cast<to = 7>(ones) count = ReduceSum(terms) "
        "size = Size(x) step = Size(none) places = Range(none, size, step) seen = Less(places, count) ",
        255,
    ),
}


def masked_softmax(body):
    return graph(
        "float[t] x, int64[t] mask",
        body + "scores = Where(seen, x, low) y = Softmax(scores)",
        "int64 none = {0}, float low = {-1e9}",
    )


@pytest.mark.parametrize("case", MASKS)
def test_a_mask_of_other_values_than_zero_may_hide_everything_too(tmp_path, case):
    body, hidden = MASKS[case]
    model = masked_softmax(body)
    with Server(save_model(model, tmp_path / "m.onnx", PADDING)) as server:
        for mask, size in [([1, 1, 1], 64), ([1, 0, 1], 64), ([1, hidden, 1], 64), ([hidden] * 3, 3)]:
            inputs = random_inputs(x=[3]) | {"mask": np.array(mask)}
            assert assert_right(server, model, inputs) == f"x={size},mask={size}"
        assert withheld(server) == {}


def test_tokens_that_are_their_own_mask_may_start_with_any_other(tmp_path):
    model = masked_softmax(IS_ONE.replace("seen", "hidden") + "seen = Not(hidden) ")
    settings = PADDING | {"pad": {"dims": ["t"], "values": {"mask": 1}}}
    with Server(save_model(model, tmp_path / "m.onnx", settings)) as server:
        for tokens, size in [([0, 7, 1], 64), ([901, 7, 2], 64), ([1, 1, 1], 3)]:
            inputs = random_inputs(x=[3]) | {"mask": np.array(tokens)}
            assert assert_right(server, model, inputs) == f"x={size},mask={size}"


def test_a_count_that_the_padding_adds_to_is_not_padded(tmp_path):
    model = masked_softmax(MASKS["within the count of ones"][0])
    settings = PADDING | {"pad": {"dims": ["t"], "values": {"mask": 1}}, "probe": False}
    with Server(save_model(model, tmp_path / "m.onnx", settings)) as server:
        assert (
            assert_right(server, model, random_inputs(x=[3]) | {"mask": np.ones(3, np.int64)}) == "x=3,mask=3"
        )
        assert set(withheld(server)) == {"pad"}


def test_padding_that_the_model_refuses_does_not_fail_a_request(tmp_path):
    model = graph("int64[t] x", "y = Div(twelve, x)", "int64 twelve = {12}", "int64[] y")
    with Server(save_model(model, tmp_path / "m.onnx", PADDING | {"probe": False})) as server:
        assert assert_right(server, model, {"x": np.array([3, 4])}) == "x=2"
