"""A piece of tissue as the aligner sees it: how dense it is, whatever its stain's colours."""

import math
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_patcher.geometry import Box, Grid, Pixels, Points, sample_nearest
from napari_patcher.progress import Progress, each, silent
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import (
    Floats,
    Region,
    closed,
    distance_to,
    grown,
    opened,
    shrunk,
    touching,
    window_of,
)
from napari_patcher.slides.tissue import density_of, find_pieces, tissue_in

DENSITY, TISSUE, SEEN = range(3)
"""A view's layers. What lies beyond the slide's edge, or in another piece, is not seen."""

FINEST_RADIUS = 320
"""A piece's radius in the pixels of its view, where the slide has that many."""
MOST_PIECES = 40
"""Of more pieces than this on one slide, only the largest are aligned."""
MARGIN = 0.25
"""The glass read around a piece, in radii."""
GAP = 0.03
"""Holes narrower than twice this many radii count as tissue."""
FRAME_SHARE = 0.93
"""No section fills this much of a rectangle; a disc fills 0.79."""
SPECK = 0.03
"""A neighbour with less than this share of a piece's area isn't hidden in its view."""
NEAR = 0.12
"""A fragment within this many radii of a larger piece is aligned with it."""


@dataclass(eq=False)
class View:
    """One piece, or what is left of it. `layers` lie on `grid`, and run from 0 to 255."""

    grid: Grid
    layers: Pixels
    whole: bool = True
    centre: Points = field(init=False)
    radius: float = field(init=False)
    """The root mean square of the tissue's distance from `centre`, in slide pixels."""
    area: float = field(init=False)
    _halves: list[Pixels] = field(init=False)

    def __post_init__(self) -> None:
        self.centre, self.radius, self.area = _extent(self.tissue, self.grid)
        self._halves = [self.layers]
        while min(self._halves[-1].shape[:2]) > 4:
            self._halves.append(cv2.pyrDown(self._halves[-1]))

    @property
    def tissue(self) -> Region:
        return self.layers[..., TISSUE] > 127

    @property
    def box(self) -> Box:
        return _box_of(self.tissue, self.grid)

    def sample(self, points: NDArray[Any], step: float) -> Floats:
        """Return the layers, from 0 to 1, at a picture of slide points about `step` apart."""
        level = math.floor(math.log2(step / self.grid.step) + 0.25)
        level = min(max(level, 0), len(self._halves) - 1)
        # Halving keeps the centre of the first pixel where it is.
        x, y = self.grid.to_slide((0, 0))
        indices = cv2.subtract(points.astype(np.float32, copy=False), (x, y, 0, 0))
        indices *= 1 / (self.grid.step * 2**level)
        return cv2.remap(self._halves[level], indices, None, cv2.INTER_LINEAR) * np.float32(1 / 255)

    def only(self, region: Region) -> "View":
        """Return the view of a part of this piece's tissue, with the glass around that part."""
        own = distance_to(region) < distance_to(self.tissue & ~region)
        return View(self.grid, self.layers * own[..., None], whole=False)


def views_of(slide: Slide, progress: Progress = silent) -> list[View]:
    """Return the slide's pieces from left to right."""
    numbers = _joined(find_pieces(slide))
    areas = np.bincount(numbers.ravel())
    largest = [n for n in np.argsort(-areas) if n and areas[n]][:MOST_PIECES]
    views = [_read(slide, numbers, n) for n, _ in each(largest, progress, "Reading the pieces")]
    return sorted(views, key=lambda view: tuple(view.centre))


def nearest(views: list[View], point: Points) -> View:
    """Return the piece whose tissue is nearest to a slide point."""

    def distance(view: View) -> float:
        tissue = view.grid.to_slide(2 * np.argwhere(view.tissue[::2, ::2])[:, ::-1])
        return float(np.linalg.norm(tissue - point, axis=1).min(initial=np.inf))

    return min(views, key=distance)


