"""Making squares, and looking at the mask through them."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from napari_patcher.geometry import Box, Grid, Patch, Pixels, Points, corners_of

Layer = tuple[Grid, Pixels]
"""An array and where it lies on the slide."""

LEAST_ON_SLIDE = 0.55
_NEAREST = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP


def square(x: float, y: float, side: float, angle_deg: float) -> Patch:
    """Return a patch. One along the slide's axes is moved onto whole pixels, to copy exactly."""
    whole, angle = round(side), round(float(angle_deg), 2) % 360
    if angle % 90 == 0:
        x, y = round(x - whole / 2) + whole / 2, round(y - whole / 2) + whole / 2
    return Patch(round(float(x), 2), round(float(y), 2), whole, round(angle, 2))


def angle_of(up: Points) -> Points:
    """Return the `angle_deg` of patches whose tops face `up`."""
    return np.degrees(np.arctan2(up[..., 0], -up[..., 1]))


def unit(vectors: Points) -> Points:
    return vectors / np.maximum(length_of(vectors), 1e-12)[..., None]


def length_of(vectors: Points) -> Points:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def dot(first: Points, second: Points) -> Points:
    return first[..., 0] * second[..., 0] + first[..., 1] * second[..., 1]


def to_the_right(up: Points) -> Points:
    """Turn vectors a quarter clockwise on the screen."""
    return up[..., ::-1] * (-1, 1)


def turned(vectors: Points, radians: Points | float) -> Points:
    """Turn vectors clockwise on the screen."""
    radians = np.asarray(radians)[..., None]
    return vectors * np.cos(radians) + to_the_right(vectors) * np.sin(radians)


def polygons_of(patches: Sequence[Patch]) -> NDArray[Any]:
    return shapely.polygons(corners_of(patches))


def polygon_of(patch: Patch) -> shapely.Polygon:
    frame = Frame.of_patch(patch, 1)
    return shapely.polygons(
        np.array([frame.to_slide(*at) for at in ((0, 0), (1, 0), (1, 1), (0, 1))])
    )


def reach_of(patch: Patch) -> Box:
    """Return `patch.box`, in a fraction of the time."""
    angle = math.radians(patch.angle_deg)
    half = patch.side_px / 2 * (abs(math.cos(angle)) + abs(math.sin(angle)))
    return Box(patch.x - half, patch.y - half, patch.x + half, patch.y + half)


def share_on_slide(patch: Patch, slide: Box) -> float:
    box = reach_of(patch)
    if box.left >= 0 and box.top >= 0 and box.right <= slide.right and box.bottom <= slide.bottom:
        return 1.0
    inside = shapely.clip_by_rect(polygon_of(patch), 0, 0, slide.right, slide.bottom)
    return inside.area / patch.side_px**2


class Frame:
    """A square array laid on the slide at any angle: the way a patch sees things."""

    __slots__ = ("angle_deg", "cos", "shape", "sin", "step", "x", "y")

    def __init__(
        self, x: float, y: float, step: float, angle_deg: float, shape: tuple[int, int]
    ) -> None:
        """Centre an array of `shape`, with pixels `step` wide, on `x`, `y`."""
        angle = math.radians(angle_deg)
        self.cos, self.sin, self.step, self.shape = math.cos(angle), math.sin(angle), step, shape
        self.x, self.y, self.angle_deg = x, y, angle_deg

    @classmethod
    def of_patch(cls, patch: Patch, cells: int, border: int = 0) -> "Frame":
        """Span `patch` with `cells` pixels, and add `border` more on each side."""
        size = cells + 2 * border
        return cls(patch.x, patch.y, patch.side_px / cells, patch.angle_deg, (size, size))

    @classmethod
    def of_grid(cls, grid: Grid) -> "Frame":
        x, y = grid.x + grid.columns * grid.step / 2, grid.y + grid.rows * grid.step / 2
        return cls(x, y, grid.step, 0, grid.shape)

    def to_slide(self, column: float, row: float) -> tuple[float, float]:
        """Convert a position that is counted from the array's top-left corner."""
        right = (column - self.shape[1] / 2) * self.step
        down = (row - self.shape[0] / 2) * self.step
        return (
            self.x + right * self.cos - down * self.sin,
            self.y + right * self.sin + down * self.cos,
        )

    def holds(self, x: float, y: float) -> bool:
        x, y = (x - self.x) / self.step, (y - self.y) / self.step
        right, down = x * self.cos + y * self.sin, y * self.cos - x * self.sin
        return 2 * abs(right) <= self.shape[1] and 2 * abs(down) <= self.shape[0]

    def take(self, source: "Frame", array: Pixels) -> Pixels:
        """Return `array`, which lies in `source`, as this frame sees it. Outside it is 0."""
        scale = self.step / source.step
        cos = scale * (self.cos * source.cos + self.sin * source.sin)
        sin = scale * (self.sin * source.cos - self.cos * source.sin)
        x, y = self.to_slide(0.5, 0.5)
        x, y = (x - source.x) / source.step, (y - source.y) / source.step
        column = x * source.cos + y * source.sin + (source.shape[1] - 1) / 2
        row = y * source.cos - x * source.sin + (source.shape[0] - 1) / 2
        matrix = np.array([[cos, -sin, column], [sin, cos, row]])
        return cv2.warpAffine(array, matrix, self.shape[::-1], flags=_NEAREST)

    def view(self, layers: Sequence[Layer]) -> Pixels:
        """Return what this frame sees of `layers`, which are 0 wherever they overlap."""
        reach = self.step * max(self.shape) * (abs(self.cos) + abs(self.sin)) / 2
        seen = np.zeros(self.shape, np.uint8)
        for grid, array in layers:
            if (
                -reach < self.x - grid.x < grid.columns * grid.step + reach
                and -reach < self.y - grid.y < grid.rows * grid.step + reach
            ):
                seen |= self.take(Frame.of_grid(grid), array)
        return seen


def sample_at(layers: Sequence[Layer], points: Points) -> Pixels:
    """Return the value of `layers` at each point, and 0 outside them."""
    values = np.zeros(points.shape[:-1], np.uint8)
    x, y = points[..., 0], points[..., 1]
    box = Box(x.min(initial=1e12), y.min(initial=1e12), x.max(initial=0), y.max(initial=0))
    for grid, array in layers:
        if grid.box.meets(box):
            column = np.floor((x - grid.x) / grid.step).astype(np.intp)
            row = np.floor((y - grid.y) / grid.step).astype(np.intp)
            inside = (column >= 0) & (column < grid.columns) & (row >= 0) & (row < grid.rows)
            values |= array.take(row * grid.columns + column, mode="clip") * inside
    return values


def cut_runs(solid: Pixels) -> Pixels:
    """Mark the epithelium, given as 0 or 1, whose top-to-bottom run leaves the array."""
    rows = len(solid)
    if not (solid[0].any() or solid[-1].any()):
        return np.zeros_like(solid)
    # In a column without a gap, argmin finds an added one past the end.
    padded = cv2.copyMakeBorder(solid, 1, 1, 0, 0, cv2.BORDER_CONSTANT, value=0)
    first_gap, last_gap = padded[1:].argmin(0), rows - 1 - padded[-2::-1].argmin(0)
    row = np.arange(rows)[:, None]
    return ((row < first_gap) | (row > last_gap)).view(np.uint8)
