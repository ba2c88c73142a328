"""The image of one piece of tissue that registration works on, free of its stain's colours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from napari_patcher.geometry import Box, Grid, Pixels, Points, sample_nearest
from napari_patcher.masks.model import EPITHELIUM, GLASS, Mask
from napari_patcher.progress import Progress, each, part, silent
from napari_patcher.segmentation.segmenter import Segmenter
from napari_patcher.slides.background import glass_colour
from napari_patcher.slides.base import Slide
from napari_patcher.slides.regions import (
    Floats,
    Region,
    closed,
    distance_to,
    grown,
    nearest_in,
    opened,
    parts_of,
    shrunk,
    touching,
    window_of,
)
from napari_patcher.slides.tissue import density_of, tissue_in
from napari_patcher.stains.registration.network_features import FeatureMap, feature_map_of
from napari_patcher.stains.stations import Stations

DENSITY, TISSUE, VALID, BAND = range(4)
"""The channels: optical density by its rank, the tissue, the valid pixels, and the epithelium.
A pixel beyond the slide's edge, or in another piece, is not valid."""

OVERVIEW_PIXELS = 2e6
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
    stations: Stations
    segmenter: Segmenter
    part_of: "PieceImage | None" = None
    """The piece, where this is only the part of it that its first partner left uncovered."""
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
    def whole(self) -> "PieceImage":
        return self.part_of or self

    @property
    def is_whole(self) -> bool:
        return self.part_of is None

    @property
    def tissue(self) -> Region:
        return self.channels[..., TISSUE] > 127

    @property
    def box(self) -> Box:
        return _box_of(self.tissue, self.grid)

    @cached_property
    def feature_map(self) -> FeatureMap:
        if self.part_of:
            return self.part_of.feature_map
        return feature_map_of(self.segmenter, self.box)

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
        stations = _stations_in(own, self.grid, self.stations)
        channels = self.channels * own[..., None]
        return PieceImage(self.grid, channels, stations, self.segmenter, self.whole)


def read_pieces(
    slide: Slide,
    mask: Mask | None = None,
    progress: Progress = silent,
    joined: Sequence[Points] = (),
) -> list[PieceImage]:
    """Return the slide's pieces from left to right. The mask says where they are, however pale.

    Without a mask, the automatic one is made. The pieces at each two points in `joined` are one.
    """
    segmenter = Segmenter(slide)
    mask = mask or segmenter.first_mask(part(progress, 0, 0.7))
    mask = replace(mask, pieces=[replace(piece, included=True) for piece in mask.pieces])
    stations = Stations.of_mask(mask, slide.mpp)
    piece_labels = _with_fragments_merged(_numbered_tissue(mask))
    for points in joined:
        first, second = _labels_nearest(points, piece_labels, _overview_grid(mask))
        piece_labels[piece_labels == second] = first
    areas = np.bincount(piece_labels.ravel())
    largest = [n for n in np.argsort(-areas) if n and areas[n]][:MOST_PIECES]
    images = [
        _read_piece(segmenter, mask, stations, piece_labels, n)
        for n, _ in each(largest, part(progress, 0.7, 1), "Reading the pieces")
    ]
    return sorted(images, key=lambda image: tuple(image.centre))


def nearest_piece(images: list[PieceImage], point: Points) -> PieceImage:
    """Return the piece whose tissue is nearest to a slide point."""

    def distance(image: PieceImage) -> float:
        tissue = image.grid.to_slide(2 * np.argwhere(image.tissue[::2, ::2])[:, ::-1])
        return float(np.linalg.norm(tissue - point, axis=1).min(initial=np.inf))

    return min(images, key=distance)


def _overview_grid(mask: Mask) -> Grid:
    return Grid.over(mask.box, max(1, math.sqrt(mask.width * mask.height / OVERVIEW_PIXELS)))


def _numbered_tissue(mask: Mask) -> NDArray[np.int32]:
    """Return an overview with a number for each piece. Pieces whose tissue touches share one."""
    grid = _overview_grid(mask)
    owners = np.zeros(grid.shape, np.int32)
    for number, piece in enumerate(mask.pieces, start=1):
        window = grid.window(piece.grid.box)
        own = sample_nearest(piece.labels, piece.grid.box, grid.cropped(window)) != GLASS
        owners[window][own] = number
    tissue = owners > 0
    parts, areas = parts_of(tissue)
    count = len(mask.pieces) + 1
    links = sparse.coo_array(
        (np.ones(tissue.sum()), (owners[tissue], parts[tissue])), (count, len(areas))
    ).tocsr()
    groups = sparse.csgraph.connected_components(links @ links.T, directed=False)[1]
    return groups.astype(np.int32)[owners]


def _labels_nearest(points: Points, piece_labels: NDArray[np.int32], grid: Grid) -> list[int]:
    last = grid.columns - 1, grid.rows - 1
    columns, rows = np.rint(grid.from_slide(points)).astype(int).clip(0, last).T
    return list(piece_labels.take(nearest_in(piece_labels > 0)[rows, columns]))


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


def _read_piece(
    segmenter: Segmenter,
    mask: Mask,
    stations: Stations,
    piece_labels: NDArray[np.int32],
    number: int,
) -> PieceImage:
    slide = segmenter.slide
    own, coarse = piece_labels == number, _overview_grid(mask)
    _, radius, _ = _centre_radius_area(own, coarse)
    box = _box_of(own, coarse).grown(MARGIN_RADII * radius)
    grid = Grid.over(box, max(1.0, radius / RADIUS_PX))
    rgb = slide.read_grid(grid)
    fine_labels = sample_nearest(piece_labels, coarse.box, grid)
    own = fine_labels == number
    distance = distance_to(own)
    areas = np.bincount(piece_labels.ravel())
    others = (areas >= SPECK_SHARE * areas[number])[fine_labels] & (fine_labels > 0) & ~own
    valid = _pixels_within(slide.box, grid) & (distance <= distance_to(others))
    glass, closing_px = glass_colour(rgb), max(1, round(CLOSING_RADII * radius / grid.step))
    # Colour adds the lacy tissue that the mask has missed.
    tissue = touching(closed(own | tissue_in(rgb, glass), closing_px) & valid, own)
    if (crop := _crop_rectangle(tissue)) is not None:
        valid, glass = valid & crop, glass_colour(rgb[crop][None])
    density = cv2.transform(density_of(rgb, glass), np.full((1, 3), 1 / 3))
    ranks = _equalised(density, tissue)
    # Pale matter beside the tissue may be more of it, but dense matter is ink, and moves freely.
    ink = grown(opened(~tissue & (ranks > 127), 1), closing_px // 2 + 1) & ~tissue
    near = (distance_to(tissue) <= 4 * closing_px) & ~ink
    band = tissue & (mask.render(grid) == EPITHELIUM)
    channels = [ranks * near, *(region * np.uint8(255) for region in (tissue, valid, band))]
    own_stations = _stations_in(tissue & valid, grid, stations)
    return PieceImage(grid, cv2.merge(channels) * valid[..., None], own_stations, segmenter)


def _stations_in(region: Region, grid: Grid, stations: Stations) -> Stations:
    indices = grid.from_slide(stations.centres).T[::-1]
    return stations[ndimage.map_coordinates(region, indices, order=0, mode="grid-constant")]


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
