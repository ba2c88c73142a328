"""Cutting a line into stretches so that the squares around them are as small as can be.

With all the epithelium covered, whatever else a square holds is waste or overlap. So the least
total area is the best layout, and a dynamic programme along the line finds it.
"""

from collections.abc import Iterator

import numpy as np

from napari_patcher.geometry import Patch, Points
from napari_patcher.patchers.line import Line
from napari_patcher.patchers.rules import Rules, check_count
from napari_patcher.patchers.skeleton import Indices, distances_along
from napari_patcher.patchers.squares import angle_of, length_of, square

TURNS = 72
SLICES_PER_SIDE = 8
LONGEST = 4 * SLICES_PER_SIDE
CUT_PRICE = 2.0
"""What a stack of squares costs, by its area, against one square that spans the band."""
LEAST_ROW = 0.2
"""A band too thick for its squares gets one more row only if this much of that is filled."""
BEND_PRICE = 1.0
"""A square around a hairpin is small for what it covers, but shows half of it upside down."""
AREA_POWER = 1.75
"""A little under 2, since each joint between two squares costs some overlap as well."""

_ANGLES = np.arange(TURNS) * (360 / TURNS)
_UPS = np.column_stack([np.sin(np.radians(_ANGLES)), -np.cos(np.radians(_ANGLES))])
_SIDES = np.arange(4) * (TURNS // 4)
"""Added to a turn, the directions of a square's top, right, bottom and left."""


def cover(line: Line, ups: Points, stations: range, rules: Rules, squeeze: float) -> list[Patch]:
    """Return squares over the `stations` of `line`, each facing as `ups` does in its middle.

    On a bend a stretch is a fan. A square spans the share `squeeze` of its width, and leaves the
    outer corners to the search.
    """
    bounds = _slices(line, stations, rules)
    boxes, facing, bends = _stretches(_reach(line, bounds), ups, line.up, bounds)
    heights, widths = boxes[..., 0] + boxes[..., 2], boxes[..., 1] + boxes[..., 3]
    if not rules.sizes:
        widths *= squeeze
    sides = rules.side_for(np.maximum(rules.with_margin(heights), widths))
    rows = np.maximum(1, np.ceil(heights / sides - LEAST_ROW))
    columns = np.maximum(1, np.ceil(widths / sides))
    costs = sides**AREA_POWER * rows * columns * (1 + BEND_PRICE * bends)
    costs[rows * columns > 1] *= CUT_PRICE

    patches: list[Patch] = []
    for at in _cheapest(costs):
        check_count(len(patches) + rows[at] * columns[at])
        patches += _stack(boxes[at], facing[at], sides[at], int(rows[at]), int(columns[at]))
    return patches


def _stretches(
    reach: Points, ups: Points, band_ups: Points, bounds: Indices
) -> tuple[Points, Indices, Points]:
    """Return each stretch's box, its turn, and how much it bends, from 0 to 1.

    Row n of these tables is for the stretches of n + 1 slices, by their last slice.
    """
    count, longest = len(reach), min(LONGEST, len(reach))
    turns = np.round(angle_of(ups) * (TURNS / 360)).astype(np.intp) % TURNS
    summed = np.vstack([(0, 0), np.cumsum(band_ups, axis=0)])[bounds]
    boxes, bends = np.zeros((longest, count, 4)), np.zeros((longest, count))
    facing, joint = np.zeros((longest, count), np.intp), reach
    for n in range(longest):
        starts, stops = bounds[: count - n], bounds[n + 1 :]
        joint = np.maximum(joint[: count - n], reach[n:])
        facing[n, n:] = turns[(starts + stops - 1) // 2]
        boxes[n, n:] = joint[np.arange(count - n)[:, None], (facing[n, n:, None] + _SIDES) % TURNS]
        bends[n, n:] = 1 - length_of(summed[n + 1 :] - summed[: count - n]) / (stops - starts)
    return boxes, facing, bends


def _slices(line: Line, stations: range, rules: Rules) -> Indices:
    """Group the stations into slices, a few to a square. Return their starts, and the end."""
    own = slice(stations.start, stations.stop)
    sides = rules.side_for(rules.with_margin(line.thickness[own]))
    paces = np.cumsum(np.diff(distances_along(line.centres[own]), prepend=0) / sides)
    starts = np.unique(np.floor(paces * SLICES_PER_SIDE), return_index=True)[1]
    return np.append(starts + stations.start, stations.stop)


def _reach(line: Line, bounds: Indices) -> Points:
    """Return how far each slice reaches in each direction."""
    own = slice(bounds[0], bounds[-1])
    half = line.up[own] * line.thickness[own, None] / 2
    reach = line.centres[own] @ _UPS.T + abs(half @ _UPS.T)
    starts = line.starts[bounds[0] : bounds[-1] + 1]
    filled = np.diff(starts) > 0
    if filled.any():
        edge = line.edge[starts[0] : starts[-1]] @ _UPS.T
        of_edge = np.maximum.reduceat(edge, starts[:-1][filled] - starts[0])
        reach[filled] = np.maximum(reach[filled], of_edge)
    return np.maximum.reduceat(reach, bounds[:-1] - bounds[0])


def _cheapest(costs: Points) -> Iterator[tuple[int, int]]:
    """Yield the places in `costs` of the stretches that cover all slices for the least."""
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


def _stack(box: Points, turn: int, side: float, rows: int, columns: int) -> Iterator[Patch]:
    """Yield squares over a box: one, unless the largest size is too small for it."""
    up, right = _UPS[turn], _UPS[(turn + _SIDES[1]) % TURNS]
    middle = up * (box[0] - box[2]) / 2 + right * (box[1] - box[3]) / 2
    for row, column in np.ndindex(rows, columns):
        x, y = middle + side * (up * (row - (rows - 1) / 2) + right * (column - (columns - 1) / 2))
        yield square(x, y, side, _ANGLES[turn])
