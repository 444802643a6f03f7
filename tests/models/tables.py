"""Models of tables, fitted on seeded data and exported as their converters do by default.

Each comes with rows that it was not fitted on, and with its own library's answers to them.
"""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import pandas as pd
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from skl2onnx.common import data_types as types
from sklearn import (
    calibration,
    cluster,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from support.wire import Array

FITTED, ASKED, FEATURES = 400, 200, 7
SEEDED = {"random_state": 0}
CITIES = ["Oslo", "São Paulo", "東京", "Lima", "Cape Town"]


@dataclass(frozen=True)
class Export:
    model: onnx.ModelProto
    rows: Any  # an array for a lone input, or a frame with a column for each
    answers: list[Array]  # for the first outputs, in order
    classes: Any = None

    @property
    def inputs(self) -> dict[str, Array]:
        names = [port.name for port in self.model.graph.input]
        if isinstance(self.rows, pd.DataFrame):
            return {name: self.rows[[name]].to_numpy() for name in names}
        return {names[0]: self.rows}

    def records(self, columns: list[str] | None) -> list[dict[str, Any]]:
        """The rows as a caller sends them, with the keys of each in another order."""
        random, records = np.random.default_rng(3), []
        for record in pd.DataFrame(self.rows, columns=columns).to_dict("records"):
            keys = random.permutation(list(record))
            records.append({key: None if pd.isna(record[key]) else record[key] for key in keys})
        return records


# Data


def numbers(kind: str, *, missing: bool = False, dtype: Any = np.float32) -> tuple[Array, Array, Array]:
    """The rows to fit on, their targets, and the rows to ask about."""
    random = np.random.default_rng(1)
    x = random.normal(size=(FITTED + ASKED, FEATURES)).astype(dtype)
    x[:, -1] = random.integers(0, 40, len(x))  # a category, for the models that are told so
    signal = x[:, 0] + x[:, 1] * x[:, 2] + np.sin(x[:, -1] * 7) + random.normal(0, 0.3, len(x))
    thirds = np.digitize(signal, [-0.6, 0.6])
    y = {
        "regression": signal,
        "counts": np.round(np.exp(signal / 2)),
        "two targets": np.c_[signal, x[:, 3] - signal],
        "binary": (signal > 0).astype(np.int64),
        "odd labels": np.where(signal > 0, 7, -3),
        "two words": np.array(["ok", "fraud"])[(signal > 0).astype(int)],
        "multiclass": thirds,
        "words": np.array(["bas", "moyen", "élevé"])[thirds],
    }[kind]
    if missing:
        x[random.random(x.shape) < 0.15] = np.nan
    return x[:FITTED], y[:FITTED], x[FITTED:]


def payments() -> tuple[Any, Array, Any]:
    """Columns of several types. The rows to ask about have cities and tiers that the others lack."""
    random, count = np.random.default_rng(2), FITTED + ASKED
    frame = pd.DataFrame(
        {
            "amount": random.lognormal(3, 1, count).astype(np.float32),
            "city": random.choice(CITIES, count).astype(object),
            "age": np.where(random.random(count) < 0.2, np.nan, random.uniform(18, 90, count)).astype(
                np.float32
            ),
            "tier": random.integers(1, 5, count),
            "card": random.choice(["debit", "credit", ""], count).astype(object),
        }
    )
    risk = np.log(frame.amount) + (frame.city == "Lima") + (frame.card == "credit") - frame.tier / 3
    y = np.where(risk + random.normal(0, 0.5, count) > 2.8, "fraud", "ok")
    asked = frame[FITTED:].reset_index(drop=True)
    asked.loc[::9, "city"] = "Atlantis"
    asked.loc[::11, "tier"] = 9
    return frame[:FITTED], y[:FITTED], asked


# Exporters


def answers_of(fitted: Any, rows: Any) -> list[Array]:
    if not hasattr(fitted, "predict"):
        return [fitted.transform(rows)]
    for method in ("predict_proba", "decision_function", "transform"):
        if hasattr(fitted, method):
            return [fitted.predict(rows), getattr(fitted, method)(rows)]
    return [fitted.predict(rows)]


def scikit(estimator: Any, kind: str, options: Any = None, **data: Any) -> Export:
    x, y, asked = numbers(kind, **data)
    fitted = estimator.fit(x, y)
    # For an isolation forest the converter refuses its own default.
    opset = {"": 21, "ai.onnx.ml": 3} if isinstance(fitted, ensemble.IsolationForest) else None
    model = to_onnx(fitted, x[:1], options=options, target_opset=opset)
    return Export(model, asked, answers_of(fitted, asked), getattr(fitted, "classes_", None))


def pipeline(last: Any, encoder: Any = None) -> Export:
    frame, y, asked = payments()
    encoder = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), ["amount", "age"]),
            ("words", encoder, ["city"]),
            (
                "gaps",
                make_pipeline(
                    SimpleImputer(strategy="most_frequent", missing_values=""), preprocessing.OneHotEncoder()
                ),
                ["card"],
            ),
            ("codes", preprocessing.OneHotEncoder(handle_unknown="ignore"), ["tier"]),
        ],
        sparse_threshold=0,
    )
    fitted = make_pipeline(columns, last).fit(frame, y)
    return Export(to_onnx(fitted, frame[:1]), asked, answers_of(fitted, asked), fitted.classes_)


