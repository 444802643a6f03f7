"""Published models of images give their libraries' own answers, for each kind of file and client."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from huggingface_hub import InferenceClient, hf_hub_download
from PIL import Image

from e2e import photo_models as made
from e2e.photo_models import assert_objects, b64, corners, letterboxed, planes, save_folder
from models.catalog import obtain, photo_model, sample_photo, vision
from support import Server, reference, save_model
from support.photos import kinds, saved, scene, seen

SIDES = ("xmin", "ymin", "xmax", "ymax")
CLASSES = "ViT DeiT Beit Siglip CLIP ChineseCLIP Bit ConvNext MobileNetV1 MobileNetV2"
CLASSES += " Detr ConditionalDetr DeformableDetr RTDetr"
PROCESSORS = {name: {"image_processor_type": f"{name}ImageProcessor"} for name in CLASSES.split()} | {
    "old-convnext": {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "crop_pct": 0.875},
    "old-detr": {"feature_extractor_type": "DetrFeatureExtractor", "size": 200, "max_size": 333},
    "old-clip": {
        "feature_extractor_type": "CLIPFeatureExtractor",
        "size": 100,
        "crop_size": 91,
        "resample": 1,
    },
    "old-vit": {"feature_extractor_type": "ViTFeatureExtractor", "size": 100, "do_rescale": False},
    "padded": {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 50},
        "crop_size": {"height": 77, "width": 60},
    },
    "within": {"image_processor_type": "DetrImageProcessor", "size": {"max_height": 90, "max_width": 130}},
}
TIMM = {
    f"timm-{mode}-{size[0]}": {
        "input_size": [3, *size],
        "crop_mode": mode,
        "crop_pct": share,
        "interpolation": "bicubic",
        "mean": [0.485, 0.456, 0.406],
        "std": [0.2, 0.3, 0.4],
    }
    for mode in ("center", "squash", "border")
    for size, share in [((224, 224), 0.95), ((96, 128), 0.875)]
}


def curl(server, file):
    command = [
        "curl",
        "--silent",
        "--fail-with-body",
        "--noproxy",
        "*",
        f"http://{server.address}/models/m",
        "--data-binary",
        f"@{file}",
    ]
    return json.loads(subprocess.check_output(command))


def client(server):
    return InferenceClient(model=f"http://{server.address}/models/m", token="unused")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name in ("china.jpg", "flower.jpg"):
        shutil.copy(sample_photo(name), folder)
    for name, file in kinds(Image.open(sample_photo("grace_hopper.jpg"))).items():
        (folder / name).write_bytes(file)
    return folder


def library_answers(name, photos, folder):
    vision("answer", name, photos, folder / "answers.json")
    return {
        photos / file: answer for file, answer in json.loads((folder / "answers.json").read_text()).items()
    }


def assert_labels(answer, expected):
    assert [each["label"] for each in answer] == [each["label"] for each in expected]
    np.testing.assert_allclose(
        [each["score"] for each in answer], [each["score"] for each in expected], atol=2e-3
    )


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "vit"])
def test_a_classifier(name, photos, tmp_path):
    with Server(f"m={photo_model(name)}") as server:
        for file, expected in library_answers(name, photos, tmp_path).items():
            assert_labels(curl(server, file), expected)
            assert_labels(client(server).image_classification(file), expected)
            assert_labels(client(server).image_classification(file, top_k=2), expected[:2])


def test_dinov2(photos, tmp_path):
    with Server(f"m={photo_model('dinov2')}") as server:
        for file, (expected,) in library_answers("dinov2", photos, tmp_path).items():
            np.testing.assert_allclose(curl(server, file), expected, atol=2e-3)
            np.testing.assert_allclose(
                client(server).feature_extraction(b64(file.read_bytes())), expected, atol=2e-3
            )


def test_detr(photos, tmp_path):
    with Server(f"m={photo_model('detr')}") as server:
        for file, found in library_answers("detr", photos, tmp_path).items():
            for answer, least in [
                (curl(server, file), 0.5),
                (client(server).object_detection(file, threshold=0.3), 0.3),
            ]:
                expected = [each for each in found if each["score"] > least]
                boxes = [[each["box"][side] for side in SIDES] for each in expected]
                assert_objects(
                    answer,
                    [each["label"] for each in expected],
                    [each["score"] for each in expected],
                    boxes,
                    2e-3,
                )
            assert file.stem != "plain" or "person" in [each["label"] for each in found]


def test_each_recipe_gives_its_librarys_pixels(tmp_path):
    models, photos, settings = tmp_path / "models", tmp_path / "photos", {"task": "image-feature-extraction"}
    for name, processor in PROCESSORS.items():
        save_folder(models / name, made.mirror(), preprocessor_config=processor, settings=settings)
    for name, config in TIMM.items():
        save_folder(models / name, made.mirror(), config={"pretrained_cfg": config}, settings=settings)
    photos.mkdir()
    for size in [(640, 427), (333, 500), (50, 50), (901, 100), (235, 401)]:
        (photos / f"{size[0]}.png").write_bytes(saved(scene(*size)))
    for name, file in {
        "palette": saved(scene(60, 50).quantize(9), transparency=3),
        "shades": saved(scene(60, 50).quantize(9), transparency=bytes([0, 99, 255])),
        "key": saved(
            scene(60, 50).quantize(9).convert("RGB"),
            transparency=scene(60, 50).quantize(9).convert("RGB").getpixel((0, 0)),
        ),
    }.items():
        (photos / f"{name}.png").write_bytes(file)
    vision("prepare", models, photos, tmp_path / "pixels.npz")
    with Server(models) as server:
        for key, expected in np.load(tmp_path / "pixels.npz").items():
            name, file = key.split()
            (actual,) = server.infer(
                name, {"image": np.array([(photos / file).read_bytes()], object)}
            ).values()
            np.testing.assert_allclose(actual[0], expected, rtol=1e-6, atol=1e-6, err_msg=key)


@pytest.mark.parametrize("overlap", [0.7, 0.3])
def test_suppression_agrees_with_torchvision(tmp_path, overlap):
    image = Image.open(sample_photo("flower.jpg"))
    pixels, scale, padding = letterboxed(image)
    rows = reference(made.yolo(), {"pixel_values": pixels})["output0"][0].T
    rows = rows[rows[:, 4:].max(1) > 0.25]
    boxes, scores, classes = corners(rows), rows[:, 4:].max(1), rows[:, 4:].argmax(1)
    np.savez(tmp_path / "given.npz", boxes=boxes, scores=scores, classes=classes, overlap=overlap)
    vision("suppress", tmp_path / "given.npz", tmp_path / "kept.npy")
    kept = np.load(tmp_path / "kept.npy")
    assert 1 < len(kept) < len(rows)
    with Server(f"m={save_model(made.yolo(), tmp_path / 'yolo.onnx')}") as server:
        answer = server.post(
            "/models/m", {"inputs": b64(saved(image)), "parameters": {"iou_threshold": overlap}}
        ).json()
    assert_objects(
        answer,
        np.array(made.LABELS)[classes[kept]],
        scores[kept],
        made.in_photo(boxes[kept], image, scale, padding),
    )


@pytest.mark.small
def test_resnet18_beside_onnx_runtime(tmp_path):
    """It needs no PyTorch. The recipe is 235 pixels, then a crop of 224."""
    shutil.copy(obtain("resnet18"), tmp_path / "model.onnx")
    shutil.copy(hf_hub_download("timm/resnet18.a1_in1k", "config.json"), tmp_path)
    file = tmp_path / "photo"
    file.write_bytes(saved(scene(640, 480), "JPEG", orientation=6))
    pixels = (
        planes(seen(file.read_bytes()).resize((313, 235), Image.Resampling.BICUBIC).crop((44, 6, 268, 230)))
        / 255
    )
    mean, std = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
    ((logits,),) = reference(tmp_path / "model.onnx", {"input": (pixels - mean) / std}).values()
    scores = np.exp(logits) / np.exp(logits).sum()
    expected = [{"label": f"LABEL_{i}", "score": scores[i]} for i in np.argsort(-scores)[:5]]
    with Server(f"m={tmp_path}") as server:
        assert_labels(curl(server, file), expected)
        assert_labels(client(server).image_classification(file, top_k=3), expected[:3])
