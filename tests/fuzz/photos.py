"""The models and the seeds of photos.c."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from e2e import photo_models as made
from support import binary_request
from support.photos import kinds, saved, scene

PHOTO = saved(scene(3, 2))
TIMM = {
    "input_size": [3, 64, 64],
    "mean": [0.5] * 3,
    "std": [0.5] * 3,
    "crop_pct": 0.9,
    "crop_mode": "border",
}
FILES = {
    "timm/config.json": {"num_classes": 3, "pretrained_cfg": TIMM, "label_names": made.LABELS},
    "encoder/preprocessor_config.json": {
        "feature_extractor_type": "ConvNextFeatureExtractor",
        "size": 64,
        "resample": 1,
    },
    "encoder/model.json": {
        "pooling": "mean",
        "image": {"resize": 70, "crop": [64, 64], "mean": [1, 2, 3], "channels": "bgr"},
    },
    "detr/preprocessor_config.json": {
        "size": {"shortest_edge": 16, "longest_edge": 24},
        "image_std": [1, 2, 3],
    },
    "detr/config.json": {"model_type": "detr", "id2label": dict(enumerate(made.LABELS))},
}
MODELS = {"timm": made.classifier(), "encoder": made.encoder(True), "yolo": made.yolo(), "detr": made.detr(4)}


def furnish_photos(work: Path) -> None:
    for name, model in MODELS.items():
        made.save_folder(work / "photos" / name, model)
    for name, content in FILES.items():
        (work / "photos" / name).write_text(json.dumps(content))
    (work / "photos" / "photo.png").write_bytes(PHOTO)


def photo_files() -> Iterator[bytes]:
    for index, file in enumerate(kinds(scene(19, 10)).values()):
        yield bytes([index]) + file


def photo_requests() -> Iterator[bytes]:
    text = made.b64(PHOTO)
    options = [
        {"top_k": 2, "function_to_apply": "none"},
        {"pool": False, "normalize": True},
        {"iou_threshold": 0.1},
        {"threshold": 0},
    ]
    for model, parameters in enumerate(options):
        for codec, body in [
            (0, {"inputs": [text, f"data:image/png;base64,{text}"], "parameters": parameters}),
            (1, {"instances": [{"b64": text}, {"image": {"b64": text}}]}),
            (1, {"inputs": {"b64": text}, "parameters": parameters}),
            (2, {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [1, 1], "data": [[text]]}]}),
        ]:
            yield bytes([model, codec, 0]) + json.dumps(body).encode()
        yield bytes([model, 2, len(PHOTO) + 4]) + binary_request({"image": np.array([PHOTO], object)})[0]


def photo_recipes() -> Iterator[bytes]:
    for index, content in enumerate(FILES.values()):
        yield bytes([index]) + json.dumps(content).encode()
    for layout in ("yolo", "yolov5", "end-to-end"):
        yield bytes([len(FILES)]) + made.yolo(layout).SerializeToString()
