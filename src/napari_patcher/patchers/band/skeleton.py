"""The skeleton (medial axis) of the epithelium, as a few long paths with the spurs pruned.

The circumcentres of the outline's Delaunay triangles lie on it. Finding them takes time by the
outline's length, whereas thinning takes it by area and thickness.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from napari_patcher.geometry import Points, distances_along
from napari_patcher.patchers.band.outline import Outline
from napari_patcher.patchers.squares.sampling import sample_at
from napari_patcher.patchers.squares.vectors import Indices, dot, length_of, to_the_right

SPUR_RADII = 1.2
"""A branch that sticks out less than this many radii of the band is a bump on it."""
RIDGE_THICKNESSES = 3.0
"""A branch into the stroma, up to this many thicknesses deep, is a rete ridge of the band."""
BURIED_WEIGHT = 0.15
"""The weight of epithelium with stroma all round: low, so that paths avoid rete ridges."""
CORNER_SLOPE = 0.3
"""An end that narrows faster than this has left the centre line for a corner."""


@dataclass(frozen=True, slots=True)
class SkeletonPath:
    """One unbranched path of the skeleton, as the inscribed circles along it."""

    centres: Points
    radii: Points
    closed: bool
    outline_indices: Indices
    """The outline's points that belong to the path, those of its ridges and bumps included."""


@dataclass(frozen=True, slots=True)
class _Circles:
    centres: Points
    radii: Points
    touches: Indices
    """The three points of the outline on each circle."""
    surface_share: Points
    """1 where a circle touches a surface, and 0 where it has stroma all round."""


def find_paths(outline: Outline) -> list[SkeletonPath]:
    """Return the skeleton's paths: a main one for each band, and one for each long branch."""
    circles, links = _inscribed_circles(outline)
    chains, path_of = _SpanningForest(circles, links).split(outline.thickness)
    # A point belongs to the largest circle on it, which is the one on the centre line.
    by_size = np.argsort(circles.radii)
    path_of_point = np.full(len(outline.points), -1)
    path_of_point[circles.touches[by_size].ravel()] = np.repeat(path_of[by_size], 3)
    order = np.argsort(path_of_point, kind="stable")
    starts = np.searchsorted(path_of_point[order], np.arange(len(chains) + 1))
    return [
        _trimmed_path(circles.centres[chain], circles.radii[chain], order[start:end])
        for chain, start, end in zip(chains, starts, starts[1:], strict=False)
        if end - start >= 4
    ]


def _inscribed_circles(outline: Outline) -> tuple[_Circles, Any]:
    """Return the circles inside the epithelium, and the links of a forest that joins them."""
    origin = outline.points.min(0)
    # Points in an exact row or on one circle would slow the triangulation down.
    jitter = np.random.default_rng(0).uniform(-0.02, 0.02, outline.points.shape)
    points = outline.points - origin + jitter * outline.filled[0].step
    triangulation = Delaunay(points)
    first, second, third = np.moveaxis(points[triangulation.simplices], 1, 0)
    a, b = second - first, third - first
    twice_area = 2 * dot(to_the_right(a), b)
    twice_area[twice_area == 0] = 1e-9
    offsets = to_the_right(a * dot(b, b)[:, None] - b * dot(a, a)[:, None]) / twice_area[:, None]
    centres, radii = origin + first + offsets, length_of(offsets)
    inside = sample_at([outline.without_specks], centres.clip(-1e9, 1e9)) > 0

    touches, count = triangulation.simplices[inside], int(inside.sum())
    numbers = np.append(np.where(inside, np.cumsum(inside) - 1, -1), -1)
    neighbours = numbers[triangulation.neighbors[inside]]
    circle, corner = np.nonzero(neighbours > np.arange(count)[:, None])
    ends = touches[circle, (corner + 1) % 3], touches[circle, (corner + 2) % 3]
    widths = length_of(points[ends[0]] - points[ends[1]])
    # A loop is opened where the band is narrowest.
    graph = coo_array((1 / (1 + widths), (circle, neighbours[circle, corner])), (count, count))
    surface_share = 1 - outline.stroma[touches].min(1)
    circles = _Circles(centres[inside], radii[inside], touches, surface_share)
    return circles, minimum_spanning_tree(graph.tocsr()).tocoo()


