"""A mask's band as one table of stations, for registration and for placing matches."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from napari_patcher.geometry import Points, distances_along
from napari_patcher.masks.model import Mask
from napari_patcher.patchers.band.analysis import Bands, analyse
from napari_patcher.patchers.squares.vectors import Indices


@dataclass(frozen=True, eq=False)
class Stations:
    """Points on the band's centre lines, in order along each line. Lengths are in slide pixels."""

    centres: Points
    up: Points
    thickness: Points
    length: Points
    """How much of its line each station stands for."""

    @classmethod
    def of(cls, bands: Bands) -> Self:
        lengths = [
            np.gradient(distances_along(line.centres)) if len(line) > 1 else line.thickness
            for line in bands.lines
        ]
        up = np.concatenate([np.empty((0, 2)), *(line.up for line in bands.lines)])
        return cls(bands.centres, up, bands.thickness, np.concatenate([np.empty(0), *lengths]))

    @classmethod
    def of_mask(cls, mask: Mask, mpp: float | None) -> Self:
        """Return the stations of every piece, even of those that are left out."""
        pieces = [replace(piece, included=True) for piece in mask.pieces]
        return cls.of(analyse(replace(mask, pieces=pieces), mpp))

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: NDArray[Any]) -> "Stations":
        return Stations(
            self.centres[chosen], self.up[chosen], self.thickness[chosen], self.length[chosen]
        )

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.centres)

    @cached_property
    def usual_thickness(self) -> float:
        """The median thickness along the band."""
        return float(np.quantile(self.thickness, 0.5, weights=self.length, method="inverted_cdf"))

    def every(self, spacing: float) -> "Stations":
        """Return stations about `spacing` apart, each standing for those that it replaces."""
        groups = ((np.cumsum(self.length) - self.length / 2) // spacing).astype(int)
        _, first, counts = np.unique(groups, return_index=True, return_counts=True)
        lengths = np.add.reduceat(self.length, first) if len(self) else self.length
        return replace(self[first + counts // 2], length=lengths)

    def nearest_facing(self, points: Points, up: Points, turn_cost: float) -> Indices:
        """Return the nearest station to each point, where facing the other way counts as
        `turn_cost` further. So of a cleft's two walls, the right one is found."""
        tree = KDTree(np.hstack([self.centres, self.up * turn_cost / 2]))
        return tree.query(np.hstack([points, up * turn_cost / 2]))[1]