def encoded_together(names: list[str], *steps: Any) -> Export:
    """Steps that take several columns make the graph join them, and part them again."""
    frame, y, asked = payments()
    encoder = make_pipeline(*steps, preprocessing.OneHotEncoder(handle_unknown="ignore"))
    fitted = make_pipeline(ColumnTransformer([("all", encoder, names)]), linear_model.LogisticRegression())
    model = to_onnx(fitted.fit(frame[names], y), frame[names][:1])
    return Export(model, asked[names], answers_of(fitted, asked[names]), fitted.classes_)


def boosted(estimator: Any, kind: str, *, categories: bool = False, missing: bool = False) -> Export:
    x, y, asked = numbers(kind, missing=missing)
    is_light = isinstance(estimator, lightgbm.LGBMModel)
    if categories and not is_light:
        estimator.set_params(enable_categorical=True, feature_types=["q"] * (FEATURES - 1) + ["c"])
    fitted = estimator.fit(
        x, y, **({"categorical_feature": [FEATURES - 1]} if categories and is_light else {})
    )
    convert = onnxmltools.convert_lightgbm if is_light else onnxmltools.convert_xgboost
    model = convert(fitted, initial_types=[("input", FloatTensorType([None, FEATURES]))])
    return Export(model, asked, answers_of(fitted, asked), getattr(fitted, "classes_", None))


def cat(kind: str, *, missing: bool = False, **settings: Any) -> Export:
    x, y, asked = numbers(kind, missing=missing)
    estimator = catboost.CatBoostRegressor if kind == "regression" else catboost.CatBoostClassifier
    fitted = estimator(iterations=30, silent=True, allow_writing_files=False, thread_count=1, **settings).fit(
        x, y
    )
    with tempfile.TemporaryDirectory() as folder:
        fitted.save_model(f"{folder}/model.onnx", format="onnx")
        model = onnx.load(Path(folder, "model.onnx"))
    return Export(model, asked, answers_of(fitted, asked), None if kind == "regression" else fitted.classes_)


def unservable(kind: str) -> Any:
    if kind == "text":
        words = feature_extraction.text.TfidfVectorizer().fit(["some words", "more words"])
        return to_onnx(words, initial_types=[("text", types.StringTensorType([None, 1]))])
    maps = feature_extraction.DictVectorizer().fit([{"a": 1.0}])
    return to_onnx(
        maps,
        initial_types=[
            ("map", types.DictionaryType(types.StringTensorType([1]), types.FloatTensorType([1])))
        ],
    )


# The list

MAKERS: dict[str, Callable[[], Export]] = {}


def add(name: str, export: Callable[..., Export], make: Callable[[], Any], kinds: str, **more: Any) -> None:
    for kind in kinds.split(", "):
        MAKERS[f"{name}-{kind}".replace(" ", "_")] = partial(lambda kind: export(make(), kind, **more), kind)


