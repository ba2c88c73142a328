"""The parts of the band that want patches: those that are no specks, and have none yet."""

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.line import Line
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.skeleton import distances_along
from napari_patcher.patchers.squares import polygons_of

DOING = "Placing patches"
SPECK_SHARE = 0.4
"""A fragment that fills less than this share of the least square gets no patch of its own."""
ROOMY = 1.5
"""Few patches are larger than this many times the band with its margin."""


def speck_area(least: int) -> float:
    return SPECK_SHARE * least**2


def lines_to_patch(bands: Bands, rules: Rules) -> list[Line]:
    """Return the lines that are more than specks, the largest first so that it has its way."""
    speck = speck_area(rules.least)
    return sorted((line for line in bands.lines if line.area >= speck), key=lambda line: -line.area)


def fewest_patches(bands: Bands, rules: Rules) -> float:
    """Return a low guess at the patches needed, so that far too many are refused at once."""
    count = 0.0
    for line in lines_to_patch(bands, rules):
        sides = rules.side_for(ROOMY * rules.with_margin(line.thickness[1:]))
        count += max(1, (np.diff(distances_along(line.centres)) / sides).sum())
    return count


def left_open(bands: Bands, rules: Rules) -> dict[Line, NDArray[np.bool_]]:
    """Return, for each line, which of its stations lie in none of the patches to keep."""
    is_open = np.ones(len(bands.centres), bool)
    if rules.keep:
        kept = shapely.STRtree(polygons_of(rules.keep))
        is_open[kept.query(shapely.points(bands.centres), "intersects")[0]] = False
    ends = np.cumsum([len(line) for line in bands.lines])
    return dict(zip(bands.lines, np.split(is_open, ends[:-1]), strict=True))
