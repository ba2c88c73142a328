"""The ways to tilt a patch. Each gives a unit vector, from base to surface, at every station.

A patcher asks for the tilt before it sizes a square and tests its overlap. So any tilt goes with
any patcher, and the tilted square still spans the band and keeps the overlap limit.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import gaussian_filter1d

from napari_patcher.geometry import Points
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.band.centre_line import CentreLine
from napari_patcher.patchers.band.stations import SMOOTHING_STATIONS
from napari_patcher.patchers.squares.sampling import sample_at
from napari_patcher.patchers.squares.vectors import to_the_right, turned

WINDOW_THICKNESSES = 0.85
"""The radius of the regression's window. It is round, as a square one pulls the fit to its axes."""
LEAST_ELONGATION = 0.15
"""Below this, the stroma and glass lie all round the window, and fit no line."""
MOST_CENTROID_OFFSET = 0.1
"""In radii. If the stroma and glass lie this far to one side, the band ends in the window."""
STATIONS_AT_ONCE = 512


def _fibonacci_disc(count: int) -> Points:
    """Return points spread evenly over the unit disc, in opposite pairs."""
    index = np.arange(count // 2) + 0.5
    turn = index * np.pi * (3 - np.sqrt(5))
    half = np.sqrt(index / len(index))[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
    return np.vstack([half, -half])


_DISC = _fibonacci_disc(400)


def along_axes(bands: Bands, line: CentreLine) -> Points:
    """Return the slide's axis that is nearest to the band's own up."""
    return np.sign(line.up) * np.eye(2)[abs(line.up).argmax(1)]


def by_band(bands: Bands, line: CentreLine) -> Points:
    """Return the direction across the band, as both its edges run."""
    return line.up


def by_skeleton(bands: Bands, line: CentreLine) -> Points:
    """Return the direction across the centre line."""
    return line.skeleton_up


def by_edge(bands: Bands, line: CentreLine) -> Points:
    """Return the direction across the surface, so that the top side is parallel to it."""
    return line.surface_up


def by_regression(bands: Bands, line: CentreLine) -> Points:
    """Return the direction across a line fitted through the stroma and glass nearby."""
    parts = (slice(at, at + STATIONS_AT_ONCE) for at in range(0, len(line), STATIONS_AT_ONCE))
    turns = [_regress(bands, line.centres[p], line.thickness[p], line.up[p]) for p in parts]
    # One fit swings with each rete ridge, so neighbouring fits are averaged.
    return turned(
        line.up, gaussian_filter1d(np.concatenate(turns), SMOOTHING_STATIONS, mode="nearest")
    )


def _regress(bands: Bands, centres: Points, thickness: Points, up: Points) -> Points:
    """Return the angle, in radians, from `up` to the line fitted at each centre."""
    radii = WINDOW_THICKNESSES * thickness + 2 * bands.labels[0][0].step
    right = to_the_right(up)
    axes = np.stack([right, up], axis=1) * radii[:, None, None]
    beside = (sample_at(bands.filled_epithelium, centres[:, None] + _DISC @ axes) == 0).astype(
        float
    )
    # Total least squares, which treats a vertical band as it does a horizontal one.
    x, y = _DISC.T
    moments = beside @ np.column_stack([x, y, x * x, y * y, x * y])
    x, y, xx, yy, xy = (moments / np.maximum(beside.sum(1), 1)[:, None]).T
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    turn = np.arctan2(2 * xy, yy - xx) / 2

    # A fit is void where the window holds the band's end or the slide's, or no clear band.
    elongated = np.hypot(2 * xy, yy - xx) > LEAST_ELONGATION * (xx + yy)
    room = np.minimum(centres, (bands.slide.right, bands.slide.bottom) - centres).min(1)
    valid = elongated & (room > radii) & (abs(x) < MOST_CENTROID_OFFSET) & (abs(turn) < np.pi / 4)
    return np.where(valid, turn, 0)


TILTS: dict[str, Callable[[Bands, CentreLine], Points]] = {
    "none": along_axes,
    "edge": by_edge,
    "regression": by_regression,
    "skeleton": by_skeleton,
    "band": by_band,
}
