"""A slide as the list of arrays that a multiscale viewer takes."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_patcher.errors import FileError
from napari_patcher.geometry import Pixels
from napari_patcher.progress import Progress, silent
from napari_patcher.slides.base import Slide

_WARM_ROWS = 16


class DisplayLevel:
    """One level as a lazy array.

    A viewer stretches each level over the whole slide. Since a level is never padded, and its size
    is only rounded, overlays fit it to within one of its pixels in the far corner too.
    """

    dtype = np.dtype(np.uint8)
    ndim = 3

    def __init__(self, slide: Slide, level: int, icc: Callable[[], bool], shrink: int = 1) -> None:
        self._slide, self._level, self._icc, self._shrink = slide, level, icc, shrink
        size = slide.levels[level]
        self.shape = (max(1, size.height // shrink), max(1, size.width // shrink), 3)
        self.size = math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any) -> Pixels:
        down, across, channels = _three_keys(key)
        rows = np.asarray(np.arange(self.shape[0])[down])
        columns = np.asarray(np.arange(self.shape[1])[across])
        if not rows.size or not columns.size:
            return np.empty((*rows.shape, *columns.shape, 3), np.uint8)[..., channels]
        top, left = int(rows.min()), int(columns.min())
        height, width = int(rows.max()) + 1 - top, int(columns.max()) + 1 - left
        pixels = self._read(left, top, width, height)
        for axis, wanted in ((1, columns - left), (0, rows - top)):
            if not np.array_equal(wanted, np.arange(pixels.shape[axis])):
                pixels = pixels.take(wanted, axis)
        return pixels[..., channels]

    def _read(self, x: int, y: int, width: int, height: int) -> Pixels:
        pixels = self._slide.read(self._level, *(n * self._shrink for n in (x, y, width, height)))
        if self._shrink > 1:
            pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
        return shown(self._slide, pixels, self._icc())


def display_levels(slide: Slide, icc: Callable[[], bool] = lambda: False) -> list[DisplayLevel]:
    """Return the slide's levels, the largest first and the last small. Nothing is read yet.

    `icc` is asked at each read whether to apply the slide's ICC profile.
    """
    return [DisplayLevel(slide, level, icc) for level in range(len(slide.levels))]


def halved_levels(slide: Slide, icc: Callable[[], bool]) -> list[DisplayLevel]:
    """Return `display_levels` with halves in their gaps.

    A viewer takes the first level that is finer than the screen, which in a pyramid of quarters
    has up to 16 times the screen's pixels.
    """
    levels = []
    for level, (size, coarser) in enumerate(pairwise((*slide.levels, slide.levels[-1]))):
        shrinks = (1, 2) if coarser.step >= 3 * size.step else (1,)
        levels += [DisplayLevel(slide, level, icc, shrink) for shrink in shrinks]
    return levels


def shown(slide: Slide, pixels: Pixels, icc: bool) -> Pixels:
    """Return a slide's pixels for the screen. Unlike an export, it gets by a damaged profile."""
    with suppress(FileError):
        return slide.in_srgb(pixels) if icc else pixels
    return pixels


def warm_up(slide: Slide, progress: Progress = silent) -> None:
    """Read the smallest level, so that a viewer need not: without a pyramid that reads the file."""
    last, level = len(slide.levels) - 1, slide.levels[-1]
    # From fine to coarse, so that no single read is long and progress is steady.
    first = next(index for index, other in enumerate(slide.levels) if other.stored == level.stored)
    for index in range(min(first + 1, last), last + 1):
        size = slide.levels[index]
        for top in range(0, size.height, _WARM_ROWS):
            progress(top / size.height if index <= first + 1 else 1.0, "Reading the slide")
            slide.read(index, 0, top, size.width, min(_WARM_ROWS, size.height - top))


def _three_keys(key: Any) -> tuple[Any, ...]:
    keys = list(key) if isinstance(key, tuple) else [key]
    at = next((index for index, part in enumerate(keys) if part is Ellipsis), len(keys))
    before, after = keys[:at], keys[at + 1 :]
    return (*before, *[slice(None)] * (3 - len(before) - len(after)), *after)
