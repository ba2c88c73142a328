"""Arithmetic on arrays of 2-D vectors, with x to the right and y down."""

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Points

Indices = NDArray[np.intp]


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
    """Return vectors turned a quarter clockwise on the screen."""
    return up[..., ::-1] * (-1, 1)


def turned(vectors: Points, radians: Points | float) -> Points:
    """Return vectors turned clockwise on the screen."""
    radians = np.asarray(radians)[..., None]
    return vectors * np.cos(radians) + to_the_right(vectors) * np.sin(radians)
