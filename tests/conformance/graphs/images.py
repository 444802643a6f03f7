"""Resizing and warping."""

import math
from itertools import product
from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import conv

MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def resizings(g: Graph, x: Value, **attributes: Any) -> list[Value]:
    by_scale = [[2.0, 2.0], [0.5, 3.0], [1.7, 0.6], [1.0, 0.34]]
    by_size = [[1, 1], [7, 29], [20, 4], [14, 18]]
    return [
        *(g.op("Resize", x, None, [1.0, 1.0, *scales], **attributes) for scales in by_scale),
        *(g.op("Resize", x, None, None, [*x.shape[:2], *sizes], **attributes) for sizes in by_size),
    ]


@cases(product(MAPPINGS, ROUNDINGS))
def resize_nearest(g: Graph, mapping: str, rounding: str) -> list[Value]:
    g.opset = 19
    return resizings(g, g.input(2, 3, 10, 12), coordinate_transformation_mode=mapping, nearest_mode=rounding)


FILTERS: list[dict[str, Any]] = [
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
    {"mode": "linear", "antialias": 1},
    {"mode": "linear", "antialias": 1, "exclude_outside": 1},
    {"mode": "cubic", "antialias": 1},
]


@cases(product(MAPPINGS, FILTERS))
def resize_smoothly(g: Graph, mapping: str, attributes: dict[str, Any]) -> list[Value]:
    g.opset = 19
    return resizings(g, g.input(2, 3, 10, 12), coordinate_transformation_mode=mapping, **attributes)


@cases(product(["nearest", "linear", "cubic"], [True, False]))
def resize_a_region(g: Graph, mode: str, is_constant: bool) -> Value:
    region = np.array([0, 0, 0.15, -0.3, 1, 1, 1.25, 0.8], np.float32)
    return g.op(
        "Resize",
        g.input(1, 2, 9, 8),
        region if is_constant else g.feed(region),
        None,
        [1, 2, 6, 13],
        mode=mode,
        coordinate_transformation_mode="tf_crop_and_resize",
        extrapolation_value=7.0,
    )


@cases(product(["not_larger", "not_smaller", "stretch"], ["nearest", "linear"]))
def resize_to_fit(g: Graph, policy: str, mode: str) -> Value:
    g.opset = 18
    x = g.input(1, 2, 9, 14)
    return g.op("Resize", x, None, None, [20, 7], axes=[3, 2], keep_aspect_ratio_policy=policy, mode=mode)


@cases(["nearest", "linear"])
def resize_other_ranks(g: Graph, mode: str) -> list[Value]:
    return [
        g.op("Resize", g.input(5, 6), None, [1.5, 2.5], mode=mode),
        g.op("Resize", g.input(1, 2, 3, 4, 5), None, [1, 1, 2, 0.5, 1.5], mode=mode),
        g.op("Resize", g.input(1, 5, 6, 70), None, [1.0, 2, 3, 1], mode=mode),
        g.op("Resize", g.input(0, 2, 3, 4), None, [1.0, 1, 2, 2], mode=mode),
        g.op("Resize", g.input(1, 2, 3, 4), None, [1, 1, 1.1, 1.1], mode=mode),
    ]


@cases(["uint8", "int8", "int32", "float16"])
def resize_other_types(g: Graph, dtype: str) -> Value:
    return g.op("Resize", g.feed(g.noise([1, 2, 5, 4], dtype)), None, [1, 1, 1.5, 3])


@cases(product([7, 9, 10, 11], ["nearest", "linear"]))
def resize_in_old_opsets(g: Graph, opset: int, mode: str) -> Value:
    g.opset = opset
    x, nothing = g.input(1, 2, 7, 5), np.zeros(0, np.float32)
    if opset == 7:
        return g.op("Upsample", x, scales=[1.0, 1.0, 2.0, 2.6], mode=mode)
    if opset == 9:
        return g.op("Upsample", x, [1, 1, 2, 2.6], mode=mode)
    if opset == 10:
        return g.op("Resize", x, [1, 1, 0.6, 2.6], mode=mode)
    mapping = "tf_half_pixel_for_nn" if mode == "nearest" else "half_pixel"
    return g.op(
        "Resize", x, nothing, nothing, [1, 2, 4, 9], mode=mode, coordinate_transformation_mode=mapping
    )