FEW = {"n_estimators": 20, **SEEDED}
CLASSES = "binary, odd labels, two words, multiclass, words"
XGB = {"n_jobs": 1, **FEW}
LIGHT = {"n_jobs": 1, "verbose": -1, "min_data_per_group": 5, "cat_smooth": 1, **FEW}

add("tree", scikit, partial(tree.DecisionTreeClassifier, **SEEDED), "binary, words")
add("tree", scikit, partial(tree.DecisionTreeRegressor, **SEEDED), "regression, two targets")
add("forest", scikit, partial(ensemble.RandomForestClassifier, **FEW), CLASSES)
add("forest", scikit, partial(ensemble.RandomForestRegressor, **FEW), "regression, two targets")
add(
    "forest of doubles",
    scikit,
    partial(ensemble.RandomForestRegressor, **FEW),
    "regression",
    dtype=np.float64,
)
add("no zipmap", scikit, partial(ensemble.RandomForestClassifier, **FEW), "words", options={"zipmap": False})
add("extra trees", scikit, partial(ensemble.ExtraTreesClassifier, **FEW), "multiclass")
add("boosting", scikit, partial(ensemble.GradientBoostingClassifier, **FEW), CLASSES)
add("boosting", scikit, partial(ensemble.GradientBoostingRegressor, **FEW), "regression")
add(
    "histogram",
    scikit,
    partial(ensemble.HistGradientBoostingClassifier, max_iter=20),
    "binary, words",
    missing=True,
)
add(
    "histogram",
    scikit,
    partial(ensemble.HistGradientBoostingRegressor, max_iter=20),
    "regression",
    missing=True,
)
add("adaboost", scikit, partial(ensemble.AdaBoostClassifier, n_estimators=5, **SEEDED), "words")
add("bagging", scikit, partial(ensemble.BaggingClassifier, n_estimators=5, **SEEDED), "binary")
add("isolation", scikit, partial(ensemble.IsolationForest, **FEW), "regression")
add("logistic", scikit, partial(linear_model.LogisticRegression, max_iter=1000), CLASSES)
add(
    "logistic of doubles",
    scikit,
    partial(linear_model.LogisticRegression, max_iter=1000),
    "binary, words",
    dtype=np.float64,
)
add("sgd", scikit, partial(linear_model.SGDClassifier, **SEEDED), "binary")
add("ridge", scikit, linear_model.Ridge, "regression, two targets")
add("poisson", scikit, linear_model.PoissonRegressor, "counts")
add("discriminant", scikit, LinearDiscriminantAnalysis, "words")
add("bayes", scikit, naive_bayes.GaussianNB, "words")
add("linear svm", scikit, partial(svm.LinearSVC, **SEEDED), "binary, words")
add("svm", scikit, partial(svm.SVC, decision_function_shape="ovr"), "binary, two words, multiclass")
add("svm with odds", scikit, partial(svm.SVC, probability=True, **SEEDED), "binary, words")
for kernel in ("linear", "poly", "sigmoid"):
    add(
        f"{kernel} kernel",
        scikit,
        partial(
            lambda k: make_pipeline(
                preprocessing.StandardScaler(), svm.SVC(kernel=k, coef0=0.5, probability=True, **SEEDED)
            ),
            kernel,
        ),
        "multiclass",
    )
