"""A patch's flags from the slide's pixels: out of focus, folded and inked."""

import math
from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Patch, Pixels
from napari_patcher.patchers.entries import Entry
from napari_patcher.patchers.folds import folded_in
from napari_patcher.patchers.result import FOLDED, INKED, OUT_OF_FOCUS, Facts
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import Floats, Region, blurred
from napari_patcher.slides.tissue import density_of, inked

FINEST_MPP, MOST_SAMPLES = 1.0, 64
"""A patch is looked at no finer than this, nor with more samples across it."""
SAMPLES_WITHOUT_SCALE = 32
LEAST_CONTEXT_UM = 200
"""A fold is told from a row of cells by its length."""
LEAST_SHARPNESS = 0.72
"""The finest detail, as a share of that twice as coarse."""
MOST_INK, MOST_FOLDED = 0.03, 0.05
"""Shares of the patch."""
BLACK_INK = 1.7
"""The least density in every channel. Melanin and chromogen are as dark, but brown."""
_LEAST_FOCUS_PX, _INK_PX = 32, 48


def with_image_flags(facts: Facts, slide: Slide, patch: Patch) -> Facts:
    """Return `facts` with the flags that the slide's pixels give, in place of any such it had."""
    flags = facts.mask_flags + image_flags(slide, patch)
    return facts if flags == facts.flags else replace(facts, flags=flags)


def flagged(entries: Iterable[Entry], slide: Slide) -> tuple[Entry, ...]:
    return tuple(replace(e, facts=with_image_flags(e.facts, slide, e.patch)) for e in entries)


def image_flags(slide: Slide, patch: Patch) -> tuple[str, ...]:
    grid = _grid_around(slide, patch)
    pixels = slide.read_grid(grid)
    own = density_of(_upright(pixels, grid, patch), slide.glass)
    found = {
        OUT_OF_FOCUS: _is_blurred(pixels, patch.side_px / grid.step, slide.glass),
        FOLDED: _share_of(patch, folded_in(pixels, slide.glass), grid) > MOST_FOLDED,
        INKED: _share_inked(own) > MOST_INK,
    }
    return tuple(flag for flag, holds in found.items() if holds)


def _grid_around(slide: Slide, patch: Patch) -> Grid:
    """Return a grid of whole pixels of a level, as interpolating would blur them."""
    side, mpp = patch.side_px, slide.mpp
    finest = FINEST_MPP / mpp if mpp else side / SAMPLES_WITHOUT_SCALE
    wanted = max(1, finest, side / MOST_SAMPLES)
    stored = slide.levels[slide.level_for(1.5 * wanted)].step
    step = stored * max(1, round(wanted / stored))
    span = max(1.5 * side, LEAST_CONTEXT_UM / mpp if mpp else 2.5 * side)
    count = max(_LEAST_FOCUS_PX + 8, math.ceil(span / step))
    left, top = (round(middle / step - count / 2) * step for middle in (patch.x, patch.y))
    return Grid(left, top, count, count, step)


def _upright(pixels: Pixels, grid: Grid, patch: Patch) -> Pixels:
    """Return a small picture of the patch."""
    span, size = patch.side_px, _INK_PX
    shrink = max(1, int(span / size / grid.step))
    small = cv2.resize(pixels, None, None, 1 / shrink, 1 / shrink, cv2.INTER_AREA)
    centre = np.subtract((patch.x, patch.y), (grid.x, grid.y)) / (shrink * grid.step) - 0.5
    matrix = cv2.getRotationMatrix2D(centre, patch.angle_deg, size * shrink * grid.step / span)
    matrix[:, 2] += (size - 1) / 2 - centre
    return cv2.warpAffine(small, matrix, (size, size), borderValue=(255, 255, 255))


def _share_of(patch: Patch, region: Region, grid: Grid) -> float:
    corners = np.rint(grid.from_slide(patch.corners)).astype(np.int32)
    inside = cv2.fillConvexPoly(np.zeros(grid.shape, np.uint8), corners, 1)
    return cv2.mean(region.view(np.uint8), inside)[0]


def _is_blurred(pixels: Pixels, side: float, glass: tuple[int, int, int]) -> bool:
    """Judge the patch's middle by its strongest detail, on which noise has the least hold."""
    margin = 4
    start = max(0, round(len(pixels) - max(_LEAST_FOCUS_PX, 0.9 * side)) // 2 - margin)
    middle = pixels[start : len(pixels) - start, start : len(pixels) - start]
    sharp = cv2.extractChannel(density_of(middle, glass), 1)
    soft, softer = blurred(sharp, 1), blurred(sharp, 2)
    fine, coarse = (
        cv2.norm(np.square(detail[margin:-margin, margin:-margin])) ** 0.5
        for detail in (sharp - soft, soft - softer)
    )
    return bool(fine < LEAST_SHARPNESS * coarse and coarse > 0.01)


def _share_inked(density: Floats) -> float:
    red, green, blue = cv2.split(cv2.blur(density, (3, 3)))
    least = cv2.min(cv2.min(red, green), blue)
    black = (least > BLACK_INK) & (blue < red + 0.15) & (green < least + 0.25)
    return float(np.mean(inked(red, green, blue) | black))
