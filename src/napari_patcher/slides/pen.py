"""Finding pen marks that have a stain's colour: on the glass, and then over the tissue."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Pixels, sample_nearest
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
)

PEN_GRAIN, LEAST_GRAIN = 0.1, 5
"""A pen mark has this share of the tissue's grain at most, if that is this many grey levels."""
PEN_ON_GLASS = 0.6
"""The least share of a pen mark's border that is glass."""
PALEST_PEN = 0.8
"""The share of the glass's green light that a pen mark lets through, at most."""
_WIDTH_PX = 10
"""Strokes are followed in a picture in which they are this wide."""
_THINNEST = 0.02
"""The least width of a pen, as a share of the side of a square as large as the picture."""
_DIRECTIONS = 12
_MISMATCH = 0.3
"""How far a stroke's density may be from the one expected, as a share of the pen's own."""
_BURIED = 0.9
"""The share of each side that is tissue. The true epithelium has glass on one."""
_LEAST_LENGTH = 1.5
"""In the pen's widths."""


@dataclass(frozen=True, eq=False)
class PenMarks:
    """Two coarse pictures that span `box`."""

    box: Box
    on_glass: Region
    over_tissue: Region

    def discount(self, probabilities: Floats, grid: Grid) -> None:
        """Correct the probabilities of glass, epithelium and stroma on `grid`.

        A mark on glass is glass. Under a stroke, epithelium is no likelier than just beside it.
        """
        under = sample_nearest(self.over_tissue, self.box, grid)
        if under.any() and not under.all():
            own = probabilities[..., 1]
            excess = np.maximum(own[under] - own.take(nearest_in(~under)[under]), 0)
            probabilities[under] += np.outer(excess, (0, -1, 1))
        probabilities[sample_nearest(self.on_glass, self.box, grid)] = 1, 0, 0


def marks_on_glass(rgb: Pixels, tissue: Region, glass: Floats) -> Region:
    """Return the marks among `tissue` that lie mostly on glass. They have none of its grain."""
    green = cv2.extractChannel(rgb, 1)
    grain = cv2.blur(cv2.absdiff(green, cv2.medianBlur(green, 5)), (7, 7))
    inner = shrunk(tissue, 3)
    usual = np.percentile(grain[inner], 90) if inner.any() else 0
    is_dense = green < PALEST_PEN * glass[1]
    flat = opened(inner & is_dense & (grain < PEN_GRAIN * usual), 2) & (usual > LEAST_GRAIN)
    if not flat.any():
        return flat
    # Blood and keratin have no grain either, but tissue lies around them.
    marks = grown(flat, 9)
    (numbers, areas), rim = parts_of(marks), marks & ~shrunk(marks, 1)
    on_glass, whole = (np.bincount(numbers[r], minlength=len(areas)) for r in (rim & ~tissue, rim))
    return (on_glass > PEN_ON_GLASS * whole).take(numbers)


def strokes_like(marks: Region, rgb: Pixels, tissue: Region, glass: Floats) -> Region:
    """Return the strokes over `tissue` of the pen that made `marks`.

    Tissue shows through ink, and can then look like epithelium. But the marks give the pen's width
    and tint, and a stroke is just the tissue on both of its sides, seen through that tint.
    """
    depth = distance_to(~(marks & tissue))
    radius = float(depth.max())
    is_round = np.count_nonzero(depth) <= _LEAST_LENGTH * (2 * radius) ** 2
    if is_round or 2 * radius < _THINNEST * math.sqrt(depth.size):  # blood, or a bubble
        return marks & False
    tint = np.median(rgb[depth > radius / 2], axis=0) / glass
    ink = np.linalg.norm(_density(glass * tint) - _density(glass))
    zoom = min(1.0, _WIDTH_PX / (2 * radius))
    width, layers = 2 * radius * zoom, np.dstack([rgb, closed(tissue, round(radius / 4))])
    seen = cv2.resize(layers.astype(np.float32), None, None, zoom, zoom, cv2.INTER_AREA)
    middles = np.zeros(seen.shape[:2], bool)
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        middle, *sides = (_along_strip(seen, width, angle, side) for side in (0, -1, 1))
        steps = [_density(middle[..., :3]) - _density(side[..., :3] * tint) for side in sides]
        errors = np.linalg.norm([np.mean(steps, 0), *steps], axis=3) / ink
        is_buried = np.minimum(*sides)[..., 3] > _BURIED
        middles |= is_buried & (errors[0] < _MISMATCH) & (errors.max(0) < 2 * _MISMATCH)
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(middles.view(np.uint8))
    middles &= (np.hypot(boxes[:, 2], boxes[:, 3]) > _LEAST_LENGTH * width).take(numbers)
    distance = cv2.resize(distance_to(middles), tissue.shape[::-1])
    return distance < width / 2


def _density(light: Floats) -> Floats:
    # The offset keeps the noise of nearly black pixels from becoming large densities.
    return -np.log(light + 8)


def _along_strip(image: Floats, width: float, angle: float, side: int) -> Floats:
    """Return the means along a stroke's middle, or along one of its sides."""
    reach = round(1.5 * width)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    inside = (np.abs(along) <= 0.75 * width) & (np.abs(across - 0.9 * side * width) <= 0.3 * width)
    return cv2.filter2D(image, -1, inside / inside.sum(), borderType=cv2.BORDER_CONSTANT)
