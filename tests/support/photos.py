"""Photos of our own making, each kind of file that people send, and what a person sees in one."""

import io
import struct
import zlib
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

ORIENTATION_TAG = 0x112
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]
# What a camera stores, so that the orientation gives the scene back.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def scene(width: int, height: int, seed: int = 0) -> Image.Image:
    """Patches of colour with grain, and with edges sharp enough to make a filter overshoot."""
    rng = np.random.default_rng([width, height, seed])
    patches = Image.fromarray(rng.choice(np.array([0, 60, 180, 255], np.uint8), (7, 9, 3)))
    pixels = np.asarray(patches.resize((width, height), Image.Resampling.NEAREST))
    return Image.fromarray(np.clip(pixels + rng.integers(-20, 21, pixels.shape), 0, 255).astype(np.uint8))


def saved(image: Image.Image, kind: str = "PNG", orientation: int = 1, **options: Any) -> bytes:
    if orientation > 1:
        image, exif = image.transpose(STORED_AS[orientation]), Image.Exif()
        exif[ORIENTATION_TAG] = orientation
        exif.endian = "<>"[orientation % 2]
        options["exif"] = exif.tobytes()
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width: int, height: int, rows: bytes, interlaced: bool = False, extra: bytes = b"") -> bytes:
    header = png_chunk(b"IHDR", struct.pack(">2I5B", width, height, 8, 2, 0, 0, interlaced))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + extra
        + png_chunk(b"IDAT", zlib.compress(rows))
        + png_chunk(b"IEND", b"")
    )


def _interlaced(image: Image.Image) -> bytes:
    passes = [np.asarray(image)[top::down, left::across] for left, top, across, down in ADAM7]
    return png(
        *image.size, b"".join(b"\0" + row.tobytes() for each in passes for row in each if row.size), True
    )


def _sixteen_bits(image: Image.Image) -> bytes:
    high = np.asarray(image).astype(np.uint16)
    return cv2.imencode(
        ".png", (high << 8 | 255 - high)[..., ::-1] if high.ndim == 3 else high << 8 | 255 - high
    )[1].tobytes()


def kinds(image: Image.Image) -> dict[str, bytes]:
    grey, with_alpha = image.convert("L"), image.copy()
    with_alpha.putalpha(Image.linear_gradient("L").resize(image.size))
    inks = Image.merge(
        "CMYK", [*image.convert("CMYK").split()[:3], ImageOps.invert(grey).point(lambda v: v // 3)]
    )
    return {
        "plain.jpg": saved(image, "JPEG", quality=90),
        "progressive.jpg": saved(image, "JPEG", progressive=True, subsampling="4:2:2"),
        "restarts.jpg": saved(image, "JPEG", restart_marker_rows=1, subsampling="4:4:4"),
        "grey.jpg": saved(grey, "JPEG"),
        "cmyk.jpg": saved(inks, "JPEG"),
        "rotated.jpg": saved(image, "JPEG", orientation=6),
        "motion.jpg": saved(image, "JPEG") + b"\0\0\0\x18ftypmp42" + saved(grey, "JPEG")[:99],
        "plain.png": saved(image),
        "grey.png": saved(grey),
        "one-bit.png": saved(image.convert("1")),
        "palette.png": saved(image.quantize(200), transparency=3),
        "alpha.png": saved(with_alpha),
        "grey-alpha.png": saved(with_alpha.convert("LA")),
        "interlaced.png": _interlaced(image),
        "16-bit.png": _sixteen_bits(image),
        "16-bit-grey.png": _sixteen_bits(grey),
        "rotated.png": saved(image, orientation=8),
        "plain.webp": saved(image, "WEBP"),
        "lossless.webp": saved(image, "WEBP", lossless=True, method=0),
        "alpha.webp": saved(with_alpha, "WEBP", exact=True),
        "rotated.webp": saved(image, "WEBP", orientation=5),
    }


def seen(file: bytes) -> Image.Image:
    """As transformers opens a file, except that Pillow would clip 16-bit grey to white."""
    image: Image.Image = Image.open(io.BytesIO(file))
    if image.mode == "I;16":
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return ImageOps.exif_transpose(image).convert("RGB")
