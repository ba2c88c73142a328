"""Patches, and conversions between slide, mask, micrometre and napari coordinates.

Slide coordinates are x, y in full-resolution pixels, with 0, 0 at the top-left *corner* of the
first pixel and y pointing down. Arrays of points have the shape (..., 2), x first.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.float64]
Pixels = NDArray[np.uint8]
Window = tuple[slice, slice]
"""Rows and columns of an array."""

_UNIT_CORNERS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


@dataclass(frozen=True, slots=True)
class Box:
    """An upright rectangle in slide coordinates."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: ArrayLike) -> Self:
        flat = np.reshape(points, (-1, 2))
        return cls(*map(float, flat.min(0)), *map(float, flat.max(0)))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def corners(self) -> Points:
        """Clockwise from the top left."""
        return _UNIT_CORNERS * (self.width, self.height) + self.centre

    def grown(self, margin: float) -> "Box":
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def clipped(self, to: "Box") -> "Box":
        """Return the part that lies in `to`; where there is none, its size is not positive."""
        left, top = max(self.left, to.left), max(self.top, to.top)
        return Box(left, top, min(self.right, to.right), min(self.bottom, to.bottom))

    def meets(self, other: "Box") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )


@dataclass(frozen=True, slots=True)
class Grid:
    """Where an array lies on the slide: its top-left corner, its size, and its pixel's side."""

    x: float
    y: float
    columns: int
    rows: int
    step: float

    @classmethod
    def over(cls, box: Box, step: float) -> Self:
        """Return the smallest grid that covers `box` and starts on a multiple of `step`."""
        left, top = math.floor(box.left / step), math.floor(box.top / step)
        right, bottom = math.ceil(box.right / step), math.ceil(box.bottom / step)
        return cls(left * step, top * step, max(1, right - left), max(1, bottom - top), step)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def box(self) -> Box:
        right, bottom = self.x + self.columns * self.step, self.y + self.rows * self.step
        return Box(self.x, self.y, right, bottom)

    def to_slide(self, indices: ArrayLike) -> Points:
        """Convert (column, row) indices, whole at a pixel's centre, to slide coordinates."""
        return (np.asarray(indices, float) + 0.5) * self.step + (self.x, self.y)

    def from_slide(self, points: ArrayLike) -> Points:
        """Convert slide coordinates to (column, row) indices, whole at a pixel's centre."""
        return (np.asarray(points, float) - (self.x, self.y)) / self.step - 0.5

    def pixel_at(self, x: float, y: float) -> tuple[int, int] | None:
        """Return the row and column that hold a point of the slide, if any do."""
        row, column = math.floor((y - self.y) / self.step), math.floor((x - self.x) / self.step)
        return (row, column) if 0 <= row < self.rows and 0 <= column < self.columns else None

    def window(self, box: Box) -> Window:
        """Return the rows and columns that `box` touches, which may be none."""

        def span(low: float, high: float, count: int) -> slice:
            start = min(max(math.floor(low / self.step), 0), count)
            return slice(start, min(max(math.ceil(high / self.step), start), count))

        return (
            span(box.top - self.y, box.bottom - self.y, self.rows),
            span(box.left - self.x, box.right - self.x, self.columns),
        )

    def cropped(self, window: Window) -> "Grid":
        rows, columns = window
        x, y = self.x + columns.start * self.step, self.y + rows.start * self.step
        return Grid(x, y, columns.stop - columns.start, rows.stop - rows.start, self.step)


@dataclass(frozen=True, slots=True)
class Patch:
    """A square on the slide.

    `angle_deg` turns it clockwise on the screen: at 0 its top side faces the slide's top, and at
    90 the slide's right. The side is whole, so that the image has the slide's own resolution.
    """

    x: float
    y: float
    side_px: int
    angle_deg: float = 0.0

    @property
    def corners(self) -> Points:
        """The image's top-left, top-right, bottom-right and bottom-left corners."""
        return corners_of([self])[0]

    @property
    def box(self) -> Box:
        return Box.around(self.corners)

    @property
    def up(self) -> Points:
        """The unit vector from the centre towards the top side."""
        angle = math.radians(self.angle_deg)
        return np.array([math.sin(angle), -math.cos(angle)])

    def contains(self, x: float, y: float) -> bool:
        across, down, angle = x - self.x, y - self.y, math.radians(self.angle_deg)
        cos, sin = math.cos(angle), math.sin(angle)
        reach = max(abs(across * cos + down * sin), abs(down * cos - across * sin))
        return reach <= self.side_px / 2

    def resized(self, factor: float) -> "Patch":
        """Scale the square about its centre, by an even count so that whole corners stay whole."""
        growth = 2 * round(self.side_px * (factor - 1) / 2)
        return Patch(self.x, self.y, self.side_px + growth, self.angle_deg)

    def turned(self, degrees: float) -> "Patch":
        return Patch(self.x, self.y, self.side_px, (self.angle_deg + degrees + 180) % 360 - 180)


def distances_along(points: Points) -> Points:
    """Return the distance of each point of a line from its first, along the line."""
    return np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def rotation(angle_deg: float) -> Points:
    """Return the matrix with which `points @ matrix` turns them clockwise on the screen."""
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    return np.array([[cos, sin], [-sin, cos]])


def corners_of(patches: Sequence[Patch]) -> Points:
    """Return `Patch.corners` of many patches, with the shape (patches, 4, 2)."""
    table = np.array([(p.x, p.y, p.side_px, p.angle_deg) for p in patches], float).reshape(-1, 4)
    angle = np.radians(table[:, 3])
    cos, sin = np.cos(angle), np.sin(angle)
    rotations = np.moveaxis(np.array([[cos, sin], [-sin, cos]]), 2, 0)
    return table[:, None, :2] + table[:, 2, None, None] * (_UNIT_CORNERS @ rotations)


def sample_nearest(array: NDArray[Any], box: Box, grid: Grid) -> NDArray[Any]:
    """Resample `array`, which spans `box`, onto `grid`. No new value appears; outside is 0."""

    def sources(start: float, count: int, low: float, size: float, length: int) -> NDArray[Any]:
        centres = start + (np.arange(count) + 0.5) * grid.step
        return np.floor((centres - low) * (length / size)).astype(np.intp)

    rows = sources(grid.y, grid.rows, box.top, box.height, array.shape[0])
    columns = sources(grid.x, grid.columns, box.left, box.width, array.shape[1])
    sampled = array.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    sampled[(rows < 0) | (rows >= array.shape[0])] = 0
    sampled[:, (columns < 0) | (columns >= array.shape[1])] = 0
    return sampled


def to_napari(points: ArrayLike) -> Points:
    """Convert slide coordinates to napari's: row first, and whole at a pixel's centre."""
    return np.asarray(points, float)[..., ::-1] - 0.5


def from_napari(points: ArrayLike) -> Points:
    return np.asarray(points, float)[..., ::-1] + 0.5


def describe_area(area_px: float, mpp: float | None) -> str:
    """Write an area for people: in square micrometres or millimetres, or in pixels."""
    if not mpp:
        return f"{area_px:,.0f} px"
    area = area_px * mpp**2
    return f"{area / 1e6:,.2f} mm²" if area >= 1e5 else f"{area:,.0f} µm²"


def describe_length(length_px: float, mpp: float | None) -> str:
    """Write a length for people: in micrometres with pixels beside them, or in pixels alone."""
    pixels = f"{length_px:,.0f} px"
    return f"{length_px * mpp:,.0f} µm ({pixels})" if mpp else pixels
