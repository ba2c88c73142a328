"""Decoding label images a band of rows at a time, and encoding them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin, PngImagePlugin

from napari_patcher.errors import FileError
from napari_patcher.failures import reading
from napari_patcher.geometry import Box, Grid, Pixels
from napari_patcher.masks.files import formats
from napari_patcher.masks.files.runs import Runs, runs_in
from napari_patcher.masks.model import Mask
from napari_patcher.progress import Progress, silent

MOST_BYTES_AT_ONCE = 2_000_000_000
"""For what can only be decoded whole: a PNG, a JPEG, or a TIFF's strip or row of tiles."""
MOST_PIXELS = 20_000_000_000
MOST_RUNS = 20_000_000
MOST_CLASSES = 32
MOST_VALUES = 30_000
"""Even a JPEG of a mask has fewer colours than this, so a photograph is given up early."""
TRANSPARENT = -1
NOT_A_MASK = "looks like a photograph, not a mask: it has too many colours"

_BAND_PIXELS = 2**22
_TILE = 512
_LOSSY = ("JPEG", "OJPEG", "APERIO", "WEBP")
_PALETTE = np.array(list(formats.COLOURS.values()), np.uint8)


@dataclass(frozen=True, eq=False)
class LabelImage:
    """An image's values: numbers, palette indices, or colours packed as 0xRRGGBB."""

    runs: Runs
    in_colour: bool
    palette: NDArray[np.int32] | None
    """The packed colour of each index."""
    spanned: Box
    """What it covers of the slide."""


@dataclass(frozen=True)
class _Source:
    width: int
    height: int
    bands: Iterator[NDArray[Any]]
    in_colour: bool
    palette: NDArray[np.int32] | None


def read_image(path: Path, areas: Sequence[Box] = (), progress: Progress = silent) -> LabelImage:
    """Decode an image, which must have the shape of one of `areas`, if any are given."""
    opened = _tiff if path.suffix.lower() in formats.TIFF else _picture
    with reading(path, "a label image"), opened(path) as source:
        own = Box(0, 0, source.width, source.height)
        spanned = _spanned(path, own, areas) if areas else own
        return LabelImage(_runs(path, source, progress), source.in_colour, source.palette, spanned)


def is_mask_by_header(path: Path) -> bool | None:
    """Tell a mask from a slide without decoding it, or return None where only its colours can."""
    with reading(path, "an image"):
        if path.suffix.lower() in formats.TIFF:
            with tifffile.TiffFile(path) as tiff:
                page = tiff.pages.first
                if page.samplesperpixel > 1:
                    lossy = tifffile.COMPRESSION(page.compression).name.startswith(_LOSSY)
                    return False if lossy else None
                return True if tiff.series[0].size == page.size else None
        with _pillow(path) as image:
            if image.mode == "P" and image.palette:
                return True if len(image.palette.palette) <= 3 * MOST_CLASSES else None
            return None if image.format == "JPEG" or len(image.getbands()) > 1 else True


def pack(colours: NDArray[Any]) -> NDArray[np.int32]:
    """Return 8-bit RGB or RGBA colours as one number each."""
    packed = colours[..., 0].astype(np.int32) << 16
    packed |= colours[..., 1].astype(np.int32) << 8
    packed |= colours[..., 2]
    if colours.shape[-1] > 3:
        packed[colours[..., 3] < 128] = TRANSPARENT
    return packed


def png_of(path: Path, mask: Mask) -> bytes:
    grid = _whole(mask)
    _check_size(path, grid.columns * grid.rows)
    picture = Image.fromarray(mask.render(grid))
    picture.putpalette(_PALETTE.tobytes())
    content = io.BytesIO()
    picture.save(content, "PNG", bits=8, compress_level=3)
    return content.getvalue()


def tiff_of(mask: Mask) -> bytes:
    grid = _whole(mask)
    tiles = (
        mask.render(grid.cropped((slice(top, top + _TILE), slice(left, left + _TILE))))
        for top in range(0, grid.rows, _TILE)
        for left in range(0, grid.columns, _TILE)
    )
    colormap = np.zeros((3, 256), np.uint16)
    colormap[:, : len(_PALETTE)] = _PALETTE.T * np.uint16(257)
    content = io.BytesIO()
    tifffile.imwrite(
        content,
        tiles,
        shape=grid.shape,
        dtype=np.uint8,
        tile=(_TILE, _TILE),
        photometric="palette",
        colormap=colormap,
        compression="zlib",
        metadata=None,
    )
    return content.getvalue()


def _whole(mask: Mask) -> Grid:
    """Stretching a rounded size over the slide moves no pixel's centre out of its mask pixel."""
    columns, rows = (max(1, round(side / mask.step)) for side in (mask.width, mask.height))
    return Grid(0, 0, columns, rows, mask.step)


