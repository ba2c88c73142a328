"""The skeleton of the epithelium, as a few long paths without spurs.

The centres of the circles that touch the outline in three points lie on the band's centre line.
Finding them takes time by the outline's length, whereas thinning takes it by area and thickness.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay

from napari_patcher.geometry import Points
from napari_patcher.patchers.outline import Outline
from napari_patcher.patchers.squares import dot, length_of, sample_at, to_the_right

Indices = NDArray[np.intp]

SPUR_RADII = 1.2
"""A branch that sticks out less than this many radii of the band is a bump on it."""
RIDGE_THICKNESSES = 3.0
"""A branch into the stroma, up to this many thicknesses deep, is a rete ridge of the band."""
BURIED_WORTH = 0.15
"""How much a path values buried epithelium, so that it follows the surface and not a ridge."""
CORNER_SLOPE = 0.3
"""An end that narrows faster than this has left the centre line for a corner."""


@dataclass(frozen=True, slots=True)
class Path:
    centres: Points
    radii: Points
    closed: bool
    edge: Indices
    """The outline's points that belong to the path, those of its ridges and bumps included."""


@dataclass(frozen=True, slots=True)
class _Circles:
    centres: Points
    radii: Points
    touches: Indices
    """The three points of the outline on each circle."""
    open_share: Points
    """1 where a circle touches a surface, and 0 where it has stroma all round."""


def find_paths(outline: Outline) -> list[Path]:
    circles, links = _inscribed_circles(outline)
    chains, owners = _Forest(circles, links).split(outline.thickness)
    # A point belongs to the largest circle on it, which is the one on the centre line.
    by_size = np.argsort(circles.radii)
    owner_of_point = np.full(len(outline.points), -1)
    owner_of_point[circles.touches[by_size].ravel()] = np.repeat(owners[by_size], 3)
    order = np.argsort(owner_of_point, kind="stable")
    starts = np.searchsorted(owner_of_point[order], np.arange(len(chains) + 1))
    return [
        _path(circles.centres[chain], circles.radii[chain], order[start:end])
        for chain, start, end in zip(chains, starts, starts[1:], strict=False)
        if end - start >= 4
    ]


def distances_along(points: Points) -> Points:
    return np.concatenate([[0], np.cumsum(length_of(np.diff(points, axis=0)))])


def _inscribed_circles(outline: Outline) -> tuple[_Circles, Any]:
    """Return the circles inside the epithelium, and the links of a forest that joins them."""
    origin = outline.points.min(0)
    # Points in an exact row or on one circle would slow the triangulation down.
    shake = np.random.default_rng(0).uniform(-0.02, 0.02, outline.points.shape)
    points = outline.points - origin + shake * outline.solid[0].step
    mesh = Delaunay(points)
    first, second, third = np.moveaxis(points[mesh.simplices], 1, 0)
    a, b = second - first, third - first
    twice_area = 2 * dot(to_the_right(a), b)
    twice_area[twice_area == 0] = 1e-9
    offsets = to_the_right(a * dot(b, b)[:, None] - b * dot(a, a)[:, None]) / twice_area[:, None]
    centres, radii = origin + first + offsets, length_of(offsets)
    inside = sample_at([outline.traced], centres.clip(-1e9, 1e9)) > 0

    touches, count = mesh.simplices[inside], int(inside.sum())
    numbers = np.append(np.where(inside, np.cumsum(inside) - 1, -1), -1)
    neighbours = numbers[mesh.neighbors[inside]]
    circle, corner = np.nonzero(neighbours > np.arange(count)[:, None])
    ends = touches[circle, (corner + 1) % 3], touches[circle, (corner + 2) % 3]
    widths = length_of(points[ends[0]] - points[ends[1]])
    # A loop is opened where the band is narrowest.
    graph = coo_array((1 / (1 + widths), (circle, neighbours[circle, corner])), (count, count))
    open_share = 1 - outline.stroma[touches].min(1)
    circles = _Circles(centres[inside], radii[inside], touches, open_share)
    return circles, minimum_spanning_tree(graph.tocsr()).tocoo()


