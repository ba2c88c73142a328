"""A similarity transform plus a displacement field: the mapping from one piece to another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from napari_patcher.geometry import Grid, Points
from napari_patcher.stains.transforms.grids import interpolate, pixel_centres
from napari_patcher.stains.transforms.similarity import SimilarityTransform

NEWTON_ITERATIONS = 12


@dataclass(frozen=True, eq=False)
class DeformableTransform:
    """A transform that takes a point `p` to `similarity(p + displacement)`.

    The displacements are given at the pixel centres of `grid`, and interpolated between them.
    """

    similarity: SimilarityTransform
    grid: Grid
    displacements: Points

    @classmethod
    def from_similarity(cls, similarity: SimilarityTransform) -> Self:
        return cls(similarity, Grid(0, 0, 1, 1, 1), np.zeros((1, 1, 2)))

    def __call__(self, points: ArrayLike) -> Points:
        return self.similarity(np.asarray(points, float) + self.displacements_at(points))

    def displacements_at(self, points: ArrayLike) -> Points:
        parts = [interpolate(self.displacements[..., axis], self.grid, points) for axis in (0, 1)]
        return np.stack(parts, -1)

    def refitted(self, tissue: NDArray[np.bool_]) -> "DeformableTransform":
        """Return the same mapping, with its similarity transform fitted anew to `tissue`."""
        if tissue.sum() < 3:
            return self
        nodes = pixel_centres(self.grid)
        mapped = self.similarity(nodes + self.displacements)
        similarity = SimilarityTransform.estimate(
            nodes[tissue], mapped[tissue], self.similarity.mirrored
        )
        return DeformableTransform(similarity, self.grid, similarity.inverse(mapped) - nodes)

    def jacobians(self, points: Points, radius: float) -> Points:
        """Return the 2 × 2 Jacobian at each point, by central differences over `radius`."""
        derivatives = [
            (self(points + d) - self(points - d)) / (2 * radius) for d in radius * np.eye(2)
        ]
        return np.stack(derivatives, -2)

    def normals(self, points: Points, normals: Points, radius: float) -> Points:
        """Return the unit vectors that lie across the mapped lines, as `normals` do here."""
        (a, b), (c, d) = np.moveaxis(self.jacobians(points, radius), (-2, -1), (0, 1))
        # The inverse transpose, but for a factor whose sign a fold must not change.
        x, y = normals[..., 0], normals[..., 1]
        mapped = np.stack([d * x - b * y, a * y - c * x], -1) * (-1) ** self.similarity.mirrored
        return mapped / (np.linalg.norm(mapped, axis=-1, keepdims=True) + 1e-12)

    def strain(self, points: Points, radius: float) -> Points:
        """Return the logarithmic strain at each point, beyond the similarity's own scale.

        A value of 0.1 is a stretch by about a tenth.
        """
        stretches = np.linalg.svdvals(self.jacobians(points, radius)) / self.similarity.scale
        return np.sqrt((np.log(stretches + 1e-6) ** 2).mean(-1))

    def inverse(self, targets: Points) -> Points:
        """Return the points that map to `targets`, by Newton's method."""
        shape, targets = targets.shape, targets.reshape(-1, 2)
        points = pixel_centres(self.grid).reshape(-1, 2)[self._mapped_node_tree.query(targets)[1]]
        active = np.arange(len(points))
        for _ in range(NEWTON_ITERATIONS):
            residuals = targets[active] - self(points[active])
            far = np.abs(residuals).max(1) > 1e-3
            active, residuals = active[far], residuals[far]
            if not len(active):
                break
            jacobians = self.jacobians(points[active], self.grid.step / 8)
            # Where the transform folds over, its Jacobian gives no useful direction.
            folded = np.linalg.det(jacobians) / np.linalg.det(self.similarity.matrix) < 0.1
            jacobians[folded] = self.similarity.matrix
            points[active] += (residuals[:, None] @ np.linalg.inv(jacobians))[:, 0]
        return points.reshape(shape)

    @cached_property
    def _mapped_node_tree(self) -> KDTree:
        return KDTree(self(pixel_centres(self.grid)).reshape(-1, 2))