@cases(["nearest", "linear"])
def feature_pyramid(g: Graph, mode: str) -> Value:
    fine = conv(g, g.input(1, 3, 12, 10), 8)
    coarse = g.op("Resize", conv(g, fine, 70, strides=[2, 2]), None, [1.0, 1, 2, 2], mode=mode)
    return conv(g, g.op("Concat", coarse, fine, axis=1), 4)


@cases(product(["nearest", "linear", "cubic"], ["zeros", "border", "reflection"], [0, 1]))
def grid_sample(g: Graph, mode: str, padding: str, align: int) -> list[Value]:
    g.opset = 20
    shapes = [([2, 19, 5, 7], [2, 6, 9, 2]), ([1, 2, 2, 3], [1, 4, 4, 2]), ([2, 3, 4, 3, 5], [2, 3, 4, 5, 3])]
    return [
        g.op(
            "GridSample",
            g.input(*image),
            g.feed(g.noise(grid) * 2),
            mode=mode,
            padding_mode=padding,
            align_corners=align,
        )
        for image, grid in shapes[: 2 if mode == "cubic" else 3]
    ]


@cases(["bilinear", "bicubic"])
def grid_sample_in_opset_16(g: Graph, mode: str) -> Value:
    g.opset = 16
    return conv(g, g.op("GridSample", conv(g, g.input(1, 3, 6, 6), 5), g.input(1, 4, 7, 2), mode=mode), 2)


@cases(product([[2, 3, 5, 8], [2, 1, 3, 4, 5]], [0, 1], ["float32", "float64"]))
def affine_grid(g: Graph, image: Shape, align: int, dtype: str) -> list[Value]:
    g.opset = 20
    axes = len(image) - 2
    grid = g.op("AffineGrid", g.feed(g.noise([2, axes, axes + 1], dtype)), image, align_corners=align)
    return [grid, g.op("GridSample", g.feed(g.noise(image, dtype)), grid, align_corners=align)]


@cases(
    [
        ([1, 5, 6, 7], [3, 3], [6, 7], {"pads": [1] * 4}),
        ([2, 12, 9, 8], [2, 3], [5, 4], {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 0]}),
        ([2, 12, 5, 5], [3, 2], [3, 4], {"group": 2, "offset_group": 3}),
    ]
)
def deform_conv(g: Graph, image: Shape, window: Shape, out: Shape, attributes: dict[str, Any]) -> list[Value]:
    g.opset = 19
    taps = math.prod(window) * attributes.get("offset_group", 1)
    x, offsets, scales = g.input(*image), g.input(image[0], 2 * taps, *out), g.input(image[0], taps, *out)
    weights = g.weights(6, image[1] // attributes.get("group", 1), *window)
    return [
        g.op("DeformConv", x, weights, offsets, **attributes),
        g.op("DeformConv", x, weights, offsets, g.noise([6]), scales, **attributes),
    ]


@cases()
def upsampling_in_fp16(g: Graph) -> list[Value]:
    """Every product and sum here is exact in FP16."""
    x = g.feed(g.noise([1, 2, 4, 5], np.int8).astype(np.float16))
    return [
        g.op("Resize", x, None, [1.0, 1, 2, 2], mode="linear"),
        g.op("ConvTranspose", x, g.noise([2, 3, 3, 3], np.int8).astype(np.float16), strides=[2, 2]),
        g.op("GridSample", x, g.feed((g.noise([1, 3, 3, 2], np.int8) / 8).astype(np.float16))),
    ]
