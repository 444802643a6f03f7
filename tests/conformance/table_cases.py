"""Cases of the ops of ai.onnx.ml other than trees, and of ops on strings."""

from statistics import NormalDist
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from support import parse_model

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(9, 3)).astype(np.float32)
GAPS = np.array([[1, np.nan, -0.0], [np.nan, 2.5, 0], [0, 0, 0]], np.float32)
CODES = np.array([[1, -5, 2**40], [0, 3, 1]])
WORDS = np.array([["b", "", "é"], ["zebra", "a", "b"]], object)
SCORES: dict[str, Any] = {"outputs": "label scores"}


def noise(count: int) -> Any:
    return RANDOM.normal(size=count).astype(np.float32).tolist()


def svm(kernel: str, sizes: list[int], **more: Any) -> dict[str, Any]:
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


def linear(rows: int, classes: int, transform: str) -> dict[str, Any]:
    attributes = {"coefficients": noise(3 * rows), "intercepts": noise(rows), "post_transform": transform}
    return SCORES | attributes | {"classlabels_ints": [5 * i - 1 for i in range(classes)]}


AS_ONNX_RUNTIME: list[Any] = [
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


def parse(text: str) -> onnx.ModelProto:
    model = parse_model(text, opset=19)
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model
