"""Trains the demo's digit classifier, and writes model.onnx and request.json beside this script.

    pip install onnx scikit-learn && python train.py

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998): 1,797 images of 8 by 8 pixels, each pixel from 0 (blank) to 16.
The committed model is right on 349 of the 360 images (96.9%) that were held out of its training.
"""

import json
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent
FULL_INK = 16


def export(network: MLPClassifier) -> onnx.ModelProto:
    weights = {
        "full_ink": FULL_INK,
        "hidden_weight": network.coefs_[0],
        "hidden_bias": network.intercepts_[0],
        "output_weight": network.coefs_[1],
        "output_bias": network.intercepts_[1],
    }
    nodes = [
        helper.make_node("Flatten", ["image"], ["pixels"], "flatten"),
        helper.make_node("Div", ["pixels", "full_ink"], ["ink"], "scale"),
        helper.make_node("Gemm", ["ink", "hidden_weight", "hidden_bias"], ["sums"], "hidden"),
        helper.make_node("Relu", ["sums"], ["features"], "activation"),
        helper.make_node("Gemm", ["features", "output_weight", "output_bias"], ["logits"], "output"),
        helper.make_node("ArgMax", ["logits"], ["digit"], "choose", axis=1, keepdims=0),
        helper.make_node("Softmax", ["logits"], ["probabilities"], "softmax"),
    ]
    inputs = [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 8, 8])]
    outputs = [
        helper.make_tensor_value_info("digit", TensorProto.INT64, ["batch"]),
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["batch", 10]),
    ]
    constants = [numpy_helper.from_array(np.array(w, np.float32), name) for name, w in weights.items()]
    graph = helper.make_graph(nodes, "digits", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def request_for(image: NDArray[np.float32]) -> str:
    """One row of pixels to a line, so that the digit can be seen in the text."""
    rows = ",\n".join("  [" + ",".join(f"{pixel:3.0f}" for pixel in row) + "]" for row in image)
    tensor = json.dumps({"name": "image", "datatype": "FP32", "shape": [1, 8, 8]}).removesuffix("}")
    return f'{{"inputs": [{tensor}, "data": [[\n{rows}\n]]}}]}}\n'


def main() -> None:
    digits = load_digits()
    images, held_out, labels, truth = train_test_split(
        digits.images.astype(np.float32), digits.target, test_size=0.2, stratify=digits.target, random_state=0
    )
    network = MLPClassifier(hidden_layer_sizes=[64], max_iter=1000, random_state=0)
    model = export(network.fit(images.reshape(len(images), -1) / FULL_INK, labels))

    answers = np.array(ReferenceEvaluator(model).run(["digit"], {"image": held_out}))
    print(f"right on {np.sum(answers == truth)} of the {len(truth)} held-out images")
    onnx.save(model, HERE / "model.onnx")
    (HERE / "request.json").write_text(request_for(held_out[truth == 7][0]))


if __name__ == "__main__":
    main()
