"""How well a set of patches shows the epithelium, and what it misses."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Patch, Pixels
from napari_patcher.patchers.outline import contours_of, crop_to_epithelium, fill_holes
from napari_patcher.patchers.result import Measures, Missed
from napari_patcher.patchers.squares import Frame, Layer, polygons_of, reach_of
from napari_patcher.patchers.window import SHOWN, sight_of
from napari_patcher.progress import Progress, each

DOING = "Measuring the patches"
SPECK_AREA_PX = 50 * 50
"""A smaller hole is not an edge of the epithelium."""
LEAST_CELLS, MOST_CELLS = 64, 1024
"""Within these, a patch is looked at through cells as fine as the mask's pixels."""
LEAST_MISSED_SHARE = 0.02
"""In per cent of the epithelium. A smaller gap is listed only if the least patch would fit it."""
MOST_MISSED = 200
_AROUND = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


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


def measure(
    labels: Sequence[Layer],
    patches: Sequence[Patch],
    least: int,
    explain: Callable[[Gap], str],
    progress: Progress,
) -> tuple[Measures, tuple[Missed, ...]]:
    """Return the measures, and the missed stretches with the largest first."""
    pieces, total, covered, shown = [], 0.0, 0.0, 0.0
    for layer, step in each(labels, progress, DOING):
        grid, epithelium = crop_to_epithelium(layer)
        seen = _seen(grid, epithelium, patches, step) * epithelium
        total += cv2.countNonZero(epithelium) * grid.step**2
        covered += cv2.countNonZero(seen) * grid.step**2
        shown += int(np.count_nonzero(seen == SHOWN)) * grid.step**2
        pieces.append((grid, epithelium, seen))
    if not total:
        return Measures(overlap=100 * overlap_of(polygons_of(patches))), ()
    patched, repeated = _areas(polygons_of(patches))
    measures = Measures(
        100 * covered / total,
        100 * shown / total,
        100 * repeated / max(patched, 1),
        min(100.0, 100 * covered / max(patched, 1)),
    )
    smallest = min(LEAST_MISSED_SHARE / 100 * total, least**2)
    gaps = [gap for piece in pieces for gap in _gaps(*piece, smallest)]
    gaps = sorted(gaps, key=lambda gap: -gap.area)[:MOST_MISSED]
    return measures, tuple(Missed(gap.box, 100 * gap.area / total, explain(gap)) for gap in gaps)


def overlap_of(shapes: NDArray[Any]) -> float:
    """Return the share of the patched area that is patched more than once."""
    patched, repeated = _areas(shapes)
    return repeated / max(patched, 1)


def _areas(shapes: NDArray[Any]) -> tuple[float, float]:
    """Return the area patched, and the area patched more than once."""
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    pairs = first < second
    shared = shapely.intersection(shapes[first[pairs]], shapes[second[pairs]])
    repeated = shapely.disjoint_subset_union_all(shared[shapely.area(shared) > 0])
    return shapely.union_all(shapes).area, repeated.area


def _seen(grid: Grid, epithelium: Pixels, patches: Sequence[Patch], progress: Progress) -> Pixels:
    """Return where the patches cover the grid, and where they show it at full thickness."""
    solid, seen = epithelium.copy(), np.zeros_like(epithelium)
    fill_holes(solid, SPECK_AREA_PX / grid.step**2, contours_of(solid))
    box = grid.box
    for patch, _ in each([p for p in patches if reach_of(p).meets(box)], progress, DOING):
        window = grid.window(reach_of(patch))
        cells = min(max(LEAST_CELLS, round(patch.side_px / grid.step)), MOST_CELLS)
        frame = Frame.of_patch(patch, cells)
        sight = sight_of(frame.view([(grid, solid)]))
        seen[window] |= Frame.of_grid(grid.cropped(window)).take(frame, sight)
    return seen


def _gaps(grid: Grid, epithelium: Pixels, seen: Pixels, smallest: float) -> Iterator[Gap]:
    left = epithelium & (seen == 0)
    for contour in contours_of(left):
        x, y, width, height = cv2.boundingRect(contour)
        if width * height * grid.step**2 < smallest or cv2.contourArea(contour, True) > 0:
            continue
        window = slice(y, y + height), slice(x, x + width)
        own = np.pad(left[window], 1)
        cv2.floodFill(own, None, (contour[0, 0] + (1 - x, 1 - y)).tolist(), 2, flags=8)
        own = (own == 2).view(np.uint8)
        area = cv2.countNonZero(own) * grid.step**2
        if area < smallest:
            continue
        _, depth, _, (column, row) = cv2.minMaxLoc(cv2.distanceTransform(own, cv2.DIST_L2, 3))
        deepest = grid.to_slide((x + column - 1, y + row - 1))
        rim = (contour + _AROUND).reshape(-1, 2).clip(0, (grid.columns - 1, grid.rows - 1))
        alone = not seen[rim[:, 1], rim[:, 0]].any()
        box = grid.cropped(window).box
        yield Gap(box, area, (deepest[0], deepest[1]), 2 * depth * grid.step, alone)
