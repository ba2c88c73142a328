"""The overlap limit: whether one more patch fits among those accepted so far."""

import math
from dataclasses import dataclass

import shapely

from napari_patcher.geometry import Patch
from napari_patcher.patchers.band.analysis import Bands
from napari_patcher.patchers.constraints.spatial_hash import SpatialHash
from napari_patcher.patchers.rules import PlacementRules, check_patch_count
from napari_patcher.patchers.squares.shapes import bounding_box, polygon_of


@dataclass(eq=False, slots=True)
class _Accepted:
    shape: shapely.Polygon
    area: float
    sort_key: tuple[int, float, float]
    covered: float = 0.0
    """The area that patches before it cover."""


class OverlapLimit:
    """The accepted patches. None is covered beyond the limit by those before it along the band."""

    def __init__(self, bands: Bands, rules: PlacementRules) -> None:
        self.new: list[Patch] = []
        self._bands = bands
        # A little under the limit for each patch keeps the overlap of them all within it too.
        self._limit = rules.overlap / (1 + rules.overlap)
        self._index: SpatialHash[_Accepted] = SpatialHash(bands, rules)
        for patch in rules.keep:
            self._accept(patch, math.inf)

    def try_add(self, patch: Patch) -> bool:
        """Add `patch` if the limit still holds with it, and return whether it was added."""
        if not self._accept(patch, self._limit + 1e-9):
            return False
        self.new.append(patch)
        check_patch_count(len(self.new))
        return True

    def _accept(self, patch: Patch, limit: float) -> bool:
        shape, box, area = polygon_of(patch), bounding_box(patch), patch.side_px**2
        shared = {}
        for other in self._index.intersecting(box):
            if common := shapely.intersection(shape, other.shape).area:
                if common > limit * max(area, other.area):
                    return False
                shared[other] = common
        accepted = _Accepted(shape, area, self._bands.sort_keys([patch])[0])
        later = {
            other: common for other, common in shared.items() if other.sort_key > accepted.sort_key
        }
        accepted.covered = sum(shared.values()) - sum(later.values())
        if accepted.covered > limit * area or any(
            other.covered + common > limit * other.area for other, common in later.items()
        ):
            return False
        for other, common in later.items():
            other.covered += common
        self._index.add(accepted, box)
        return True
