"""How much squares overlap."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.geometry import Patch, Points
from napari_patcher.patchers.squares.shapes import polygons_of

_ROUNDING = 1e-9


class Overlaps:
    """The parts that pairs of shapes share. Unions are slow, so each is made only if needed."""

    def __init__(self, shapes: NDArray[Any]) -> None:
        pairs = shapely.STRtree(shapes).query(shapes, "intersects")
        self._shapes, self._pairs = shapes, pairs[:, pairs[0] < pairs[1]]
        self._shared = shapely.intersection(*shapes[self._pairs])
        self._shared_areas = shapely.area(self._shared)

    @cached_property
    def patched(self) -> float:
        """The area patched."""
        return shapely.union_all(self._shapes).area

    @cached_property
    def repeated(self) -> float:
        """The area patched more than once."""
        return shapely.disjoint_subset_union_all(self._shared[self._shared_areas > 0]).area

    @property
    def share(self) -> float:
        """The share of the patched area that is patched more than once."""
        return self.repeated / max(self.patched, 1)

    @property
    def covered_shares(self) -> Points:
        """For each shape, what it shares with all the others, as a share of its area."""
        areas = np.bincount(self._pairs.ravel(), np.tile(self._shared_areas, 2), len(self._shapes))
        return areas / shapely.area(self._shapes)

    def exceed(self, limit: float) -> bool:
        """Return whether `share` is over `limit`. As a rule, its bounds tell."""
        total, paired = shapely.area(self._shapes).sum(), self._shared_areas.sum()
        # By inclusion and exclusion: total - paired <= patched <= total - repeated.
        allowed = (limit - _ROUNDING) * (total - paired)
        if paired <= allowed or self.repeated <= allowed:
            return False
        return self.repeated > (limit + _ROUNDING) * (total - self.repeated) or self.share > limit


@lru_cache(maxsize=1)
def overlaps_of(patches: tuple[Patch, ...]) -> Overlaps:
    """Return the patches' overlaps. A search asks several times about each layout."""
    return Overlaps(polygons_of(patches))
