"""How well a set of patches shows the epithelium, and what it misses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Patch, Pixels
from napari_patcher.patchers.band.outline import contours_of, crop_to_epithelium, fill_holes
from napari_patcher.patchers.result import Measures, Missed
from napari_patcher.patchers.squares.coverage import FULL_THICKNESS, coverage_of
from napari_patcher.patchers.squares.overlaps import Overlaps
from napari_patcher.patchers.squares.sampling import PlacedArray, RotatedGrid
from napari_patcher.patchers.squares.shapes import bounding_box, polygons_of
from napari_patcher.progress import Progress, each, part

MEASURING = "Measuring the patches"
SPECK_AREA_PX = 50 * 50
"""A smaller hole is not an edge of the epithelium."""
LEAST_SAMPLES, MOST_SAMPLES = 64, 1024
"""Within these counts across it, a patch is sampled as finely as the mask's pixels."""
LEAST_MISSED_SHARE = 0.02
"""In per cent of the epithelium. A smaller gap is listed only if the least patch would fit it."""
MOST_MISSED = 200
_NEIGHBOURS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


@dataclass(frozen=True, slots=True)
class Gap:
    """Uncovered epithelium. Lengths are in slide pixels."""

    box: Box
    area: float
    deepest: tuple[float, float]
    """The point that is farthest inside it."""
    width: float
    alone: bool
    """True if it is a whole fragment, which no patch touches."""


@dataclass(frozen=True, slots=True)
class Epithelium:
    """One piece's epithelium, ready for any number of layouts to be measured on it."""

    grid: Grid
    pixels: Pixels
    filled: Pixels
    """The same with its specks of holes filled."""

    @classmethod
    def of(cls, labels: PlacedArray) -> Self:
        grid, pixels = crop_to_epithelium(labels)
        filled = pixels.copy()
        fill_holes(filled, SPECK_AREA_PX / grid.step**2, contours_of(filled))
        return cls(grid, pixels, filled)

    @property
    def area(self) -> float:
        return cv2.countNonZero(self.pixels) * self.grid.step**2


def measure(
    labels: Sequence[PlacedArray],
    patches: Sequence[Patch],
    least: int,
    explain: Callable[[Gap], str],
    progress: Progress,
) -> tuple[Measures, tuple[Missed, ...]]:
    """Return the measures, and the missed stretches with the largest first."""
    pieces = [Epithelium.of(own) for own, _ in each(labels, part(progress, 0, 0.3), MEASURING)]
    measures, maps = measures_and_maps(pieces, patches, part(progress, 0.3, 1))
    total = sum(piece.area for piece in pieces)
    smallest = min(LEAST_MISSED_SHARE / 100 * total, least**2)
    gaps = [
        gap
        for piece, coverage in zip(pieces, maps, strict=True)
        for gap in _gaps(piece.grid, piece.pixels, coverage, smallest)
    ]
    gaps = sorted(gaps, key=lambda gap: -gap.area)[:MOST_MISSED]
    return measures, tuple(Missed(gap.box, 100 * gap.area / total, explain(gap)) for gap in gaps)


def measures_and_maps(
    pieces: Sequence[Epithelium], patches: Sequence[Patch], progress: Progress
) -> tuple[Measures, list[Pixels]]:
    """Return the measures, and for each piece where it is covered, and where at full thickness."""
    maps, total, covered, shown = [], 0.0, 0.0, 0.0
    boxed = [(patch, bounding_box(patch)) for patch in patches]
    for piece, step in each(pieces, progress, MEASURING):
        maps.append(coverage := _coverage_map(piece, boxed, step))
        total += piece.area
        covered += cv2.countNonZero(coverage) * piece.grid.step**2
        shown += int(np.count_nonzero(coverage == FULL_THICKNESS)) * piece.grid.step**2
    overlaps = Overlaps(polygons_of(patches))
    if not total:
        return Measures(overlap=100 * overlaps.share), maps
    patched = max(overlaps.patched, 1)
    measures = Measures(
        100 * covered / total,
        100 * shown / total,
        100 * overlaps.repeated / patched,
        min(100.0, 100 * covered / patched),
    )
    return measures, maps


def _coverage_map(
    piece: Epithelium, boxed: Sequence[tuple[Patch, Box]], progress: Progress
) -> Pixels:
    grid, whole, coverage = piece.grid, piece.grid.box, np.zeros_like(piece.pixels)
    for (patch, box), _ in each([one for one in boxed if one[1].meets(whole)], progress, MEASURING):
        window = grid.window(box)
        samples = min(max(LEAST_SAMPLES, round(patch.side_px / grid.step)), MOST_SAMPLES)
        rotated = RotatedGrid.of_patch(patch, samples)
        own_coverage = coverage_of(rotated.sample([(grid, piece.filled)]))
        coverage[window] |= RotatedGrid.of_grid(grid.cropped(window)).resample(
            rotated, own_coverage
        )
    coverage *= piece.pixels
    return coverage


def _gaps(grid: Grid, epithelium: Pixels, coverage: Pixels, smallest: float) -> Iterator[Gap]:
    uncovered = epithelium & (coverage == 0)
    for contour in contours_of(uncovered):
        x, y, width, height = cv2.boundingRect(contour)
        if width * height * grid.step**2 < smallest or cv2.contourArea(contour, True) > 0:
            continue
        window = slice(y, y + height), slice(x, x + width)
        own = np.pad(uncovered[window], 1)
        cv2.floodFill(own, None, (contour[0, 0] + (1 - x, 1 - y)).tolist(), 2, flags=8)
        own = (own == 2).view(np.uint8)
        area = cv2.countNonZero(own) * grid.step**2
        if area < smallest:
            continue
        _, depth, _, (column, row) = cv2.minMaxLoc(cv2.distanceTransform(own, cv2.DIST_L2, 3))
        deepest = grid.to_slide((x + column - 1, y + row - 1))
        rim = (contour + _NEIGHBOURS).reshape(-1, 2).clip(0, (grid.columns - 1, grid.rows - 1))
        alone = not coverage[rim[:, 1], rim[:, 0]].any()
        box = grid.cropped(window).box
        yield Gap(box, area, (deepest[0], deepest[1]), 2 * depth * grid.step, alone)
