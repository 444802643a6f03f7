"""The three tasks on photos, in each protocol, beside ONNX Runtime."""

import base64
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from e2e import photo_models as made
from e2e.photo_models import (
    LABELS,
    VIT,
    as_vit_sees,
    assert_objects,
    b64,
    corners,
    in_photo,
    letterboxed,
    save_folder,
)
from support import Server, hotshape, reference, save_model
from support.photos import saved, scene

CONFIG = {"architectures": ["ViTForImageClassification"], "id2label": dict(enumerate(LABELS))}
IMAGES = [
    scene(*size, seed) for seed, size in enumerate([(200, 150), (90, 260), (640, 480), (64, 64), (333, 100)])
]
FILES = [saved(image, orientation=6) for image in IMAGES]
NAMES = np.array(LABELS)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    vit = {"preprocessor_config": VIT, "config": CONFIG}
    batching = {"batching": {"dim": "n", "max_size": 4, "max_delay_us": 100_000}}
    save_folder(folder / "vit", made.classifier(), **vit)
    save_folder(folder / "batched", made.classifier(), **vit, settings=batching)
    save_folder(folder / "one", made.classifier(rows=1), **vit)
    save_folder(folder / "two", made.classifier(rows=2), **vit)
    save_folder(folder / "softmax", made.classifier("Softmax"), **vit)
    save_folder(folder / "log", made.classifier("LogSoftmax"), **vit)
    save_folder(folder / "sigmoid", made.classifier("Sigmoid"), **vit)
    save_folder(
        folder / "tags",
        made.classifier(),
        **vit | {"config": CONFIG | {"problem_type": "multi_label_classification"}},
    )
    image = {"resize": [64, 64], "mean": 0.5, "std": 0.5}
    save_model(made.classifier(), folder / "bare.onnx", {"image": image, "labels": "names.txt"})
    (folder / "names.txt").write_text("\ufeff" + "\r\n".join(LABELS) + "\r\n\r\n")
    save_folder(folder / "many", made.classifier(classes=9), preprocessor_config=VIT)
    save_folder(folder / "pooler", made.encoder(True), preprocessor_config=VIT)
    save_folder(folder / "tokens", made.encoder(False), preprocessor_config=VIT)
    save_folder(folder / "mean", made.encoder(True), preprocessor_config=VIT, settings={"pooling": "mean"})
    save_folder(
        folder / "dino", made.encoder(False), preprocessor_config=VIT, config={"model_type": "dinov2"}
    )
    for layout in ("yolo", "yolov5", "end-to-end"):
        save_model(made.yolo(layout), folder / f"{layout}.onnx")
    save_model(made.yolo(size=("h", "w")), folder / "dynamic.onnx")
    for name, processor, classes in [("detr", "Detr", 4), ("rt-detr", "RTDetr", 3)]:
        recipe = {
            "image_processor_type": f"{processor}ImageProcessor",
            "size": {"height": 64, "width": 64},
            "do_normalize": True,
            "image_mean": 0.5,
            "image_std": 0.5,
        }
        save_folder(
            folder / name,
            made.detr(classes),
            preprocessor_config=recipe,
            config={"id2label": CONFIG["id2label"]},
        )
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder) as running:
        yield running


def ask(server, model, body, headers=None):
    reply = server.post(f"/models/{model}", body, headers)
    assert reply.status == 200, reply.body
    return reply.json()


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def logits_of(image):
    return reference(made.classifier(), as_vit_sees(image))["logits"][0]


def ranked(image, function=softmax):
    scores = function(logits_of(image))
    return [{"label": LABELS[i], "score": pytest.approx(scores[i], abs=1e-5)} for i in np.argsort(-scores)]


@pytest.mark.parametrize("model", ["vit", "bare", "softmax", "log", "sigmoid", "tags"])
def test_scores_are_made_from_logits_once(server, model):
    assert ask(server, model, FILES[0]) == ranked(
        IMAGES[0], sigmoid if model in ("sigmoid", "tags") else softmax
    )


