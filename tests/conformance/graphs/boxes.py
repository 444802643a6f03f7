"""What detectors do with boxes."""

from itertools import product

import numpy as np

from conformance.graph import Graph, Value, cases
from support.wire import Array


def boxes(g: Graph, count: int, extent: float) -> Array:
    """Some reach past the image, and some are smaller than a pixel."""
    corners = g.random.uniform(-0.2, 1, [count, 2])
    sizes = g.random.uniform(0, 1, [count, 2]) ** 3
    return (np.hstack([corners, corners + sizes]) * extent).astype(np.float32)


@cases(product([10, 16], ["avg", "max"], [0, 1, 5]))
def roi_align(g: Graph, opset: int, mode: str, samples: int) -> list[Value]:
    g.opset = opset
    return [
        g.op(
            "RoiAlign",
            g.feed(g.noise([2, 19, 17, 23], dtype)),
            g.feed(boxes(g, count, 40).astype(dtype)),
            g.feed(g.random.integers(0, 2, count)),
            mode=mode,
            output_height=2,
            output_width=3,
            sampling_ratio=samples,
            spatial_scale=0.5,
        )
        for count, dtype in [(30, "float32"), (0, "float32"), (4, "float64")]
    ]


@cases([1.0, 0.3])
def max_roi_pool(g: Graph, scale: float) -> Value:
    rows = np.hstack([g.random.integers(0, 2, [30, 1]).astype(np.float32), boxes(g, 30, 20 / scale)])
    return g.op("MaxRoiPool", g.input(2, 3, 17, 23), g.feed(rows), pooled_shape=[3, 4], spatial_scale=scale)


@cases(product([0, 1], [0.0, 0.3, 1.0]))
def suppression(g: Graph, centred: int, overlap: float) -> list[Value]:
    corners = boxes(g, 400, 30).round().reshape(2, 200, 4)  # some have no area, and some are equal
    corners[:, ::3] = corners[:, ::3, [2, 1, 0, 3]]
    given = g.feed(corners), g.feed(g.noise([2, 3, 200]).round(1))  # with ties, and zeros of both signs
    limits = [(7, 0.2), (2**62, None), (5, 100.0), (0, None), (-1, None), (None, None)]
    return [
        g.op("NonMaxSuppression", *given, most, [overlap], least, center_point_box=centred)
        for most, least in limits
    ]


@cases([0, 300])
def detections(g: Graph, count: int) -> Value:
    found = g.feed(boxes(g, count, 100)[None])
    kept = g.op("NonMaxSuppression", found, g.input(1, 4, count), g.feed([10]), g.feed(np.float32(0.5)), 0.5)
    return g.op("Gather", found, g.op("Gather", kept, 2, axis=1), axis=1)
