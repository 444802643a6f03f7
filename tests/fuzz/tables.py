"""ONNX files with each op of ai.onnx.ml."""

from collections.abc import Iterator

import numpy as np
import onnx

from conformance import forests, table_cases


def table_seeds() -> Iterator[onnx.ModelProto]:
    for op, x, attributes in table_cases.AS_ONNX_RUNTIME:
        yield forests.model_of(op, x, **attributes)
    yield from map(table_cases.parse, table_cases.STRING_GRAPHS.values())
    for version, dtype in ((1, np.float32), (3, np.float64), (5, np.float32)):
        grower = forests.Grower(
            np.random.default_rng(version), list(forests.TESTS)[: 6 + (version == 5)], 2, version
        )
        trees, x = [grower.tree(3) for _ in range(9)], np.zeros((1, forests.FEATURES), dtype)
        if version == 5:
            yield forests.model_of(
                "TreeEnsemble", x, version=5, n_targets=2, **forests.flat_attributes(trees)
            )
        else:
            attributes = forests.listed_attributes(trees, "class", version) | {
                "classlabels_strings": ["a", "b"]
            }
            yield forests.model_of("TreeEnsembleClassifier", x, "label scores", version, **attributes)
