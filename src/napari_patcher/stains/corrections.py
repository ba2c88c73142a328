"""How the matches near one that the user has moved, resized or turned follow it."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from napari_patcher.geometry import Patch, Points
from napari_patcher.patchers.place import describe_patch
from napari_patcher.patchers.settings import LARGEST_SIDE_PX
from napari_patcher.patchers.squares.shapes import square
from napari_patcher.patchers.squares.vectors import to_the_right
from napari_patcher.stains.confidence import Confidence
from napari_patcher.stains.placement import CarriedPatch, Placer

REACH_SIDES, REACH_SHIFTS = 4, 3
"""A correction fades out over this many of its sides, or of its shifts if that is further."""
MOST_SHARED_TURN_DEGREES = 90
"""A match that was turned further than this was flipped, which says nothing of its neighbours."""


class CorrectedPlacer:
    """Places matches as `placer` does, but through those that were set by hand."""

    def __init__(self, placer: Placer, by_hand: Mapping[Patch, Patch]) -> None:
        self._placer, self._by_hand = placer, by_hand
        self._sources: list[Patch] = []
        reaches, changes = [], []
        for source, wanted in by_hand.items():
            if (placed := placer.place(source).patch) is None:
                continue
            shift = _centre(wanted) - _centre(placed)
            seated = placer.place(source, shift).patch or placed
            turn = wanted.turned(-seated.angle_deg).angle_deg
            in_sides = np.linalg.norm(shift) / placed.side_px
            self._sources.append(source)
            reaches.append(source.side_px * max(REACH_SIDES, REACH_SHIFTS * in_sides))
            changes.append(
                [
                    *_axes(placed) @ shift,
                    *_axes(seated) @ (_centre(wanted) - _centre(seated)),
                    math.log(wanted.side_px / seated.side_px),
                    turn * (abs(turn) <= MOST_SHARED_TURN_DEGREES),
                ]
            )
        self._reaches, self._changes = np.array(reaches), np.array(changes)

    def place(self, source: Patch) -> CarriedPatch:
        placer, carried = self._placer, self._placer.place(source)
        if own := self._by_hand.get(source):
            facts = describe_patch(placer.mask, own)
            return CarriedPatch(own, carried.fit, (), facts, Confidence.BY_HAND)
        shares = self._shares(source)
        if carried.patch is None or not shares.any():
            return carried
        shift, offset, (growth, turn) = (shares @ self._changes).reshape(3, 2)
        moved = placer.place(source, shift @ _axes(carried.patch))
        if (seated := moved.patch) is None:
            return moved
        x, y = _centre(seated) + offset @ _axes(seated)
        side = seated.side_px * (1 if placer.same_size else math.exp(growth))
        patch = square(x, y, min(max(side, 1), LARGEST_SIDE_PX), seated.angle_deg + turn)
        return replace(moved, patch=patch, facts=describe_patch(placer.mask, patch))

    def _shares(self, source: Patch) -> Points:
        """Return how much of each correction applies: all of it on the spot, none at its reach."""
        pair_at = self._placer.alignment.pair_at
        pair, weights = pair_at(source.x, source.y), np.zeros(len(self._sources))
        for index, (other, reach) in enumerate(zip(self._sources, self._reaches, strict=True)):
            distance = math.dist((source.x, source.y), (other.x, other.y))
            # The far wall of a cleft, or of a thin strip, is near but is no neighbour.
            if (
                distance < reach
                and source.up @ other.up > -0.5
                and pair_at(other.x, other.y) is pair
            ):
                weights[index] = 1 - distance / reach
        odds = weights / (1 - weights + 1e-6)
        return odds / (1 + odds.sum())


def _centre(patch: Patch) -> Points:
    return np.array([patch.x, patch.y])


def _axes(patch: Patch) -> Points:
    """Return the unit vectors along a patch and up it, as rows."""
    return np.array([to_the_right(patch.up), patch.up])
