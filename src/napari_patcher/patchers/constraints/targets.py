"""The parts of the band that need patches: those that are not specks, and have none yet."""

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.geometry import distances_along
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.centre_line import CentreLine
from napari_patcher.patchers.rules import PlacementRules
from napari_patcher.patchers.squares.shapes import polygons_of

PLACING = "Placing patches"
SPECK_SHARE = 0.4
"""A fragment that fills less than this share of the least square gets no patch of its own."""
LARGE_PATCH_FACTOR = 1.5
"""Few patches are larger than this many times the band with its margin."""


def speck_area(least: int) -> float:
    return SPECK_SHARE * least**2


def lines_to_patch(bands: Bands, rules: PlacementRules) -> list[CentreLine]:
    """Return the lines that are more than specks. The largest is first, and has priority."""
    speck = speck_area(rules.least_px)
    return sorted((line for line in bands.lines if line.area >= speck), key=lambda line: -line.area)


def fewest_patches(bands: Bands, rules: PlacementRules) -> float:
    """Return a low estimate of the patches needed, so that far too many are refused at once."""
    count = 0.0
    for line in lines_to_patch(bands, rules):
        sides = rules.side_for(LARGE_PATCH_FACTOR * rules.with_margin(line.thickness[1:]))
        count += max(1, (np.diff(distances_along(line.centres)) / sides).sum())
    return count


def uncovered_stations(bands: Bands, rules: PlacementRules) -> dict[CentreLine, NDArray[np.bool_]]:
    """Return, for each line, which of its stations lie in none of the patches to keep."""
    is_uncovered = np.ones(len(bands.centres), bool)
    if rules.keep:
        kept = shapely.STRtree(polygons_of(rules.keep))
        is_uncovered[kept.query(shapely.points(bands.centres), "intersects")[0]] = False
    ends = np.cumsum([len(line) for line in bands.lines])
    return dict(zip(bands.lines, np.split(is_uncovered, ends[:-1]), strict=True))