def test_every_way_to_send_a_photo(server):
    file, expected = FILES[0], ranked(IMAGES[0])
    for text in (
        b64(file),
        base64.encodebytes(file).decode(),
        base64.urlsafe_b64encode(file).decode().rstrip("="),
        f"data:image/png;base64,{b64(file)}",
    ):
        assert ask(server, "vit", {"inputs": text}) == expected
    assert (
        ask(
            server,
            "vit",
            json.dumps({"inputs": b64(file)}).replace("/", "\\/").replace("+", "\\u002b").encode(),
        )
        == expected
    )
    assert ask(server, "vit", gzip.compress(file), {"Content-Encoding": "gzip"}) == expected
    assert ask(server, "vit", file, {"Content-Type": "application/json"}) == expected
    predict = "/v1/models/vit:predict"
    assert server.post(predict, {"instances": [{"b64": b64(file)}] * 2}).json() == {
        "predictions": [expected] * 2
    }
    assert server.post(predict, {"inputs": {"b64": b64(file)}}).json() == {"outputs": expected}
    (scores,) = server.infer("vit", {"image": np.array(FILES, object)}).values()
    np.testing.assert_allclose(scores, [softmax(logits_of(image)) for image in IMAGES], atol=1e-5)
    np.testing.assert_allclose(
        server.infer("vit", as_vit_sees(IMAGES[0]))["logits"][0], logits_of(IMAGES[0]), atol=1e-5
    )


def test_a_classifier_takes_options(server):
    body = {"inputs": b64(FILES[1])}
    assert (
        ask(server, "vit", body | {"parameters": {"top_k": 2, "function_to_apply": "none"}})
        == ranked(IMAGES[1], lambda logits: logits)[:2]
    )
    assert ask(server, "vit", body | {"parameters": {"top_k": 99, "function_to_apply": "sigmoid"}}) == ranked(
        IMAGES[1], sigmoid
    )
    best = np.argsort(-reference(made.classifier(classes=9), as_vit_sees(IMAGES[1]))["logits"][0])[:5]
    assert [each["label"] for each in ask(server, "many", body)] == [f"LABEL_{i}" for i in best]


@pytest.mark.parametrize("model", ["vit", "batched", "one", "two"])
def test_a_list_is_answered_in_order_whatever_the_batch(server, model):
    before = (
        server.metric("hotshape_images_total", model=model),
        server.metric("hotshape_image_pixels_total", model=model),
    )
    assert ask(server, model, {"inputs": [b64(file) for file in FILES]}) == [
        ranked(image) for image in IMAGES
    ]
    assert server.metric("hotshape_images_total", model=model) == before[0] + len(FILES)
    assert server.metric("hotshape_image_pixels_total", model=model) == before[1] + sum(
        image.width * image.height for image in IMAGES
    )
    assert model == "batched" or len(server.get(f"/v2/models/{model}/variants").json()["variants"]) == 1


def test_photos_of_any_size_share_a_batch(server):
    runs = server.metric("hotshape_batch_size_count", model="batched")
    with ThreadPoolExecutor(20) as clients:
        answers = list(clients.map(lambda file: ask(server, "batched", file), FILES * 4))
    assert answers == [ranked(image) for image in IMAGES] * 4
    assert server.metric("hotshape_batch_size_count", model="batched") - runs < 20


def test_embeddings(server):
    (tokens,), (pooled,) = reference(made.encoder(True), as_vit_sees(IMAGES[0])).values()
    body = {"inputs": b64(FILES[0])}
    for model, parameters, expected in [
        ("pooler", {}, pooled),
        ("pooler", {"pool": False}, tokens),
        ("pooler", {"pool": True, "normalize": True}, pooled / np.linalg.norm(pooled)),
        ("tokens", {}, tokens),
        ("mean", {}, tokens.mean(0)),
        ("dino", {}, tokens[0]),
    ]:
        np.testing.assert_allclose(
            np.array(ask(server, model, body | {"parameters": parameters}), np.float32),
            expected,
            atol=1e-5,
            strict=True,
        )
    np.testing.assert_allclose(
        ask(server, "mean", {"inputs": [body["inputs"]] * 2}), [tokens.mean(0)] * 2, atol=1e-5
    )
    assert "no pooled output" in server.post("/models/tokens", body | {"parameters": {"pool": True}}).error


