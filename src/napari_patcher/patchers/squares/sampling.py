"""Sampling the mask's arrays: on a rotated grid, as a patch sees them, or at any points."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from napari_patcher.geometry import Box, Grid, Patch, Pixels, Points

PlacedArray = tuple[Grid, Pixels]
"""An array and where it lies on the slide."""
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP


class RotatedGrid:
    """Where an array lies on the slide, at any angle: its centre, shape and pixel size."""

    __slots__ = ("angle_deg", "cos", "shape", "sin", "step", "x", "y")

    def __init__(
        self, x: float, y: float, step: float, angle_deg: float, shape: tuple[int, int]
    ) -> None:
        """Centre an array of `shape`, with pixels `step` wide, on `x`, `y`."""
        angle = math.radians(angle_deg)
        self.cos, self.sin, self.step, self.shape = math.cos(angle), math.sin(angle), step, shape
        self.x, self.y, self.angle_deg = x, y, angle_deg

    @classmethod
    def of_patch(cls, patch: Patch, samples: int, border: int = 0) -> "RotatedGrid":
        """Return the grid that spans `patch` with `samples` pixels, and `border` more around."""
        size = samples + 2 * border
        return cls(patch.x, patch.y, patch.side_px / samples, patch.angle_deg, (size, size))

    @classmethod
    def of_grid(cls, grid: Grid) -> "RotatedGrid":
        x, y = grid.x + grid.columns * grid.step / 2, grid.y + grid.rows * grid.step / 2
        return cls(x, y, grid.step, 0, grid.shape)

    def to_slide(self, column: float, row: float) -> tuple[float, float]:
        """Return the slide point at a position counted from the array's top-left corner."""
        right = (column - self.shape[1] / 2) * self.step
        down = (row - self.shape[0] / 2) * self.step
        return (
            self.x + right * self.cos - down * self.sin,
            self.y + right * self.sin + down * self.cos,
        )

    def contains(self, x: float, y: float) -> bool:
        x, y = (x - self.x) / self.step, (y - self.y) / self.step
        right, down = x * self.cos + y * self.sin, y * self.cos - x * self.sin
        return 2 * abs(right) <= self.shape[1] and 2 * abs(down) <= self.shape[0]

    def resample(self, source: "RotatedGrid", array: Pixels) -> Pixels:
        """Return `array`, which lies on `source`, resampled onto this grid. Outside it is 0."""
        return self.combine([(source, array)])

    def combine(self, sources: Iterable[tuple["RotatedGrid", Pixels]]) -> Pixels:
        """Return the bitwise or of several arrays, each resampled from its grid onto this one."""
        values, size, (left, top) = None, self.shape[::-1], self.to_slide(0.5, 0.5)
        for source, array in sources:
            scale = self.step / source.step
            cos = scale * (self.cos * source.cos + self.sin * source.sin)
            sin = scale * (self.sin * source.cos - self.cos * source.sin)
            x, y = (left - source.x) / source.step, (top - source.y) / source.step
            column = x * source.cos + y * source.sin + (source.shape[1] - 1) / 2
            row = y * source.cos - x * source.sin + (source.shape[0] - 1) / 2
            matrix = np.array(((cos, -sin, column), (sin, cos, row)))
            own = cv2.warpAffine(array, matrix, size, None, _NEAREST)
            values = own if values is None else values | own
        return np.zeros(self.shape, np.uint8) if values is None else values

    def sample(self, arrays: Sequence[PlacedArray]) -> Pixels:
        """Return `arrays` resampled onto this grid. Where they overlap, all but one must be 0."""
        half_extent = self.step * max(self.shape) * (abs(self.cos) + abs(self.sin)) / 2
        return self.combine(
            (RotatedGrid.of_grid(grid), array)
            for grid, array in arrays
            if -half_extent < self.x - grid.x < grid.columns * grid.step + half_extent
            and -half_extent < self.y - grid.y < grid.rows * grid.step + half_extent
        )


def sample_at(arrays: Sequence[PlacedArray], points: Points) -> Pixels:
    """Return the value of `arrays` at each point, and 0 outside them."""
    values = np.zeros(points.shape[:-1], np.uint8)
    x, y = points[..., 0], points[..., 1]
    box = Box(x.min(initial=1e12), y.min(initial=1e12), x.max(initial=0), y.max(initial=0))
    for grid, array in arrays:
        if grid.box.meets(box):
            column = np.floor((x - grid.x) / grid.step).astype(np.intp)
            row = np.floor((y - grid.y) / grid.step).astype(np.intp)
            inside = (column >= 0) & (column < grid.columns) & (row >= 0) & (row < grid.rows)
            values |= array.take(row * grid.columns + column, mode="clip") * inside
    return values
