"""Sparse initializers and constants are made dense as they are read."""

import numpy as np
from onnx import helper, numpy_helper

from support import Server, assert_close, build_model, node, save_model

DENSE = np.array([[0, 5, 0], [7, 0, 0]], np.float32)


def sparse_sum(indices, dims=(2, 3)):
    values = numpy_helper.from_array(np.array([5, 7], np.float32), "listed")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), dims)
    nodes = [node("Constant", "", "made", sparse_value=sparse), node("Sum", "x listed made", "y")]
    model = build_model(nodes, {"x": (np.float32, [2, 3])}, {"y": (np.float32, [2, 3])})
    model.graph.sparse_initializer.append(sparse)
    return model


def test_sparse_tensors(tmp_path):
    good = {"flat": sparse_sum([1, 3]), "coordinates": sparse_sum([[0, 1], [1, 0]])}
    bad = {
        "outside": sparse_sum([1, 6]),
        "uneven": sparse_sum([1, 2, 3]),
        "negative": sparse_sum([1, 3], [-2, 3]),
        "huge": sparse_sum([1, 3], [2**40, 2**40]),
    }
    for name, model in (good | bad).items():
        save_model(model, tmp_path / f"{name}.onnx")

    with Server(tmp_path) as server:
        for name in good:
            assert_close(server.infer(name, {"x": DENSE})["y"], 3 * DENSE)
        for name in bad:
            assert server.post_tensors(name, {"x": DENSE}).status == 503
