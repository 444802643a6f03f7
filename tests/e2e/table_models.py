"""Small models of tables, shaped as the converters shape them."""

import numpy as np
import onnx

from support import parse_model
from support.wire import Array

CITIES = ["Oslo", "São Paulo", 'the "] end']
COLUMNS = ["amount", "unit price", "âge"]
RECORD = {"amount": 12.5, "city": "Oslo", "age": None, "tier": 2}


def _parse(text: str) -> onnx.ModelProto:
    model = parse_model(text.replace("ml.", "ai.onnx.ml."))
    model.opset_import.add(domain="ai.onnx.ml", version=3)
    return model


def payments() -> onnx.ModelProto:
    """An input for each column. It ignores an unknown city, and refuses an unknown tier."""
    return _parse("""g (float[?, 1] amount, string[?, 1] city, float[?, 1] age, int64[?, 1] tier)
        => (string[1] label, seq(map(string, float)) scores) <int64[2] three = {-1, 3}> {
        filled = ml.Imputer<imputed_value_floats = [40.0], replaced_value_float = nan>(age)
        cities = ml.OneHotEncoder<cats_strings = ["Oslo", "São Paulo", "the \\"] end"]>(city)
        tiers = ml.OneHotEncoder<cats_int64s = [2, 4, 6], zeros = 0>(tier)
        city_row = Reshape(cities, three)
        tier_row = Reshape(tiers, three)
        row = Concat<axis = 1>(amount, filled, city_row, tier_row)
        label, both = ml.LinearClassifier<classlabels_strings = ["ok", "<b>fraud</b>"], intercepts = [0.5],
            coefficients = [0.1, -0.05, -1.0, 1.0, 2.0, 0.25, 0.5, 0.75], post_transform = "LOGISTIC">(row)
        scores = ml.ZipMap<classlabels_strings = ["ok", "<b>fraud</b>"]>(both) }""")


def payments_inputs(records: list[dict[str, object]]) -> dict[str, Array]:
    types = {"amount": np.float32, "city": object, "age": np.float32, "tier": np.int64}
    return {name: np.array([[record[name]] for record in records], dtype) for name, dtype in types.items()}


def trees() -> onnx.ModelProto:
    """A lone input. The first tree asks whether column 0 is 1 or 2; the second sends NaN to the left."""
    return _parse("""g (float[?, 3] x) => (int64[?] label, seq(map(int64, float)) scores) {
        label, shares = ml.TreeEnsembleClassifier<classlabels_int64s = [-1, 10, 20],
            nodes_treeids = [0, 0, 0, 0, 1, 1, 1, 1, 1], nodes_nodeids = [0, 1, 2, 3, 0, 1, 2, 3, 4],
            nodes_modes = ["BRANCH_EQ", "BRANCH_EQ", "LEAF", "LEAF",
                           "BRANCH_LEQ", "LEAF", "BRANCH_GT", "LEAF", "LEAF"],
            nodes_featureids = [0, 0, 0, 0, 1, 0, 2, 0, 0],
            nodes_values = [1.0, 2.0, 0.0, 0.0, 0.5, 0.0, 30.0, 0.0, 0.0],
            nodes_truenodeids = [2, 2, 0, 0, 1, 0, 3, 0, 0], nodes_falsenodeids = [1, 3, 0, 0, 2, 0, 4, 0, 0],
            nodes_missing_value_tracks_true = [0, 0, 0, 0, 1, 0, 0, 0, 0],
            class_treeids = [0, 0, 1, 1, 1], class_nodeids = [2, 3, 1, 3, 4], class_ids = [0, 1, 0, 1, 2],
            class_weights = [0.25, 0.25, 0.75, 0.75, 0.75]>(x)
        scores = ml.ZipMap<classlabels_int64s = [-1, 10, 20]>(shares) }""")


def words() -> onnx.ModelProto:
    return _parse("g (string[?, ?] x) => (string[?, ?] y) { y = Identity(x) }")
