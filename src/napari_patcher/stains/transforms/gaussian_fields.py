"""Smooth displacement fields through scattered points, by Gaussian process regression.

Points and displacements are complex here, as x + iy, which makes a similarity a straight line.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_patcher.geometry import Grid, Points

Complex = NDArray[np.complex128]


def as_complex(points: Points) -> Complex:
    return points[..., 0] + 1j * points[..., 1]


def as_points(values: Complex) -> Points:
    return np.stack([values.real, values.imag], -1)


@dataclass(frozen=True)
class Kernel:
    """The covariance of displacements: a sum of Gaussians, each a width and an amplitude."""

    terms: Sequence[tuple[float, float]]

    def scaled(self, length: float) -> "Kernel":
        return Kernel([(width * length, amplitude * length) for width, amplitude in self.terms])

    def between(self, first: Complex, second: Complex) -> Points:
        squares = np.abs(first[:, None] - second) ** 2
        return np.sum([a**2 * np.exp(-squares / (2 * w**2)) for w, a in self.terms], axis=0)

    def field(self, grid: Grid, centres: Complex, coefficients: Complex) -> Points:
        """Return `between(pixel centres, centres) @ coefficients`, one axis at a time."""
        x = grid.x + (np.arange(grid.columns) + 0.5) * grid.step
        y = grid.y + (np.arange(grid.rows) + 0.5) * grid.step
        total = np.zeros(grid.shape, complex)
        for width, amplitude in self.terms:
            down = np.exp(-((y[:, None] - centres.imag) ** 2) / (2 * width**2))
            across = np.exp(-((centres.real[:, None] - x) ** 2) / (2 * width**2))
            total += amplitude**2 * (down * coefficients) @ across
        return as_points(total)
