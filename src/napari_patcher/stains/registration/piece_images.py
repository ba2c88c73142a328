"""The image of one piece of tissue that registration works on, free of its stain's colours."""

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

DENSITY, TISSUE, VALID = range(3)
"""The channels: optical density by its rank, the tissue mask, and the valid pixels.
A pixel beyond the slide's edge, or in another piece, is not valid."""

RADIUS_PX = 320
"""A piece's radius in the pixels of its image, where the slide has that many."""
MOST_PIECES = 40
"""Of more pieces than this on one slide, only the largest are aligned."""
MARGIN_RADII = 0.25
"""The glass read around a piece, in radii."""
CLOSING_RADII = 0.03
"""Holes narrower than twice this many radii count as tissue."""
CROP_FILL_SHARE = 0.93
"""No section fills this much of a rectangle; a disc fills 0.79."""
SPECK_SHARE = 0.03
"""A neighbouring piece with less than this share of a piece's area isn't masked out."""
FRAGMENT_DISTANCE_RADII = 0.12
"""A fragment within this many radii of a larger piece is aligned with it."""


@dataclass(eq=False)
class PieceImage:
    """An image of one piece, or of a part of it. `channels` lie on `grid`, and run to 255."""

    grid: Grid
    channels: Pixels
    is_whole: bool = True
    """False for the part of a piece that its first partner left uncovered."""
    centre: Points = field(init=False)
    radius: float = field(init=False)
    """The root mean square of the tissue's distance from `centre`, in slide pixels."""
    area: float = field(init=False)
    _pyramid: list[Pixels] = field(init=False)

    def __post_init__(self) -> None:
        self.centre, self.radius, self.area = _centre_radius_area(self.tissue, self.grid)
        self._pyramid = [self.channels]
        while min(self._pyramid[-1].shape[:2]) > 4:
            self._pyramid.append(cv2.pyrDown(self._pyramid[-1]))

    @property
    def tissue(self) -> Region:
        return self.channels[..., TISSUE] > 127

    @property
    def box(self) -> Box:
        return _box_of(self.tissue, self.grid)

    def sample(self, points: NDArray[Any], step: float) -> Floats:
        """Return the channels, from 0 to 1, at a 2-D array of slide points `step` apart."""
        level = math.floor(math.log2(step / self.grid.step) + 0.25)
        level = min(max(level, 0), len(self._pyramid) - 1)
        # Halving keeps the centre of the first pixel where it is.
        x, y = self.grid.to_slide((0, 0))
        indices = cv2.subtract(points.astype(np.float32, copy=False), (x, y, 0, 0))
        indices *= 1 / (self.grid.step * 2**level)
        return cv2.remap(self._pyramid[level], indices, None, cv2.INTER_LINEAR) * np.float32(
            1 / 255
        )

    def restricted_to(self, region: Region) -> "PieceImage":
        """Return the image of a part of this piece's tissue, with the glass around that part."""
        own = distance_to(region) < distance_to(self.tissue & ~region)
        return PieceImage(self.grid, self.channels * own[..., None], is_whole=False)


def read_pieces(slide: Slide, progress: Progress = silent) -> list[PieceImage]:
    """Return the slide's pieces from left to right."""
    piece_labels = _with_fragments_merged(find_pieces(slide))
    areas = np.bincount(piece_labels.ravel())
    largest = [n for n in np.argsort(-areas) if n and areas[n]][:MOST_PIECES]
    images = [
        _read_piece(slide, piece_labels, n)
        for n, _ in each(largest, progress, "Reading the pieces")
    ]
    return sorted(images, key=lambda image: tuple(image.centre))


def nearest_piece(images: list[PieceImage], point: Points) -> PieceImage:
    """Return the piece whose tissue is nearest to a slide point."""

    def distance(image: PieceImage) -> float:
        tissue = image.grid.to_slide(2 * np.argwhere(image.tissue[::2, ::2])[:, ::-1])
        return float(np.linalg.norm(tissue - point, axis=1).min(initial=np.inf))

    return min(images, key=distance)


