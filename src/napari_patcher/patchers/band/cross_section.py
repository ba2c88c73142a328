"""The band's cross-section at a station, from which a square is sized and centred."""

from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Patch, Points
from napari_patcher.patchers.band.centre_line import CentreLine
from napari_patcher.patchers.band.stations import STATIONS_PER_THICKNESS
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.patchers.squares.vectors import angle_of, to_the_right

SPANNED_STATIONS = 3 * STATIONS_PER_THICKNESS // 2
"""The stations on each side whose edges a square must span."""


@dataclass(frozen=True, slots=True)
class CrossSection:
    """The band's extent around one station, within a square of any side that faces `up`."""

    centre: Points
    up: Points
    thickness: float
    widths: Points
    """Rising sides of a square, at each of which one more point of the edge comes into it."""
    highest: Points
    lowest: Points
    """How far the edge reaches up and down, within each of `widths`."""

    @classmethod
    def at(
        cls, line: CentreLine, station: int, up: Points, shift: Points | float = 0
    ) -> "CrossSection":
        centre, thickness = line.centres[station] + shift, float(line.thickness[station])
        offsets = line.edge_between(station - SPANNED_STATIONS, station + SPANNED_STATIONS) - centre
        widths = np.append([0, 0], 2 * abs(offsets @ to_the_right(up)))
        heights = np.append([thickness / 2, -thickness / 2], offsets @ up)
        order = np.argsort(widths, kind="stable")
        heights = heights[order]
        highest, lowest = np.maximum.accumulate(heights), np.minimum.accumulate(heights)
        return cls(centre, up, thickness, widths[order], highest, lowest)

    def height(self, side: float | Points) -> Points:
        """Return the height of the band's part in a square of `side`."""
        last = np.searchsorted(self.widths, side, "right") - 1
        return self.highest[last] - self.lowest[last]

    def square(self, side: float) -> Patch:
        """Return the square of `side` that has the band in its middle."""
        last = np.searchsorted(self.widths, side, "right") - 1
        # The station's own cross-section stays inside, even where the rest cannot.
        room = max(0.0, (side - self.thickness) / 2)
        shift = min(max((self.highest[last] + self.lowest[last]) / 2, -room), room)
        x, y = self.centre + shift * self.up
        return square(x, y, side, float(angle_of(self.up)))
