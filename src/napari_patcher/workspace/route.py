"""A route along the epithelium: the fewest views that show all of it closely, in order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Box, Grid, Points, rotation
from napari_patcher.masks.model import EPITHELIUM, Mask
from napari_patcher.patchers.place import Bands, suggest_patch

BANDS_HIGH = 11
"""A view is about this many of the band's median thicknesses high."""
CLOSEST_MPP, FARTHEST_MPP = 0.5, 2.0
"""In µm a screen pixel: 20× and 5×."""
CLOSEST_ZOOM = 2.0
USED = 0.92
"""The share of a view's sides that counts, so that each view shows the end of the one before."""


@dataclass(frozen=True, slots=True)
class Stop:
    x: float
    y: float
    zoom: float
    """Screen pixels for each slide pixel."""
    angle_deg: float


def route_along(
    bands: Bands, width: int, height: int, mpp: float | None, angle_deg: float | None = 0
) -> list[Stop]:
    """Return views of `width` × `height` screen pixels at an angle, or with None surface up."""
    if not bands.lines:
        return []
    zoom = height / BANDS_HIGH / _median_thickness(bands)
    if mpp:
        zoom = float(np.clip(zoom, mpp / FARTHEST_MPP, mpp / CLOSEST_MPP))
    order = np.argsort(bands.station_order)
    ups = np.concatenate([line.up for line in bands.lines])[order]
    size = USED * np.array([width, height])
    stations = bands.centres[order], bands.thickness[order] / 2, ups
    return list(_stops(*stations, size, min(zoom, CLOSEST_ZOOM), angle_deg))


def surface_angle(mask: Mask, view: Box, mpp: float | None) -> float | None:
    """Return the angle that puts up the surface nearest the middle of `view`, if it shows any."""
    grid = Grid.over(view, max(mask.step, max(view.width, view.height) / 500))
    band = grid.to_slide(np.argwhere(mask.render(grid) == EPITHELIUM)[:, ::-1])
    if not len(band):
        return None
    x, y = band[np.hypot(*(band - view.centre).T).argmin()]
    return suggest_patch(mask, x, y, mpp).angle_deg


def _median_thickness(bands: Bands) -> float:
    # Stations lie a tenth of a thickness apart, so a thick one stands for more of the length.
    return float(np.quantile(bands.thickness, 0.5, weights=bands.thickness, method="inverted_cdf"))


def _stops(
    centres: Points, radii: Points, ups: Points, size: Points, zoom: float, angle_deg: float | None
) -> Iterator[Stop]:
    waiting = np.arange(len(centres))
    while len(waiting):
        own_zoom = min(zoom, size.min() / (3 * radii[waiting[0]]))
        room, angle = size / own_zoom, angle_deg
        if angle is None:
            far = np.hypot(*(centres[waiting] - centres[waiting[0]]).T) > 0.8 * room[0]
            x, y = ups[waiting[: far.argmax() if far.any() else None]].sum(0)
            angle = math.degrees(math.atan2(x, -y))
        turned, reach = centres[waiting] @ rotation(-angle), radii[waiting, None]
        low, high = np.minimum.accumulate(turned - reach), np.maximum.accumulate(turned + reach)
        last = np.count_nonzero((high - low <= room).all(1)) - 1
        middle = (low[last] + high[last]) / 2
        x, y = middle @ rotation(angle)
        yield Stop(float(x), float(y), float(own_zoom), angle)
        waiting = waiting[(np.abs(turned - middle) + reach > room / 2 + 1e-6).any(1)]
