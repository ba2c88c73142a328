"""What the study's three patchers have in common: a walk along the band, square after square."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Patch, Points
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.line import STATIONS_PER_THICKNESS, Line
from napari_patcher.patchers.pile import Pile
from napari_patcher.patchers.rules import Rules
from napari_patcher.patchers.skeleton import Indices, distances_along
from napari_patcher.patchers.squares import (
    LEAST_ON_SLIDE,
    angle_of,
    share_on_slide,
    square,
    to_the_right,
)
from napari_patcher.patchers.targets import DOING, left_open, lines_to_patch
from napari_patcher.patchers.tilts import TILTS
from napari_patcher.progress import Progress, each

NEIGHBOURS = 3 * STATIONS_PER_THICKNESS // 2
"""The stations on each side whose edges a square must span."""
FINEST_STRIDE = 0.05
"""The walk tries no two places closer than this share of the side."""
TUCK = 0.05
"""The walk resumes where a square would reach this share of its side under the last one."""
LEAST_END = 0.3
"""What is left at a band's end gets a square if it is this share of a side long."""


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
    def at(cls, line: Line, station: int, up: Points, shift: Points | float = 0) -> "Crossing":
        centre, thickness = line.centres[station] + shift, float(line.thickness[station])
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


def walk(bands: Bands, rules: Rules, propose: Proposal, progress: Progress) -> list[Patch]:
    """Offer a square at each station, and keep those that the overlap limit allows."""
    pile, is_open = Pile(bands, rules), left_open(bands, rules)

    def offer(crossing: Crossing) -> Patch | None:
        patch = propose(crossing)
        if patch is None:
            return None
        if rules.tilt == "none":
            patch = square(patch.x, patch.y, patch.side_px, 0)
        fits = share_on_slide(patch, bands.slide) >= LEAST_ON_SLIDE and pile.offer(patch)
        return patch if fits else None

    for line, step in each(lines_to_patch(bands, rules), progress, DOING):
        # An untilted square is sized across the band, which may run at any angle through it.
        ups = line.up if rules.tilt == "none" else TILTS[rules.tilt](bands, line)
        sides = rules.side_for(rules.with_margin(line.thickness))
        stations = np.flatnonzero(is_open[line])
        reached = _walk_line(line, stations, ups, sides, offer, step)
        if len(line) > 1 and not line.closed:
            _finish_line(line, ups[-1], sides[-1], reached, offer)
    return pile.new


def _walk_line(
    line: Line, stations: Indices, ups: Points, sides: Points, offer: Proposal, progress: Progress
) -> float:
    """Return how far the squares reach past the last station. `sides` are the least possible."""
    along = distances_along(line.centres)
    # The first square starts where the band does, and doesn't hang over its end.
    start = 0 if line.closed else min((sides[0] - line.thickness[0]) / 2, along[-1] / 2)
    first = np.searchsorted(along, max(start, 0), "right") - 1
    tried = reached = -np.inf
    for station in stations[stations >= first].tolist():
        at, side = along[station], sides[station]
        if at < tried + FINEST_STRIDE * side or at - side / 2 < reached - TUCK * side:
            continue
        progress(station / len(line), DOING)
        tried = at
        if patch := offer(Crossing.at(line, station, ups[station])):
            reached = at + patch.side_px / 2
    return reached - along[-1]


def _finish_line(line: Line, up: Points, side: float, reached: float, offer: Proposal) -> None:
    """Try a square past the last station, since the centre line stops short of the band's end."""
    right, last = to_the_right(up), len(line) - 1
    onwards = right if right @ (line.centres[last] - line.centres[last - 1]) > 0 else -right
    end = ((line.edge_between(last - 2, last) - line.centres[last]) @ onwards).max(initial=0)
    nearest, farthest = max(0, reached + side * (0.5 - TUCK)), end + side * (0.5 - LEAST_END)
    for beyond in np.arange(nearest, farthest, 2 * FINEST_STRIDE * side):
        if offer(Crossing.at(line, last, up, beyond * onwards)):
            return
