"""Stations: the points along a centre line at which the band is measured."""

import numpy as np

from napari_patcher.geometry import Points, distances_along
from napari_patcher.patchers.band.outline import Outline
from napari_patcher.patchers.band.skeleton import SkeletonPath

STATIONS_PER_THICKNESS = 10
SMOOTHING_STATIONS = 0.4 * STATIONS_PER_THICKNESS
"""The sigma, in stations, over which directions are averaged."""


def place_stations(path: SkeletonPath, outline: Outline) -> tuple[Points, Points]:
    """Return the centres and thicknesses of stations along `path`.

    They are spaced by the local thickness, so that all smoothing follows the band's scale.
    """
    along = distances_along(path.centres)
    scale = np.maximum(2 * path.radii, max(outline.thickness / 3, 4 * outline.filled[0].step))
    thicknesses_along = np.concatenate(
        [[0], np.cumsum(np.diff(along) * 2 / (scale[1:] + scale[:-1]))]
    )
    count = round(thicknesses_along[-1] * STATIONS_PER_THICKNESS) + 1
    at = np.linspace(0, thicknesses_along[-1], count, endpoint=not path.closed)
    columns = [
        np.interp(at, thicknesses_along, values) for values in (*path.centres.T, 2 * path.radii)
    ]
    return np.column_stack(columns[:2]), columns[2]
