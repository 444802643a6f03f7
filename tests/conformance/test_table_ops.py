"""The ops of ai.onnx.ml other than trees, and ops on strings, in forms that converters rarely write."""

from statistics import NormalDist

import numpy as np
import pytest
from onnx import numpy_helper

from conformance.forests import model_of
from support import InferError, Server, assert_close, hotshape, parse_model, reference, save_model
from support.wire import json_request

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(9, 3)).astype(np.float32)
GAPS = np.array([[1, np.nan, -0.0], [np.nan, 2.5, 0], [0, 0, 0]], np.float32)
CODES = np.array([[1, -5, 2**40], [0, 3, 1]])
WORDS = np.array([["b", "", "é"], ["zebra", "a", "b"]], object)
SCORES = {"outputs": "label scores"}


def noise(count):
    return RANDOM.normal(size=count).astype(np.float32).tolist()


def svm(kernel, sizes, **more):
    pairs, count = len(sizes) * (len(sizes) - 1) // 2, sum(sizes)
    odds = {"prob_a": noise(pairs), "prob_b": noise(pairs)} if more.pop("odds", False) else {}
    return (
        SCORES
        | odds
        | more
        | {
            "classlabels_strings": list("abcde"[: len(sizes)]),
            "vectors_per_class": sizes,
            "support_vectors": noise(3 * count),
            "coefficients": noise((len(sizes) - 1) * count),
            "rho": noise(pairs),
            "kernel_type": kernel,
            "kernel_params": [0.3, 0.5, 3.0],
        }
    )


def linear(rows, classes, transform):
    attributes = {"coefficients": noise(3 * rows), "intercepts": noise(rows), "post_transform": transform}
    return SCORES | attributes | {"classlabels_ints": [5 * i - 1 for i in range(classes)]}


