"""The patches placed so far: who is near whom, and whether one more fits the overlap limit."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from typing import Generic, TypeVar

import numpy as np
import shapely

from napari_patcher.geometry import Box, Patch
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.rules import Rules, check_count
from napari_patcher.patchers.squares import polygon_of, reach_of

T = TypeVar("T")


class Nearby(Generic[T]):
    """Things sorted into tiles, so that finding neighbours takes as long on any slide."""

    def __init__(self, bands: Bands, rules: Rules) -> None:
        # No tile is so small that a large patch would lie on thousands.
        usual, largest = rules.side_for(np.quantile(bands.thickness, (0.5, 1)))
        self._tile = float(max(4 * usual, largest / 4, *(p.side_px / 8 for p in rules.keep)))
        self._tiles: dict[tuple[int, int], dict[T, Box]] = defaultdict(dict)

    def add(self, thing: T, box: Box) -> None:
        for tile in self._under(box):
            tile[thing] = box

    def remove(self, thing: T, box: Box) -> None:
        for tile in self._under(box):
            del tile[thing]

    def meeting(self, box: Box) -> list[T]:
        tiles = self._under(box)
        return list({thing: 0 for tile in tiles for thing, own in tile.items() if own.meets(box)})

    def _under(self, box: Box) -> list[dict[T, Box]]:
        columns = range(int(box.left // self._tile), int(box.right // self._tile) + 1)
        rows = range(int(box.top // self._tile), int(box.bottom // self._tile) + 1)
        return [self._tiles[key] for key in product(columns, rows)]


@dataclass(eq=False, slots=True)
class _Laid:
    shape: shapely.Polygon
    area: float
    rank: tuple[int, float, float]
    covered: float = 0.0
    """The area that patches before it cover."""


class Pile:
    """Patches of which none is covered beyond the limit by those before it along the band."""

    def __init__(self, bands: Bands, rules: Rules) -> None:
        self.new: list[Patch] = []
        self._bands = bands
        # A little under the limit for each patch keeps the overlap of them all within it too.
        self._limit = rules.overlap / (1 + rules.overlap)
        self._nearby: Nearby[_Laid] = Nearby(bands, rules)
        for patch in rules.keep:
            self._lay(patch, math.inf)

    def offer(self, patch: Patch) -> bool:
        """Add `patch` if the limit still holds with it, and say whether it did."""
        if not self._lay(patch, self._limit + 1e-9):
            return False
        self.new.append(patch)
        check_count(len(self.new))
        return True

    def _lay(self, patch: Patch, limit: float) -> bool:
        shape, box, area = polygon_of(patch), reach_of(patch), patch.side_px**2
        shared = {}
        for other in self._nearby.meeting(box):
            if common := shapely.intersection(shape, other.shape).area:
                if common > limit * max(area, other.area):
                    return False
                shared[other] = common
        laid = _Laid(shape, area, self._bands.ranks([patch])[0])
        later = {other: common for other, common in shared.items() if other.rank > laid.rank}
        laid.covered = sum(shared.values()) - sum(later.values())
        if laid.covered > limit * area or any(
            other.covered + common > limit * other.area for other, common in later.items()
        ):
            return False
        for other, common in later.items():
            other.covered += common
        self._nearby.add(laid, box)
        return True
