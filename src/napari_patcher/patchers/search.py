"""Improving a layout one square at a time, each given all the others."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_patcher.geometry import Box, Patch, Pixels, Points
from napari_patcher.patchers import window
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.pile import Nearby
from napari_patcher.patchers.rules import Rules, check_count
from napari_patcher.patchers.settings import LARGEST_SIDE_PX
from napari_patcher.patchers.squares import (
    LEAST_ON_SLIDE,
    Frame,
    angle_of,
    reach_of,
    share_on_slide,
    square,
)
from napari_patcher.patchers.window import BORDER, CELLS, COVERED, SIZE, sight_of

WASTE_PRICE = 0.55
REPEAT_PRICE = 1.2
SHOW_WORTH = 1.6
LEAST_WORTH = 0.2
"""A square must earn this much for each cell that a band through it would fill."""
LEAST_FILLER_WORTH = 0.1
"""One that doesn't span the band must earn this much of the band's thickness squared."""
LEAST_GAIN = 0.01
"""A move must gain this share of a square's area, or the search would chase its own rounding."""
CLEAR_SWELLING = 1 + 2 / CELLS
"""One cell more on each side."""
TOLERANCE_DEG = 1.5
"""How far a tilt may lag behind the band, beyond the band's own slack."""


@dataclass(eq=False, slots=True)
class Square:
    """A patch while it is searched for."""

    patch: Patch
    box: Box
    frame: Frame
    sight: Pixels
    """In `frame`: `SHOWN`, or `COVERED` where the band is cut."""
    settled: bool = False
    """True if nothing near it has moved since it was last improved."""


@dataclass(frozen=True, slots=True)
class Spot:
    """What the band is like at a place."""

    angle_deg: float
    slack_deg: float
    thickness: float

    def refuses(self, angle_deg: float) -> bool:
        return abs(_turn(self.angle_deg, angle_deg)) > self.slack_deg + TOLERANCE_DEG

    def angles(self, now_deg: float, turn_deg: float) -> list[float]:
        """Return the angle `now_deg` and one to each side of it, as far as the band allows."""
        off = _turn(self.angle_deg, now_deg)
        if self.refuses(now_deg):
            off = math.copysign(self.slack_deg, off)
            now_deg = self.angle_deg + off
        turned = (min(max(off + t, -self.slack_deg), self.slack_deg) for t in (-turn_deg, turn_deg))
        return [
            now_deg,
            *(
                self.angle_deg + t
                for t in turned
                if abs(t - off) > max(turn_deg / 2, TOLERANCE_DEG)
            ),
        ]


