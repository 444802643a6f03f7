"""Classifiers of two classes, fitted on seeded rows with each library's default size of tree."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import onnx
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from models.catalog import made_once
from support import ROOT
from support.wire import Array

FITTED, ASKED, FEATURES = 20_000, 1000, 30
PEERS = ROOT / "build" / "tools" / "tables" / "bin"
LIGHTGBM_FILE = "model.bst"


@cache
def data() -> tuple[Array, Array]:
    x, y = make_classification(FITTED + ASKED, FEATURES, n_informative=20, flip_y=0.1, random_state=0)
    return x.astype(np.float32), y


def rows(count: int) -> Array:
    """Of those that no model was fitted on."""
    return data()[0][FITTED : FITTED + count]


@dataclass(frozen=True)
class Ensemble:
    library: str
    trees: int

    def __str__(self) -> str:
        return f"{self.library}, {self.trees:,} trees"

    @property
    def path(self) -> Path:
        """It has no ZipMap, which would cost ONNX Runtime a dictionary for each row."""
        return made_once(f"trees-{self.library}-{self.trees}".replace(" ", "-").lower(), self._write)

    def _write(self, path: Path) -> None:
        x, y = (part[:FITTED] for part in data())
        types = [("x", FloatTensorType([None, FEATURES]))]
        if self.library == "LightGBM":
            light = lightgbm.LGBMClassifier(n_estimators=self.trees, verbose=-1).fit(x, y)
            light.booster_.save_model(path.with_name(LIGHTGBM_FILE))
            model = onnxmltools.convert_lightgbm(light, initial_types=types, zipmap=False)
        elif self.library == "XGBoost":
            boosted = xgboost.XGBClassifier(n_estimators=self.trees, learning_rate=30 / self.trees).fit(x, y)
            model = onnxmltools.convert_xgboost(boosted, initial_types=types)
        elif self.library == "CatBoost":
            cat = catboost.CatBoostClassifier(self.trees, silent=True, allow_writing_files=False).fit(x, y)
            cat.save_model(str(path), format="onnx")
            model = onnx.load(path)
            scores = model.graph.node.pop().input[0]
            model.graph.output[1].CopyFrom(onnx.helper.make_empty_tensor_value_info(scores))
            model.graph.input[0].name = model.graph.node[0].input[0] = "x"
        else:
            forest = RandomForestClassifier(self.trees, n_jobs=-1, random_state=0).fit(x, y)
            model = to_onnx(forest, x[:1], options={"zipmap": False})
            model.graph.input[0].name = model.graph.node[0].input[0] = "x"
        onnx.save(model, path)


ENSEMBLES = [
    *(Ensemble(library, trees) for library in ("LightGBM", "XGBoost", "CatBoost") for trees in (100, 1000)),
    Ensemble("Random forest", 100),
]