AS_ONNX_RUNTIME = [
    ("Binarizer", X, {"threshold": 0.25}),
    ("Scaler", X, {"offset": noise(3), "scale": noise(3)}),
    ("Scaler", CODES, {"offset": [1.0], "scale": [0.5]}),
    ("Imputer", GAPS, {"imputed_value_floats": noise(3), "replaced_value_float": np.nan}),
    ("Imputer", GAPS, {"imputed_value_floats": [9.0], "replaced_value_float": 0.0}),
    ("Imputer", CODES, {"imputed_value_int64s": [7, 8, 9], "replaced_value_int64": 1}),
    *[("Normalizer", np.abs(np.r_[X, 0 * X]), {"norm": norm}) for norm in ("MAX", "L1", "L2")],
    ("Normalizer", X[0], {"norm": "L1"}),
    *[("FeatureVectorizer", X, {"inputdimensions": [width]}) for width in (2, 3, 5)],
    ("OneHotEncoder", WORDS, {"cats_strings": ["é", "b", "", "c"]}),
    ("OneHotEncoder", CODES, {"cats_int64s": [3, 2**40, -5]}),
    ("OneHotEncoder", GAPS, {"cats_int64s": [0, 1, 2]}),
    ("CategoryMapper", WORDS, {"cats_strings": ["a", "b"], "cats_int64s": [4, 9], "default_int64": -7}),
    ("CategoryMapper", CODES, {"cats_strings": ["a", "b"], "cats_int64s": [3, 1], "default_string": ""}),
    ("LabelEncoder", WORDS, {"classes_strings": ["b", "a"], "default_int64": 5}),
    ("LabelEncoder", CODES, {"classes_strings": ["b", "a"], "default_string": "none"}),
    (
        "LabelEncoder",
        GAPS,
        {"version": 4, "keys_floats": [np.nan, 2.5, 0.0], "values_strings": ["gap", "x", "zero"]},
    ),
    ("LabelEncoder", CODES, {"version": 2, "keys_int64s": [2**40, 1], "values_floats": [0.5, 1.5]}),
    ("LabelEncoder", WORDS, {"version": 4, "keys_strings": ["a", "b"], "values_strings": ["b", "c"]}),
    (
        "LabelEncoder",
        WORDS,
        {
            "version": 4,
            "keys_tensor": numpy_helper.from_array(WORDS[0]),
            "values_tensor": numpy_helper.from_array(np.array([1, 2, 3], np.int16)),
            "default_tensor": numpy_helper.from_array(np.array([42], np.int16)),
        },
    ),
    ("LinearRegressor", X, {"coefficients": noise(6), "intercepts": noise(2), "targets": 2}),
    ("LinearRegressor", X[0], {"coefficients": noise(3)}),
    *[
        ("LinearClassifier", X, linear(3, 3, each))
        for each in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
    ],
    ("LinearClassifier", CODES % 7, linear(2, 2, "LOGISTIC")),
    *[("LinearClassifier", X, linear(1, 2, each)) for each in ("NONE", "LOGISTIC")],
    *[("SVMClassifier", X, svm(kernel, [2, 3, 1, 4])) for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID")],
    ("SVMClassifier", X, svm("RBF", [3, 0, 2, 2, 1], odds=True)),
    ("SVMClassifier", X, svm("RBF", [3, 2])),
    (
        "SVMClassifier",
        X,
        SCORES
        | {"classlabels_ints": [3, 4, 5], "coefficients": noise(9), "rho": [0.5], "kernel_params": [0.0] * 3},
    ),
    ("SVMRegressor", X, {"coefficients": noise(3), "rho": [0.5], "kernel_params": [0.0] * 3}),
    (
        "SVMRegressor",
        X,
        {
            "n_supports": 2,
            "support_vectors": noise(6),
            "coefficients": [1.0, -1.0],
            "rho": [0.0],
            "one_class": 1,
            "kernel_type": "RBF",
            "kernel_params": [0.3, 0.0, 0.0],
        },
    ),
]

SHARES = np.array([[0, 1e-6, 0.3], [0.5, 0.975, 1]], np.float32)
QUANTILES = [-np.inf, *map(NormalDist().inv_cdf, SHARES.ravel().tolist()[1:-1]), np.inf]
SAME = {"coefficients": np.eye(3).ravel().tolist(), "targets": 3}
ON_PURPOSE = [
    ("Normalizer", np.array([[-4, 2]], np.float32), {"norm": "MAX"}, [[-1, 0.5]]),
    ("Binarizer", GAPS[:1], {}, [[1, np.nan, 0]]),
    ("LinearRegressor", SHARES, SAME | {"post_transform": "PROBIT"}, np.reshape(QUANTILES, (2, 3))),
    (
        "LinearRegressor",
        np.array([[0, 2, 2], [0, 0, 0]], np.float32),
        SAME | {"post_transform": "SOFTMAX_ZERO"},
        [[0, 0.5, 0.5], [0, 0, 0]],
    ),
]

STRING_GRAPHS = {
    "moved": """g (string[2, 3] x) => (string[?, ?] y, string[?, ?] z, int64[2] size) {
        t = Transpose(x)
        shape = Constant<value_ints = [2, 3]>()
        r = Reshape(t, shape)
        both = Concat<axis = 0>(r, x)
        at = Constant<value_ints = [2, 0]>()
        y = Gather<axis = 1>(both, at)
        z = ai.onnx.ml.ArrayFeatureExtractor(x, at)
        size = Shape(both) }""",
    "compared": """g (string[2, 3] x) => (bool[?, ?] same, string[?, ?] y)
        <string[3] known = {"b", "zebra", "q"}> {
        top, bottom = Split<axis = 0, num_outputs = 2>(x)
        column = Transpose(top)
        same = Equal(column, bottom)
        is_known = Equal(x, known)
        other = Constant<value = string {"other"}>()
        y = Where(is_known, other, x) }""",
}


def parse(text):
    model = parse_model(text, opset=19)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model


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
