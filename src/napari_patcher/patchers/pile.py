"""The patches placed so far: who is near whom, and whether one more fits the overlap limit."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import shapely

from napari_patcher.geometry import Box, Patch
from napari_patcher.patchers.bands import Bands
from napari_patcher.patchers.rules import Rules, check_count
from napari_patcher.patchers.squares import polygons_of, reach_of


class Nearby:
    """Patches sorted into tiles, so that finding neighbours takes as long on any slide."""

    def __init__(self, bands: Bands, rules: Rules) -> None:
        self._tile = 3 * float(rules.side_for(bands.thickness.mean()))
        self._tiles: dict[tuple[int, int], dict[Patch, Box]] = defaultdict(dict)

    def add(self, patch: Patch) -> None:
        box = reach_of(patch)
        for tile in self._under(box):
            tile[patch] = box

    def remove(self, patch: Patch) -> None:
        for tile in self._under(reach_of(patch)):
            tile.pop(patch, None)

    def meeting(self, box: Box) -> list[Patch]:
        """Return the patches whose bounding boxes meet `box`."""
        found = (
            patch for tile in self._under(box) for patch, own in tile.items() if own.meets(box)
        )
        return list(dict.fromkeys(found))

    def _under(self, box: Box) -> Iterator[dict[Patch, Box]]:
        columns = range(int(box.left // self._tile), int(box.right // self._tile) + 1)
        rows = range(int(box.top // self._tile), int(box.bottom // self._tile) + 1)
        return (self._tiles[key] for key in product(columns, rows))


class Pile:
    """Patches of which none is covered beyond the limit by those before it along the band."""

    def __init__(self, bands: Bands, rules: Rules) -> None:
        self.new: list[Patch] = []
        self._bands, self._limit = bands, rules.overlap
        self._nearby = Nearby(bands, rules)
        self._shapes: dict[Patch, shapely.Polygon] = {}
        self._ranks: dict[Patch, tuple[int, float, float]] = {}
        self._covered: dict[Patch, float] = defaultdict(float)
        for patch in rules.keep:
            self._add(patch, self._burdens(patch))

    def offer(self, patch: Patch) -> bool:
        """Add `patch` if the limit still holds with it, and say whether it did."""
        burdens = self._burdens(patch)
        if any(self._covered[p] + share > self._limit + 1e-9 for p, share in burdens.items()):
            return False
        self._add(patch, burdens)
        self.new.append(patch)
        check_count(len(self.new))
        return True

    def _burdens(self, patch: Patch) -> dict[Patch, float]:
        """Return how much more of itself and of later patches `patch` would leave covered."""
        shape = self._shapes[patch] = polygons_of([patch])[0]
        rank = self._ranks[patch] = self._bands.ranks([patch])[0]
        burdens: dict[Patch, float] = defaultdict(float)
        for other in self._nearby.meeting(reach_of(patch)):
            if area := shape.intersection(self._shapes[other]).area:
                later = other if self._ranks[other] > rank else patch
                burdens[later] += area / later.side_px**2
        return burdens

    def _add(self, patch: Patch, burdens: dict[Patch, float]) -> None:
        self._nearby.add(patch)
        for other, share in burdens.items():
            self._covered[other] += share
