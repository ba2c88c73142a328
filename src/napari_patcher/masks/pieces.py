"""Giving each piece of tissue its own part of the slide to hold a mask on."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Pixels, sample_nearest
from napari_patcher.masks.model import Mask, Piece

FINEST_MPP = 1.0
COARSEST_MPP = 2.2
COMFORTABLE_PIXELS = 16e6
"""A mask is made coarser, as far as `COARSEST_MPP`, until all its pieces have this many pixels."""
MOST_PIXELS = 64e6
LONGEST_SIDE = 32_000
"""OpenCV cannot resample a longer array."""
MARGIN = 0.06
"""The glass kept around a piece for painting on, as a share of the largest piece's length."""


def lay_out(numbers: NDArray[Any], box: Box, slide_box: Box, mpp: float | None) -> Mask:
    """Return a mask of glass, with a piece for each non-zero value in `numbers`.

    `numbers` is a coarse picture of the pieces that spans `box`. They are numbered from left to
    right.
    """
    found = list(np.unique(numbers[numbers != 0]))
    if not found:
        step = choose_step([], mpp)
        return Mask(round(slide_box.width), round(slide_box.height), step)
    territories = _territories(numbers, found)
    boxes = {n: _box_of(territories == n, box).clipped(slide_box) for n in found}
    step = choose_step(list(boxes.values()), mpp)
    mask = Mask(round(slide_box.width), round(slide_box.height), step)
    for number, value in enumerate(sorted(found, key=lambda n: boxes[n].centre), start=1):
        grid = Grid.over(boxes[value], step)
        # A grid's last pixel may hang over the slide's edge, with its centre outside `box`.
        own = np.pad(territories == value, 1, mode="edge")
        pixel = box.width / numbers.shape[1], box.height / numbers.shape[0]
        padded = Box(
            box.left - pixel[0], box.top - pixel[1], box.right + pixel[0], box.bottom + pixel[1]
        )
        mask.pieces.append(blank_piece(number, grid, sample_nearest(own, padded, grid)))
    return mask


def blank_piece(number: int, grid: Grid, territory: NDArray[np.bool_]) -> Piece:
    labels, strokes = np.zeros(grid.shape, np.uint8), np.zeros(grid.shape, np.uint8)
    return Piece(number, grid, territory, labels, strokes)


def choose_step(boxes: list[Box], mpp: float | None) -> int:
    """Return how many slide pixels a mask pixel spans: about 1 to 2 µm where that fits."""
    area = sum(box.width * box.height for box in boxes)
    longest = max((max(box.width, box.height) for box in boxes), default=0)
    step = math.ceil(math.sqrt(area / COMFORTABLE_PIXELS))
    if mpp:
        step = max(round(FINEST_MPP / mpp), min(step, math.floor(COARSEST_MPP / mpp)))
    needed = max(math.sqrt(area / MOST_PIXELS), longest / LONGEST_SIDE)
    return max(1, step, math.ceil(needed))


def mask_from_labels(labels: Pixels, slide_box: Box, mpp: float | None = None) -> Mask:
    """Split `labels`, which span the whole slide at any scale, into a mask's pieces."""
    shrink = min(1.0, 1024 / math.sqrt(labels.size))
    size = max(1, round(labels.shape[1] * shrink)), max(1, round(labels.shape[0] * shrink))
    tissue = cv2.resize(cv2.compare(labels, 0, cv2.CMP_GT), size, interpolation=cv2.INTER_AREA) > 0
    # Fragments that lie close together are one piece, so that one patch can span them.
    near = cv2.dilate(tissue.astype(np.uint8), np.ones((25, 25), np.uint8))
    numbers = cv2.connectedComponents(near)[1] * tissue
    mask = lay_out(numbers, slide_box, slide_box, mpp)
    for piece in mask.pieces:
        piece.labels = sample_nearest(labels, slide_box, piece.grid) * piece.territory
    return mask


def _territories(numbers: NDArray[Any], found: list[Any]) -> NDArray[Any]:
    """Spread each piece over the glass near it, as far as half-way to its neighbours."""
    longest = max(max(cv2.boundingRect((numbers == n).view(np.uint8))[2:]) for n in found)
    distance, nearest = cv2.distanceTransformWithLabels(
        (numbers == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    # OpenCV numbers the tissue's pixels from 1, in raster order.
    spread = numbers[numbers != 0][nearest - 1]
    return spread * (distance <= max(4, MARGIN * longest))


def _box_of(region: NDArray[np.bool_], box: Box) -> Box:
    x, y, width, height = cv2.boundingRect(region.view(np.uint8))
    across, down = box.width / region.shape[1], box.height / region.shape[0]
    left, top = box.left + x * across, box.top + y * down
    return Box(left, top, left + width * across, top + height * down)