def _joined(numbers: NDArray[np.int32]) -> NDArray[np.int32]:
    """Give fragments the number of a larger piece beside them: pale tissue falls apart easily."""
    areas = np.bincount(numbers.ravel())
    owners = np.arange(len(areas), dtype=np.int32)
    boxes = ndimage.find_objects(numbers)
    for number in (np.argsort(-areas[1:]) + 1)[:MOST_PIECES]:
        if owners[number] != number or not (box := boxes[number - 1]):
            continue
        own = numbers[box] == number
        reach = math.ceil(NEAR * _extent(own, Grid(0, 0, own.shape[1], own.shape[0], 1))[1])
        around = numbers[tuple(slice(max(0, s.start - reach), s.stop + reach) for s in box)]
        for other in np.unique(around[distance_to(around == number) <= reach]):
            if other and owners[other] == other and areas[other] < areas[number] / 2:
                owners[other] = number
    return owners[numbers]


def _read(slide: Slide, numbers: NDArray[np.int32], number: int) -> View:
    own = numbers == number
    rows, columns = numbers.shape
    coarse = Grid(0, 0, columns, rows, max(slide.width, slide.height) / max(rows, columns))
    _, radius, _ = _extent(own, coarse)
    box = _box_of(own, coarse).grown(MARGIN * radius)
    grid = Grid.over(box, max(1.0, radius / FINEST_RADIUS))
    rgb = slide.read_grid(grid)
    found = sample_nearest(numbers, slide.box, grid)
    own = found == number
    distance = distance_to(own)
    areas = np.bincount(numbers.ravel())
    others = (areas >= SPECK * areas[number])[found] & (found > 0) & ~own
    seen = _within(slide.box, grid) & (distance <= distance_to(others))
    glass, gap = glass_colour(rgb), max(1, round(GAP * radius / grid.step))
    # Lacy tissue shows better here than in the overview that the pieces were found on.
    tissue = touching(closed(own | tissue_in(rgb, glass), gap) & seen, own)
    if (frame := _frame_of(tissue)) is not None:
        seen, glass = seen & frame, glass_colour(rgb[frame][None])
    density = cv2.transform(density_of(rgb, glass), np.full((1, 3), 1 / 3))
    ranks = _evened(density, tissue)
    # Pale matter beside the tissue may be more of it, but dense matter is ink, and moves freely.
    ink = grown(opened(~tissue & (ranks > 127), 1), gap // 2 + 1) & ~tissue
    near = (distance_to(tissue) <= 4 * gap) & ~ink
    layers = [ranks * near, tissue * np.uint8(255), seen * np.uint8(255)]
    return View(grid, cv2.merge(layers) * seen[..., None])


def _frame_of(tissue: Region) -> Region | None:
    """Return the rectangle that the tissue fills, if it does: its outline is then only a crop's."""
    if not tissue.any():
        return None
    hull = cv2.convexHull(cv2.findNonZero(tissue.view(np.uint8)))
    short, long = sorted(cv2.minAreaRect(hull)[1])
    if short <= max(long / 2, 16) or cv2.contourArea(hull) < FRAME_SHARE * short * long:
        return None
    return shrunk(cv2.fillConvexPoly(np.zeros(tissue.shape, np.uint8), hull, 1).view(bool), 2)


def _box_of(region: Region, grid: Grid) -> Box:
    return grid.cropped(window_of(region)).box


def _within(box: Box, grid: Grid) -> Region:
    return sample_nearest(np.ones((1, 1), bool), box, grid)


def _evened(density: Floats, tissue: Region) -> Pixels:
    """Replace densities by their ranks, so that a pale stain has the contrast of a dark one."""
    levels = cv2.convertScaleAbs(cv2.sqrt(density), alpha=150)
    counts = np.bincount(levels[tissue], minlength=256).astype(float)
    counts[: round(150 * math.sqrt(0.015))] = 0  # The noise of the glass deserves no contrast.
    return cv2.LUT(levels, (255 * np.cumsum(counts) / max(counts.sum(), 1)).astype(np.uint8))


def _extent(region: Region, grid: Grid) -> tuple[Points, float, float]:
    """Return a region's centre, radius and area on the slide."""
    moments = cv2.moments(region.view(np.uint8), binaryImage=True)
    count = max(moments["m00"], 1)
    centre = grid.to_slide((moments["m10"] / count, moments["m01"] / count))
    radius = max(1.0, math.sqrt((moments["mu20"] + moments["mu02"]) / count))
    return centre, radius * grid.step, count * grid.step**2
