"""What a model is given for a photo, byte for byte beside Pillow and OpenCV.

models/test_photos.py has the libraries' own recipes.
"""

import cv2
import numpy as np
import pytest
from PIL import Image

from e2e.photo_models import BYTES_AS_THEY_ARE, letterboxed, mirror, planes, save_folder, yolo
from support import Server
from support.photos import kinds, saved, scene, seen

FILTERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming", "opencv"]
# Around the frame of 45 by 37: the same, one axis the same, twice as large, very thin, and on each side of
# where Pillow turns its two passes round.
SIZES = [
    (45, 37),
    (45, 90),
    (91, 37),
    (90, 74),
    (1, 1),
    (2, 3),
    (17, 61),
    (50, 47),
    (50, 48),
    (640, 427),
    (3000, 5),
    (7, 1500),
]
KINDS = kinds(scene(75, 50))


def settings(**image):
    return {"task": "image-feature-extraction", "image": BYTES_AS_THEY_ARE | image}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixels")
    for name in FILTERS:
        save_folder(folder / name, mirror(), settings=settings(resize=[37, 45], filter=name))
        save_folder(
            folder / f"{name}-crop", mirror(), settings=settings(resize=40, crop=[33, 44], filter=name)
        )
    as_is = {
        "image_processor_type": "ViTImageProcessor",
        "do_resize": False,
        "do_rescale": False,
        "do_normalize": False,
    }
    save_folder(folder / "as-is", mirror(), preprocessor_config=as_is)
    save_folder(folder / "converts", mirror(), preprocessor_config=as_is | {"do_convert_rgb": True})
    keras = settings(resize=[37, 45], channels="bgr", mean=[103, 116, 123], std=[1, 2, 4])
    save_folder(folder / "nhwc", mirror(["n", 37, 45, 3]), settings=keras)
    save_folder(folder / "grey", mirror([1, 1, 37, 45]), settings=settings(resize=[37, 45]))
    for dtype in ("uint8", "float16"):
        save_folder(folder / dtype, mirror([2, 3, 37, 45], dtype), settings=settings(resize=[37, 45]))
    for name, size in {"letterbox": (96, 128), "stride": ("h", "w")}.items():
        model = mirror([1, 3, *size])
        model.metadata_props.extend(yolo().metadata_props)
        save_folder(folder / name, model)
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, "--delegates", "none") as running:
        yield running


@pytest.fixture(scope="module", params=["baseline", "avx2", "avx512"])
def each_isa(request, folder):
    with Server(folder, "--delegates", "none", env={"HOTSHAPE_ISA": request.param}) as running:
        yield running


def given(server, model, file):
    (pixels,) = server.infer(model, {"image": np.array([file], object)}).values()
    return pixels


def resized(image, size, name):
    if name == "opencv":
        return Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=cv2.INTER_LINEAR))
    return image.resize(size, Image.Resampling[name.upper()])


@pytest.mark.parametrize("name", FILTERS)
def test_resizing_gives_the_same_bytes_whichever_way_up_a_photo_is_stored(each_isa, name):
    for size in SIZES:
        image = scene(*size)
        expected = planes(resized(image, (45, 37), name))
        for orientation in range(1, 9):
            actual = given(each_isa, name, saved(image, orientation=orientation, compress_level=0))
            np.testing.assert_array_equal(actual, expected, f"{size} in orientation {orientation}")


@pytest.mark.parametrize("name", FILTERS)
def test_a_crop_is_that_of_the_whole_resized_photo(each_isa, name):
    rng = np.random.default_rng(FILTERS.index(name))
    for width, height, orientation in rng.integers([5, 5, 1], [300, 300, 9], (16, 3)).tolist():
        image, short = scene(width, height), min(width, height)
        size = [int(40 * side / short) for side in image.size]
        left, top = (
            round((side - crop) / 2) if side > crop else -((crop - side) // 2)
            for side, crop in zip(size, (44, 33), strict=True)
        )
        expected = planes(resized(image, size, name).crop((left, top, left + 44, top + 33)))
        np.testing.assert_array_equal(
            given(each_isa, f"{name}-crop", saved(image, orientation=orientation)), expected, str(image.size)
        )


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_file_comes_out_as_a_person_sees_it(server, kind):
    np.testing.assert_array_equal(given(server, "as-is", KINDS[kind]), planes(seen(KINDS[kind])))


def test_a_processor_that_converts_to_rgb_makes_a_transparent_colour_white(server):
    image = scene(30, 20).quantize(9)
    expected = np.where(np.asarray(image)[..., None] == 3, 255, np.asarray(image.convert("RGB")))
    np.testing.assert_array_equal(given(server, "converts", saved(image, transparency=3)), planes(expected))
    np.testing.assert_array_equal(
        given(server, "converts", KINDS["alpha.png"]), planes(seen(KINDS["alpha.png"]))
    )


def test_inputs_of_other_layouts_and_types(server):
    image = scene(80, 70)
    small = resized(image, (45, 37), "bilinear")
    keras = (np.asarray(small)[None, ..., ::-1] - np.array([103, 116, 123])) / [1, 2, 4]
    np.testing.assert_array_equal(given(server, "nhwc", saved(image)), keras)
    np.testing.assert_array_equal(
        given(server, "grey", saved(image))[0, 0], resized(image.convert("L"), (45, 37), "bilinear")
    )
    for dtype in ("uint8", "float16"):
        np.testing.assert_array_equal(given(server, dtype, saved(image)), planes(small))


@pytest.mark.parametrize("size", [(640, 480), (333, 100), (50, 203), (128, 96), (900, 2)])
def test_a_letterbox_is_padded_to_the_frame_or_to_the_stride(server, size):
    image = scene(*size)
    np.testing.assert_allclose(given(server, "letterbox", saved(image)), letterboxed(image)[0], atol=1e-7)
    np.testing.assert_allclose(given(server, "stride", saved(image)), letterboxed(image, 32)[0], atol=1e-7)