class _SpanningForest:
    """The circles as trees, each rooted at one end of its heaviest path."""

    def __init__(self, circles: _Circles, links: Any) -> None:
        self.circles = circles
        count = len(circles.radii)
        lengths = length_of(circles.centres[links.row] - circles.centres[links.col])
        density = circles.radii * (BURIED_WEIGHT + circles.surface_share)
        weights = lengths * (density[links.row] + density[links.col]) + 1e-9
        self.links: list[list[tuple[int, float, float]]] = [[] for _ in range(count)]
        for a, b, length, weight in zip(
            links.row.tolist(), links.col.tolist(), lengths.tolist(), weights.tolist(), strict=True
        ):
            self.links[a].append((b, length, weight))
            self.links[b].append((a, length, weight))
        self.parent = [-1] * count
        self.main_child = [-1] * count
        """The child through which the heaviest path goes on."""
        self.depth: list[float] = circles.radii.tolist()
        """How far the epithelium goes on below each circle."""
        self.surface_below: list[float] = circles.surface_share.tolist()

    def split(self, thickness: float) -> tuple[list[list[int]], Indices]:
        """Return the chains of circles that are paths, and the path that owns each circle."""
        path_of = [-1] * len(self.links)
        chains: list[list[int]] = []
        for start in range(len(path_of)):
            if path_of[start] >= 0:
                continue
            end = max(self._breadth_first(start), key=lambda visit: visit[3])[0]
            on_path = set()
            for node, length in self._root_at(end):
                parent = self.parent[node]
                if parent in on_path and self.main_child[parent] == node:
                    path_of[node] = path_of[parent]
                elif parent < 0 or (parent in on_path and self._is_branch(node, length, thickness)):
                    path_of[node] = len(chains)
                    chains.append([])
                else:
                    path_of[node] = path_of[parent]
                    continue
                on_path.add(node)
                chains[path_of[node]].append(node)
        return chains, np.array(path_of, np.intp)

    def _breadth_first(self, root: int) -> list[tuple[int, int, float, float]]:
        """Return a tree, parents first: circle, parent, length from it, weight from the root."""
        visits = [(root, -1, 0.0, 0.0)]
        for node, parent, _, total in visits:
            for child, length, weight in self.links[node]:
                if child != parent:
                    visits.append((child, node, length, total + weight))
        return visits

    def _root_at(self, root: int) -> list[tuple[int, float]]:
        """Return a tree's circles with their lengths from their parents, once rooted anew."""
        visits = self._breadth_first(root)
        best = {node: total for node, _, _, total in visits}
        for node, parent, length, _ in visits[:0:-1]:
            self.parent[node] = parent
            self.depth[parent] = max(self.depth[parent], self.depth[node] + length)
            if best[node] > best[parent]:
                best[parent], self.main_child[parent] = best[node], node
                self.surface_below[parent] = self.surface_below[node]
        return [(node, length) for node, _, length, _ in visits]

    def _is_branch(self, node: int, length: float, thickness: float) -> bool:
        fork = self.parent[node]
        radius = self.circles.radii[fork]
        sticks_out = self.depth[node] + length - radius
        if self.surface_below[node] < 0.5:
            return sticks_out > max(SPUR_RADII * radius, RIDGE_THICKNESSES * thickness)
        return sticks_out > max(SPUR_RADII * radius, thickness / 2)


def _trimmed_path(centres: Points, radii: Points, outline_indices: Indices) -> SkeletonPath:
    """Return the path closed if it is a ring, or else without the ends that run into corners."""
    along = distances_along(centres)
    gap = length_of(centres[0] - centres[-1])
    if gap < min(radii[0], radii[-1]) and along[-1] > 6 * radii.mean():
        return SkeletonPath(
            np.vstack([centres, centres[:1]]), np.append(radii, radii[0]), True, outline_indices
        )
    first = np.argmax(radii - CORNER_SLOPE * along)
    last = np.argmax(radii + CORNER_SLOPE * along)
    return SkeletonPath(centres[first : last + 1], radii[first : last + 1], False, outline_indices)
