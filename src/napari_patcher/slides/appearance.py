"""Comparing slides by their pixels, where their files differ."""

import base64
import math
import zlib
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Pixels

if TYPE_CHECKING:
    from napari_patcher.slides.base import Slide

# An appearance is saved with a slide's work, so its layout may never change.
_THUMBNAIL_PX, _OVERVIEW_FACTOR = 16, 4
_DETAIL_COUNT, _DETAIL_PX = 12, 48
_DETAIL = np.dtype([("cell", "<u2"), ("grey", "u1", (6, 6))])

_THUMBNAIL_TOLERANCE, _DETAIL_TOLERANCE = 16, 2.0
_MOST_PIXELS_COMPARED = 64_000_000
_COMPARED_PX, _LEAST_CORRELATION = 32, 0.8


class _Appearance(NamedTuple):
    size: str
    thumbnail: Pixels
    details: dict[int, Pixels]
    """Small grey views of the tissue at full resolution, by the overview's cell that each is in."""


def appearance_of(slide: "Slide") -> str:
    """Return a slide's size, a thumbnail and a few close views of its tissue, as ASCII text.

    The thumbnail tells stains apart. The close views tell serial sections, which share an outline
    but no nuclei.
    """
    coarse_step = 2 ** max(2, math.ceil(math.log2(max(slide.width, slide.height) / _THUMBNAIL_PX)))
    coarse = Grid.over(slide.box, coarse_step)
    grid = Grid.over(coarse.box, coarse_step // _OVERVIEW_FACTOR)
    # Programs round a level's size differently, which matters less on a finer level.
    finer = slide.read_grid(Grid.over(coarse.box, max(1, grid.step // _OVERVIEW_FACTOR)))
    overview = cv2.resize(finer, grid.shape[::-1], interpolation=cv2.INTER_AREA)
    thumbnail = cv2.resize(overview, coarse.shape[::-1], interpolation=cv2.INTER_AREA)
    details = np.array(
        [(cell, _detail(slide, grid, cell)) for cell in _tissue_cells(overview)], _DETAIL
    )
    packed = (base64.b64encode(zlib.compress(part.tobytes())) for part in (thumbnail, details))
    return ":".join([f"{slide.width}x{slide.height}", *map(bytes.decode, packed)])


def looks_same(a: str, b: str) -> bool:
    """Return whether two `Slide.appearance` strings show the same scan, however it was encoded."""
    try:
        first, second = _parsed(a), _parsed(b)
    except (ValueError, zlib.error):
        return False
    if first.size != second.size or first.thumbnail.shape != second.thumbnail.shape:
        return False
    if cv2.absdiff(first.thumbnail, second.thumbnail).max() > _THUMBNAIL_TOLERANCE:
        return False
    shared = first.details.keys() & second.details.keys()
    differences = [cv2.absdiff(first.details[cell], second.details[cell]).mean() for cell in shared]
    return bool(shared) and bool(np.mean(differences) <= _DETAIL_TOLERANCE)


def is_reduced_copy(small: "Slide", large: "Slide") -> bool:
    """Return whether `small` shows the whole of `large`, at half its size or less."""
    if not has_reduced_shape((small.width, small.height), (large.width, large.height)):
        return False
    # Among large scans the proportions say enough, where the pixels would take long to compare.
    stored = [level.width * level.height for level in large.levels if not level.computed]
    is_thumbnail_sized = large.width >= 8 * small.width
    if stored[0 if is_thumbnail_sized else -1] > _MOST_PIXELS_COMPARED:
        return True
    first, second = (_grey_overview(slide) for slide in (small, large))
    return bool(cv2.matchTemplate(first, second, cv2.TM_CCOEFF_NORMED)[0, 0] > _LEAST_CORRELATION)


def has_reduced_shape(small: tuple[int, int], large: tuple[int, int]) -> bool:
    """Return whether one width and height are the other's, divided by two or more and rounded."""
    ratio = max(large) / max(small)
    fits = all(abs(long / ratio - short) <= 2 for long, short in zip(large, small, strict=True))
    return fits and ratio > 1.9


def _tissue_cells(overview: Pixels) -> list[int]:
    """Return a few dark cells in a fixed, scattered order, so that noise changes few of them."""
    grey = cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY).ravel()
    dark = np.flatnonzero(grey <= (int(grey.min()) + int(grey.max())) / 2).tolist()
    return sorted(dark, key=lambda cell: zlib.crc32(str(cell).encode()))[:_DETAIL_COUNT]


def _detail(slide: "Slide", grid: Grid, cell: int) -> Pixels:
    row, column = divmod(cell, grid.columns)
    x, y = (int(centre) - _DETAIL_PX // 2 for centre in grid.to_slide((column, row)))
    grey = cv2.cvtColor(slide.read(0, x, y, _DETAIL_PX, _DETAIL_PX), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, _DETAIL["grey"].shape, interpolation=cv2.INTER_AREA)


def _parsed(appearance: str) -> _Appearance:
    size, *packed = appearance.split(":")
    thumbnail, details = (zlib.decompress(base64.b64decode(part)) for part in packed)
    by_cell = {int(cell): grey.copy() for cell, grey in np.frombuffer(details, _DETAIL)}
    return _Appearance(size, np.frombuffer(thumbnail, np.uint8), by_cell)


def _grey_overview(slide: "Slide") -> Pixels:
    step = max(1, max(slide.width, slide.height) / (8 * _COMPARED_PX))
    grey = cv2.cvtColor(slide.read_grid(Grid.over(slide.box, step)), cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, (_COMPARED_PX, _COMPARED_PX), interpolation=cv2.INTER_AREA)
