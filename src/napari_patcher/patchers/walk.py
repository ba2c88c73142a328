"""What the study's three patchers have in common: a walk along the band, square after square."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Patch, Points
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.line import STATIONS_PER_THICKNESS, Line
from napari_patcher.patchers.pile import Pile
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.squares import (
    LEAST_ON_SLIDE,
    angle_of,
    length_of,
    share_on_slide,
    square,
    to_the_right,
)
from napari_patcher.patchers.tilts import TILTS
from napari_patcher.progress import Progress, each

DOING = "Placing patches"
SPECK_SHARE = 0.15
"""A fragment that fills less than this share of the least square gets no patch."""
NEIGHBOURS = 3 * STATIONS_PER_THICKNESS // 2
"""The stations on each side whose edges a square must span."""
FINEST_STRIDE = 0.04
"""The walk tries no two places closer than this share of the side."""


@dataclass(frozen=True, slots=True)
class Crossing:
    """The band around one station, as a square that faces `up` would see it."""

    centre: Points
    up: Points
    thickness: float
    widths: Points
    """Rising sides of a square, at each of which one more point of the edge comes into it."""
    highest: Points
    lowest: Points
    """How far the edge reaches up and down, within each of `widths`."""

    @classmethod
    def at(cls, line: Line, station: int, up: Points) -> "Crossing":
        centre, thickness = line.centres[station], float(line.thickness[station])
        offsets = line.edge_between(station - NEIGHBOURS, station + NEIGHBOURS) - centre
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


Proposal = Callable[[Crossing], Patch | None]


def lines_to_patch(bands: Bands, rules: Rules) -> list[Line]:
    """Return the lines that are more than specks, the largest first so that it has its way."""
    lines = [line for line in bands.lines if line.area >= SPECK_SHARE * rules.least**2]
    return sorted(lines, key=lambda line: -line.area)


def walk(bands: Bands, rules: Rules, propose: Proposal, progress: Progress) -> list[Patch]:
    """Offer a square at each station, and keep those that the overlap limit allows."""
    pile = Pile(bands, rules)
    for line, step in each(lines_to_patch(bands, rules), progress, DOING):
        # An untilted square is sized across the band, which may run at any angle through it.
        ups = line.up if rules.tilt == "none" else TILTS[rules.tilt](bands, line)
        last_tried, stride = line.centres[0], 0.0
        for station, centre in enumerate(line.centres):
            if length_of(centre - last_tried) < stride:
                continue
            step(station / len(line), DOING)
            patch = propose(Crossing.at(line, station, ups[station]))
            last_tried, stride = centre, FINEST_STRIDE * rules.smallest
            if patch is None:
                continue
            if rules.tilt == "none":
                patch = square(patch.x, patch.y, patch.side_px, 0)
            if share_on_slide(patch, bands.slide) >= LEAST_ON_SLIDE and pile.offer(patch):
                stride = patch.side_px * (0.8 - rules.overlap)
    return pile.new
