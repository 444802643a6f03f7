"""Files and folders that are refused, each with its cause."""

import json
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from e2e import photo_models as made
from e2e.photo_models import BYTES_AS_THEY_ARE, VIT, b64, save_folder
from support import Server, hotshape
from support.photos import kinds, png, png_chunk, saved, scene

IMAGE = scene(120, 90)
KINDS = kinds(IMAGE)
JPEG, PNG = KINDS["plain.jpg"], KINDS["plain.png"]
FRAME = JPEG.index(b"\xff\xc0")
TIMM = {"num_classes": 3, "pretrained_cfg": {"input_size": [3, 64, 64], "mean": [0.5] * 3, "std": [0.5] * 3}}


def jpeg_claiming(width, height):
    return JPEG[: FRAME + 5] + struct.pack(">2H", height, width) + JPEG[FRAME + 9 :]


def with_scans(count):
    file = KINDS["progressive.jpg"]
    return file[:-2] + file[file.rindex(b"\xff\xda") : -2] * count + file[-2:]


BAD_FILES = {
    "empty": (b"", 400, "the body is empty"),
    "text": (b"a cat on a mat", 400, "not an image; send a JPEG, PNG or WebP"),
    "gif": (saved(IMAGE, "GIF"), 400, "GIF"),
    "avif": (saved(IMAGE, "AVIF"), 400, "AVIF"),
    "heic": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99), 400, "HEIC"),
    "tiff": (saved(IMAGE, "TIFF"), 400, "TIFF"),
    "bmp": (saved(IMAGE, "BMP"), 400, "BMP"),
    "animation": (saved(IMAGE, "WEBP", save_all=True, append_images=[scene(120, 90, 1)]), 400, "animation"),
    "form": (b"--x\r\nContent-Disposition: form-data\r\n\r\n" + JPEG, 400, "the body is a form"),
    "base64": (b64(JPEG).encode(), 400, "the photo is in base64"),
    "curl -d jpeg": (JPEG.translate(None, b"\0\r\n"), 400, "--data-binary"),
    "curl -d png": (PNG.translate(None, b"\0\r\n"), 400, "--data-binary"),
    "hole": (JPEG[: len(JPEG) // 2] + JPEG[-2:], 400, "the JPEG file is damaged"),
    "checksum": (PNG[:99] + bytes([PNG[99] ^ 1]) + PNG[100:], 400, "the PNG file is damaged"),
    "few rows": (png(8, 8, bytes(25 * 7)), 400, "the PNG file is damaged"),
    "12 bits": (JPEG[: FRAME + 4] + b"\x0c" + JPEG[FRAME + 5 :], 400, "12 bits a sample"),
    "scans": (with_scans(100), 400, "over 100 scans"),
    "no pixels": (png(0, 5, b""), 400, "it has no pixels"),
    "large jpeg": (
        jpeg_claiming(20000, 20000),
        413,
        "has 20000 by 20000 pixels, over the limit of 134217728",
    ),
    "large png": (png(2**32 - 1, 2**32 - 1, b""), 413, "a side may have at most 65535"),
    "thin": (saved(Image.new("L", (1, 10000))), 413, "would be resized to 64 by 640000"),
}
BAD_BODIES = [
    ({"inputs": "http://127.0.0.1:9/cat.jpg"}, "the server fetches nothing"),
    ({"inputs": "a photo, please!"}, "base64"),
    ({"inputs": []}, "the list is empty"),
    ({"inputs": 7}, "a photo in base64"),
    ({"inputs": [b64(JPEG), b64(JPEG[:500])]}, "inputs[1]: the JPEG file is cut short"),
    ({"inputs": b64(JPEG), "parameters": {"top_k": 0}}, '"top_k"'),
    ({"inputs": b64(JPEG), "parameters": {"topk": 3}}, "top_k"),
    ({"inputs": b64(JPEG), "parameters": {"threshold": 0.5}}, "threshold"),
]
BAD_FOLDERS = {
    "unknown": (
        {"preprocessor_config": {"image_processor_type": "LevitImageProcessor"}},
        "LevitImageProcessor is not known",
    ),
    "unnamed": ({"preprocessor_config": {"size": 64}}, "names no processor"),
    "own-code": (
        {"preprocessor_config": VIT | {"auto_map": {"AutoImageProcessor": "own.ViTImageProcessor"}}},
        "own code",
    ),
    "size": (
        {"preprocessor_config": VIT | {"size": 224}},
        "fixed at 64 pixels across, but its recipe gives 224",
    ),
    "odd-size": ({"preprocessor_config": VIT | {"size": {"longest_edge": 64}}}, '"size"'),
    "filter": ({"preprocessor_config": VIT | {"resample": 9}}, '"resample"'),
    "zero": ({"preprocessor_config": VIT | {"image_std": [1, 0, 1]}}, "no finite samples"),
    "labels": (
        {"preprocessor_config": VIT, "config": {"id2label": {0: "a", 1: "b"}}},
        "scores 3 classes, but its configuration has 2",
    ),
    "headless": (
        {"config": TIMM | {"num_classes": 1000}},
        "gives 3 values, but config.json has 1000 classes",
    ),
    "mode": ({"config": TIMM | {"pretrained_cfg": TIMM["pretrained_cfg"] | {"crop_mode": "rrc"}}}, "rrc"),
}
BAD_DETECTORS = {
    "segment": (made.yolo(task="segment"), 'the task "segment" is not supported'),
    "names": (made.yolo(names="{0: 'a'"), '"names"'),
    "transposed": (made.yolo("yolov5", task="detect"), 'for the layout "yolo"'),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("errors")
    save_folder(
        folder / "good",
        made.classifier(),
        config=TIMM | {"pretrained_cfg": TIMM["pretrained_cfg"] | {"crop_pct": 1}},
    )
    save_folder(folder / "plain", made.classifier())
    save_folder(folder / "nan", made.classifier("Acosh"), config=TIMM)
    for name, (files, _) in BAD_FOLDERS.items():
        save_folder(folder / name, made.classifier(), **files)
    for name, (model, _) in BAD_DETECTORS.items():
        save_folder(folder / name, model)
    with Server(folder) as running:
        yield running


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file(server, name):
    file, status, cause = BAD_FILES[name]
    reply = server.post("/models/good", file)
    assert reply.status == status
    assert cause in reply.error


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "motion.jpg"])
def test_a_file_that_is_cut_short_anywhere(server, kind):
    file = KINDS[kind]
    for length in {*np.linspace(16, len(file) - 1, 12, dtype=int), file.rfind(b"\xff\xda") % len(file)}:
        reply = server.post("/models/good", file[:length])
        assert reply.status == 400
        assert "cut short" in reply.error