add("svm", scikit, svm.SVR, "regression")
add("one class", scikit, svm.OneClassSVM, "regression")
add("mlp", scikit, partial(neural_network.MLPClassifier, (16,), max_iter=30, **SEEDED), "binary, words")
add(
    "mlp",
    scikit,
    partial(neural_network.MLPRegressor, hidden_layer_sizes=(16,), max_iter=30, **SEEDED),
    "regression",
)
add("neighbours", scikit, neighbors.KNeighborsClassifier, "words")
add(
    "k means",
    scikit,
    lambda: make_pipeline(preprocessing.StandardScaler(), cluster.KMeans(3, **SEEDED)),
    "regression",
)
add(
    "calibrated",
    scikit,
    lambda: calibration.CalibratedClassifierCV(linear_model.LogisticRegression(max_iter=1000), cv=2),
    "words",
)
add(
    "one against rest",
    scikit,
    lambda: multiclass.OneVsRestClassifier(linear_model.LogisticRegression(max_iter=1000)),
    "words",
)
add(
    "stack",
    scikit,
    lambda: ensemble.StackingClassifier(
        [("a", naive_bayes.GaussianNB()), ("b", ensemble.RandomForestClassifier(**FEW))], cv=2
    ),
    "words",
)
add(
    "vote",
    scikit,
    lambda: ensemble.VotingClassifier(
        [("a", naive_bayes.GaussianNB()), ("b", ensemble.RandomForestClassifier(**FEW))],
        voting="soft",
        flatten_transform=False,
    ),
    "words",
)
for name, step in {
    "binarizer": preprocessing.Binarizer,
    "min max": preprocessing.MinMaxScaler,
    "robust": preprocessing.RobustScaler,
    "l1": partial(preprocessing.Normalizer, "l1"),
    "l2": preprocessing.Normalizer,
    "max": partial(preprocessing.Normalizer, "max"),
    "bins": partial(preprocessing.KBinsDiscretizer, encode="onehot-dense"),
    "polynomial": preprocessing.PolynomialFeatures,
    "pca": partial(decomposition.PCA, 3),
    "best": partial(feature_selection.SelectKBest, k=3),
}.items():
    add(name, scikit, step, "binary")

add("xgboost", boosted, partial(xgboost.XGBClassifier, **XGB), "binary, multiclass")
add("xgboost", boosted, partial(xgboost.XGBRegressor, **XGB), "regression")
add("xgboost missing", boosted, partial(xgboost.XGBClassifier, **XGB), "binary", missing=True)
add(
    "xgboost categories",
    boosted,
    partial(xgboost.XGBRegressor, **XGB),
    "regression",
    categories=True,
    missing=True,
)
add("xgboost poisson", boosted, partial(xgboost.XGBRegressor, objective="count:poisson", **XGB), "counts")
add("lightgbm", boosted, partial(lightgbm.LGBMClassifier, **LIGHT), CLASSES)
add("lightgbm", boosted, partial(lightgbm.LGBMRegressor, **LIGHT), "regression")
add("lightgbm missing", boosted, partial(lightgbm.LGBMClassifier, **LIGHT), "binary", missing=True)
add(
    "lightgbm categories",
    boosted,
    partial(lightgbm.LGBMRegressor, **LIGHT),
    "regression",
    categories=True,
    missing=True,
)
add("lightgbm poisson", boosted, partial(lightgbm.LGBMRegressor, objective="poisson", **LIGHT), "counts")
for kind in ("regression", *CLASSES.split(", ")):
    MAKERS[f"catboost-{kind}".replace(" ", "_")] = partial(cat, kind)
MAKERS["catboost_bias-binary"] = partial(cat, "binary", boost_from_average=True)
MAKERS["catboost_missing-regression"] = partial(cat, "regression", missing=True)

MAKERS["pipeline-linear"] = lambda: pipeline(linear_model.LogisticRegression())
MAKERS["pipeline-forest"] = lambda: pipeline(ensemble.RandomForestClassifier(**FEW))
MAKERS["pipeline-ordinal"] = lambda: pipeline(
    linear_model.LogisticRegression(),
    preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
)
MAKERS["pipeline-target"] = lambda: pipeline(linear_model.LogisticRegression(), preprocessing.TargetEncoder())
MAKERS["pipeline-two_words"] = lambda: encoded_together(["city", "card"])
MAKERS["pipeline-word_and_code"] = lambda: encoded_together(["city", "tier"])
MAKERS["pipeline-imputed_words"] = lambda: encoded_together(
    ["city", "card"], SimpleImputer(strategy="constant", fill_value="none", missing_values="")
)


@cache
def export(name: str) -> Export:
    with warnings.catch_warnings(action="ignore"):  # the fits are too short to converge
        return MAKERS[name]()