def _spanned(path: Path, image: Box, areas: Sequence[Box]) -> Box:
    """Return the area of just the image's size, or else the first of its shape."""
    fitting = [area for area in areas if _same_shape(image, area)]
    if not fitting:
        own, whole = (f"{box.width:,} × {box.height:,} px" for box in (image, areas[0]))
        cause = f"is {own}, which is not the shape of the slide, {whole}"
        raise FileError(path, f"{cause}; it must span the whole slide, at any scale")
    return min(fitting, key=lambda area: (area.width, area.height) != (image.width, image.height))


def _same_shape(image: Box, area: Box) -> bool:
    """Allow any one scale, with each side rounded either way."""
    sides = (image.width, area.width), (image.height, area.height)
    least = max((side - 1) / full for side, full in sides)
    return least <= min((side + 1) / full for side, full in sides)


def _check_size(path: Path, byte_count: int) -> None:
    if byte_count > MOST_BYTES_AT_ONCE:
        cause = f"needs {byte_count / 1e9:,.1f} GB at once, over {MOST_BYTES_AT_ONCE / 1e9:g} GB"
        raise FileError(path, f"{cause}; use a smaller scale, a tiled TIFF or GeoJSON")


def _runs(path: Path, source: _Source, progress: Progress) -> Runs:
    starts, values, top, count = [], [], 0, 0
    seen: set[int] = set()
    for band in source.bands:
        progress(top / source.height, "Reading the mask")
        band_starts, band_values = runs_in(_one_value(band))
        seen.update(np.unique(band_values).tolist())
        count += len(band_starts)
        if len(seen) > MOST_VALUES:
            raise FileError(path, NOT_A_MASK)
        if count > MOST_RUNS:
            raise FileError(
                path, f"is too speckled for a mask: over {MOST_RUNS:,} changes of value"
            )
        starts.append(band_starts + top * source.width)
        values.append(band_values)
        top += len(band)
    if top != source.height:
        raise FileError(path, "is damaged or cut short")
    return Runs(source.width, source.height, np.concatenate(starts), np.concatenate(values))


def _one_value(band: NDArray[Any]) -> NDArray[Any]:
    if band.ndim == 2:
        return band
    if band.shape[2] == 1:
        return band[..., 0]
    if band.dtype == np.uint16:
        band = band >> 8
    return pack(band[..., [0, 0, 0, 1]] if band.shape[2] == 2 else band)


def _pillow(path: Path) -> Image.Image:
    """The plugins are called directly, since `Image.open` refuses a slide's size."""
    is_png = path.suffix.lower() in formats.PNG
    return (PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile)(path)


@contextmanager
def _picture(path: Path) -> Iterator[_Source]:
    with _pillow(path) as image:
        width, height = image.size
        in_colour = len(image.getbands()) > 1
        _check_size(path, width * height * (4 if in_colour else 2 if "I" in image.mode else 1))
        rows = max(1, _BAND_PIXELS // width)
        bands = (
            np.asarray(image.crop((0, top, width, min(top + rows, height))))
            for top in range(0, height, rows)
        )
        palette = None
        if image.mode == "P" and image.palette:
            palette = pack(np.frombuffer(bytes(image.palette.palette), np.uint8).reshape(-1, 3))
        yield _Source(width, height, bands, in_colour, palette)


@contextmanager
def _tiff(path: Path) -> Iterator[_Source]:
    """Only the largest level is read, since smaller ones may hold averaged labels."""
    with tifffile.TiffFile(path) as tiff:
        page, planes = tiff.pages.first, tiff.series[0].size // tiff.pages.first.size
        width, height, samples = page.imagewidth, page.imagelength, page.samplesperpixel
        if planes > 1 or samples > 4:
            cause = (
                f"has {planes * samples} channels or planes; save the classes as one label image"
            )
            raise FileError(path, cause)
        if width * height > MOST_PIXELS:
            raise FileError(path, f"has over {MOST_PIXELS:,} pixels; use a smaller scale")
        in_planes = page.shaped[0] > 1
        rows = height if in_planes else min(height, page.tilelength or page.rowsperstrip)
        _check_size(path, rows * width * samples * -(-page.bitspersample // 8))
        blocks = iter([np.moveaxis(page.asarray(), 0, -1)]) if in_planes else _tiff_rows(page)
        step = max(1, _BAND_PIXELS // width)
        bands = (block[top : top + step] for block in blocks for top in range(0, len(block), step))
        palette = None
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            palette = pack(page.colormap.T >> (8 if page.colormap.max() > 255 else 0))
        yield _Source(width, height, bands, samples > 1, palette)


def _tiff_rows(page: tifffile.TiffPage) -> Iterator[Pixels]:
    """Yield each strip, or each row of tiles."""
    segments = page.segments(maxworkers=1, buffersize=_BAND_PIXELS)
    for top, row in groupby(segments, key=lambda segment: segment[1][2]):
        rows = min(page.tilelength or page.rowsperstrip, page.imagelength - top)
        block = np.zeros((rows, page.imagewidth, page.samplesperpixel), page.dtype)
        for tile, (_, _, _, left, _), _ in row:
            if tile is not None:  # a sparse file leaves out its empty tiles
                part = tile[0, :rows, : page.imagewidth - left]
                block[:, left : left + part.shape[1]] = part
        yield block
