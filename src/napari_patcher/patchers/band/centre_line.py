"""The centre line of one stretch of the band: its stations, each with a thickness and an "up"."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from napari_patcher.geometry import Points, distances_along
from napari_patcher.patchers.band.edges import (
    CLEAR_CONTRAST,
    MOST_TOLERANCE_DEG,
    EdgeStatistics,
    SurfacePrior,
)
from napari_patcher.patchers.band.outline import Outline
from napari_patcher.patchers.band.skeleton import SkeletonPath
from napari_patcher.patchers.band.stations import place_stations
from napari_patcher.patchers.squares.vectors import Indices, dot


@dataclass(frozen=True, slots=True, eq=False)
class CentreLine:
    """A centre line, sampled at stations.

    Lengths are in slide pixels. Directions are unit vectors from base to surface.
    """

    centres: Points
    thickness: Points
    up: Points
    """Across the band, as both its edges run."""
    skeleton_up: Points
    """Across the centre line."""
    surface_up: Points
    """Across the surface alone."""
    tolerance_deg: Points
    """How loosely the band defines `up`: 0 between smooth, parallel edges."""
    edge_points: Points
    """The outline's points, station by station."""
    edge_starts: Indices
    """Where each station's points start in `edge_points`, and where the last one's end."""
    closed: bool

    def __len__(self) -> int:
        return len(self.centres)

    @property
    def area(self) -> float:
        """The approximate area of the epithelium that the line stands for."""
        ends = self.thickness[0] ** 2 + self.thickness[-1] ** 2
        return float(np.trapezoid(self.thickness, distances_along(self.centres)) + 0.4 * ends)

    def edge_between(self, first: int, last: int) -> Points:
        """Return the points of the stations `first` to `last`, which may lie past the ends."""
        edge, starts = self.edge_points, self.edge_starts
        points = edge[starts[max(first, 0)] : starts[min(last + 1, len(self))]]
        if self.closed and first < 0:
            return np.vstack([edge[starts[max(len(self) + first, 0)] :], points])
        if self.closed and last >= len(self):
            return np.vstack([points, edge[: starts[min(last + 1 - len(self), len(self))]]])
        return points


def centre_line_of(path: SkeletonPath, outline: Outline, prior: SurfacePrior) -> CentreLine:
    """Return the centre line along a path of the skeleton, with its surface side decided."""
    centres, thickness = place_stations(path, outline)
    points = outline.points[path.outline_indices]
    station = KDTree(centres).query(points)[1]
    edges = EdgeStatistics(centres, path.closed, station, outline, path.outline_indices)
    axis, tolerance = edges.axis()
    side = edges.surface_side(prior.likelier_side(centres, axis, edges.mean_stroma))
    up = axis * side[:, None]
    surface = edges.surface(side, up)

    # In a lump, such as a tangential cut, the centre line says little and the stroma says more.
    from_stroma, strength = edges.away_from_stroma()
    lump = (strength > CLEAR_CONTRAST) & (dot(from_stroma, up) < np.cos(np.radians(40)))
    up[lump] = surface[lump] = from_stroma[lump]
    tolerance[lump] = MOST_TOLERANCE_DEG
    skeleton = edges.across * side[:, None]
    if not edges.is_long:
        skeleton = up
    order = np.argsort(station, kind="stable")
    starts = np.searchsorted(station[order], np.arange(len(centres) + 1))
    return CentreLine(
        centres, thickness, up, skeleton, surface, tolerance, points[order], starts, path.closed
    )
