"""The similarity transform: the part of a registration that keeps shapes as they are."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_patcher.geometry import Points


@dataclass(frozen=True, eq=False)
class SimilarityTransform:
    """A rotation, reflection, scale and shift: a point `p` goes to `p @ matrix + shift`."""

    matrix: Points
    shift: Points

    @classmethod
    def estimate(cls, source: Points, target: Points, mirrored: bool) -> Self:
        """Return the least-squares transform from `source` to `target`, mirrored or not."""
        reflection = np.array([1.0, -1.0 if mirrored else 1.0])
        start, end = ((p - p.mean(0)) @ (1, 1j) for p in (source * reflection, target))
        rotation = np.vdot(start, end) / np.vdot(start, start)
        matrix = reflection[:, None] * np.array(
            [[rotation.real, rotation.imag], [-rotation.imag, rotation.real]]
        )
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
