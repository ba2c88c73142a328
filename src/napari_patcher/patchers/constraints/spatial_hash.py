"""A spatial index that, unlike shapely's STRtree, can be added to and removed from."""

from collections import defaultdict
from itertools import product
from typing import Generic, TypeVar

import numpy as np

from napari_patcher.geometry import Box
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.rules import PlacementRules

T = TypeVar("T")


class SpatialHash(Generic[T]):
    """Items with boxes, in tiles, so that finding neighbours takes as long on any slide."""

    def __init__(self, bands: Bands, rules: PlacementRules) -> None:
        # No tile is so small that a large patch would lie on thousands.
        median, largest = rules.side_for(np.quantile(bands.thickness, (0.5, 1)))
        self._tile = float(max(4 * median, largest / 4, *(p.side_px / 8 for p in rules.keep)))
        self._tiles: dict[tuple[int, int], dict[T, Box]] = defaultdict(dict)

    def add(self, item: T, box: Box) -> None:
        for tile in self._tiles_under(box):
            tile[item] = box

    def remove(self, item: T, box: Box) -> None:
        for tile in self._tiles_under(box):
            del tile[item]

    def intersecting(self, box: Box) -> list[T]:
        left, top, right, bottom = box.left, box.top, box.right, box.bottom
        found = {
            item: None
            for tile in self._tiles_under(box)
            for item, own in tile.items()
            if own.left < right and left < own.right and own.top < bottom and top < own.bottom
        }
        return list(found)

    def _tiles_under(self, box: Box) -> list[dict[T, Box]]:
        columns = range(int(box.left // self._tile), int(box.right // self._tile) + 1)
        rows = range(int(box.top // self._tile), int(box.bottom // self._tile) + 1)
        return [self._tiles[key] for key in product(columns, rows)]