class _Forest:
    """The circles as trees, each hung from one end of its main path."""

    def __init__(self, circles: _Circles, links: Any) -> None:
        self.circles = circles
        count = len(circles.radii)
        lengths = length_of(circles.centres[links.row] - circles.centres[links.col])
        density = circles.radii * (BURIED_WORTH + circles.open_share)
        worths = lengths * (density[links.row] + density[links.col]) + 1e-9
        self.links: list[list[tuple[int, float, float]]] = [[] for _ in range(count)]
        for a, b, length, worth in zip(
            links.row.tolist(), links.col.tolist(), lengths.tolist(), worths.tolist(), strict=True
        ):
            self.links[a].append((b, length, worth))
            self.links[b].append((a, length, worth))
        self.parent = [-1] * count
        self.heir = [-1] * count
        """The child through which the worthiest path goes on."""
        self.depth: list[float] = circles.radii.tolist()
        """How far the epithelium goes on below each circle."""
        self.open_below: list[float] = circles.open_share.tolist()

    def split(self, thickness: float) -> tuple[list[list[int]], Indices]:
        """Return the chains of circles that are paths, and the path that owns each circle."""
        owners = [-1] * len(self.links)
        chains: list[list[int]] = []
        for start in range(len(owners)):
            if owners[start] >= 0:
                continue
            end = max(self._descend(start), key=lambda visit: visit[3])[0]
            on_path = set()
            for node, length in self._hang_from(end):
                parent = self.parent[node]
                if parent in on_path and self.heir[parent] == node:
                    owners[node] = owners[parent]
                elif parent < 0 or (parent in on_path and self._is_branch(node, length, thickness)):
                    owners[node] = len(chains)
                    chains.append([])
                else:
                    owners[node] = owners[parent]
                    continue
                on_path.add(node)
                chains[owners[node]].append(node)
        return chains, np.array(owners, np.intp)

    def _descend(self, root: int) -> list[tuple[int, int, float, float]]:
        """List a tree, parents first: circle, parent, length from it, and worth from the root."""
        visits = [(root, -1, 0.0, 0.0)]
        for node, parent, _, total in visits:
            for child, length, worth in self.links[node]:
                if child != parent:
                    visits.append((child, node, length, total + worth))
        return visits

    def _hang_from(self, root: int) -> list[tuple[int, float]]:
        visits = self._descend(root)
        best = {node: total for node, _, _, total in visits}
        for node, parent, length, _ in visits[:0:-1]:
            self.parent[node] = parent
            self.depth[parent] = max(self.depth[parent], self.depth[node] + length)
            if best[node] > best[parent]:
                best[parent], self.heir[parent] = best[node], node
                self.open_below[parent] = self.open_below[node]
        return [(node, length) for node, _, length, _ in visits]

    def _is_branch(self, node: int, length: float, thickness: float) -> bool:
        fork = self.parent[node]
        radius = self.circles.radii[fork]
        sticks_out = self.depth[node] + length - radius
        if self.open_below[node] < 0.5:
            return sticks_out > max(SPUR_RADII * radius, RIDGE_THICKNESSES * thickness)
        return sticks_out > max(SPUR_RADII * radius, thickness / 2)


def _path(centres: Points, radii: Points, edge: Indices) -> Path:
    along = distances_along(centres)
    gap = length_of(centres[0] - centres[-1])
    if gap < min(radii[0], radii[-1]) and along[-1] > 6 * radii.mean():
        return Path(np.vstack([centres, centres[:1]]), np.append(radii, radii[0]), True, edge)
    first = np.argmax(radii - CORNER_SLOPE * along)
    last = np.argmax(radii + CORNER_SLOPE * along)
    return Path(centres[first : last + 1], radii[first : last + 1], False, edge)
