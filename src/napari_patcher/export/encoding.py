"""Turning pixels into image files that hold nothing else: no tags, no profile, no dates."""

import io
import struct

import cv2
import imagecodecs
import numpy as np
from isal import isal_zlib

from napari_patcher.export.options import ImageFormat
from napari_patcher.geometry import Pixels

ENDINGS: dict[ImageFormat, str] = {"png": "png", "tiff": "tif", "jpeg": "jpg"}
JPEG_QUALITY = 95
_PNG_SIGNATURE, _PNG_AVERAGE_FILTER = b"\x89PNG\r\n\x1a\n", 3
_PNG_COLOUR_TYPES = {1: 0, 3: 2}
_DEFLATE_LEVEL, _WINDOW_BITS = 1, 12
"""Tissue seldom repeats itself: looking harder or further saves 2%, and takes a third longer."""


def encode(pixels: Pixels, image_format: ImageFormat) -> bytes:
    if image_format == "png":
        return encode_png(pixels)
    if image_format == "jpeg":
        return bytes(imagecodecs.jpeg8_encode(pixels, level=JPEG_QUALITY, subsampling="444"))
    import tifffile

    file = io.BytesIO()
    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb",
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        metadata=None,
        software=False,
        maxworkers=1,
    )
    return file.getvalue()


def encode_png(pixels: Pixels) -> bytes:
    """Encode grey or RGB, with ISA-L's Deflate, which no PNG library for Python uses.

    On tissue, imagecodecs' and OpenCV's PNG take over twice as long, and their files are larger.
    """
    height, width, channels = np.atleast_3d(pixels).shape
    padded = cv2.copyMakeBorder(pixels.reshape(height, -1), 1, 0, channels, 0, cv2.BORDER_CONSTANT)
    own, left, above = padded[1:, channels - 1 :], padded[1:, :-channels], padded[:-1, channels:]
    rows = np.empty(own.shape, np.uint8)
    cv2.addWeighted(left, 0.5, above, 0.5, -0.25, rows[:, 1:])  # their average, rounded down
    np.subtract(own, rows, out=rows)
    rows[:, 0] = _PNG_AVERAGE_FILTER
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOUR_TYPES[channels], 0, 0, 0),
        b"IDAT": isal_zlib.compress(rows.data, _DEFLATE_LEVEL, _WINDOW_BITS),
        b"IEND": b"",
    }
    parts = [_PNG_SIGNATURE]
    for kind, content in chunks.items():
        check = isal_zlib.crc32(content, isal_zlib.crc32(kind))
        parts += [struct.pack(">I", len(content)), kind, content, struct.pack(">I", check)]
    return b"".join(parts)
