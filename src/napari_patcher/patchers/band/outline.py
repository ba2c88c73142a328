"""The outline of the epithelium: evenly spaced points, their normals, and the stroma beyond."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_patcher.errors import PatcherError
from napari_patcher.geometry import Box, Grid, Pixels, Points, distances_along
from napari_patcher.masks.model import EPITHELIUM, STROMA
from napari_patcher.patchers.squares.sampling import PlacedArray, sample_at
from napari_patcher.patchers.squares.vectors import to_the_right, unit

Contour = NDArray[np.int32]

POINTS_PER_THICKNESS = 8
FINEST_SPACING = 1.5
"""In mask pixels. Any closer, and the points would trace the pixels' own corners."""
HOLE_SHARE = 0.5
"""A hole under this share of the thickness squared lies within the band, and doesn't part it."""
RAY_DISTANCES = np.linspace(0.0, 0.75, 7)
"""Where to look for stroma, in thicknesses from the edge: past a cleft or a thin rim."""
LONGEST_OUTLINE = 1_000_000
"""In mask pixels, for one piece. A centimetre of ragged skin has about 50,000."""


@dataclass(frozen=True, slots=True)
class Outline:
    """A piece's epithelium as points around its edge. Lengths are in slide pixels."""

    points: Points
    normals: Points
    """They point outwards, and are as long as the edge that each stands for. At the slide's
    edge, which is no edge of the tissue, they are 0."""
    stroma: Points
    """The share of stroma beyond each point: 0 on a surface, and 1 on a base."""
    filled: PlacedArray
    """1 in the epithelium and its small holes."""
    without_specks: PlacedArray
    """The same without the specks, which have no points."""
    thickness: float
    """The band's mean thickness."""


def trace_outline(labels: PlacedArray, slide: Box, least_px: float) -> Outline | None:
    """Return the outline of a piece's epithelium, or None if it has only specks."""
    grid, filled = crop_to_epithelium(labels)
    speck_area = (least_px / 2 / grid.step) ** 2
    contours = fill_holes(filled, speck_area, contours_of(filled))
    thickness = _mean_thickness(contours, speck_area)
    contours = fill_holes(filled, HOLE_SHARE * thickness**2, contours)
    thickness = _mean_thickness(contours, speck_area)
    without_specks = filled.copy()
    for contour in contours:
        if 0 < signed_area(contour) < speck_area:
            cv2.fillPoly(without_specks, [contour], 0)
    contours = [contour for contour in contours if abs(signed_area(contour)) >= speck_area]
    if not contours:
        return None
    spacing = max(FINEST_SPACING, min(thickness / POINTS_PER_THICKNESS, least_px / 2 / grid.step))
    sampled = [_resample(contour, spacing) for contour in contours]
    indices, normals = (np.concatenate(parts) for parts in zip(*sampled, strict=True))
    points, thickness = grid.to_slide(indices), thickness * grid.step
    stroma, on_slide = _stroma_beyond(labels, slide, points, unit(normals), thickness)
    normals *= grid.step * on_slide[:, None]
    return Outline(points, normals, stroma, (grid, filled), (grid, without_specks), thickness)


def crop_to_epithelium(labels: PlacedArray) -> tuple[Grid, Pixels]:
    """Return a new array that is 1 in the epithelium, and no larger than it needs to be."""
    grid, array = labels
    epithelium = (array == EPITHELIUM).view(np.uint8)
    x, y, width, height = cv2.boundingRect(epithelium)
    window = slice(y, y + max(height, 1)), slice(x, x + max(width, 1))
    own = np.ascontiguousarray(epithelium[window])
    outline = np.count_nonzero(own[1:] != own[:-1]) + np.count_nonzero(own[:, 1:] != own[:, :-1])
    if outline > LONGEST_OUTLINE:
        raise PatcherError(
            "The epithelium in this mask is too ragged to be a band: in one piece its outline "
            f"passes the limit of {LONGEST_OUTLINE:,} mask pixels. Correct the mask first."
        )
    return grid.cropped(window), own


def contours_of(region: Pixels) -> list[Contour]:
    return list(cv2.findContours(region, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0])


def signed_area(contour: Contour) -> float:
    """Return the pixels in an island, or minus those in a hole."""
    # A contour runs through the centres of the epithelium's outermost pixels (Pick's theorem).
    signed = -cv2.contourArea(contour, oriented=True)
    return signed + len(contour) / 2 + (1 if signed >= 0 else -1)


def fill_holes(filled: Pixels, below: float, contours: list[Contour]) -> list[Contour]:
    """Return the contours after filling, in place, the holes of fewer than `below` pixels."""
    holes = [contour for contour in contours if -below < signed_area(contour) < 0]
    for hole in holes:
        cv2.fillPoly(filled, [hole], 1)
    return contours_of(filled) if holes else contours


def _mean_thickness(contours: list[Contour], speck_area: float) -> float:
    bands = [contour for contour in contours if abs(signed_area(contour)) >= speck_area]
    return 2 * sum(map(signed_area, bands)) / max(sum(map(len, bands)), 1)


def _resample(contour: Contour, spacing: float) -> tuple[Points, Points]:
    """Return even points on the outer side of the contour's pixels, and their normals."""
    ring = contour[:, 0].astype(float)
    ring = np.concatenate([ring, ring[:1]])
    along = distances_along(ring)
    count = max(8, round(along[-1] / spacing))
    # Each point is the mean of four, which evens out the pixels' steps.
    at = np.arange(4 * count) * (along[-1] / (4 * count))
    fine = np.column_stack([np.interp(at, along, ring[:, axis]) for axis in (0, 1)])
    points = fine.reshape(count, 4, 2).mean(1)
    around = np.concatenate([points[-1:], points, points[:1]])
    normals = to_the_right(around[2:] - around[:-2]) / 2
    return points + unit(normals) / 2, normals


def _stroma_beyond(
    labels: PlacedArray, slide: Box, points: Points, outwards: Points, thickness: float
) -> tuple[Points, NDArray[np.bool_]]:
    """Return the share of stroma beyond each point, and whether the slide goes on there."""
    distances = 1.5 * labels[0].step + RAY_DISTANCES * thickness
    rays = points[:, None] + outwards[:, None] * distances[:, None]
    values = sample_at([labels], rays)
    x, y = rays[..., 0], rays[..., 1]
    on_slide = (x >= 0) & (y >= 0) & (x < slide.right) & (y < slide.bottom)
    # What lies behind the next stretch of epithelium belongs to that one.
    clear = values != EPITHELIUM
    behind = np.logical_or.accumulate(~clear & np.logical_or.accumulate(clear, axis=1), axis=1)
    seen = on_slide & clear & ~behind
    stroma = ((values == STROMA) & seen).sum(1) / np.maximum(seen.sum(1), 1)
    return stroma, on_slide[:, 0]