class Search:
    """The squares placed so far. Those of `rules.keep` count, but never move."""

    def __init__(self, bands: Bands, rules: Rules, ups: Points, slack_deg: Points) -> None:
        self.bands, self.rules = bands, rules
        self.strictness = 1.0
        """A factor on the price of overlap."""
        self.usual_area = 0.0
        """Less is spent on a square that is far smaller than this."""
        self.squares: dict[Square, None] = {}
        self._angles, self._slack = angle_of(ups), slack_deg
        self._nearby: Nearby[Square] = Nearby(bands, rules)
        self._spots: dict[tuple[float, float], Spot] = {}
        self._swelling = 1.0
        self._kept = [self.square_of(patch) for patch in rules.keep]
        for kept in self._kept:
            self._nearby.add(kept, kept.box)

    @property
    def patches(self) -> list[Patch]:
        return [own.patch for own in self.squares]

    def square_of(self, patch: Patch, solid: Pixels | None = None) -> Square:
        """`solid` is what the patch sees of the epithelium, if that is at hand."""
        frame = Frame.of_patch(patch, CELLS if solid is None else len(solid))
        if solid is None:
            solid = frame.view(self.bands.solids)
        frame.step *= self._swelling
        return Square(patch, reach_of(patch), frame, sight_of(solid))

    def keep_clear(self) -> None:
        """Have squares seem a little larger to each other, so that not even a hair overlaps."""
        for own in (*self._kept, *self.squares):
            own.frame.step *= CLEAR_SWELLING / self._swelling
        self._swelling = CLEAR_SWELLING

    def add(self, own: Square) -> None:
        self._nearby.add(own, own.box)
        self.squares[own] = None
        check_count(len(self.squares))

    def remove(self, own: Square) -> None:
        self._nearby.remove(own, own.box)
        del self.squares[own]

    def unsettle(self, box: Box) -> None:
        """Have the squares in `box` looked at again, unless they dwarf it."""
        for near in self._nearby.meeting(box):
            near.settled &= near.box.width > 4 * box.width

    def covers(self, x: float, y: float) -> bool:
        return any(own.frame.holds(x, y) for own in self._nearby.meeting(Box(x, y, x, y)))

    def spot(self, x: float, y: float) -> Spot:
        if (x, y) not in self._spots:
            self._spots[x, y] = self._look_up(x, y)
        return self._spots[x, y]

    def _look_up(self, x: float, y: float) -> Spot:
        (near, far), (first, second) = self.bands.stations.query((x, y), 2)
        angle = float(self._angles[first])
        if 0 < far < math.inf and abs(turn := _turn(angle, self._angles[second])) < 25:
            angle += turn * near / (near + far)
        return Spot(angle, float(self._slack[first]), float(self.bands.thickness[first]))

    def strays(self, patch: Patch) -> bool:
        """Say whether the patch's tilt has left the band's."""
        return self.spot(patch.x, patch.y).refuses(patch.angle_deg)

    def improve(self, old: Square, turn_deg: float, reach: int) -> None:
        """Put the best square near `old` in its place, or none if none is worth having."""
        self.remove(old)
        new = self.best_near(old.patch, turn_deg, reach)
        if new and new.patch == old.patch:
            new.settled = True
        elif not (new and self.is_minor(new.patch)):
            self.unsettle(old.box)
        if new:
            new.settled |= self.is_minor(new.patch) and not self.strays(new.patch)
            self.add(new)

    def is_minor(self, patch: Patch) -> bool:
        return patch.side_px**2 < self.usual_area / 3

    def best_near(self, patch: Patch, turn_deg: float, reach: int) -> Square | None:
        """Return the best square within `reach` cells and `turn_deg` of `patch`."""
        spot, cell = self.spot(patch.x, patch.y), patch.side_px / CELLS
        sides = _sides(patch.side_px, self.rules.sizes, self.rules.least)
        if self.is_minor(patch):
            turn_deg = 0
        views = self._views(patch, spot.angles(patch.angle_deg, turn_deg))
        prices = self._prices(patch, spot)
        bests = [window.best_square(*view[1:], prices, tuple(sides), reach) for view in views]
        best, (frame, solid, _) = max(zip(bests, views, strict=True), key=lambda b: b[0].worth)

        stay = window.Best(bests[0].worth - bests[0].gain, 0, BORDER, BORDER, CELLS)
        least_gain = LEAST_GAIN * max(CELLS**2, 2 * self.usual_area / cell**2)
        if best.worth - stay.worth < least_gain:
            best, (frame, solid, _) = stay, views[0]
        x, y = frame.to_slide(best.column + best.side / 2, best.row + best.side / 2)
        found = square(x, y, sides[best.side], frame.angle_deg)
        solid = solid[best.row : best.row + best.side, best.column : best.column + best.side]
        if share_on_slide(found, self.bands.slide) < LEAST_ON_SLIDE:
            return self._moved_onto_slide(found)
        result = self.square_of(found, solid)
        return result if best.worth * cell**2 >= self._least_worth(result, solid, spot) else None

    def _views(self, patch: Patch, angles: list[float]) -> list[tuple[Frame, Pixels, Pixels]]:
        """Return a window around the patch at each angle: the epithelium, and others' sights."""
        cell, views = patch.side_px / CELLS, []
        near = self._nearby.meeting(reach_of(patch).grown(1.5 * BORDER * cell))
        for angle in angles:
            frame = Frame(patch.x, patch.y, cell, angle, (SIZE, SIZE))
            others = np.zeros(frame.shape, np.uint8)
            for other in near:
                others |= frame.take(other.frame, other.sight)
            views.append((frame, frame.view(self.bands.solids), others))
        return views

    def _filled(self, patch: Patch, spot: Spot) -> float:
        """Return how much of the patch the band could fill, given the sizes allowed."""
        return min(1.0, spot.thickness / max(self.rules.smallest, patch.side_px / 2))

    def _prices(self, patch: Patch, spot: Spot) -> window.Prices:
        # Where the sizes allowed dwarf the band, waste can't be helped and must not rule it out.
        rebate, cell = min(1.0, 2 * self._filled(patch, spot)), patch.side_px / CELLS
        thickness = min(spot.thickness, patch.side_px / (1 + 2 * self.rules.margin))
        margin = round(self.rules.margin * thickness / cell)
        longest = self.rules.largest / cell
        repeat = REPEAT_PRICE * self.strictness * rebate
        # This rises too, or a square would escape a high price by cutting the band.
        show = SHOW_WORTH * math.sqrt(self.strictness)
        return window.Prices(WASTE_PRICE * rebate, repeat, show, margin, longest)

    def _least_worth(self, own: Square, solid: Pixels, spot: Spot) -> float:
        least = LEAST_WORTH * self._filled(own.patch, spot) * own.patch.side_px**2
        if 2 * np.count_nonzero(own.sight == COVERED) > np.count_nonzero(solid):
            return max(least, LEAST_FILLER_WORTH * min(spot.thickness, self.rules.largest) ** 2)
        return least

    def _moved_onto_slide(self, patch: Patch) -> Square | None:
        """Move a patch in from the slide's edge, and shrink it if the slide is too small."""
        slide, side = self.bands.slide, patch.side_px
        while side >= self.rules.smallest:
            x = min(max(patch.x, side / 3), max(slide.right - side / 3, slide.right / 2))
            y = min(max(patch.y, side / 3), max(slide.bottom - side / 3, slide.bottom / 2))
            moved = square(x, y, side, patch.angle_deg)
            if share_on_slide(moved, slide) >= LEAST_ON_SLIDE:
                return self.square_of(moved)
            smaller = [size for size in self.rules.sizes if size < side]
            side = max(smaller, default=0) if self.rules.sizes else int(0.9 * side)
        return None


@lru_cache(maxsize=1024)
def _sides(side: int, sizes: tuple[int, ...], least: int) -> dict[int, int]:
    """Return the sides to try around `side`, in cells, each with the pixels that it stands for."""
    sizes = sizes or tuple(round(cells * side / CELLS) for cells in window.SIDES)
    sides = {round(size * CELLS / side): size for size in sizes if least <= size <= LARGEST_SIDE_PX}
    return {cells: size for cells, size in sides.items() if cells in window.SIDES} | {CELLS: side}


def _turn(from_deg: float, to_deg: float) -> float:
    return (to_deg - from_deg + 180) % 360 - 180
