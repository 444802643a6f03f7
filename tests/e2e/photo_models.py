"""Small models of images, and the steps that their libraries take before and after them."""

import base64
import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
from PIL import Image

from support import Port, build_model, node, save_model
from support.wire import Array

LABELS = ["person", "men's <b>hat</b>", 'a "b" \\ \x07 é']
SIDE = 64
BYTES_AS_THEY_ARE = {"scale": 1, "mean": 0, "std": 1}
VIT = {"image_processor_type": "ViTImageProcessor", "size": SIDE}


def b64(file: bytes) -> str:
    return base64.b64encode(file).decode()


def save_folder(folder: Path, model: onnx.ModelProto, **files: Any) -> None:
    """Each keyword is a JSON file, such as `config`."""
    save_model(model, folder / "model.onnx")
    for name, content in files.items():
        (folder / f"{name.replace('settings', 'model')}.json").write_text(json.dumps(content))


def mirror(shape: Any = ("n", 3, "h", "w"), dtype: Any = np.float32) -> onnx.ModelProto:
    """Its tokens are its input."""
    nodes = [node("Cast", "pixel_values", "last_hidden_state", to=onnx.TensorProto.FLOAT)]
    return build_model(nodes, {"pixel_values": (dtype, shape)}, {"last_hidden_state": (np.float32, shape)})


def _patches(channels: int, seed: int = 0) -> tuple[list[onnx.NodeProto], dict[str, Array]]:
    """Gives "cells", as [n, channels, patches]."""
    weights = np.random.default_rng(seed).standard_normal((channels, 3, 8, 8), np.float32) / 6
    nodes = [
        node("Conv", "pixel_values weights", "map", strides=[8, 8]),
        node("Reshape", "map flat", "cells"),
    ]
    return nodes, {"weights": weights, "flat": np.array([0, channels, -1])}


def classifier(last: str = "Identity", rows: int | str = "n", classes: int = len(LABELS)) -> onnx.ModelProto:
    nodes, constants = _patches(classes)
    nodes += [node("ReduceMean", "cells", "means", axes=[2], keepdims=0), node(last, "means", "logits")]
    inputs = {"pixel_values": (np.float32, [rows, 3, SIDE, SIDE])}
    return build_model(nodes, inputs, {"logits": (np.float32, [rows, classes])}, constants)


def encoder(pools: bool) -> onnx.ModelProto:
    nodes, constants = _patches(5)
    nodes += [node("Transpose", "cells", "last_hidden_state", perm=[0, 2, 1])]
    outputs: dict[str, Port] = {"last_hidden_state": (np.float32, ["n", 64, 5])}
    if pools:
        nodes.append(node("ReduceMax", "cells", "pooler_output", axes=[2], keepdims=0))
        outputs["pooler_output"] = (np.float32, ["n", 5])
    return build_model(nodes, {"pixel_values": (np.float32, ["n", 3, SIDE, SIDE])}, outputs, constants)


def yolo(layout: str = "yolo", size: Any = (96, 128), **metadata: Any) -> onnx.ModelProto:
    """Its boxes overlap a great deal, and some leave the frame."""
    scores = {"yolo": len(LABELS), "yolov5": len(LABELS) + 1, "end-to-end": 2}[layout]
    nodes, constants = _patches(4 + scores)
    spans = [128, 96, 70, 70] + ([1, len(LABELS) - 0.01] if layout == "end-to-end" else [1] * scores)
    constants["spans"] = np.array(spans, np.float32)[:, None]
    constants["is_class"] = np.array([False] * (3 + scores) + [layout == "end-to-end"])[:, None]
    nodes += [
        node("Sigmoid", "cells", "shares"),
        node("Mul", "shares spans", "scaled"),
        node("Floor", "scaled", "whole"),
        node("Where", "is_class whole scaled", "fields"),
        node("Transpose", "fields", "output0", perm=[0, 1, 2] if layout == "yolo" else [0, 2, 1]),
    ]
    model = build_model(
        nodes,
        {"pixel_values": (np.float32, [1, 3, *size])},
        {"output0": (np.float32, [1, None, None])},
        constants,
    )
    usual = {"stride": 32, "names": dict(enumerate(LABELS))}
    if layout != "yolov5":
        usual |= {
            "task": "detect",
            "imgsz": [96, 128],
            "args": {"batch": 1, "nms": layout == "end-to-end", "opset": None},
        }
    onnx.helper.set_model_props(
        model, {key: str(value) for key, value in (usual | metadata).items() if value is not None}
    )
    return model


def detr(classes: int) -> onnx.ModelProto:
    nodes, constants = _patches(classes + 4)
    constants |= {"parts": np.array([classes, 4]), "axis": np.array([1])}
    nodes[0].input[0] = "masked"
    nodes = [
        node("Cast", "pixel_mask", "ones", to=onnx.TensorProto.FLOAT),
        node("Unsqueeze", "ones axis", "planes"),
        node("Mul", "pixel_values planes", "masked"),
        *nodes,
        node("Transpose", "cells", "queries", perm=[0, 2, 1]),
        node("Split", "queries parts", "logits raw", axis=2),
        node("Sigmoid", "raw", "pred_boxes"),
    ]
    inputs: dict[str, Port] = {
        "pixel_values": (np.float32, ["n", 3, "h", "w"]),
        "pixel_mask": (np.int64, ["n", "h", "w"]),
    }
    outputs = {"logits": (np.float32, ["n", None, classes]), "pred_boxes": (np.float32, ["n", None, 4])}
    return build_model(nodes, inputs, outputs, constants)


def planes(image: Image.Image | Array) -> Array:
    return np.asarray(image, np.float32).transpose(2, 0, 1)[None]


def as_vit_sees(image: Image.Image) -> dict[str, Array]:
    return {"pixel_values": planes(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)) / 127.5 - 1}


def letterboxed(image: Image.Image, stride: int = 1000) -> tuple[Array, float, Array]:
    """The input, the scale and the padding at the left and top, for a frame of 128 by 96."""
    frame = np.array([128, 96])
    scale = min(frame / image.size)
    size = np.maximum([round(side * scale) for side in image.size], 1)
    padding = (frame - size) % stride
    pixels = cv2.resize(np.asarray(image), size.tolist(), interpolation=cv2.INTER_LINEAR)
    edges = [(each // 2, each - each // 2) for each in padding[::-1]] + [(0, 0)]
    return planes(np.pad(pixels, edges, constant_values=114)) / 255, scale, padding // 2


def in_photo(boxes: Array, image: Image.Image, scale: float, padding: Array) -> Any:
    return np.clip((boxes - np.tile(padding, 2)) / scale, 0, np.tile(image.size, 2))


def corners(centred: Array) -> Array:
    return np.hstack([centred[:, :2] - centred[:, 2:4] / 2, centred[:, :2] + centred[:, 2:4] / 2])


def assert_objects(
    answer: list[dict[str, Any]], labels: Any, scores: Any, boxes: Any, within: float = 1e-5
) -> None:
    assert [each["label"] for each in answer] == list(labels)
    np.testing.assert_allclose([each["score"] for each in answer], scores, atol=within)
    found = [[each["box"][side] for side in ("xmin", "ymin", "xmax", "ymax")] for each in answer]
    np.testing.assert_allclose(np.reshape(found, (-1, 4)), np.trunc(np.reshape(boxes, (-1, 4))), atol=1)