def _with_fragments_merged(piece_labels: NDArray[np.int32]) -> NDArray[np.int32]:
    """Return piece labels in which each fragment has that of a larger piece beside it.

    Pale tissue falls apart easily when it is thresholded.
    """
    areas = np.bincount(piece_labels.ravel())
    merged_into = np.arange(len(areas), dtype=np.int32)
    boxes = ndimage.find_objects(piece_labels)
    for number in (np.argsort(-areas[1:]) + 1)[:MOST_PIECES]:
        if merged_into[number] != number or not (box := boxes[number - 1]):
            continue
        own = piece_labels[box] == number
        reach = math.ceil(
            FRAGMENT_DISTANCE_RADII
            * _centre_radius_area(own, Grid(0, 0, own.shape[1], own.shape[0], 1))[1]
        )
        around = piece_labels[tuple(slice(max(0, s.start - reach), s.stop + reach) for s in box)]
        for other in np.unique(around[distance_to(around == number) <= reach]):
            if other and merged_into[other] == other and areas[other] < areas[number] / 2:
                merged_into[other] = number
    return merged_into[piece_labels]


def _read_piece(slide: Slide, piece_labels: NDArray[np.int32], number: int) -> PieceImage:
    own = piece_labels == number
    rows, columns = piece_labels.shape
    coarse = Grid(0, 0, columns, rows, max(slide.width, slide.height) / max(rows, columns))
    _, radius, _ = _centre_radius_area(own, coarse)
    box = _box_of(own, coarse).grown(MARGIN_RADII * radius)
    grid = Grid.over(box, max(1.0, radius / RADIUS_PX))
    rgb = slide.read_grid(grid)
    fine_labels = sample_nearest(piece_labels, slide.box, grid)
    own = fine_labels == number
    distance = distance_to(own)
    areas = np.bincount(piece_labels.ravel())
    others = (areas >= SPECK_SHARE * areas[number])[fine_labels] & (fine_labels > 0) & ~own
    valid = _pixels_within(slide.box, grid) & (distance <= distance_to(others))
    glass, closing_px = glass_colour(rgb), max(1, round(CLOSING_RADII * radius / grid.step))
    # Lacy tissue shows better here than in the overview that the pieces were found on.
    tissue = touching(closed(own | tissue_in(rgb, glass), closing_px) & valid, own)
    if (crop := _crop_rectangle(tissue)) is not None:
        valid, glass = valid & crop, glass_colour(rgb[crop][None])
    density = cv2.transform(density_of(rgb, glass), np.full((1, 3), 1 / 3))
    ranks = _equalised(density, tissue)
    # Pale matter beside the tissue may be more of it, but dense matter is ink, and moves freely.
    ink = grown(opened(~tissue & (ranks > 127), 1), closing_px // 2 + 1) & ~tissue
    near = (distance_to(tissue) <= 4 * closing_px) & ~ink
    channels = [ranks * near, tissue * np.uint8(255), valid * np.uint8(255)]
    return PieceImage(grid, cv2.merge(channels) * valid[..., None])


def _crop_rectangle(tissue: Region) -> Region | None:
    """Return the rectangle that the tissue fills, if it does: its outline is then only a crop's."""
    if not tissue.any():
        return None
    hull = cv2.convexHull(cv2.findNonZero(tissue.view(np.uint8)))
    short, long = sorted(cv2.minAreaRect(hull)[1])
    if short <= max(long / 2, 16) or cv2.contourArea(hull) < CROP_FILL_SHARE * short * long:
        return None
    return shrunk(cv2.fillConvexPoly(np.zeros(tissue.shape, np.uint8), hull, 1).view(bool), 2)


def _box_of(region: Region, grid: Grid) -> Box:
    return grid.cropped(window_of(region)).box


def _pixels_within(box: Box, grid: Grid) -> Region:
    return sample_nearest(np.ones((1, 1), bool), box, grid)


def _equalised(density: Floats, tissue: Region) -> Pixels:
    """Return densities as their ranks, which gives a pale stain the contrast of a dark one."""
    levels = cv2.convertScaleAbs(cv2.sqrt(density), alpha=150)
    counts = np.bincount(levels[tissue], minlength=256).astype(float)
    counts[: round(150 * math.sqrt(0.015))] = 0  # The noise of the glass deserves no contrast.
    return cv2.LUT(levels, (255 * np.cumsum(counts) / max(counts.sum(), 1)).astype(np.uint8))


def _centre_radius_area(region: Region, grid: Grid) -> tuple[Points, float, float]:
    """Return a region's centre, radius and area on the slide."""
    moments = cv2.moments(region.view(np.uint8), binaryImage=True)
    count = max(moments["m00"], 1)
    centre = grid.to_slide((moments["m10"] / count, moments["m01"] / count))
    radius = max(1.0, math.sqrt((moments["mu20"] + moments["mu02"]) / count))
    return centre, radius * grid.step, count * grid.step**2
