"""Evaluating transforms and arrays on a grid of the slide."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import map_coordinates

from napari_patcher.geometry import Grid, Points
from napari_patcher.slides.regions import Floats


def pixel_centres(grid: Grid) -> Points:
    """Return the slide point at the centre of each of the grid's pixels."""
    return grid.to_slide(np.dstack(np.meshgrid(np.arange(grid.columns), np.arange(grid.rows))))


def coordinate_map(grid: Grid, stride: int, transform: Callable[[Points], Points]) -> Floats:
    """Return the point that a smooth transform maps each pixel centre of `grid` to.

    The transform is evaluated every `stride` pixels, and interpolated between.
    """
    step = grid.step * stride
    # A node beyond each side, so that the outermost pixels are interpolated like the rest.
    columns, rows = (math.ceil(count / stride) + 2 for count in (grid.columns, grid.rows))
    nodes = pixel_centres(Grid(grid.x - step, grid.y - step, columns, rows, step))
    mapped = cv2.resize(transform(nodes).astype(np.float32), None, fx=stride, fy=stride)
    return mapped[stride : stride + grid.rows, stride : stride + grid.columns]


def interpolate(values: NDArray[Any], grid: Grid, points: ArrayLike) -> Points:
    """Return `values`, which lie on `grid`, at slide points. Beyond it, the edge repeats."""
    indices = grid.from_slide(points)
    found = map_coordinates(values, indices.reshape(-1, 2).T[::-1], float, 1, "nearest")
    return found.reshape(indices.shape[:-1])
