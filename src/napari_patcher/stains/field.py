"""A smooth map from one slide to another, held as the places that a grid's nodes go to."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates
from scipy.spatial import KDTree

from napari_patcher.geometry import Grid, Points
from napari_patcher.slides.regions import Floats

NEWTON_STEPS = 12


@dataclass(frozen=True, eq=False)
class Pose:
    """A turn, mirror, scale and shift: a point `p` goes to `p @ matrix + shift`."""

    matrix: Points
    shift: Points

    @classmethod
    def through(cls, source: Points, target: Points, mirrored: bool) -> Self:
        """Return the pose that takes `source` nearest to `target`."""
        flip = np.array([1.0, -1.0 if mirrored else 1.0])
        start, end = ((p - p.mean(0)) @ (1, 1j) for p in (source * flip, target))
        turn = np.vdot(start, end) / np.vdot(start, start)
        matrix = flip[:, None] * np.array([[turn.real, turn.imag], [-turn.imag, turn.real]])
        return cls(matrix, target.mean(0) - source.mean(0) @ matrix)

    def __call__(self, points: ArrayLike) -> Points:
        return np.asarray(points, float) @ self.matrix + self.shift

    def inverse(self, targets: Points) -> Points:
        return (targets - self.shift) @ np.linalg.inv(self.matrix)

    @property
    def scale(self) -> float:
        return math.sqrt(abs(np.linalg.det(self.matrix)))

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)


@dataclass(frozen=True, eq=False)
class Field:
    """A point `p` goes to `pose(p + offset)`, with the offsets known at the pixels of `grid`."""

    pose: Pose
    grid: Grid
    offsets: Points

    @classmethod
    def rigid(cls, pose: Pose) -> Self:
        return cls(pose, Grid(0, 0, 1, 1, 1), np.zeros((1, 1, 2)))

    def __call__(self, points: ArrayLike) -> Points:
        return self.pose(np.asarray(points, float) + self.offsets_at(points))

    def offsets_at(self, points: ArrayLike) -> Points:
        parts = [interpolate(self.offsets[..., axis], self.grid, points) for axis in (0, 1)]
        return np.stack(parts, -1)

    def refitted(self, tissue: NDArray[np.bool_]) -> "Field":
        """Return the same map, with all the turn, scale and shift of `tissue` in its pose."""
        if tissue.sum() < 3:
            return self
        nodes = centres_of(self.grid)
        places = self.pose(nodes + self.offsets)
        pose = Pose.through(nodes[tissue], places[tissue], self.pose.mirrored)
        return Field(pose, self.grid, pose.inverse(places) - nodes)

    def slopes(self, points: Points, reach: float) -> Points:
        """Return the 2 × 2 matrix that the map applies within `reach` of each point."""
        ends = [(self(points + d) - self(points - d)) / (2 * reach) for d in reach * np.eye(2)]
        return np.stack(ends, -2)

    def strain(self, points: Points, reach: float) -> Points:
        """Return how far from its pose the map stretches at each point: 0.1 is about a tenth."""
        stretches = np.linalg.svdvals(self.slopes(points, reach)) / self.pose.scale
        return np.sqrt((np.log(stretches + 1e-6) ** 2).mean(-1))

    def inverse(self, targets: Points) -> Points:
        """Return the points, that go to `targets`."""
        shape, targets = targets.shape, targets.reshape(-1, 2)
        points = centres_of(self.grid).reshape(-1, 2)[self._landings.query(targets)[1]]
        active = np.arange(len(points))
        for _ in range(NEWTON_STEPS):
            misses = targets[active] - self(points[active])
            far = np.abs(misses).max(1) > 1e-3
            active, misses = active[far], misses[far]
            if not len(active):
                break
            slopes = self.slopes(points[active], self.grid.step / 8)
            # Where the map folds, its slope says nothing of the way to go.
            slopes[np.linalg.det(slopes) / np.linalg.det(self.pose.matrix) < 0.1] = self.pose.matrix
            points[active] += (misses[:, None] @ np.linalg.inv(slopes))[:, 0]
        return points.reshape(shape)

    @cached_property
    def _landings(self) -> KDTree:
        return KDTree(self(centres_of(self.grid)).reshape(-1, 2))


def centres_of(grid: Grid) -> Points:
    """Return the slide point at the centre of each of the grid's pixels."""
    return grid.to_slide(np.dstack(np.meshgrid(np.arange(grid.columns), np.arange(grid.rows))))


def places_on(grid: Grid, stride: int, place: Callable[[Points], Points]) -> Floats:
    """Return where a smooth map puts each pixel of `grid`, asking it only every `stride` pixels."""
    step = grid.step * stride
    # A node beyond each side, so that the outermost pixels are interpolated like the rest.
    columns, rows = (math.ceil(count / stride) + 2 for count in (grid.columns, grid.rows))
    nodes = centres_of(Grid(grid.x - step, grid.y - step, columns, rows, step))
    places = cv2.resize(place(nodes).astype(np.float32), None, fx=stride, fy=stride)
    return places[stride : stride + grid.rows, stride : stride + grid.columns]


def interpolate(values: NDArray[Any], grid: Grid, points: ArrayLike) -> Points:
    """Read `values`, which lie on `grid`, at slide points. Beyond the grid, its edge goes on."""
    indices = grid.from_slide(points)
    found = map_coordinates(values, indices.reshape(-1, 2).T[::-1], float, 1, "nearest")
    return found.reshape(indices.shape[:-1])
