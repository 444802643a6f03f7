"""The ops of ai.onnx.ml other than trees, and ops on strings, in forms that converters rarely write."""

import numpy as np
import pytest

from conformance.forests import model_of
from conformance.table_cases import AS_ONNX_RUNTIME, ON_PURPOSE, STRING_GRAPHS, WORDS, parse
from support import InferError, Server, assert_close, hotshape, reference, save_model
from support.wire import json_request


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table_ops")
    for i, (op, x, attributes, *_) in enumerate(AS_ONNX_RUNTIME + ON_PURPOSE):
        save_model(model_of(op, x, **attributes), folder / f"case{i}.onnx")
    for name, text in STRING_GRAPHS.items():
        save_model(parse(text), folder / f"{name}.onnx")
    save_model(model_of("OneHotEncoder", WORDS, cats_strings=["a", "b"], zeros=0), folder / "strict.onnx")
    with Server(folder) as running:
        yield running


def assert_as_onnx_runtime(server, name, model, x):
    expected = reference(model, {"x": x})
    for outputs in (
        server.infer(name, {"x": x}),
        dict(server.post(f"/v2/models/{name}/infer", json_request({"x": x})).outputs),
    ):
        assert list(outputs) == list(expected)
        for output, values in expected.items():
            if values.dtype.kind == "O":
                assert outputs[output].tolist() == values.tolist()
            else:
                assert_close(outputs[output], values, 1e-5)


@pytest.mark.parametrize("case", range(len(AS_ONNX_RUNTIME)), ids=[case[0] for case in AS_ONNX_RUNTIME])
def test_as_onnx_runtime(server, case):
    op, x, attributes = AS_ONNX_RUNTIME[case]
    assert_as_onnx_runtime(server, f"case{case}", model_of(op, x, **attributes), x)


@pytest.mark.parametrize("case", range(len(ON_PURPOSE)))
def test_where_it_differs_on_purpose(server, case):
    _, x, _, expected = ON_PURPOSE[case]
    np.testing.assert_allclose(
        server.infer(f"case{len(AS_ONNX_RUNTIME) + case}", {"x": x})["y"], expected, 1e-6
    )


@pytest.mark.parametrize("name", STRING_GRAPHS)
@pytest.mark.parametrize(
    "x", [WORDS, np.array([["new", 'a "[b]",\\', "new"], ["newer", "new", "😀\n"]], object)]
)
def test_strings_that_the_model_has_never_seen_keep_their_identity(server, name, x):
    assert_as_onnx_runtime(server, name, parse(STRING_GRAPHS[name]), x)


def test_an_encoder_may_refuse_an_unknown_category(server):
    with pytest.raises(InferError, match=r"400: .*row 1 has a category"):
        server.infer("strict", {"x": np.array([["a", "b", "a"], ["a", "c", "b"]], object)})


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (
            "(string[2] x) => (string[2] y) { y = Add(x, x) }",
            "input 0 holds strings, which can only be moved",
        ),
        ("(string[2] x) => (float[2] y) { y = Cast<to = 1>(x) }", "a cast between strings and numbers"),
        ("(int64[2] x) => (string[2] y) { y = Cast<to = 8>(x) }", "a cast between strings and numbers"),
        ("(string[2] x, int64[2] n) => (bool[2] y) { y = Equal(x, n) }", "input 1 holds numbers"),
        ("(string[2] x, float[9] t) => (float[2] y) { y = Gather(t, x) }", "input 1 holds strings"),
        (
            "(string[2] x, bool c) => (string[2] y) { y = If(c) <then_branch = a () => (string[2] p) "
            "{ p = Identity(x) }, else_branch = b () => (string[2] q) { q = Identity(x) }> }",
            "holds strings or maps",
        ),
        (
            "(float[1, 2] x) => (float[1, 2] y) "
            "{ m = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2]>(x) y = Abs(m) }",
            "comes from a ZipMap",
        ),
        (
            "(float[1, 3] x) => (float[1, 2] y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2]>(x) }",
            "2 columns",
        ),
        ("(float[2, 1] x) => (float[2, 1] y) { y = ai.onnx.ml.Scaler<offset = [1.0, 2.0]>(x) }", "(Reshape)"),
        (
            '(int64[2] x) => (float[2, 1] y) { y = ai.onnx.ml.OneHotEncoder<cats_strings = ["a"]>(x) }',
            "no categories or keys of its input's type",
        ),
        ("(map(int64, float) x) => (float[1] y) { y = Identity(x) }", "a sequence or a map"),
    ],
)
def test_what_numbers_for_strings_would_get_wrong_is_refused(tmp_path, graph, message):
    assert message in hotshape("check", save_model(parse(f"g {graph}"), tmp_path / "m.onnx"), status=1).stderr