@pytest.mark.parametrize(("body", "cause"), BAD_BODIES)
def test_a_bad_request(server, body, cause):
    reply = server.post("/models/good", body)
    assert reply.status == 400
    assert cause in reply.error


def test_what_cameras_and_editors_add_changes_nothing(server):
    def answer(file):
        reply = server.post("/models/good", file)
        assert reply.status == 200, reply.body
        return reply.json()

    thumbnail = b"Exif\0\0MM\0*\xff\xff\xff\xff" + saved(scene(9, 9), "JPEG")
    assert answer(
        JPEG[:2] + b"\xff\xe1" + struct.pack(">H", len(thumbnail) + 2) + thumbnail + JPEG[2:]
    ) == answer(JPEG)
    assert answer(JPEG[:FRAME] + b"junk\xff" + JPEG[FRAME:]) == answer(JPEG)
    notes = (
        png_chunk(b"zTXt", b"k\0\0" + zlib.compress(bytes(1 << 24))) + png_chunk(b"iCCP", b"x")[:-1] + b"?"
    )
    assert answer(PNG[:33] + notes + PNG[33:]) == answer(PNG)


def test_limits_of_a_request(server):
    assert server.post("/models/good", {"inputs": ["AAAA"] * 257}).status == 413
    assert "the model gave NaN" in server.post("/models/nan", JPEG).error
    assert (
        "is for photos"
        in server.post("/v1/embeddings", {"model": "good", "input": "cat"}).json()["error"]["message"]
    )
    assert 'no "image" setting' in server.post("/models/plain", JPEG).error


@pytest.mark.parametrize("name", BAD_FOLDERS | BAD_DETECTORS)
def test_a_folder_that_cannot_be_followed_still_serves_tensors(server, name):
    cause = (BAD_FOLDERS | BAD_DETECTORS)[name][1]
    reply = server.post(f"/models/{name}", JPEG)
    assert reply.status == 400
    assert cause in reply.error
    assert server.infer(
        name,
        {"pixel_values": np.zeros((1, 3, 64, 64) if name in BAD_FOLDERS else (1, 3, 96, 128), np.float32)},
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"task": "image-classification"}, 'with "resize", "mean" and "std"'),
        ({"image": {"resize": [64, 64]}}, 'with "resize", "mean" and "std"'),
        ({"image": {"resize": 64} | BYTES_AS_THEY_ARE}, "each photo its own size"),
        ({"image": {"resize": [64]}}, "[height, width]"),
        ({"image": {"letterbox": 64, "crop": 64}}, "give it alone"),
        ({"image": {"filter": "cubic"}}, "bicubic"),
        ({"image": {"letterbox": 64}, "task": "object-detection"}, "how its boxes are laid out"),
        ({"image": {}, "max_tokens": 5}, "some for photos"),
    ],
)
def test_settings_that_cannot_be_followed_fail_the_load(tmp_path, settings, cause):
    save_folder(tmp_path, made.classifier(), settings=settings)
    assert cause in hotshape("inspect", tmp_path, status=1).stderr


def test_decoding_stays_within_the_budget_and_the_deadline(tmp_path):
    save_folder(tmp_path / "models" / "vit", made.classifier(), preprocessor_config=VIT)
    (tmp_path / "server.json").write_text(
        json.dumps({"max_memory_bytes": 48 << 20, "max_image_pixels": 4000 * 4000})
    )
    blank = saved(Image.new("1", (3000, 3000)))
    with Server(tmp_path / "models", "--config", tmp_path / "server.json") as server:
        assert server.post("/models/vit", jpeg_claiming(4001, 4000)).status == 413
        assert server.post("/models/vit", jpeg_claiming(4000, 4000)).status == 503
        # The library would keep the coefficients too.
        assert (
            server.post("/models/vit", saved(Image.new("L", (3000, 3000)), "JPEG", progressive=True)).status
            == 503
        )
        late = {"name": "image", "datatype": "BYTES", "shape": [200], "data": [b64(blank)] * 200}
        assert (
            server.post("/v2/models/vit/infer", {"inputs": [late], "parameters": {"timeout": 50_000}}).status
            == 504
        )
        server.wait_until(lambda: server.post("/models/vit", blank).status == 200)
