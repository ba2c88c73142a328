"""The first layout: a line partitioned into the stretches whose squares are smallest in all.

With all the epithelium covered, whatever else a square holds is waste or overlap. So the least
total area is the best layout, and a dynamic programme along the line finds it.
"""

from collections.abc import Iterator

import numpy as np

from napari_patcher.geometry import Patch, Points, distances_along
from napari_patcher.patchers.band.centre_line import CentreLine
from napari_patcher.patchers.rules import PlacementRules, check_patch_count
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.patchers.squares.vectors import Indices, angle_of, length_of

ANGLE_COUNT = 72
SLICES_PER_SIDE = 8
MOST_SLICES = 4 * SLICES_PER_SIDE
TILING_PENALTY = 2.0
"""The cost of tiling a stretch, by its area, against one square that spans the band."""
LEAST_ROW = 0.2
"""A band too thick for its squares gets one more row only if this much of that is filled."""
BEND_PENALTY = 1.0
"""A square around a hairpin is small for what it covers, but shows half of it upside down."""
AREA_POWER = 1.75
"""A little under 2, since each joint between two squares costs some overlap as well."""

_ANGLES = np.arange(ANGLE_COUNT) * (360 / ANGLE_COUNT)
_UPS = np.column_stack([np.sin(np.radians(_ANGLES)), -np.cos(np.radians(_ANGLES))])
_SIDES = np.arange(4) * (ANGLE_COUNT // 4)
"""Added to an angle's index, the directions of a square's top, right, bottom and left."""


def cover_line(
    line: CentreLine, ups: Points, stations: range, rules: PlacementRules, width_share: float
) -> list[Patch]:
    """Return squares over the `stations` of `line`, each facing as `ups` does in its middle.

    On a bend a stretch is a fan. A square spans `width_share` of its width, and leaves the
    outer corners to the search.
    """
    bounds = _slices(line, stations, rules)
    boxes, facing, bends = _stretch_tables(_slice_extents(line, bounds), ups, line.up, bounds)
    heights, widths = boxes[..., 0] + boxes[..., 2], boxes[..., 1] + boxes[..., 3]
    if not rules.sizes:
        widths *= width_share
    sides = rules.side_for(np.maximum(rules.with_margin(heights), widths))
    rows = np.maximum(1, np.ceil(heights / sides - LEAST_ROW))
    columns = np.maximum(1, np.ceil(widths / sides))
    costs = sides**AREA_POWER * rows * columns * (1 + BEND_PENALTY * bends)
    costs[rows * columns > 1] *= TILING_PENALTY

    patches: list[Patch] = []
    for at in _cheapest_partition(costs):
        check_patch_count(len(patches) + rows[at] * columns[at])
        patches += _tiled(boxes[at], facing[at], sides[at], int(rows[at]), int(columns[at]))
    return patches


def _stretch_tables(
    extents: Points, ups: Points, band_ups: Points, bounds: Indices
) -> tuple[Points, Indices, Points]:
    """Return each stretch's box, its angle's index, and how much it bends, from 0 to 1.

    Row n of these tables is for the stretches of n + 1 slices, by their last slice.
    """
    count, longest = len(extents), min(MOST_SLICES, len(extents))
    angle_indices = np.round(angle_of(ups) * (ANGLE_COUNT / 360)).astype(np.intp) % ANGLE_COUNT
    summed = np.vstack([(0, 0), np.cumsum(band_ups, axis=0)])[bounds]
    boxes, bends = np.zeros((longest, count, 4)), np.zeros((longest, count))
    facing, joint = np.zeros((longest, count), np.intp), extents
    for n in range(longest):
        starts, stops = bounds[: count - n], bounds[n + 1 :]
        joint = np.maximum(joint[: count - n], extents[n:])
        facing[n, n:] = angle_indices[(starts + stops - 1) // 2]
        boxes[n, n:] = joint[
            np.arange(count - n)[:, None], (facing[n, n:, None] + _SIDES) % ANGLE_COUNT
        ]
        bends[n, n:] = 1 - length_of(summed[n + 1 :] - summed[: count - n]) / (stops - starts)
    return boxes, facing, bends


def _slices(line: CentreLine, stations: range, rules: PlacementRules) -> Indices:
    """Return the starts of slices of stations, a few to a square, and the last one's end."""
    own = slice(stations.start, stations.stop)
    sides = rules.side_for(rules.with_margin(line.thickness[own]))
    sides_along = np.cumsum(np.diff(distances_along(line.centres[own]), prepend=0) / sides)
    starts = np.unique(np.floor(sides_along * SLICES_PER_SIDE), return_index=True)[1]
    return np.append(starts + stations.start, stations.stop)


def _slice_extents(line: CentreLine, bounds: Indices) -> Points:
    """Return how far each slice reaches in each direction."""
    own = slice(bounds[0], bounds[-1])
    half = line.up[own] * line.thickness[own, None] / 2
    extents = line.centres[own] @ _UPS.T + abs(half @ _UPS.T)
    starts = line.edge_starts[bounds[0] : bounds[-1] + 1]
    filled = np.diff(starts) > 0
    if filled.any():
        edge = line.edge_points[starts[0] : starts[-1]] @ _UPS.T
        of_edge = np.maximum.reduceat(edge, starts[:-1][filled] - starts[0])
        extents[filled] = np.maximum(extents[filled], of_edge)
    return np.maximum.reduceat(extents, bounds[:-1] - bounds[0])


def _cheapest_partition(costs: Points) -> Iterator[tuple[int, int]]:
    """Yield the indices in `costs` of the stretches that cover all slices at least cost."""
    longest, count = costs.shape
    best, choice = np.zeros(count + 1), [0] * count
    for last in range(count):
        options = min(longest, last + 1)
        totals = best[last + 1 - options : last + 1][::-1] + costs[:options, last]
        choice[last] = int(totals.argmin())
        best[last + 1] = totals[choice[last]]
    last = count - 1
    while last >= 0:
        yield choice[last], last
        last -= choice[last] + 1


def _tiled(box: Points, angle_index: int, side: float, rows: int, columns: int) -> Iterator[Patch]:
    """Yield squares over a box: one, unless the largest size is too small for it."""
    up, right = _UPS[angle_index], _UPS[(angle_index + _SIDES[1]) % ANGLE_COUNT]
    middle = up * (box[0] - box[2]) / 2 + right * (box[1] - box[3]) / 2
    for row, column in np.ndindex(rows, columns):
        x, y = middle + side * (up * (row - (rows - 1) / 2) + right * (column - (columns - 1) / 2))
        yield square(x, y, side, _ANGLES[angle_index])
