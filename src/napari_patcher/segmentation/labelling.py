"""From the network's probabilities to a piece's labels."""

import cv2
import numpy as np

from napari_patcher.geometry import Grid, Pixels
from napari_patcher.masks.model import EPITHELIUM, GLASS, STROMA
from napari_patcher.segmentation.prediction import Prediction
from napari_patcher.slides.regions import (
    Floats,
    Region,
    distance_to,
    filled,
    grown,
    parts_of,
    resampled,
    touching,
)

LIKELY = 0.45
"""Dice is highest at a threshold of about half itself, and a missed band costs more than a wide."""
SURE, FAIRLY_SURE = 0.8, 0.6
"""A stretch is kept if a little of it is sure, or much of its surface fairly sure. The wide view
cannot see a very thin band, which is therefore never sure."""
LONG_STRETCH = 300
NEAR_THE_BAND = 20
"""Ridges that are cut across lie within this many of the prediction's pixels (100 µm) of it."""
SMALLEST_STRETCH, LARGEST_HOLE, SMALLEST_STROMA = 40, 30, 150
"""Areas in the prediction's pixels, of which each is about 25 µm²."""


def labels_from(prediction: Prediction, grid: Grid) -> Pixels:
    """Return the most probable labels on `grid`, without specks."""
    glass, epithelium, _ = cv2.split(prediction.probabilities)
    likely = epithelium > LIKELY
    band = _with_enough(likely, epithelium > SURE, SMALLEST_STRETCH)
    at_surface = grown(glass > 0.5, 3)
    band |= touching(likely, (epithelium > FAIRLY_SURE) & at_surface, LONG_STRETCH)
    band = filled(_without_buried(band, epithelium, at_surface), LARGEST_HOLE)
    tissue = filled((glass < 0.5) | band, LARGEST_HOLE)
    rest = tissue & ~band
    # Stroma on the surface would turn patches upside down, so scraps of it there are glass.
    scraps = rest & ~_with_enough(rest, ~grown(~tissue, 2), SMALLEST_STROMA)
    tissue &= ~_with_enough(scraps, grown(~tissue, 1), 1)
    labels = _outlined(tissue, 1 - glass, prediction.grid, grid) * np.uint8(STROMA)
    labels[_outlined(band, epithelium + (0.5 - LIKELY), prediction.grid, grid)] = EPITHELIUM
    rim = _outlined(grown(band, 1) & ~grown(tissue & ~band, 1), None, prediction.grid, grid)
    labels[rim & (labels == STROMA)] = GLASS
    return labels


def _without_buried(band: Region, probability: Floats, at_surface: Region) -> Region:
    """Return `band` without islands that lie far from any with a surface, unless mostly sure."""
    near = distance_to(touching(band, at_surface)) < NEAR_THE_BAND
    numbers, areas = parts_of(band)
    is_sure = np.bincount(numbers.ravel(), probability.ravel()) > SURE * areas
    return touching(band, near) | (band & is_sure.take(numbers))


def _with_enough(region: Region, anchors: Region, least: int) -> Region:
    """Return the parts of `region` with `least` pixels of `anchors`, or else the best part."""
    numbers, areas = parts_of(region)
    counts = np.bincount(numbers[anchors & region], minlength=len(areas))
    return (counts >= max(1, min(least, counts.max()))).take(numbers)


def _outlined(region: Region, probability: Floats | None, grid: Grid, onto: Grid) -> Region:
    """Return `region` on another grid, with its edge where `probability` passes a half."""
    levels = region * np.uint8(255)
    if probability is not None:
        soft = cv2.convertScaleAbs(probability, alpha=255)
        levels = np.where((soft > 127) == region, soft, levels)
    return resampled(levels, grid, onto) > 127
