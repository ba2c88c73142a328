"""Label images as PNG and JPEG files, which can only be decoded whole."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from napari_patcher.masks.files import raster
from napari_patcher.masks.files.palette import PALETTE
from napari_patcher.masks.files.raster import Raster
from napari_patcher.masks.model import Mask
from napari_patcher.slides.orientation import upright

# The plugins are called directly, since `Image.open` refuses a slide's size.


@contextmanager
def open_png(path: Path) -> Iterator[Raster]:
    with PngImageFile(path) as image:
        yield _raster_of(path, image)


@contextmanager
def open_jpeg(path: Path) -> Iterator[Raster]:
    with JpegImageFile(path) as image:
        yield _raster_of(path, image)


def png_of(path: Path, mask: Mask) -> bytes:
    """Return a PNG of the mask's labels, with a palette."""
    grid = raster.whole_grid(mask)
    raster.check_size(path, grid.columns * grid.rows)
    picture = Image.fromarray(mask.render(grid))
    picture.putpalette(PALETTE.tobytes())
    content = io.BytesIO()
    picture.save(content, "PNG", bits=8, compress_level=3)
    return content.getvalue()


def _raster_of(path: Path, image: Image.Image) -> Raster:
    # The PNG plugin's own `getexif` would decode the whole image.
    orientation = Image.Image.getexif(image).get(raster.ORIENTATION_TAG, 1)
    width, height = image.size[::-1] if orientation in raster.TRANSPOSED else image.size
    in_colour, palette = len(image.getbands()) > 1, None
    is_mask = not in_colour and image.format != "JPEG"
    if image.mode == "P" and image.palette:
        palette = raster.pack(np.frombuffer(bytes(image.palette.palette), np.uint8).reshape(-1, 3))
        is_mask = len(palette) <= raster.MOST_CLASSES
    bands = _bands(path, image, orientation)
    return Raster(width, height, bands, in_colour, palette, is_mask or None)


def _bands(path: Path, image: Image.Image, orientation: int) -> Iterator[NDArray[Any]]:
    width, height = image.size
    depth = 4 if len(image.getbands()) > 1 else 2 if "I" in image.mode else 1
    raster.check_size(path, width * height * depth)
    if orientation != 1:
        yield from raster.bands_of(upright(np.asarray(image), orientation))
        return
    rows = max(1, raster.BAND_PIXELS // width)
    for top in range(0, height, rows):
        yield np.asarray(image.crop((0, top, width, min(top + rows, height))))