@pytest.mark.parametrize("model", ["yolo", "dynamic", "yolov5"])
@pytest.mark.parametrize("parameters", [{}, {"threshold": 0.6, "iou_threshold": 0.2}])
def test_suppression_agrees_with_opencv(server, model, parameters):
    is_old = model == "yolov5"
    threshold, overlap = parameters.values() or (0.25, 0.45 if is_old else 0.7)
    answers = ask(server, model, {"inputs": [b64(file) for file in FILES], "parameters": parameters})
    for image, answer in zip(IMAGES, answers, strict=True):
        pixels, scale, padding = letterboxed(image, 32 if model == "dynamic" else 1000)
        rows = reference(made.yolo("yolov5" if is_old else "yolo", ("h", "w")), {"pixel_values": pixels})[
            "output0"
        ][0]
        rows = rows if is_old else rows.T
        scores = rows[:, 5:] * rows[:, 4:5] if is_old else rows[:, 4:]
        boxes, best, classes = corners(rows), scores.max(1), scores.argmax(1)
        kept = cv2.dnn.NMSBoxesBatched(
            np.hstack([boxes[:, :2], rows[:, 2:4]]).astype(float), best, classes, threshold, overlap
        )
        assert 0 < len(kept) < (best > threshold).sum()
        assert_objects(answer, NAMES[classes[kept]], best[kept], in_photo(boxes[kept], image, scale, padding))


def test_finished_boxes_need_only_the_threshold(server):
    pixels, scale, padding = letterboxed(IMAGES[1])
    rows = reference(made.yolo("end-to-end"), {"pixel_values": pixels})["output0"][0]
    rows = rows[rows[:, 4] > 0.25]
    assert_objects(
        ask(server, "end-to-end", FILES[1]),
        NAMES[rows[:, 5].astype(int)],
        rows[:, 4],
        in_photo(rows[:, :4], IMAGES[1], scale, padding),
    )


@pytest.mark.parametrize("model", ["detr", "rt-detr"])
def test_queries(server, model):
    image = IMAGES[1]
    inputs = as_vit_sees(image) | {"pixel_mask": np.ones((1, 64, 64), np.int64)}
    (logits,), (boxes,) = reference(made.detr(3 + (model == "detr")), inputs).values()
    if model == "detr":
        scores = softmax(logits)[:, :-1]
        queries, classes = np.arange(64), scores.argmax(1)
    else:
        scores = sigmoid(logits)
        queries, classes = np.divmod(np.argsort(-scores.ravel())[:64], 3)
    kept = scores[queries, classes] > 0.5
    queries, classes = queries[kept], classes[kept]
    assert_objects(
        ask(server, model, FILES[1]),
        NAMES[classes],
        scores[queries, classes],
        corners(boxes)[queries] * np.tile(image.size, 2),
    )
    assert ask(server, model, {"inputs": b64(FILES[1]), "parameters": {"threshold": 1}}) == []


def test_photos_of_every_ratio_land_on_a_few_variants(server):
    for width in range(10, 400, 7):
        ask(server, "dynamic", saved(Image.new("RGB", (width, 100))))
    assert len(server.get("/v2/models/dynamic/variants").json()["variants"]) <= 4 + 3


def test_the_commands(folder, tmp_path):
    (tmp_path / "photo").write_bytes(FILES[0])
    assert json.loads(hotshape("run", folder / "vit", "--image", tmp_path / "photo").stdout) == ranked(
        IMAGES[0]
    )
    assert "task object-detection; labels person" in hotshape("inspect", folder / "yolo.onnx").stdout
    assert "it takes photos for image-classification" in hotshape("check", folder / "vit").stdout
    refused = hotshape("run", folder / "vit", "--image", folder / "names.txt", status=1)
    assert "names.txt: the file is not an image" in refused.stderr
