"""Improving a layout one square at a time, each given all the others."""

import math
from dataclasses import dataclass

import numpy as np

from napari_patcher.geometry import Box, Patch, Pixels, Points
from napari_patcher.patchers import window
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.pile import Nearby
from napari_patcher.patchers.rules import Rules, check_count
from napari_patcher.patchers.squares import (
    LEAST_ON_SLIDE,
    Frame,
    angle_of,
    cut_runs,
    holds,
    reach_of,
    share_on_slide,
    square,
)
from napari_patcher.patchers.window import BORDER, CELLS, COVERED, SHOWN, SIZE

WASTE_PRICE = 0.45
REPEAT_PRICE = 0.6
LEAST_WORTH = 0.1
"""A square must earn this much for each cell that a band through it would fill."""


@dataclass(frozen=True, slots=True)
class Spot:
    """What the band is like at a place."""

    angle_deg: float
    slack_deg: float
    thickness: float


class Search:
    """The squares placed so far. Those of `rules.keep` count, but never move."""

    def __init__(self, bands: Bands, rules: Rules, ups: Points, slack_deg: Points) -> None:
        self.bands, self.rules = bands, rules
        self.repeat_price = REPEAT_PRICE
        self.squares: dict[Patch, None] = {}
        self.unsettled: set[Patch] = set()
        """Squares near which something has moved since they were last improved."""
        self._ups, self._slack = ups, slack_deg
        self._nearby = Nearby(bands, rules)
        self._sights: dict[Patch, tuple[Frame, Pixels]] = {}
        for patch in rules.keep:
            self._enter(patch)

    def add(self, patch: Patch) -> None:
        if patch not in self._sights:
            self._enter(patch)
            self.squares[patch] = None
            self.unsettled.add(patch)
            check_count(len(self.squares))

    def remove(self, patch: Patch) -> None:
        self._nearby.remove(patch)
        del self.squares[patch], self._sights[patch]
        self.unsettled.discard(patch)

    def covers(self, point: Points) -> bool:
        x, y = point
        return any(holds(patch, point) for patch in self._nearby.meeting(Box(x, y, x, y)))

    def spot(self, x: float, y: float) -> Spot:
        distances, (first, second) = self.bands.stations.query((x, y), 2)
        up = self._ups[first]
        if math.isfinite(distances[1]) and up @ self._ups[second] > 0.9:
            up = up * distances[1] + self._ups[second] * distances[0] + 1e-9 * up
        return Spot(float(angle_of(up)), self._slack[first], self.bands.thickness[first])

    def improve(self, patch: Patch, turn_deg: float, reach: int = SIZE) -> None:
        """Put the best square near `patch` in its place, or none if none is worth having."""
        self.remove(patch)
        better = self.best_near(patch, turn_deg, reach)
        if better:
            self.add(better[1])
        if better is None or _differ(patch, better[1]):
            self.unsettled.update(self._nearby.meeting(reach_of(patch)))
        else:
            self.unsettled.discard(better[1])

    def best_near(self, patch: Patch, turn_deg: float, reach: int) -> tuple[float, Patch] | None:
        """Return the best square near `patch` and its worth, in square pixels."""
        spot, cell = self.spot(patch.x, patch.y), patch.side_px / CELLS
        # Where the sizes allowed dwarf the band, waste can't be helped and must not rule it out.
        filled = min(1.0, spot.thickness / self.rules.smallest, spot.thickness / patch.side_px * 2)
        thickness = min(spot.thickness, patch.side_px / (1 + 2 * self.rules.margin))
        prices = window.Prices(
            WASTE_PRICE * min(1.0, 2 * filled),
            self.repeat_price * min(1.0, 2 * filled),
            round(self.rules.margin * thickness / cell),
            self.rules.largest / cell,
        )
        sides = self._sides(cell)
        near = self._nearby.meeting(reach_of(patch).grown(1.5 * BORDER * cell))
        options = []
        for angle in _angles(patch, spot, turn_deg):
            frame = Frame(patch.x, patch.y, cell, angle, (SIZE, SIZE))
            others = np.zeros(frame.shape, np.uint8)
            for other in near:
                others |= frame.take(*self._sights[other])
            solid = frame.view(self.bands.solids)
            best = window.best_square(solid, others, prices, tuple(sides), reach)
            options.append((best, frame, angle))
        best, frame, angle = max(options, key=lambda option: option[0].worth)
        found = square(*frame.to_slide(best.column, best.row), sides[best.side], angle)
        if best.worth < LEAST_WORTH * filled * best.side**2:
            return None
        if share_on_slide(found, self.bands.slide) < LEAST_ON_SLIDE:
            found = patch
            if share_on_slide(patch, self.bands.slide) < LEAST_ON_SLIDE:
                return None
        return best.worth * cell**2, found

    def _sides(self, cell: float) -> dict[int, int]:
        """Return the sides to try, in cells, each with the side in pixels that it stands for."""
        if self.rules.sizes:
            sides = {round(size / cell): size for size in self.rules.sizes}
            sides[CELLS] = round(CELLS * cell)
            return {cells: size for cells, size in sorted(sides.items()) if cells in window.SIDES}
        sides = {cells: round(cells * cell) for cells in window.SIDES}
        return {
            c: size for c, size in sides.items() if self.rules.least <= size <= self.rules.largest
        }

    def _enter(self, patch: Patch) -> None:
        frame = Frame.of_patch(patch, CELLS)
        cut = cut_runs(frame.view(self.bands.solids))
        self._sights[patch] = frame, SHOWN - (SHOWN - COVERED) * cut
        self._nearby.add(patch)


def _angles(patch: Patch, spot: Spot, turn_deg: float) -> list[float]:
    """Return the patch's angle and one to each side of it, as far as the band allows them."""
    off = (patch.angle_deg - spot.angle_deg + 180) % 360 - 180
    if spot.slack_deg < 1:
        return [spot.angle_deg]
    off = min(max(off, -spot.slack_deg), spot.slack_deg)
    tried = (min(max(off + t, -spot.slack_deg), spot.slack_deg) for t in (0, -turn_deg, turn_deg))
    return [spot.angle_deg + turn for turn in dict.fromkeys(tried)]


def _differ(old: Patch, new: Patch) -> bool:
    moved = math.hypot(new.x - old.x, new.y - old.y) + abs(new.side_px - old.side_px)
    turned = abs((new.angle_deg - old.angle_deg + 180) % 360 - 180)
    return moved > old.side_px / CELLS / 2 or turned > 1
