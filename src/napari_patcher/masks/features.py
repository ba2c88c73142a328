"""How each small cell of a piece looks: its stain, its texture and its depth below the surface."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Grid, Pixels, sample_nearest
from napari_patcher.masks.anatomy import Surface, blurred, body_of
from napari_patcher.slides.base import Slide
from napari_patcher.slides.tissue import (
    Floats,
    Region,
    density_of,
    glass_colour,
    tissue_in,
)

FINE_MPP = 2.4
"""Pieces are looked at where a nucleus is about three pixels wide. A cell is 2 × 2 of these."""
MOST_FINE_PIXELS = 1.5e6
UNSCALED_LENGTH = 1100
"""Where the scale is unknown, a piece is looked at no longer than this many fine pixels."""
UNSCALED_THUMBNAIL = 700
"""An unscaled image shorter than this is taken for a thumbnail, and enlarged."""
LOOKS = 24
"""How many features tell how a cell looks. One more, the last, tells its depth."""


@dataclass(frozen=True, eq=False)
class Survey:
    """All that is measured on a piece's grid. It depends on the slide alone, not on the mask."""

    grid: Grid
    """Where the cells lie."""
    tissue: Region
    """The stained pixels, on a grid twice as fine as the cells'."""
    surface: Surface
    features: NDArray[np.float16]
    """Rows × columns × (`LOOKS` + 1)."""

    @property
    def nbytes(self) -> int:
        return self.features.nbytes + self.tissue.nbytes + self.surface.nbytes

    def at(self, cells: Region) -> Floats:
        """Return a row of features for each of `cells`."""
        table = self.features.reshape(-1, LOOKS + 1)
        return table.take(np.flatnonzero(cells), axis=0).astype(np.float32)

    def sample(self, array: NDArray[Any], grid: Grid) -> NDArray[Any]:
        """Return `array`, which lies on `grid`, at the cells' centres."""
        return sample_nearest(array, grid.box, self.grid)

    def spread(self, shares: Floats, grid: Grid) -> Pixels:
        """Interpolate `shares` from 0 to 1, on the cells or the fine pixels, to 0..255 on `grid`."""
        zoom = shares.shape[0] / self.grid.rows * grid.step / self.grid.step
        shift = (zoom - 1) / 2
        return cv2.warpAffine(
            cv2.convertScaleAbs(shares, alpha=255),
            np.array([[zoom, 0, shift], [0, zoom, shift]]),
            (grid.columns, grid.rows),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )


def survey(slide: Slide, grid: Grid) -> Survey:
    """Read the part of `slide` under a piece's `grid`, and measure it."""
    step = 2 * _fine_step(slide, grid)
    columns, rows = math.ceil(grid.box.width / step), math.ceil(grid.box.height / step)
    rgb = slide.read_grid(Grid(grid.x, grid.y, 2 * columns, 2 * rows, step / 2))
    glass = glass_colour(rgb)
    tissue = tissue_in(rgb, glass)
    surface = Surface.of(body_of(_halved(tissue.astype(np.float32))))
    planes = [*_looks(density_of(rgb, glass), tissue, surface), np.log1p(surface.depth)]
    features = cv2.merge(planes).astype(np.float16)
    return Survey(Grid(grid.x, grid.y, columns, rows, step), tissue, surface, features)


def _fine_step(slide: Slide, grid: Grid) -> float:
    box = grid.box
    if slide.mpp:
        step = max(FINE_MPP / slide.mpp, 0.5)
    else:
        thumbnail = min(1, max(slide.width, slide.height) / UNSCALED_THUMBNAIL)
        step = max(max(box.width, box.height) / UNSCALED_LENGTH, thumbnail, 0.5)
    return max(step, math.sqrt(box.width * box.height / MOST_FINE_PIXELS))


def _looks(density: Floats, tissue: Region, surface: Surface) -> Iterator[Floats]:
    """Yield `LOOKS` planes. None depends on how the piece is turned."""
    # The root gives pale immunostains as much room as dense H&E.
    tone = cv2.sqrt(density + 0.01)
    # Averages count the tissue's inside alone, or the glass would make every edge look pale.
    inside = cv2.erode(tissue.view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
    weight = np.maximum(_halved(inside), surface.depth > 2.5) + np.float32(0.01)
    totals = {sigma: blurred(weight, sigma) for sigma in (0.8, 1.5, 2.5, 5)}

    def average(plane: Floats, sigma: float) -> Floats:
        return blurred(plane * weight, sigma) / totals[sigma]

    square = np.ones((3, 3), np.uint8)
    colour = _opponents(_halved(tone))
    # What is left between the nuclei: cytoplasm in epithelium, but gaps or collagen in stroma.
    between = _opponents(_halved(cv2.erode(tone, square)))
    nuclei = _opponents(_halved(cv2.dilate(tone, square)))
    for planes, sigmas in ((colour, (0.8, 2.5, 5)), (between, (1.5,)), (nuclei, (1.5,))):
        for sigma in sigmas:
            yield from (average(plane, sigma) for plane in planes)
    grain = (nuclei[0] - between[0]) / colour[0]
    yield average(grain, 1.5)
    yield average(grain, 5)
    for plane in colour[:2]:
        yield cv2.sqrt(average((plane - average(plane, 1.5)) ** 2, 2.5))
    xx, yy, xy = (average(product, 2.5) for product in _gradient_products(tone[..., 1]))
    energy = xx + yy + 1e-5
    yield cv2.sqrt(energy)
    yield cv2.magnitude(xx - yy, 2 * xy) / energy  # high along fibres, low among round cells
    yield average(cv2.morphologyEx(between[0], cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)), 0.8)
    cover = _halved(tissue.astype(np.float32))
    yield blurred(cover, 0.8)
    yield blurred(_halved(tone[..., 1]), 0.6)


def _opponents(tone: Floats) -> list[Floats]:
    """Return the red tone, which shows nuclei, and two hues: blue to pink, and blue to brown."""
    red, green, blue = cv2.split(tone)
    total = red + green + blue
    return [red, (green - red) / total, (blue - green) / total]


def _gradient_products(plane: Floats) -> list[Floats]:
    across, down = cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)
    return [_halved(across * across), _halved(down * down), _halved(across * down)]


def _halved(image: Floats) -> Floats:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
